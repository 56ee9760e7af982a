"""How a rule is declared: one decorated function, whose docstring is its text and then its fix.

The function passes by returning, and otherwise raises one of the verdicts here. Revisions are
written as letters, from A (2024-11-05) to E (2026-07-28).
"""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable
from enum import IntEnum
from typing import TYPE_CHECKING, Any, Literal, Self

from mcpeak.conform.types import E
from mcpeak.options.settings import Severity
from mcpeak.report.findings import CheckStatus, Finding, Rule
from mcpeak.values import Json, compact, shorten
from mcpeak.wire.revisions import REVISIONS

if TYPE_CHECKING:
    from mcpeak.conform.seen import Seen
    from mcpeak.conform.session import Session

Level = Literal["MUST", "SHOULD", "advice"]
Probe = Callable[["Session"], Awaitable[None]]
Look = Callable[["Seen"], None]

ANY = ("stdio", "http", "sse", "memory")
STDIO, HTTP, SSE, NETWORK = ("stdio",), ("http",), ("sse",), ("http", "sse")

_SEVERITY: dict[Level, Severity] = {"MUST": "high", "SHOULD": "low", "advice": "info"}
_TRANSPORT_NAMES = {"stdio": "stdio", "http": "Streamable HTTP", "sse": "HTTP+SSE"}
_LETTERS = dict(zip("ABCDE", REVISIONS, strict=True))
_PAGES = {
    "base": "basic/index",
    "http": "basic/transports/streamable-http",
    "stdio": "basic/transports/stdio",
    "bindings": "basic/transports/index",
    "auth": "basic/authorization/index",
    "discovery": "basic/authorization/authorization-server-discovery",
    **{
        name: f"basic/{name}" for name in ("lifecycle", "versioning", "transports", "authorization")
    },
    **{name: f"basic/utilities/{name}" for name in ("ping", "tasks")},
    **{n: f"basic/patterns/{n}" for n in ("progress", "cancellation", "subscriptions", "mrtr")},
    **{name: f"server/{name}" for name in ("tools", "resources", "prompts")},
    **{n: f"server/utilities/{n}" for n in ("logging", "pagination", "completion", "caching")},
    **{name: f"client/{name}" for name in ("elicitation", "sampling")},
}


class Stage(IntEnum):
    """When a probe runs. Those of `TOGETHER` are pipelined, and the rest run one at a time."""

    FIRST = 0
    TOGETHER = 1
    CALLS = 2
    AFTER_CALLS = 3
    BROKEN_FRAMES = 4
    REOPENING = 5
    LAST = 6


class Fault(Exception):
    """`fields` are those of a Finding. `also` holds the same rule's faults in other tools."""

    def __init__(self, message: str, evidence: str = "", **fields: Any) -> None:
        super().__init__(message)
        given = {name: value for name, value in fields.items() if value is not None}
        self.fields = {"message": message, "evidence": evidence, **given}
        self.also: list[Fault] = []


class Untested(Exception):
    status: CheckStatus = "untested"


class NotApplicable(Untested):
    status = "notApplicable"


def raise_all(faults: Iterable[Fault]) -> None:
    if found := list(faults):
        found[0].also = found[1:]
        raise found[0]


def shown(value: Json) -> str:
    """A message as evidence: without its id, which depends on the order of our requests."""
    if type(value) is dict and type(value.get("id")) is int:
        value = {key: held for key, held in value.items() if key != "id"}
    return shorten(compact(value), 600)


class Requirement:
    """`must_from` is the revision in which a SHOULD becomes a MUST. `severity` overrides the
    level's, and `quiet` is the reason why a rule that only watches may stay untested."""

    def __init__(
        self,
        name: str,
        level: Level,
        span: str,
        source: str,
        *,
        over: tuple[str, ...] = ANY,
        must_from: str | None = None,
        severity: Severity | None = None,
        stage: Stage = Stage.TOGETHER,
        on: str = "",
        quiet: str = "the server sent no message of this kind",
    ) -> None:
        self.id = name if "/" in name else f"conform/{name}"
        self.level = level
        first, last = _LETTERS[span[0]], _LETTERS[span[-1]]
        self.revisions = tuple(name for name in REVISIONS if first <= name <= last)
        self.transports = over
        self.stage = stage
        self.quiet = quiet
        self.probe: Probe | None = None
        self.looks: list[tuple[str, Look]] = []
        self._on = on
        self._source = source
        self._must_from = _LETTERS[must_from] if must_from else None
        self._severity = severity

    def __call__(self, function: Probe | Look) -> Self:
        """With `on`, the function watches for those events. Otherwise it is a probe."""
        any_function: Any = function
        if self._on:
            self.watches(self._on)(any_function)
        else:
            self.probe = any_function
        text, _, fix = (function.__doc__ or "").partition("\n\n")
        self.rule = Rule(
            self.id,
            self.severity_in(E),
            " ".join(text.split()),
            " ".join(fix.split()),
            self._link(),
            self._facts(),
        )
        return self

    def watches(self, events: str) -> Callable[[Look], Look]:
        def register(look: Look) -> Look:
            self.looks += [(event, look) for event in events.split()]
            return look

        return register

    def applies(self, revision: str, transport: str) -> bool:
        return revision in self.revisions and transport in self.transports

    def severity_in(self, revision: str) -> Severity:
        binding = self._must_from is not None and revision >= self._must_from
        return self._severity or _SEVERITY["MUST" if binding else self.level]

    def findings(
        self, fault: Fault, revision: str, repeat: Callable[[str, str | None], str]
    ) -> list[Finding]:
        common: dict[str, Any] = {"severity": self.severity_in(revision), "revisions": (revision,)}
        return [
            self.rule.finding(
                **common | each.fields, repeat=repeat(self.id, each.fields.get("tool"))
            )
            for each in (fault, *fault.also)
        ]

    def _link(self) -> str:
        page, mark, anchor = self._source.partition("#")
        path = _PAGES.get(page, page).removesuffix("/index")
        site = "https://modelcontextprotocol.io/specification"
        # A path from the parent folder names a revision of its own.
        path = path[3:] if path.startswith("../") else f"{self.revisions[-1]}/{path}"
        return f"{site}/{path}{mark}{anchor}"

    def _facts(self) -> tuple[tuple[str, str], ...]:
        level = f"{self.level}, MUST from {self._must_from}" if self._must_from else self.level
        if not self.id.startswith("conform/"):
            level = "no violation of the protocol"
        names = [name for kind, name in _TRANSPORT_NAMES.items() if kind in self.transports]
        revisions = ", ".join(self.revisions)
        return ("level", level), ("revisions", revisions), ("transports", ", ".join(names))


rule = Requirement
