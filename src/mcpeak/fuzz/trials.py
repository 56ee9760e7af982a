"""What is sent to a tool, what comes of it, and what is wrong with that."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from typing import Literal

from msgspec import Struct

from mcpeak.options.settings import Severity
from mcpeak.report.findings import Rule
from mcpeak.schema.editing import leaves
from mcpeak.schema.ranges import is_number
from mcpeak.values import Json, JsonObject, JsonPath
from mcpeak.wire.messages import Reply

Sent = tuple[JsonObject, Json]
Fate = Literal["replied", "died", "silent", "working", "swelled", "undelivered"]


class Trial(Struct, gc=False):
    """`path` is the one place that differs from the plain input, where there is one.

    `axis` names the way in which an invalid input is wrong.
    """

    value: Json
    valid: bool = True
    path: JsonPath = ()
    axis: str = ""
    coercible: bool = False


class Outcome(Struct, gc=False):
    """`reply` is empty unless the fate is "replied".

    A call is "working" when it outlasted the wait but reported progress, and "swelled" when its
    memory or its reply passed our limit. `stuck` says that the server then answered nothing else,
    or went on computing or taking memory. `noise` is what it wrote beside its messages, and
    `problem` what was wrong with the reply's bytes, which are then in `raw`. `history` is all that
    a process was sent before it died. `denied` says that the sandbox refused a connection
    meanwhile.
    """

    reply: Reply
    fate: Fate = "replied"
    detail: str = ""
    log: str = ""
    noise: str = ""
    problem: str = ""
    raw: str = ""
    stuck: bool = False
    denied: bool = False
    history: Sequence[Sent] = ()

    @property
    def succeeded(self) -> bool:
        return self.fate == "replied" and not self.reply.refused

    @property
    def refused(self) -> bool:
        return self.fate == "replied" and self.reply.refused


def bare(outcome: Outcome) -> Outcome:
    """Only whether the call was answered or refused: a reply may take megabytes."""
    return _bare(outcome.fate, outcome.refused)


@cache
def _bare(fate: Fate, refused: bool) -> Outcome:
    return Outcome(Reply({"result": {"isError": refused}}), fate)


class Fault(Struct, frozen=True):
    """Two sightings with one rule and one `key` are the same fault.

    `sign` is a piece of the reply that is gone once the fault is.
    """

    rule: Rule
    message: str
    evidence: str = ""
    key: str = ""
    severity: Severity | None = None
    fix: str = ""
    sign: str = ""

    @property
    def identity(self) -> tuple[str, str]:
        return self.rule.id, self.key

    @property
    def grade(self) -> Severity:
        return self.severity or self.rule.severity


def magnitudes(value: Json) -> list[float]:
    """The size of each number in an input."""
    return [abs(leaf) for _, leaf in leaves(value) if is_number(leaf)]


def overflows(value: Json, least: float) -> bool:
    """Whether an input has a number so large, or so small, that honest arithmetic may overflow."""
    return any(size >= least or 0 < size < 1e-99 for size in magnitudes(value))
