"""A death that no single call explains: it came after the reply, or took several calls."""

from __future__ import annotations

from math import inf

from msgspec.structs import replace

from mcpeak.fuzz.campaign import Campaign
from mcpeak.fuzz.oracle import crash_fault
from mcpeak.fuzz.proofs import Proof
from mcpeak.fuzz.replays import flaky
from mcpeak.fuzz.run import Run
from mcpeak.fuzz.trials import Outcome, Sent
from mcpeak.schema.shrinking import shrink
from mcpeak.values import Json

LATE_SECONDS = 0.3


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
        harmless, fatal = 0, len(history)
        while fatal - harmless > 1:
            middle = (harmless + fatal) // 2
            harmless, fatal = (
                (harmless, middle) if await _kills(run, history[:middle]) else (middle, fatal)
            )
        tool, found = history[fatal - 1]
        campaign, value = campaigns[tool["name"]], found
        valid = campaign.validator.is_valid(found)
        note = "It takes earlier calls as well."
        if alone := await _kills(run, [(tool, found)]):

            async def still_kills(smaller: Json) -> bool:
                return await _kills(run, [(tool, smaller)]) is not None

            schema = campaign.paced if valid else campaign.schema
            value = await shrink(schema, found, still_kills, valid=valid, budget=12, failures=3)
            note, proof.needs = "That was after its reply.", run.needs(campaign.name, value)
            campaign.blacklist.add(found, value, (sent for _, sent in history[: fatal - 1]))
        fault = replace(proof.fault, message=f"{proof.fault.message} {note}")
        log = alone.log if alone else proof.log
        run.proofs.append(Proof(fault, campaign.name, value, valid, log, proof.needs))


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
