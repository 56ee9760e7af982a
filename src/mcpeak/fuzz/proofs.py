"""From sightings to findings: one for each fault."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from msgspec import UNSET, Struct

from mcpeak.fuzz import rules
from mcpeak.fuzz.trials import Fault
from mcpeak.options.fuzz import FuzzOptions
from mcpeak.probing.repeat import flag, option_flags
from mcpeak.probing.subject import Subject
from mcpeak.report.findings import SEVERITIES, Finding
from mcpeak.schema.editing import leaves
from mcpeak.values import Json, equal

# A tool that does not check its input shows that in all of these ways.
_UNCHECKED = (
    *(rules.CRASH, rules.HANG, rules.INTERNAL_ERROR, rules.TRACEBACK, rules.FALSE_SUCCESS),
    *(rules.ACCEPTS_INVALID, rules.COERCION),
)
_COVERS_INVALID = ("conform/input-validated",)


class Proof(Struct):
    """A fault, with its smallest input. `needs` names the other tools that a repeat must call,
    and None stands for all."""

    fault: Fault
    tool: str | None
    value: Json = UNSET
    valid: bool = True
    log: str = ""
    needs: tuple[str, ...] | None = ()


def distinct(proofs: list[Proof]) -> list[Proof]:
    kept: list[Proof] = []
    for proof in sorted(proofs, key=lambda p: (SEVERITIES.index(p.fault.grade), not p.valid)):
        if not any(other.tool == proof.tool and _explains(other, proof) for other in kept):
            kept.append(proof)
    return kept


def _explains(graver: Proof, other: Proof) -> bool:
    if graver.fault.rule is other.fault.rule:
        milder = other.fault.grade == "low" != graver.fault.grade
        if milder or _alike(graver.value, other.value) or graver.fault.key == other.fault.key:
            return True
    unchecked = graver.fault.rule in _UNCHECKED and other.fault.rule in _UNCHECKED
    return unchecked and not graver.valid and not other.valid


def _alike(left: Json, right: Json) -> bool:
    """Whether two smallest inputs are equal, or turn on the same odd character in one field."""
    if left is UNSET or right is UNSET:
        return False
    ours, theirs = dict(leaves(left)), dict(leaves(right))
    pairs = [(ours.get(path), theirs.get(path)) for path in ours.keys() | theirs.keys()]
    differing = [pair for pair in pairs if pair[0] != pair[1]]
    if len(differing) == 1 and all(isinstance(text, str) for text in differing[0]):
        shared = set(str(differing[0][0])[:20]) & set(str(differing[0][1])[:20])
        return any(not char.isalnum() for char in shared)
    return equal(left, right)


def findings(subject: Subject, proofs: list[Proof]) -> Iterator[Finding]:
    seen: Counter[tuple[str, str | None]] = Counter()
    for proof in proofs:
        fault, tool = proof.fault, proof.tool
        seen[fault.rule.id, tool] += 1
        number = seen[fault.rule.id, tool]
        yield fault.rule.finding(
            fault.message,
            tool=tool,
            severity=fault.grade,
            location=("server" if tool is None else f"tools/{tool}") + f"#{number}" * (number > 1),
            evidence=fault.evidence,
            input=proof.value,
            fix=fault.fix or fault.rule.fix,
            repeat=_repeat(subject, proof),
            stderr=proof.log,
            covers=rules.COVERS.get(fault.rule, ())
            + _COVERS_INVALID * (fault.rule is rules.CRASH and not proof.valid),
        )


def _repeat(subject: Subject, proof: Proof) -> str:
    words = option_flags(subject.settings.of(FuzzOptions), but=("frames",))
    whole = proof.tool is None or proof.needs is None
    tools = subject.settings.tool if whole else (proof.tool, *(proof.needs or ()))
    return subject.repeat(
        "fuzz", *words, *(word for name in dict.fromkeys(tools) for word in flag("--tool", name))
    )
