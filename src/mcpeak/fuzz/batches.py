"""Sending a tool's inputs: many at once, and one at a time when something has gone wrong."""

from __future__ import annotations

import asyncio
import time
from collections import deque
from collections.abc import Callable, Coroutine, Iterable, Iterator
from functools import partial
from itertools import chain, islice, repeat
from math import inf
from typing import TYPE_CHECKING, Any

from mcpeak import limits
from mcpeak.fuzz import usage
from mcpeak.fuzz.obstacles import is_throttled
from mcpeak.fuzz.oracle import LARGE_NUMBER
from mcpeak.fuzz.trials import Outcome, Trial
from mcpeak.fuzz.waiting import QUICK_SECONDS
from mcpeak.probing.obstacles import RETRY_SECONDS
from mcpeak.schema.editing import leaves
from mcpeak.schema.ranges import is_number
from mcpeak.tasks import all_or_none
from mcpeak.values import Json, as_object
from mcpeak.words import words_of

if TYPE_CHECKING:
    from mcpeak.fuzz.campaign import Campaign

_BATCH_BYTES = 32 * limits.MIB
_AMOUNTS = frozenset("count n size length times repeat width height depth rows steps".split())


async def try_all(
    campaign: Campaign, trials: Iterable[Trial], *, at_once: bool = False, patient: bool = False
) -> list[Outcome]:
    """Returns the last outcomes."""
    waiting: deque[Trial] = deque()
    source = iter(trials)
    widths = _widths(campaign) if at_once else repeat(1)
    width = next(widths)
    outcomes: list[Outcome] = []
    overlap: tuple[list[Trial], list[Outcome]] | None = None
    troubles = campaign.replays.troubles
    while campaign.may_call and not (
        campaign.exhausted or (campaign.history and campaign.hopeless)
    ):
        may_be_cut_off = campaign.denials and not campaign.works
        size = 1 if overlap or campaign.losses or may_be_cut_off else width
        started = time.monotonic()
        if not (batch := list(islice(_permitted(campaign, _drained(waiting, source)), size))):
            break
        sent = [(campaign.tool, trial.value) for trial in batch]
        sending = campaign.driver.send(sent, inf if patient else campaign.patience)
        if size > 1:
            width = next(widths)
            outcomes = await _meanwhile(sending, partial(waiting.extend, islice(source, width)))
        else:
            outcomes = await sending
        _account(campaign, outcomes[0], time.monotonic() - started)
        width = min(width, _fitting(outcomes))
        if len(batch) > 1 and any(each.fate != "replied" or each.noise for each in outcomes):
            # Any of them may be the cause. Which were answered is chance, so none counts.
            overlap = batch, outcomes
            waiting.extendleft(reversed(batch))
            if campaign.driver.spoilt:
                campaign.driver.keep_spare()
            continue
        if is_throttled(outcomes[-1]):
            campaign.meet_rate_limit()
            served = next(at for at, each in enumerate(outcomes) if is_throttled(each))
            waiting.extendleft(reversed(batch[served:]))
            batch, outcomes = batch[:served], outcomes[:served]
            if not batch:
                continue
        campaign.driver.count(len(batch))
        await campaign.judge(batch, outcomes)
    if overlap and troubles == campaign.replays.troubles:
        await campaign.replays.follow_overlap(*overlap)
    return outcomes


def _account(campaign: Campaign, outcome: Outcome, waited: float) -> None:
    """Only calls that take a noticeable time count, so that load alone changes no report."""
    run = campaign.run
    # Outside the sandbox, a call without a reply is a finding and no waste.
    in_vain = outcome.refused or (run.subject.policy.isolated and not outcome.succeeded)
    # A tool with an obstacle gets few calls anyway, and each may set up a connection.
    is_long = waited > QUICK_SECONDS * (3 if campaign.obstacle else 1)
    has_retried = outcome.denied and waited > RETRY_SECONDS
    campaign.shrugs_off_denials |= outcome.denied and waited < RETRY_SECONDS / 2
    if has_retried or (in_vain and is_long and not campaign.works):
        run.seconds_in_vain += waited


def _widths(campaign: Campaign) -> Iterator[int]:
    """How many calls go at once. The first are few, so that the server starts work soon."""
    if jobs := campaign.run.subject.settings.jobs:
        return repeat(jobs)
    if not campaign.run.subject.target.is_stdio or campaign.seconds > QUICK_SECONDS:
        # Python's own HTTP server drops a sixth connection that waits.
        return repeat(4)
    return chain((16, 96, 256), repeat(512))


def _fitting(outcomes: list[Outcome]) -> int:
    """How many replies as large as these may be held at once."""
    return max(1, _BATCH_BYTES // max(1, *(each.reply.size for each in outcomes)))


def _permitted(campaign: Campaign, trials: Iterator[Trial]) -> Iterator[Trial]:
    if campaign.trusts_input:
        trials = (trial for trial in trials if trial.valid)
    if campaign.blacklist.barred:
        trials = (trial for trial in trials if not campaign.blacklist.bars(trial.value))
    if not (campaign.driver.restartable and usage.VISIBLE):
        # Nobody would notice the memory that such a call takes, or could end it.
        trials = (trial for trial in trials if not _asks_for_much(trial.value))
    return trials


async def _meanwhile(
    sending: Coroutine[Any, Any, list[Outcome]], work: Callable[[], None]
) -> list[Outcome]:
    """Do our own `work` while the server does its part."""

    async def once_sent() -> list[Outcome]:
        await asyncio.sleep(0)
        work()
        return []

    return (await all_or_none([sending, once_sent()]))[0]


def _drained(waiting: deque[Trial], source: Iterator[Trial]) -> Iterator[Trial]:
    while waiting:
        yield waiting.popleft()
    # Unlike `yield from`, this leaves the source open when the batch is full.
    for trial in source:  # noqa: UP028
        yield trial


def _asks_for_much(value: Json) -> bool:
    return any(
        is_number(leaf) and leaf >= LARGE_NUMBER and not _AMOUNTS.isdisjoint(words_of(str(path)))
        for path, leaf in leaves(as_object(value))
    )
