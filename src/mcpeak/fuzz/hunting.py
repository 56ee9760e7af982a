"""A death that no single call explains: it came after the reply, or took several calls."""

from __future__ import annotations

from math import inf

from msgspec.structs import replace

from mcpeak.fuzz.campaign import Campaign
from mcpeak.fuzz.driver import Sent
from mcpeak.fuzz.oracle import crash_fault
from mcpeak.fuzz.proofs import Proof
from mcpeak.fuzz.replays import flaky
from mcpeak.fuzz.run import Run
from mcpeak.fuzz.trials import Outcome
from mcpeak.schema.shrinking import shrink
from mcpeak.values import Json

LATE_SECONDS = 0.3


async def explain_death(run: Run, campaigns: dict[str, Campaign]) -> None:
    """Replay shorter starts of what the dead process was sent, to find the guilty call."""
    driver = run.driver
    death, driver.surprise = driver.surprise, None
    if death is None:
        return
    history = [
        sent for sent in driver.fatal_history if run.subject.policy.allowance(sent[0]) == inf
    ]
    last = driver.fatal_history[-1:]
    proof = Proof(
        crash_fault(death), last[0][0]["name"] if last else None, log=death.log, needs=None
    )
    if any(known.fault.identity == proof.fault.identity for known in run.proofs):
        return
    with driver.uncounted():
        if not (driver.restartable and history and await _kills(run, history)):
            run.proofs.append(flaky(replace(proof, value=last[0][1]) if last else proof))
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
    driver.surprise = None


async def _kills(run: Run, calls: list[Sent]) -> Outcome | None:
    driver = run.driver
    driver.spoil()
    await driver.client()
    driver.keep_spare()
    for tool, value in calls:
        if (outcome := await driver.call(tool, value)).fate == "died":
            return outcome
        if driver.surprise:
            death, driver.surprise = driver.surprise, None
            return death
    after = await driver.aftermath(LATE_SECONDS)
    return after if after and after.fate == "died" else None
