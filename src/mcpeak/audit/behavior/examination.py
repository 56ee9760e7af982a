"""The whole examination: ordinary calls, then payloads, then pairs of tools."""

from __future__ import annotations

from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from math import inf

from msgspec.structs import replace

from mcpeak.audit.behavior import paths, rules
from mcpeak.audit.behavior.escalation import escalation
from mcpeak.audit.behavior.ordinary import (
    ordinary_calls,
    ordinary_readings,
    reads_resources,
    watch_ordinary,
)
from mcpeak.audit.behavior.payloads import probe_tools
from mcpeak.audit.behavior.proofs import Proof
from mcpeak.audit.behavior.trial import Ask, Trial
from mcpeak.probing.policy import hint
from mcpeak.probing.subject import Subject
from mcpeak.report.findings import SEVERITIES
from mcpeak.sandbox.base import Sandbox
from mcpeak.sandbox.view import View
from mcpeak.values import JsonObject
from mcpeak.wire.server import Server

Isolated = Callable[[], AbstractAsyncContextManager[tuple[Server, Sandbox]]]

_FEW_TOOLS = 4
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
        found, left_out = await probe_tools(trial, [plain[ask.name] for ask in calls])
        paired = [ask for ask in calls if ask not in left_out] + _other_readers(subject, view)
        proofs += found + await escalation(trial, paired, open_trial)
    for ask in calls:
        if plain[ask.name].hung and plain[ask.name].did("lookup", "connect"):
            reason = "it waits for the network, which the sandbox denies it"
            ledger.skip(reason, tool=ask.name, family="behavior")
        elif -inf < patience.get(ask.location, 1) <= 0:
            reason = (
                "it is too slow, or stops the server too often, for every probe; raise --timeout"
            )
            ledger.skip(reason, tool=ask.name, family="behavior")
    _note_checks(subject, trial.sandbox, called=bool(calls))
    cases: list[JsonObject] = []
    for proof in _gravest(_without_bookkeeping(proofs, calls)):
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


def _without_bookkeeping(proofs: list[Proof], calls: list[Ask]) -> list[Proof]:
    """A file that changes with most of a server's tools is its own record of the calls."""
    writing = [proof for proof in proofs if proof.rule is rules.READ_ONLY_WRITES]
    seen = {(proof.location, line) for proof in writing for line in proof.evidence.splitlines()}
    readers = sum(bool(hint(ask.tool or {}, "readOnlyHint")) for ask in calls)
    counts = Counter(line for _, line in seen)
    common = {line for line, tools in counts.items() if tools > max(_FEW_TOOLS, readers / 2)}
    message = "The server keeps a record of its calls in a file, also of read-only ones."
    return [
        replace(proof, message=message, severity="low")
        if proof in writing and common.issuperset(proof.evidence.splitlines())
        else proof
        for proof in proofs
    ]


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
