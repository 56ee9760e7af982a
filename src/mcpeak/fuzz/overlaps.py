"""Calls that overlap or are cut short: writes that get lost, and cancellation."""

from __future__ import annotations

import asyncio
import time
from functools import partial

from msgspec.structs import replace

from mcpeak.fuzz import rules
from mcpeak.fuzz.campaign import Campaign
from mcpeak.fuzz.claims import proof_of
from mcpeak.fuzz.leaks import leak_of
from mcpeak.fuzz.logs import exception_logged
from mcpeak.fuzz.proofs import Proof
from mcpeak.fuzz.snapshots import Key
from mcpeak.fuzz.state import State
from mcpeak.fuzz.trials import Fault, Outcome, Trial
from mcpeak.probing.pacing import waits
from mcpeak.schema.editing import value_at
from mcpeak.values import Json, JsonPath, compact

_WRITES = 8
_ROUNDS = 3
_NAMES: Key = ("", "")
_NOTICEABLE_SECONDS = 0.03
_CANCELLED_WAIT = 0.1
_MARGIN_SECONDS = 0.4
# Version 1 of the Python SDK dies of these when a cancellation meets a reply.
_SDK_RACES = ("BrokenResourceError", "ClosedResourceError")


async def check_concurrent_writes(campaign: Campaign, state: State, sources: list[str]) -> None:
    """Calls at once must add as much to the state as the same number add one after another.

    `sources` are where a call has left traces. Without any, all of the state is read.
    """
    if campaign.drags or not (state.visible and campaign.works and campaign.sound):
        return
    free, gains = campaign.names.places, partial(_gains, campaign, state, sources)
    for paths in [free, *([path] for path in free[:3] if len(free) > 1), *([[]] if free else [])]:
        if usual := await gains(paths, at_once=False):
            break
        if usual is not None and not sources:
            return
    else:
        return
    campaign.run.ledger.check(rules.LOST_WRITE.id, "passed")
    short: set[Key] = set()
    # A race need not be lost every time, and a list that is full loses writes in turn as well.
    for turn in range(_ROUNDS):
        together = await gains(paths, at_once=True)
        if together is None:
            return
        lost = {
            key for key, gain in usual.items() if together.get(key, 0) / gain <= 1 - 1 / _WRITES
        }
        if not (lost or short or turn):
            return
        with campaign.driver.uncounted():
            in_turn = await gains(paths, at_once=False) or {}
        lost = {key for key in lost if in_turn.get(key) == usual[key]} - state.moving
        if twice := sorted(lost & short):
            source, place = twice[0]
            what = (
                f"{source}: {place} changes by"
                if source
                else "The number of new names in the state is"
            )
            # How many are lost is chance, and would make two reports differ.
            evidence = (
                f"{what} {usual[twice[0]]:g} after {_WRITES} calls in turn, and less after "
                f"{_WRITES} at once."
            )
            message = f"{_WRITES} calls at once all succeeded, but some of their writes were lost."
            fault = Fault(rules.LOST_WRITE, message, evidence)
            campaign.run.proofs.append(
                Proof(fault, campaign.name, campaign.inputs.start, needs=None)
            )
            return
        short |= lost


async def _gains(
    campaign: Campaign, state: State, sources: list[str], paths: list[JsonPath], *, at_once: bool
) -> dict[Key, float] | None:
    """How each number moves, and how many new names show. None unless every call succeeds."""
    values = [campaign.names.numbered(campaign.inputs.start, paths) for _ in range(_WRITES)]
    before, driver = await state.read(*sources), campaign.driver
    if at_once:
        driver.count(len(values))
        outcomes = await driver.send([(campaign.tool, value) for value in values])
        if not all(each.succeeded for each in outcomes):
            accidents = (rules.INTERNAL_ERROR, rules.TRACEBACK)
            await campaign.replays.follow_overlap([*map(Trial, values)], outcomes, *accidents)
            return None
    else:
        for value in values:
            if not (await driver.call(campaign.tool, value)).succeeded:
                return None
    after = await state.read(*sources)
    gains = {c.key: c.gain for c in state.changes(before, after) if c.gain}
    shown = "".join(after.values())
    names = [compact(value_at(value, paths[0]))[1:-1] for value in values] if paths else []
    if (seen := sum(name in shown for name in names)) and (at_once or seen == _WRITES):
        gains[_NAMES] = seen
    return gains


