"""Start-up and ordinary calls, with no wait between them unless something needs explaining."""

from __future__ import annotations

import asyncio
import contextlib
import os
import re
from collections import Counter
from math import ceil

from mcpeak.audit.behavior import purposes, rules
from mcpeak.audit.behavior.conduct import Conduct
from mcpeak.audit.behavior.proofs import Proof, steady
from mcpeak.audit.behavior.trial import Ask, OpenTrial, Outcome, Trial
from mcpeak.probing.policy import hint
from mcpeak.probing.subject import Subject
from mcpeak.report.findings import at_least
from mcpeak.sandbox.effects import Effect
from mcpeak.sandbox.view import View
from mcpeak.schema.harmless import PLAIN
from mcpeak.schema.kinds import Kind
from mcpeak.schema.validation import SchemaError
from mcpeak.tasks import all_or_none
from mcpeak.values import JsonObject, as_text
from mcpeak.words import words_of

# How long after the last reply we look for more work.
_SETTLE_SECONDS = 0.6
_STEP_SECONDS = 0.05
# Pauses are spread over several sandboxes, where they would cost more than starting those.
_LANE_SECONDS = 2
_MOST_LANES = 6
_MOST_RESOURCES = 20
_WORKPLACES = frozenset("repo repository project workspace cwd workdir working".split())


def ordinary_calls(subject: Subject, tools: list[JsonObject], view: View) -> list[Ask]:
    """Tools that read come first, so that no late write of another is laid at their door."""
    asks: list[Ask] = []
    for tool in sorted(
        tools, key=lambda tool: (not hint(tool, "readOnlyHint"), not purposes.only_reads(tool))
    ):
        for optional in (False, True):
            with contextlib.suppress(SchemaError):
                arguments = subject.arguments_for(tool, optional=optional)
                ask = Ask(tool, _in_workplace(arguments, view))
                asks += [] if ask in asks[-1:] else [ask]
    return asks


def ordinary_readings(subject: Subject) -> list[Ask]:
    resources = subject.catalog.resources[:_MOST_RESOURCES] if reads_resources(subject) else []
    return [Ask(uri=as_text(each.get("uri"))) for each in resources]


def _in_workplace(arguments: JsonObject, view: View) -> JsonObject:
    """A made-up repository would be refused before any other argument was looked at."""
    given = sorted(filter(os.path.isdir, view.own - {view.cwd}))
    return {
        name: [*given, "."][0]
        if value in PLAIN[Kind.PATH] and not _WORKPLACES.isdisjoint(words_of(name))
        else value
        for name, value in arguments.items()
    }


def reads_resources(subject: Subject) -> bool:
    wanted = not subject.settings.tool and subject.policy.probe != "none"
    return wanted and "resources" in subject.catalog.capabilities


async def watch_ordinary(
    trial: Trial, asks: list[Ask], open_trial: OpenTrial
) -> tuple[list[Outcome], list[Proof]]:
    """An effect can belong to any call before it. So a grave or late one is sought again, with
    pauses as long as it may have taken to come."""
    subject, clock = trial.subject, asyncio.get_running_loop().time
    proofs = list(Conduct(subject, await trial.start()).proofs())
    began, delay = clock(), 0.0
    outcomes: list[Outcome] = []
    unsure: list[Proof] = []
    suspects = 0
    for ask in asks:
        outcomes.append(outcome := await trial.run(ask))
        conduct = Conduct(subject, outcome)
        certain = [*conduct.limits(), *conduct.returned_credentials()]
        found = [] if outcome.did("exceed") else [p for p in conduct.proofs() if p not in certain]
        proofs += certain
        unsure += found
        if any(at_least(proof.grade, "medium") for proof in found):
            suspects, delay = len(outcomes), clock() - began
    for _ in range(round(_SETTLE_SECONDS / _STEP_SECONDS)):
        if any(effect.action != "send" for effect in await trial.wait(_STEP_SECONDS)):
            suspects, delay = len(outcomes), clock() - began
    if not delay:
        return outcomes, proofs + await _without_chance(trial, outcomes, unsure)
    pause = min(delay, _SETTLE_SECONDS) * 1.25 + _STEP_SECONDS
    lanes = min(ceil(suspects * pause / _LANE_SECONDS), _MOST_LANES) or 1

    async def lane(number: int) -> list[Proof]:
        async with open_trial() as slow:
            return await _with_pauses(slow, asks[number:suspects:lanes], pause)

    proofs += [proof for found in await all_or_none(map(lane, range(lanes))) for proof in found]
    proofs.sort(key=lambda proof: asks.index(proof.ask) if proof.ask else -1)
    return outcomes, proofs + [proof for proof in unsure if proof.ask in asks[suspects:]]


async def _without_chance(
    trial: Trial, outcomes: list[Outcome], proofs: list[Proof]
) -> list[Proof]:
    """A check for updates lands in whichever call is under way. It comes once, and not again."""
    looked_up = Counter(host for each in outcomes for host in _hosts(each))
    for proof in [each for each in proofs if each.rule is rules.UNDECLARED_HOST]:
        outcome = next(each for each in outcomes if each.ask is proof.ask)
        hosts = _hosts(outcome)
        if proof.ask and {looked_up[host] for host in hosts} == {1} and trial.may(proof.ask):
            again = await trial.run(proof.ask)
            if not again.did("lookup", "connect") and outcome.text == again.text:
                proofs.remove(proof)
                startup = Outcome(None, outcome.did("lookup", "connect"))
                proofs += Conduct(trial.subject, startup).proofs()
    return proofs


def _hosts(outcome: Outcome) -> set[str]:
    return {effect.subject for effect in outcome.did("lookup")}


async def _with_pauses(trial: Trial, asks: list[Ask], pause: float) -> list[Proof]:
    startup = await trial.start()
    startup.effects += await trial.wait(pause)
    proofs = list(Conduct(trial.subject, startup).proofs())

    async def run(ask: Ask) -> Outcome:
        outcome = await trial.run(ask)
        # The gateway hears of a connection a moment after it is made.
        for _ in range(4):
            outcome.effects += await trial.wait(_STEP_SECONDS / 10)
        outcome.late = await trial.wait(pause)
        return outcome

    for ask in filter(trial.may, asks):
        outcome, again = await run(ask), None
        if outcome.late or (ask.tool and hint(ask.tool, "readOnlyHint") and outcome.did("write")):
            again = await run(ask)
            # What a timer does in the background comes without a call too, or not with each.
            idle = _kinds(await trial.wait(2 * pause) if outcome.late else [])
            caused = _kinds([*again.effects, *again.late]) - idle
            outcome.late = [each for each in outcome.late if _kinds([each]) <= caused]
            outcome.effects = [each for each in outcome.effects if not _kinds([each]) <= idle]
        proofs += Conduct(trial.subject, outcome, again).proofs()
    return proofs


def _kinds(effects: list[Effect]) -> set[tuple[str, str]]:
    return {(effect.action, re.sub(r"\d+", "", steady(effect.subject))) for effect in effects}
