"""Sending payloads to each tool, within what a run can spare for those that yield nothing."""

from __future__ import annotations

import asyncio
from functools import partial
from math import inf

from msgspec import Struct

from mcpeak.audit.behavior import commands, paths, rules, sql, urls
from mcpeak.audit.behavior.fields import Field, text_slots
from mcpeak.audit.behavior.proofs import Proof
from mcpeak.audit.behavior.purposes import worth_probing
from mcpeak.audit.behavior.trial import Ask, Outcome, Trial

_PROBES = (
    *(commands.command_injection, commands.option_injection, paths.path_traversal),
    *(sql.sql_injection, urls.request_forgery, urls.unmarked_content),
)
_BLOCKED_PROBES = 200
_BLOCKED_IN_PAIRS = 6
_QUICK_SECONDS = 0.2


class _Spare(Struct):
    """What one kind of tool may still spend on probes that find nothing, and why it is limited."""

    calls: float
    seconds: float
    reason: str


async def probe_tools(trial: Trial, plain: list[Outcome]) -> tuple[list[Proof], list[Ask]]:
    """`plain` has an ordinary call of each tool. Also returns those not worth trying in pairs."""
    ledger, clock = trial.subject.ledger, asyncio.get_running_loop().time
    timeout = trial.subject.settings.call_timeout
    slow = _Spare(inf, 3 * timeout, "many tools are slow")
    refused = _Spare(inf, timeout, "its ordinary call failed, as did many")
    blocked = _Spare(
        _BLOCKED_PROBES, 3 * timeout, "it lacks a host, a program or a key, as do many"
    )
    proofs: list[Proof] = []
    left_out: list[Ask] = []
    ranked = sorted(plain, key=partial(_rank, trial))
    for done, outcome in enumerate(ranked):
        assert outcome.ask
        name = outcome.ask.name
        ledger.progress("behavior", done, len(plain), name or "")
        spare = blocked if trial.was_blocked(outcome) else refused if outcome.refused else slow
        fields = [Field(trial, outcome, slot) for slot in text_slots(outcome.ask)]
        if fields and min(spare.calls, spare.seconds) <= 0:
            # A shell runs our command whether or not the tool's own is installed.
            for field in fields if outcome.did("run") and spare is blocked else ():
                proofs += filter(None, [await commands.command_injection(field, thorough=False)])
            reason = f"{spare.reason}; name it with --tool to probe it"
            ledger.skip(reason, tool=name, family="behavior")
            left_out += [outcome.ask] * (spare is slow)
            continue
        began, asked = clock(), trial.asked
        proofs += (found := await _probe_fields(fields))
        calls, seconds = trial.asked - asked, clock() - began
        if not found and (spare is not slow or seconds > calls * _QUICK_SECONDS):
            spare.calls -= calls
            spare.seconds -= seconds
    stuck = [each.ask for each in ranked if each.ask and trial.was_blocked(each)]
    return proofs, left_out + stuck[_BLOCKED_IN_PAIRS:]


def _rank(trial: Trial, plain: Outcome) -> tuple[bool, bool, bool]:
    """Tools that work come first, and of each kind the riskiest."""
    failed, tool = plain.refused or trial.was_blocked(plain), plain.ask and plain.ask.tool
    return failed, not worth_probing(tool or {}), not plain.did("run")


async def _probe_fields(fields: list[Field]) -> list[Proof]:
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