async def _cancel(campaign: Campaign, value: Json, after: float) -> Outcome | None:
    """Returns what went wrong with the server, once the work would have been over.

    With no time `after` which to cancel, the cancellation comes too late, as it often does.
    """
    driver = campaign.driver
    client = await driver.client()
    call = driver.start(client, campaign.tool, value)
    await asyncio.wait([call.reply], timeout=after or campaign.patience)
    client.cancel(call)
    trouble = await driver.aftermath(min(4 * after, after + _MARGIN_SECONDS))
    return trouble if trouble and trouble.fate in ("died", "silent") else None


async def check_cancellation(campaigns: list[Campaign], state: State) -> None:
    """Each tool that takes a noticeable time is cancelled halfway. One stands for the others."""
    usable = [each for each in campaigns if each.works and each.sound and not each.drags]
    lasting = [each for each in usable if each.waits or each.seconds > _NOTICEABLE_SECONDS]
    for campaign in usable[:1]:
        campaign.run.ledger.check(rules.CANCEL.id, "passed")
        with campaign.driver.uncounted():
            if not await _survives(campaign, campaign.inputs.start, 0):
                return
    for campaign in lasting:
        with campaign.driver.uncounted():
            value = campaign.inputs.start | waits(
                campaign.tool, _CANCELLED_WAIT, slow=bool(campaign.waits)
            )
            started = time.monotonic()
            outcome = await campaign.driver.call(campaign.tool, campaign.names.fresh(value))
            after = min((time.monotonic() - started) / 2, 1)
            lasts = outcome.succeeded and after > _NOTICEABLE_SECONDS / 2
            if lasts and await _survives(campaign, value, after):
                await _check_remains(campaign, state, value, after)


async def _survives(campaign: Campaign, value: Json, after: float) -> bool:
    if not (trouble := await _cancel(campaign, campaign.names.fresh(value), after)):
        return True
    if await _cancel(campaign, campaign.names.fresh(value), after):
        logged = exception_logged(trouble.log)
        fault = Fault(rules.CANCEL, f"After a call was cancelled: {trouble.detail}")
        fault = replace(fault, evidence=logged.text) if logged else fault
        if logged and logged.name in _SDK_RACES:
            fault = replace(fault, severity="low", fix="This is a race in the SDK: upgrade it.")
        campaign.run.proofs.append(Proof(fault, campaign.name, value, log=trouble.log))
    elif trouble.fate == "died" and not any(name in trouble.log for name in _SDK_RACES):
        campaign.driver.unexplained.append(trouble)
    return False


async def _check_remains(campaign: Campaign, state: State, value: Json, after: float) -> None:
    async def cancel() -> None:
        await _cancel(campaign, campaign.names.fresh(value), after)

    async def complete() -> None:
        await campaign.driver.call(campaign.tool, campaign.names.fresh(value))

    if leak := await leak_of(campaign, cancel, 2):
        fault = Fault(rules.LEAK, f"Each cancelled call leaves {leak} behind.", key="cancel")
        campaign.run.proofs.append(Proof(fault, campaign.name, value))
    if not (campaign.writes and state.visible):
        return
    cut = []
    for _ in range(2):
        whole = {c.key: c.gain for c in await state.around(complete) if c.gain}
        cut = [c for c in await state.around(cancel) if c.gain and c.key in whole]
        part = {change.key: change.gain for change in cut}
        steady = whole == {c.key: c.gain for c in await state.around(complete) if c.gain}
        if not (cut and steady and part != whole):
            return
    message = "A cancelled call left part of its work behind."
    proof = proof_of(campaign, state, rules.PARTIAL_EFFECT, message, value, cut)
    proof.fault = Fault(rules.PARTIAL_EFFECT, message, f"{cut[0].source}: {cut[0].place}", "cancel")
    campaign.run.proofs.append(proof)
