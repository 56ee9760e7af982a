"""Many servers side by side, in one report; and joining the reports of shards."""

from __future__ import annotations

import asyncio
import os
import re
from collections.abc import Awaitable, Callable, Sequence
from typing import Protocol, TypeVar

from mcpeak.api.expected import hold_against_expected
from mcpeak.errors import UsageError, WireError
from mcpeak.formats.stored import load_stored
from mcpeak.formats.targets import masker_for
from mcpeak.options.fleet import FleetOptions
from mcpeak.options.settings import Settings
from mcpeak.probing.repeat import repeat_command
from mcpeak.report.events import Emit, Event, Progress
from mcpeak.report.findings import Report
from mcpeak.report.ledger import Ledger
from mcpeak.report.merging import UNREACHABLE, as_member, merge_reports
from mcpeak.tasks import all_or_none
from mcpeak.wire.target import Target

Member = tuple[Target, Settings]
Outcome = TypeVar("Outcome")


class Judge(Protocol):
    def __call__(
        self, target: Target, settings: Settings, /, *, emit: Emit | None
    ) -> Awaitable[Report]: ...


async def judge_fleet(
    command: str, judge: Judge, members: Sequence[Member], *, emit: Emit | None = None
) -> Report:
    shard = members[0][1].of(FleetOptions).shard
    chosen = shard_of(members, shard) if shard else members

    def work(target: Target, settings: Settings, own: Emit | None) -> Awaitable[Report]:
        return judge(target, settings, emit=own)

    report = combine(command, chosen, await side_by_side(chosen, work, emit))
    if shard:
        report.summary["shard"] = shard
    return report


def shard_of(members: Sequence[Member], shard: str) -> list[Member]:
    match = re.fullmatch(r"([1-9]\d{0,5})/([1-9]\d{0,5})", shard)
    if not match or int(match[1]) > int(match[2]):
        raise UsageError(f'--shard takes I/N, from 1/N to N/N, not "{shard}".')
    ordered = sorted(members, key=lambda member: member[0].name or "")
    return ordered[int(match[1]) - 1 :: int(match[2])]


async def side_by_side(
    members: Sequence[Member],
    work: Callable[[Target, Settings, Emit | None], Awaitable[Outcome]],
    emit: Emit | None = None,
) -> list[Outcome | WireError]:
    """A server that cannot be reached gives its error. Any other error ends the whole run."""
    room = asyncio.Semaphore((members and members[0][1].jobs) or max(os.cpu_count() or 1, 2))

    async def one(target: Target, settings: Settings) -> Outcome | WireError:
        def relay(event: Event) -> None:
            if isinstance(event, Progress):
                event.stage = f"{target.name}: {event.stage}"
            else:
                event.finding.server = target.name
            assert emit
            emit(event)

        async with room:
            try:
                return await work(target, settings, relay if emit else None)
            except WireError as error:
                return error

    return await all_or_none(one(*member) for member in members)


def combine(
    command: str, members: Sequence[Member], outcomes: Sequence[Report | WireError]
) -> Report:
    reports = [
        as_member(
            outcome if isinstance(outcome, Report) else unreachable(command, *member, outcome),
            member[0].name or "server",
        )
        for member, outcome in zip(members, outcomes, strict=True)
    ]
    return merge_reports(command, reports)


def unreachable(command: str, target: Target, settings: Settings, error: WireError) -> Report:
    ledger = Ledger(settings, masker_for(target))
    fix, repeat = error.hint or UNREACHABLE.fix, repeat_command(target, settings, command)
    ledger.add(UNREACHABLE.finding(error.message, stderr=error.stderr, fix=fix, repeat=repeat))
    report = ledger.report(command)
    hold_against_expected(report, settings, [target.name or ""], ())
    report.settle()
    return report


def load_report(path: str) -> Report:
    return load_stored(path, Report, "the report of a command that judges", "schemaVersion")


def merge(reports: Sequence[Report]) -> Report:
    """Raises UsageError where a shard is missing: its servers would seem to have passed."""
    commands = sorted({report.command for report in reports})
    if len(commands) != 1:
        raise UsageError(f"The reports must come from one command, not {' and '.join(commands)}.")
    shards = {str(report.summary["shard"]) for report in reports if "shard" in report.summary}
    for total in sorted({shard.partition("/")[2] for shard in shards}):
        for index in range(1, int(total) + 1 if total.isdecimal() else 0):
            if f"{index}/{total}" not in shards:
                raise UsageError(f"The report of shard {index}/{total} is missing.")
    return merge_reports(commands[0], reports)
