"""Open files, sockets, child processes and temporary files that pile up."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

from mcpeak.fuzz import rules, usage
from mcpeak.fuzz.campaign import Campaign
from mcpeak.fuzz.proofs import Proof
from mcpeak.fuzz.trials import Fault
from mcpeak.values import Json, encode

_TEMPORARY = "a temporary file"
_KINDS = ("a child process", "an open file or socket", _TEMPORARY)
# Other programs make temporary files too.
_CHANCE = (0, 0, 2)
_CALLS = 15
_ROUNDS = 3
_SUSPECTS = 4
_SETTLING_SECONDS = 0.3


async def holdings(campaign: Campaign) -> tuple[int, ...]:
    process = (await campaign.driver.client()).transport.process
    return usage.holdings(process) if process and usage.VISIBLE else (0, 0, 0)


async def _growth(
    campaign: Campaign, action: Callable[[], Awaitable[object]], times: int
) -> list[int]:
    before = await holdings(campaign)
    for _ in range(times):
        await action()
    return [now - was for was, now in zip(before, await holdings(campaign), strict=True)]


async def leak_of(campaign: Campaign, action: Callable[[], Awaitable[object]], times: int) -> str:
    """What each run of `action` leaves behind for good. A pool fills up, and then stops growing."""
    before = await holdings(campaign)
    for _ in range(_ROUNDS):
        if max(await _growth(campaign, action, times)) < times:
            return ""
    await asyncio.sleep(_SETTLING_SECONDS)
    grown = zip(_KINDS, before, await holdings(campaign), strict=True)
    return next((kind for kind, was, now in grown if now - was >= _ROUNDS * times - 1), "")


async def _hands_over_file(campaign: Campaign, value: Json) -> bool:
    """A file that the result names is the tool's product."""
    process = (await campaign.driver.client()).transport.process
    assert process
    before = usage.temporary_files(process)
    said = encode((await campaign.driver.call(campaign.tool, value)).reply.message)
    return any(name.partition(b".")[0] in said for name in usage.temporary_files(process) - before)


async def check_leaks(campaign: Campaign, before: tuple[int, ...]) -> None:
    """`before` is from when the tool had not been called. Only growth costs further calls."""
    if not any(before) or not campaign.sound or campaign.drags:
        return
    campaign.run.ledger.check(rules.LEAK.id, "passed")
    counts = zip(before, await holdings(campaign), _CHANCE, strict=True)
    if all(now <= was + chance for was, now, chance in counts):
        return

    def calling(value: Json) -> Callable[[], Awaitable[object]]:
        return partial(campaign.driver.call, campaign.tool, value, campaign.patience)

    async def grows(value: Json) -> bool:
        barred = campaign.blacklist.bars(value)
        return not barred and max(await _growth(campaign, calling(value), 2)) >= 2

    suspects = 0
    with campaign.driver.uncounted():
        for trial in campaign.answered():
            if suspects < _SUSPECTS and await grows(trial.value):
                suspects += 1
                if leak := await leak_of(campaign, calling(trial.value), _CALLS):
                    if leak == _TEMPORARY and await _hands_over_file(campaign, trial.value):
                        return
                    value = await campaign.shrink(trial, grows, 20)
                    fault = Fault(rules.LEAK, f"Each call leaves {leak} behind.")
                    needs = campaign.run.needs(campaign.name, value)
                    campaign.run.proofs.append(Proof(fault, campaign.name, value, needs=needs))
                    # A server that has run out of them would fail in every other tool.
                    campaign.driver.spoil()
                    return
