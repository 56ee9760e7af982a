"""Findings as regression cases: each fails today, and passes once the fault is gone."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec import UNSET

from mcpeak.fuzz import rules
from mcpeak.fuzz.proofs import Proof
from mcpeak.values import JsonObject

_REFUSED = {"type": "rejected", "expected": True}
_REPLIED = {"type": "replied"}


def cases_of(proofs: list[Proof], tools: list[JsonObject], budget: int) -> Iterator[JsonObject]:
    """Only a fault that one call shows becomes a case."""
    schemas = {tool["name"]: tool.get("outputSchema") for tool in tools}
    for proof in proofs:
        if proof.tool is not None and proof.value is not UNSET:
            for assertions in _assertions(proof, schemas[proof.tool], budget):
                yield {
                    "id": f"{proof.tool}-{proof.fault.rule.id.removeprefix('fuzz/')}",
                    "name": f"{proof.tool}: {proof.fault.rule.summary}",
                    "operation": {"type": "callTool", "tool": proof.tool, "input": proof.value},
                    "assertions": assertions,
                }


def _assertions(proof: Proof, output: JsonObject | None, budget: int) -> Iterator[list[JsonObject]]:
    fault = proof.fault
    if fault.rule in (rules.ACCEPTS_INVALID, rules.FALSE_SUCCESS) and fault.grade != "low":
        yield [_REFUSED]
    elif fault.rule in (rules.CRASH, rules.HANG, rules.UNBOUNDED):
        yield [_REPLIED]
    elif fault.sign:
        yield [_REPLIED, {"type": "textNotContains", "text": fault.sign}]
    elif fault.rule is rules.OUTPUT_SCHEMA and output:
        yield [{"type": "matchesJsonSchema", "in": "structuredContent", "schema": output}]
    elif fault.rule is rules.RESULT_SIZE:
        yield [{"type": "maxSize", "bytes": 2 * budget}]
    elif fault.rule is rules.INTERNAL_ERROR and fault.evidence.startswith("Error executing tool"):
        # The SDK's words for a deliberate refusal start the same, and go on after a colon.
        yield [{"type": "textMatches", "pattern": "^(?!Error executing tool [^:]+:? *$)"}]
