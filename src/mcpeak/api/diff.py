"""`diff`: how a contract has changed since a snapshot."""

from __future__ import annotations

import os

from mcpeak.api.judging import close_ledger, examine
from mcpeak.api.listings import require_whole_lists
from mcpeak.diff.changes import compare
from mcpeak.diff.rules import RULES, rule_for
from mcpeak.errors import FileError, UsageError
from mcpeak.formats.files import PathLike
from mcpeak.formats.snapshot import Change, Snapshot, load_snapshot, save_snapshot, snapshot_of
from mcpeak.formats.snapshot_findings import findings_of, sentence
from mcpeak.formats.targets import masker_for
from mcpeak.options.diff import DiffOptions
from mcpeak.options.settings import Settings
from mcpeak.probing.repeat import repeat_command
from mcpeak.report.events import Emit
from mcpeak.report.findings import SEVERITIES, Report, Table
from mcpeak.report.ledger import Ledger
from mcpeak.report.terminal import counted
from mcpeak.wire.messages import LISTS
from mcpeak.wire.target import Target

_ROWS = 25


async def diff(
    target: Target,
    snapshot: PathLike | None = None,
    settings: Settings | None = None,
    *,
    emit: Emit | None = None,
) -> Report:
    """Compare `target`, whose `tools_file` may be another snapshot, with `snapshot`.

    With the option `save`, today's contract is then written, and `snapshot` may be left out.
    """
    settings = settings or Settings()
    options = settings.of(DiffOptions)
    path = os.fspath(snapshot) if snapshot else None if options.save else options.snapshot
    if not (path or options.save):
        hint = "Make one with mcpeak diff --save FILE, and later run mcpeak diff FILE."
        raise UsageError("There is no snapshot to compare with.", hint=hint)
    ledger = Ledger(settings, masker_for(target), emit)
    old = load_snapshot(path, ledger.masker) if path else None
    new = await _contract(target, ledger)
    if old and path:
        _judge(old, new, ledger, repeat_command(target, settings, "diff", path))
    if options.save:
        save_snapshot(options.save, new)
        tools = counted(len(new.lists["tools"]), "tool")
        ledger.notes.append(f"Saved a snapshot of {tools} to {options.save}.")
    return close_ledger("diff", ledger, target, new.name, new.version)


async def _contract(target: Target, ledger: Ledger) -> Snapshot:
    if target.tools_file is None:
        async with examine(target, ledger.settings, ledger=ledger) as subject:
            require_whole_lists(subject, LISTS)
            return snapshot_of(subject.catalog, ledger.masker)
    snapshot = load_snapshot(target.tools_file, ledger.masker)
    if snapshot.hashed:
        raise FileError(f"{target.tools_file} holds only hashes, so it can only be the older side.")
    return snapshot


def _judge(old: Snapshot, new: Snapshot, ledger: Ledger, repeat: str) -> None:
    changes = compare(old, new)
    for rule in RULES:
        ledger.check(rule.id, "passed")
    for area in sorted(old.lists.keys() ^ new.lists.keys()):
        if old.lists.get(area) or new.lists.get(area):
            ledger.skip("only one side lists them", family=area)
    ledger.examined.update(f"tools/{tool['name']}" for s in (old, new) for tool in s.lists["tools"])
    for finding in findings_of(changes, rule_for):
        finding.repeat = repeat
        ledger.add(finding)
    ledger.summary["changes"] = [
        {"kind": change.kind, "area": change.area, "name": change.name, "detail": change.detail}
        for change in changes
    ]
    if len(changes) > 1:
        ledger.tables.append(_table(changes))
    if old.name and new.name and old.name != new.name:
        ledger.notes.append(f'The snapshot is of "{old.name}", and this server is "{new.name}".')


def _table(changes: list[Change]) -> Table:
    """The text report shows one finding of each rule, and here a reader wants every change."""
    gravest = sorted(changes, key=lambda change: SEVERITIES.index(rule_for(change).severity))
    rows = [[c.kind, f"{c.area}/{c.name}".rstrip("/"), sentence(c)] for c in gravest[:_ROWS]]
    title = f"The gravest {_ROWS} of {len(changes):,} changes" if changes[_ROWS:] else "Changes"
    return Table(title, ["kind", "where", "what"], rows)
