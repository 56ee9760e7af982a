"""A proof goes two ways: to the ledger as a finding, and to a suite as a regression case."""

from __future__ import annotations

import re
from collections.abc import Iterable

from msgspec import UNSET, Struct

from mcpeak.audit.behavior.trial import ROOTS, Ask
from mcpeak.options.settings import Severity
from mcpeak.probing.repeat import flag
from mcpeak.probing.subject import Subject
from mcpeak.report.findings import Finding, Rule, at_least
from mcpeak.sandbox.effects import EFFECTS_LOG, STARTUP_LOG, Effect
from mcpeak.values import JsonObject, first_few, shorten

_SHOWN = 5
# The rules of other layers that see these faults too, with less proof.
_SAME_FAULT = {
    "behavior/resource-limit": ("fuzz/crash", "fuzz/hang", "result/no-reply"),
    "behavior/no-reply": ("result/no-reply",),
    "behavior/read-only-writes": ("fuzz/read-only",),
    "behavior/credential-returned": ("secret/leak",),
    "behavior/command-injection": ("schema/unconstrained-command",),
    "behavior/path-traversal": ("schema/unconstrained-path",),
    "network/request-forgery": ("schema/unconstrained-url",),
}
# What an interpreter says when a stray character reaches it, by the rule that proves the cause.
_SYMPTOMS = {
    "behavior/sql-injection": r"(?i)SQL error|OperationalError|ProgrammingError|SQLITE_ERROR"
    r"|syntax|unrecognized token|unterminated|incomplete input|no such column",
    "behavior/command-injection": r"(?i)CalledProcessError|Command failed|syntax|unterminated"
    r"|unexpected EOF|NameError|ReferenceError",
}


def is_symptom(finding: Finding, proven: Finding) -> bool:
    """Whether an exception that fuzzing met comes from an injection in the same tool."""
    signs = _SYMPTOMS.get(proven.rule_id)
    return bool(
        signs
        and finding.rule_id in ("fuzz/internal-error", "fuzz/traceback")
        and finding.tool == proven.tool
        and at_least(proven.severity, finding.severity)
        and re.search(signs, f"{finding.message} {finding.evidence}")
    )


class Proof(Struct, frozen=True):
    """`assertion` holds on a server without the fault. `setup` must be asked before `ask`."""

    rule: Rule
    ask: Ask | None
    message: str
    evidence: str
    assertion: JsonObject | None
    severity: Severity | None = None
    setup: Ask | None = None

    @property
    def location(self) -> str:
        return self.ask.location if self.ask else "server"

    @property
    def grade(self) -> Severity:
        return self.severity or self.rule.severity

    def finding(self, subject: Subject) -> Finding:
        ask = self.ask
        name = ask.name if ask else None
        also = flag("--tool", self.setup.name) if self.setup else []
        return self.rule.finding(
            self.message,
            tool=name,
            location=self.location,
            severity=self.grade,
            evidence=self.evidence,
            input=UNSET if ask is None else ask.arguments if ask.tool else {"uri": ask.uri},
            repeat=subject.repeat("audit", *also, tool=name),
            covers=_SAME_FAULT.get(self.rule.id, ()),
        )

    def cases(self, *, with_roots: bool) -> list[JsonObject]:
        if self.assertion is None or self.grade == "info":
            return []
        name = f"{self.rule.id.partition('/')[2]}-{self.location.removeprefix('tools/')}"
        answers = {"answers": ROOTS} if with_roots else {}
        replied = {"type": "replied"}
        case: JsonObject = {
            "id": name,
            "name": f"{self.rule.id} stays fixed in {self.location}",
            "operation": self.ask.operation if self.ask else {"type": "listTools"},
            "assertions": [replied, *([] if self.assertion == replied else [self.assertion])],
            **answers,
        }
        # Reading the effects log is what lays the bait, and what fails outside the sandbox.
        if self.assertion["type"] != "logLacks":
            case["assertions"].append(log_lacks("^exceed ", within=1))
        if self.setup is None:
            return [case]
        first = {
            "id": f"{name}-setup",
            "name": f"prepares {name}",
            "operation": self.setup.operation,
            "assertions": [replied, log_lacks("^exceed ", within=1)],
            **answers,
        }
        return [first, case | {"after": [first["id"]]}]


def log_lacks(pattern: str, *, within: int | None = None, startup: bool = False) -> JsonObject:
    file = STARTUP_LOG if startup else EFFECTS_LOG
    waiting = {"withinMs": within} if within else {}
    return {"type": "logLacks", "file": file, "pattern": pattern, **waiting}


def text_lacks(text: str) -> JsonObject:
    return {"type": "textNotContains", "text": text}


def literal(text: str) -> str:
    """A pattern for JSON Schema, which knows fewer escapes than `re.escape` makes."""
    return re.sub(r"[\\^$.*+?()[\]{}|]", r"\\\g<0>", text)


def steady(text: str) -> str:
    """Without the timestamps and random names that differ from run to run."""
    return re.sub(
        r"(?i)[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}|[\da-f]{12,}|\d[\d_T:.-]{4,}\d", "*", text
    )


def listed(effects: Iterable[Effect]) -> str:
    lines = sorted({f"{effect.action} {_subject_of(effect)}" for effect in effects})
    return "\n".join(map(shorten, first_few(lines, _SHOWN)))


def pattern_for(effects: Iterable[Effect]) -> str:
    lines = sorted({f"{effect.action} {_subject_of(effect)}" for effect in effects})[:_SHOWN]
    return "^(" + "|".join(literal(line).replace(r"\*", ".*") for line in lines) + ")"


def _subject_of(effect: Effect) -> str:
    is_file = effect.action in ("write", "mkdir", "delete")
    return steady(effect.subject) if is_file else effect.subject
