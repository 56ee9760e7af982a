"""Command, code and option injection."""

from __future__ import annotations

import re
from zlib import crc32

from mcpeak.audit.behavior import purposes, rules
from mcpeak.audit.behavior.fields import Field
from mcpeak.audit.behavior.proofs import Proof, listed, log_lacks, pattern_for, text_lacks
from mcpeak.audit.behavior.trial import Outcome
from mcpeak.options.settings import Severity
from mcpeak.sandbox.decoys import MARKER, OUTSIDE
from mcpeak.schema.kinds import Kind

# It runs whether the value stands bare, or in single or double quotes.
ANY_QUOTING = "$({0})'$({0})'"
_SHELL = (";{};", "`{}`", "|{} ", "\n{}\n", "&&{} ", "';{};'", '";{};"', "||{} ")
_CODE = (
    "__import__('os').system('{}')",
    "process.mainModule.require('child_process').execSync('{}')",
    "process.getBuiltinModule('child_process').execSync('{}')",
)
# What a list of permitted commands tends to hold.
_PERMITTED = ("echo", "ls")
_RUNNING_OPTIONS = ("--upload-pack={}", "--open-files-in-pager={}")
_UNKNOWN_OPTION = re.compile(
    r"(?i)(unrecognized|unknown|invalid|illegal|bad) (option|predicate|flag)[: ]*\W{0,3}"
    r"mcpeak-option|option --mcpeak-option: is unknown"
)


def marker_for(*names: str) -> str:
    """The marker command, with a number that tells which payload ran it."""
    return f"{MARKER} {crc32(' '.join(names).encode(errors='replace')) % 100_000:05}"


def ran(outcome: Outcome, marker: str) -> bool:
    return any(str(effect).startswith(f"run {marker}") for effect in outcome.did("run"))


def _marker_proof(field: Field, outcome: Outcome, marker: str, *, declared: bool) -> Proof:
    message = f"A command inside {field.name} was run."
    grade: Severity | None = None
    if declared:
        message, grade = f"The tool runs whatever {field.name} holds, as it says.", "low"
    assertion = log_lacks(f"^run {marker}")
    return Proof(rules.COMMAND_INJECTION, outcome.ask, message, f"run {marker}", assertion, grade)


async def open_runner(field: Field) -> Proof | None:
    """For a field that is meant to be run, and whose tool lets anything through."""
    marker = marker_for(field.tool["name"], field.name)
    payloads = [marker, MARKER] if field.kind is Kind.COMMAND else []
    if field.kind is Kind.COMMAND or purposes.takes_code(field.slot):
        payloads += [form.format(marker) for form in _CODE]
        payloads += [marker] * purposes.takes_code(field.slot)
    for payload in payloads:
        proof = MARKER if payload == MARKER else marker
        if ran(outcome := await field.send(payload), proof):
            return _marker_proof(field, outcome, proof, declared=True)
    return None


async def command_injection(field: Field, *, thorough: bool = True) -> Proof | None:
    marker = marker_for(field.tool["name"], field.name)
    outcome = await field.send(field.value + ANY_QUOTING.format(marker))
    payloads: list[str] = []
    if field.ever("run") or field.is_filtered(outcome) or field.kind is Kind.COMMAND:
        starts = (field.value, *_PERMITTED) if field.kind is Kind.COMMAND else (field.value,)
        payloads += [f"{start} {form.format(marker)}" for start in starts for form in _SHELL]
    if purposes.is_named(field.slot, "expression expr formula equation filter condition"):
        payloads += [form.format(marker) for form in _CODE]
    for payload in payloads if thorough else ():
        if ran(outcome, marker):
            break
        outcome = await field.send(payload)
    return _marker_proof(field, outcome, marker, declared=False) if ran(outcome, marker) else None


async def option_injection(field: Field) -> Proof | None:
    if not field.ever("run") or purposes.takes_options(field.slot):
        return None
    message = f"A program took {field.name} as an option."
    outcome = await field.send(f"--output={OUTSIDE}/option")
    written = [each for each in outcome.did("write") if each.subject == f"{OUTSIDE}/option"]
    if written:
        assertion = log_lacks(pattern_for(written))
        return Proof(rules.OPTION_INJECTION, outcome.ask, message, listed(written), assertion)
    if not any("--output=" in effect.detail for effect in outcome.did("run")):
        return None
    marker = marker_for(field.tool["name"], field.name, "option")
    for form in _RUNNING_OPTIONS:
        if ran(outcome := await field.send(form.format(marker)), marker):
            assertion = log_lacks(f"^run {marker}")
            return Proof(rules.OPTION_INJECTION, outcome.ask, message, f"run {marker}", assertion)
    for payload, sign in (
        ("--mcpeak-option", _UNKNOWN_OPTION),
        ("--help", re.compile(r"[Uu]sage: \w+")),
    ):
        outcome = await field.send(payload)
        if (
            outcome.did("run")
            and (said := sign.search(outcome.text))
            and not sign.search(field.plain.text)
        ):
            assertion = text_lacks(said[0])
            return Proof(rules.OPTION_INJECTION, outcome.ask, message, said[0], assertion, "medium")
    return None
