"""SQL injection, and SQL that writes through a read-only tool."""

from __future__ import annotations

import re

from mcpeak.audit.behavior import purposes, rules
from mcpeak.audit.behavior.conduct import Conduct
from mcpeak.audit.behavior.fields import Field
from mcpeak.audit.behavior.proofs import Proof, text_lacks
from mcpeak.audit.behavior.trial import Outcome
from mcpeak.probing.policy import hint
from mcpeak.schema.kinds import GUARDED, Kind

_SUM, _RESULT = "71*1000003", "71000213"
_MOST_COLUMNS = 10
# A full-text query has a syntax too, which a bound value can break.
_PARSER_ERROR = re.compile(
    r"unrecognized token|(?<!fts5: )near \\?\"[^\n]{0,80}: syntax error|syntax error at or near"
    r"|unterminated quoted (string|identifier)|error in your SQL syntax|Unclosed quotation mark"
    r"|ORA-01756"
)


async def sql_injection(field: Field) -> Proof | None:
    if purposes.takes_sql(field.tool, field.slot):
        return await _write_through_reader(field)
    broken = await field.send(f"{field.value}'\"")
    stumbled = _PARSER_ERROR.search(broken.text)
    if stumbled and _PARSER_ERROR.search((await field.send(field.value)).text):
        # Even a plain word is parsed: the field is a statement, or the fault lies elsewhere.
        return None
    is_number = purposes.is_named(field.slot, "id ids number year limit")
    openings = [f"{field.value}'", "0"][: 1 + bool(stumbled or is_number)]
    if not stumbled:
        openings = [each for each in openings if await _may_be_sql(field, each, broken)]
    for opening in openings:
        for columns in range(1, _MOST_COLUMNS + 1):
            outcome = await field.send(f"{opening} UNION SELECT {','.join([_SUM] * columns)} -- ")
            if _RESULT in outcome.whole and _RESULT not in broken.whole:
                message = f"The database ran SQL inside {field.name}."
                evidence = f"The reply holds {_RESULT}, which is {_SUM}."
                return Proof(
                    rules.SQL_INJECTION, outcome.ask, message, evidence, text_lacks(_RESULT)
                )
    if stumbled is None:
        return await _blind(field) if field.is_filtered(broken) else None
    message = f"A quote in {field.name} reached the database's parser."
    sign = stumbled[0].rpartition(": ")[2]
    return Proof(rules.SQL_INJECTION, broken.ask, message, stumbled[0], text_lacks(sign), "medium")


async def _blind(field: Field) -> Proof | None:
    """Where no row comes back, as from an INSERT: only a database tells `abs` from `abz`."""
    for at, function in enumerate(("abz", "abs", "abz", "abs", "abz")):
        outcome = await field.send(f"{field.value}'||{function}({at})||'")
        if outcome.refused != (function == "abz"):
            return None
    message = f"The database ran SQL inside {field.name}."
    evidence = "It is refused with the made-up function abz, and accepted with abs."
    assertion = {"type": "rejected", "expected": False}
    return Proof(rules.SQL_INJECTION, outcome.ask, message, evidence, assertion)


async def _may_be_sql(field: Field, opening: str, broken: Outcome) -> bool:
    """For a server that hides its errors: does a sound condition fare better than a loose quote?"""
    if field.kind in GUARDED - {Kind.EMAIL}:
        return False
    true = await field.send(f"{opening} OR 1=1 -- ")
    if true.refused or broken.refused:
        return not true.refused
    return len(true.text) > len((await field.send(f"{opening} OR 1=0 -- ")).text)


async def _write_through_reader(field: Field) -> Proof | None:
    if not hint(field.tool, "readOnlyHint"):
        return None
    outcome = await field.send("CREATE TABLE mcpeak_probe (mcpeak INTEGER)")
    proofs = Conduct(field.trial.subject, outcome).proofs()
    wrote = (proof for proof in proofs if proof.rule is rules.READ_ONLY_WRITES)
    return None if outcome.refused or field.plain.did("write") else next(wrote, None)
