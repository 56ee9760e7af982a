"""Faults that show after the call that caused them: a late death, and buffered output."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from functools import partial
from math import inf

from msgspec.structs import replace

from mcpeak.fuzz.campaign import Campaign
from mcpeak.fuzz.oracle import crash_fault, noise_fault
from mcpeak.fuzz.proofs import Proof
from mcpeak.fuzz.replays import flaky
from mcpeak.fuzz.run import Run
from mcpeak.fuzz.trials import Outcome, Sent, Trial
from mcpeak.values import Json

LATE_SECONDS = 0.3
_NOISE_SUSPECTS = 40


async def explain_deaths(run: Run, campaigns: dict[str, Campaign]) -> None:
    for death in run.driver.unexplained[:]:
        await _explain(run, campaigns, death)
    run.driver.unexplained.clear()


def unexplained(death: Outcome) -> Proof:
    """Held against the last call."""
    proof = Proof(crash_fault(death), None, log=death.log, needs=None)
    if death.history:
        proof.tool, proof.value = death.history[-1][0]["name"], death.history[-1][1]
    return proof


async def _explain(run: Run, campaigns: dict[str, Campaign], death: Outcome) -> None:
    """Replay shorter starts of what the dead process was sent, to find the guilty call."""
    driver, proof = run.driver, unexplained(death)
    history = [sent for sent in death.history if run.subject.policy.allowance(sent[0]) == inf]
    same = (proof.fault.identity, flaky(proof).fault.identity)
    if any(known.fault.identity in same for known in run.proofs):
        return
    with driver.uncounted():
        if not (driver.restartable and history and await _kills(run, history)):
            run.proofs.append(flaky(proof))
            return
        fatal = await _fewest(partial(_kills, run), history)
        tool, found = history[fatal - 1]
        campaign, value = campaigns[tool["name"]], found
        valid = campaign.validator.is_valid(found)
        note = "It takes earlier calls as well."
        if alone := await _kills(run, [(tool, found)]):

            async def still_kills(smaller: Json) -> bool:
                return await _kills(run, [(tool, smaller)]) is not None

            value = await campaign.shrink(Trial(found, valid), still_kills, 12, failures=3)
            note, proof.needs = "That was after its reply.", run.needs(campaign.name, value)
            campaign.blacklist.add(found, value, (sent for _, sent in history[: fatal - 1]))
        fault = replace(proof.fault, message=f"{proof.fault.message} {note}")
        log = alone.log if alone else proof.log
        run.proofs.append(Proof(fault, campaign.name, value, valid, log, proof.needs))


async def explain_late_noise(run: Run, campaigns: list[Campaign], *, end_process: bool) -> None:
    """What a tool prints may stay in a buffer until that is full, or until the process ends."""
    own_process = run.subject.target.is_stdio and not run.subject.target.transport
    if own_process and end_process and not run.driver.spoilt:
        run.late_noise = await run.driver.last_words() or run.late_noise
    if not run.late_noise:
        return
    known = len(run.proofs)
    with run.driver.uncounted():
        # A farewell that comes without any call is the passive rules' to report.
        if own_process and await _prints(run, []):
            return
        for campaign in campaigns[:_NOISE_SUSPECTS] if own_process else ():
            calls = [(campaign.tool, t.value) for t, o in campaign.history if o.fate == "replied"]
            if not campaign.limited and calls and await _prints(run, calls):
                guilty = calls[await _fewest(partial(_prints, run), calls) - 1]
                noise = await _prints(run, [guilty]) or run.late_noise
                fault = noise_fault(noise.partition("\n")[0])
                run.proofs.append(Proof(fault, campaign.name, guilty[1]))
    if known == len(run.proofs):
        run.proofs.append(Proof(noise_fault(run.late_noise.partition("\n")[0]), None))


async def _prints(run: Run, calls: list[Sent]) -> str:
    run.driver.spoil()
    await run.driver.client()
    run.driver.keep_spare()
    noise = [(await run.driver.call(tool, value)).noise for tool, value in calls]
    return next(filter(None, [*noise, await run.driver.last_words()]), "")


async def _fewest(fails: Callable[[list[Sent]], Awaitable[object]], calls: list[Sent]) -> int:
    """The length of the shortest start of `calls` that fails. It may well be 1."""
    harmless, failing, middle = 0, len(calls), 1
    while failing - harmless > 1:
        harmless, failing = (harmless, middle) if await fails(calls[:middle]) else (middle, failing)
        middle = (harmless + failing) // 2
    return failing


async def _kills(run: Run, calls: list[Sent]) -> Outcome | None:
    driver = run.driver
    driver.spoil()
    await driver.client()
    driver.keep_spare()
    known = len(driver.unexplained)
    for tool, value in calls:
        if (outcome := await driver.call(tool, value)).fate == "died":
            return outcome
        if len(driver.unexplained) > known:
            return driver.unexplained.pop()
    after = await driver.aftermath(LATE_SECONDS)
    return after if after and after.fate == "died" else None
