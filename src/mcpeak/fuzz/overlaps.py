"""Calls that overlap or are cut short: writes that get lost, and cancellation."""

from __future__ import annotations

import asyncio
import contextlib
import time

from mcpeak.errors import WireError
from mcpeak.fuzz import rules
from mcpeak.fuzz.campaign import Campaign
from mcpeak.fuzz.claims import proof_of
from mcpeak.fuzz.leaks import leak_of
from mcpeak.fuzz.logs import exception_logged
from mcpeak.fuzz.pacing import waits
from mcpeak.fuzz.proofs import Proof
from mcpeak.fuzz.replays import flaky
from mcpeak.fuzz.snapshots import Key
from mcpeak.fuzz.state import State
from mcpeak.fuzz.trials import Fault, Outcome, Trial
from mcpeak.schema.editing import value_at
from mcpeak.values import Json, JsonPath, compact

_WRITES = 8
_ROUNDS = 3
_NAMES: Key = ("", "")
_NOTICEABLE_SECONDS = 0.03
_CANCELLED_WAIT = 0.2


async def check_concurrent_writes(campaign: Campaign, state: State) -> None:
    """Calls at once must add as much to the state as the same number add one after another."""
    if not (state.visible and campaign.works and campaign.sound):
        return
    free = campaign.free_text()
    for paths in [free, *([path] for path in free[:3] if len(free) > 1), *([[]] if free else [])]:
        if usual := await _gains(campaign, state, paths, at_once=False):
            break
    else:
        return
    campaign.run.ledger.check(rules.LOST_WRITE.id, "passed")
    short: set[Key] = set()
    # A race need not be lost every time, and a list that is full loses writes in turn as well.
    for turn in range(_ROUNDS):
        together = await _gains(campaign, state, paths, at_once=True)
        if together is None:
            return
        lost = {
            key for key, gain in usual.items() if together.get(key, 0) / gain <= 1 - 1 / _WRITES
        }
        if not (lost or short or turn):
            return
        with campaign.driver.uncounted():
            in_turn = await _gains(campaign, state, paths, at_once=False) or {}
        lost = {key for key in lost if in_turn.get(key) == usual[key]} - state.moving
        if twice := sorted(lost & short):
            source, place = twice[0]
            what = f"{source}: {place} changes by" if source else "The state then shows"
            evidence = (
                f"{what} {usual[twice[0]]:g} after {_WRITES} calls in turn, and "
                f"{together.get(twice[0], 0):g} after {_WRITES} at once."
            )
            message = f"{_WRITES} calls at once all succeeded, but some of their writes were lost."
            fault = Fault(rules.LOST_WRITE, message, evidence)
            campaign.run.proofs.append(
                Proof(fault, campaign.name, campaign.inputs.start, needs=None)
            )
            return
        short |= lost


async def _gains(
    campaign: Campaign, state: State, paths: list[JsonPath], *, at_once: bool
) -> dict[Key, float] | None:
    """How each number moves, and how many new names show. None unless every call succeeds."""
    values = [campaign.numbered(campaign.inputs.start, paths) for _ in range(_WRITES)]
    before, driver = await state.read(), campaign.driver
    for group in [values] if at_once else [[value] for value in values]:
        driver.count(len(group))
        outcomes = await driver.send([(campaign.tool, value) for value in group])
        if outcomes[-1].fate != "replied" and at_once:
            await campaign.replays.follow_overlap([*map(Trial, group)], outcomes)
        if not all(outcome.succeeded for outcome in outcomes):
            return None
    after = await state.read()
    gains = {c.key: c.gain for c in state.changes(before, after) if c.gain}
    shown = "".join(after.values())
    names = [compact(value_at(value, paths[0]))[1:-1] for value in values] if paths else []
    if (seen := sum(name in shown for name in names)) and (at_once or seen == _WRITES):
        gains[_NAMES] = seen
    return gains


async def _cancel(campaign: Campaign, value: Json, after: float) -> Outcome | None:
    """Returns what went wrong with the server, once the work would have been over."""
    driver = campaign.driver
    client = await driver.client()
    call = driver.start(client, campaign.tool, value)
    await asyncio.sleep(after)
    client.cancel(call)
    with contextlib.suppress(WireError):
        await call.reply
    trouble = await driver.aftermath(4 * after)
    return trouble if trouble and trouble.fate in ("died", "silent") else None


async def check_cancellation(campaign: Campaign, state: State) -> None:
    """A tool that takes a noticeable time is cancelled halfway, and any other at once."""
    if not (campaign.works and campaign.sound):
        return
    driver, value, seconds = campaign.driver, campaign.inputs.start, campaign.seconds
    with driver.uncounted():
        if campaign.waits:
            value = value | waits(campaign.tool, _CANCELLED_WAIT)
            started = time.monotonic()
            if not (await driver.call(campaign.tool, campaign.fresh(value))).succeeded:
                return
            seconds = time.monotonic() - started
        after = min(seconds / 2, 1) if seconds > _NOTICEABLE_SECONDS else 0
        campaign.run.ledger.check(rules.CANCEL.id, "passed")
        if trouble := await _cancel(campaign, campaign.fresh(value), after):
            logged = exception_logged(trouble.log)
            message = f"After a call was cancelled: {trouble.detail}"
            fault = Fault(rules.CANCEL, message, logged.text if logged else "")
            proof = Proof(fault, campaign.name, value, log=trouble.log)
            repeats = await _cancel(campaign, campaign.fresh(value), after)
            campaign.run.proofs.append(proof if repeats else flaky(proof))
        elif after:
            await _check_remains(campaign, state, value, after)


async def _check_remains(campaign: Campaign, state: State, value: Json, after: float) -> None:
    async def cancel() -> None:
        await _cancel(campaign, campaign.fresh(value), after)

    async def complete() -> None:
        await campaign.driver.call(campaign.tool, campaign.fresh(value))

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
