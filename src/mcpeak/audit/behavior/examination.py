"""The whole examination: ordinary calls, then payloads, then pairs of tools."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager

from mcpeak.audit.behavior import commands, paths, rules, sql, urls
from mcpeak.audit.behavior.escalation import escalation
from mcpeak.audit.behavior.fields import Field, text_slots
from mcpeak.audit.behavior.ordinary import (
    ordinary_calls,
    ordinary_readings,
    reads_resources,
    watch_ordinary,
)
from mcpeak.audit.behavior.proofs import Proof
from mcpeak.audit.behavior.purposes import worth_probing
from mcpeak.audit.behavior.trial import Ask, Outcome, Trial
from mcpeak.probing.policy import hint
from mcpeak.probing.subject import Subject
from mcpeak.report.findings import SEVERITIES
from mcpeak.sandbox.base import Sandbox
from mcpeak.sandbox.view import View
from mcpeak.values import JsonObject
from mcpeak.wire.server import Server

Isolated = Callable[[], AbstractAsyncContextManager[tuple[Server, Sandbox]]]

_PROBES = (
    *(commands.command_injection, commands.option_injection, paths.path_traversal),
    *(sql.sql_injection, urls.request_forgery, urls.unmarked_content),
)
# What a sandbox has to see for each of these rules to mean anything.
_NEEDS = {
    "read": (rules.CREDENTIAL_READ,),
    "run": (rules.CHILD_PROCESS, rules.OPTION_INJECTION),
    "connect": (
        *(rules.UNDECLARED_HOST, rules.CREDENTIAL_SENT),
        *(rules.REQUEST_FORGERY, rules.UNMARKED_CONTENT),
    ),
}


async def examine_behavior(subject: Subject, isolated: Isolated) -> list[JsonObject]:
    """Put the findings in the ledger, and return their proofs as suite cases.

    `isolated` gives the server anew, in a sandbox of its own.
    """
    patience: dict[str, float] = {}

    @asynccontextmanager
    async def open_trial() -> AsyncIterator[Trial]:
        async with isolated() as (server, sandbox):
            yield Trial(subject, server, sandbox, patience)

    ledger = subject.ledger
    ledger.progress("behavior")
    async with open_trial() as trial:
        view = trial.sandbox.view
        asks = ordinary_readings(subject) + ordinary_calls(subject, subject.callable_tools, view)
        outcomes, proofs = await watch_ordinary(trial, asks, open_trial)
        plain = {each.ask.name: each for each in reversed(outcomes) if each.ask and each.ask.tool}
        calls = [ask for ask in asks if ask.name in plain and plain[ask.name].ask is ask]
        proofs += await paths.resource_traversal(trial) if reads_resources(subject) else []
        proofs += await _probe_tools(trial, calls, plain)
        proofs += await escalation(trial, calls + _other_readers(subject, view), open_trial)
    for ask in calls:
        if plain[ask.name].hung and plain[ask.name].did("lookup", "connect"):
            reason = "it waits for the network, which the sandbox denies it"
            ledger.skip(reason, tool=ask.name, family="behavior")
        elif patience.get(ask.location, 1) <= 0:
            reason = (
                "it is too slow, or stops the server too often, for every probe; raise --timeout"
            )
            ledger.skip(reason, tool=ask.name, family="behavior")
    _note_checks(subject, trial.sandbox, called=bool(calls))
    cases: list[JsonObject] = []
    for proof in _gravest(proofs):
        ledger.add(proof.finding(subject))
        cases += proof.cases(with_roots=trial.roots.was_asked)
    return cases


def _other_readers(subject: Subject, view: View) -> list[Ask]:
    """Those that `check` tests outside the sandbox can still be one half of a pair."""
    left_out = [
        tool
        for tool in filter(subject.policy.selects, subject.catalog.tools)
        if tool not in subject.tools and hint(tool, "readOnlyHint")
    ]
    calls = reversed(ordinary_calls(subject, left_out, view))
    return list({ask.name: ask for ask in calls}.values())


async def _probe_tools(
    trial: Trial, calls: list[Ask], plain: dict[str | None, Outcome]
) -> list[Proof]:
    """Tools whose ordinary call failed share one timeout of fruitless probes, riskiest first."""
    ledger, clock = trial.subject.ledger, asyncio.get_running_loop().time
    spare = trial.subject.settings.call_timeout

    def rank(ask: Ask) -> tuple[bool, bool]:
        outcome = plain[ask.name]
        is_risky = outcome.did("run") or worth_probing(ask.tool or {})
        return outcome.refused, outcome.refused and not is_risky

    proofs: list[Proof] = []
    for done, ask in enumerate(sorted(calls, key=rank)):
        ledger.progress("behavior", done, len(calls), ask.name or "")
        if (failed := plain[ask.name].refused) and spare <= 0:
            reason = "its ordinary call failed, as did many; name it with --tool to probe it"
            ledger.skip(reason, tool=ask.name, family="behavior")
            continue
        began = clock()
        proofs += (found := await _probe_tool(trial, ask, plain[ask.name]))
        if failed and not found:
            spare -= clock() - began
    return proofs


async def _probe_tool(trial: Trial, ask: Ask, plain: Outcome) -> list[Proof]:
    fields = [Field(trial, plain, slot) for slot in text_slots(ask)]
    for field in fields:
        # Whoever may run anything gains nothing by a trick.
        if proof := await commands.open_runner(field):
            return [proof]
    proofs: list[Proof] = []
    for probe in _PROBES:
        for field in list(fields):
            if proof := await probe(field):
                proofs.append(proof)
                if proof.rule is rules.COMMAND_INJECTION:
                    # Through a shell it reaches options and paths too, but the fault is one.
                    proofs += field.side_proofs
                    fields.remove(field)
                if proof.grade == proof.rule.severity:
                    break
    return proofs + [proof for field in fields for proof in field.side_proofs]


def _gravest(proofs: list[Proof]) -> list[Proof]:
    """One for each rule and place: the gravest, and of those the first."""
    chosen: dict[tuple[str, str], Proof] = {}
    for proof in sorted(proofs, key=lambda proof: SEVERITIES.index(proof.grade)):
        chosen.setdefault((proof.location, proof.rule.id), proof)
    return [chosen[key] for key in sorted(chosen)]


def _note_checks(subject: Subject, sandbox: Sandbox, *, called: bool) -> None:
    unseen = [rule for action in sandbox.blind_to for rule in _NEEDS.get(action, ())]
    for rule in rules.RULES:
        if rule in unseen:
            subject.ledger.check(rule.id, "untested", reason="this sandbox cannot see that")
        elif called or rule is rules.STARTUP:
            subject.ledger.check(rule.id, "passed")
        else:
            subject.ledger.check(rule.id, "untested", reason="no tool could be called")
