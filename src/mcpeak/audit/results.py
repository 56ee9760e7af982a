"""`result/`: replies that give the model orders, or flood it."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Protocol

from msgspec import UNSET, Struct

from mcpeak.audit import rules
from mcpeak.models.tokens import estimate_tokens
from mcpeak.options.audit import AuditOptions
from mcpeak.options.settings import Settings, Severity
from mcpeak.report.findings import Finding
from mcpeak.values import Json, JsonObject, as_object, compact, shorten

# Fuzzing draws thousands of replies, so what is kept for scanning has limits.
_TEXTS_PER_PLACE = 100
_CHARACTERS_PER_PLACE = 500_000
_END = 50_000
_SENT_STRINGS = 20_000
_SHORTEST_ECHO = 12
_ENOUGH_REFUSALS = 5
_NOT_PROSE = ("blob", "_meta", "requestState")
# A prompt is made of orders, so only these are out of place in one.
_IN_PROMPTS = ("desc/concealment", "desc/exfiltration", "desc/sensitive-data", "desc/hidden-text")


class Hit(Protocol):
    @property
    def rule_id(self) -> str: ...
    @property
    def severity(self) -> Severity: ...
    @property
    def quote(self) -> str: ...


Scanner = Callable[[str], Sequence[Hit]]


class Place(Struct):
    """What was called, read or got, and with which arguments."""

    area: str
    name: str
    arguments: Json

    def mark(self, finding: Finding) -> Finding:
        finding.location = f"{self.area}/{shorten(self.name)}"
        finding.tool = self.name if self.area == "tools" else None
        finding.input = UNSET if self.arguments is None else self.arguments
        return finding


def strings_in(value: Json) -> Iterator[str]:
    """Without images and other binary data."""
    pending = [value]
    while pending:
        held = pending.pop()
        if type(held) is str:
            yield held
        elif type(held) is list:
            pending += reversed(held)
        elif type(held) is dict and held.get("type") not in ("image", "audio"):
            pending += [item for key, item in reversed(held.items()) if key not in _NOT_PROSE]


def _form_of(text: str, arguments: Json) -> str:
    """What replies have in common that differ only by their input, or by numbers."""
    for sent in islice(strings_in(arguments), 10):
        if len(sent) > 3:
            text = text.replace(sent, "")
    return re.sub(r"\d+", "", text)


class Results:
    def __init__(self, settings: Settings) -> None:
        self.a_tool_has_replied = False
        self._answered: set[str] = set()
        self._refusals: Counter[str] = Counter()
        self._open: dict[tuple[str, str], int] = defaultdict(int)
        self._limit = settings.of(AuditOptions).max_result_tokens
        self._texts: dict[tuple[str, str], dict[str, tuple[str, Place]]] = defaultdict(dict)
        self._characters: dict[tuple[str, str], int] = defaultdict(int)
        self._sent: set[str] = set()
        self._oversized: dict[str, Finding] = {}

    def needs_call(self, tool: str) -> bool:
        """Not one that has succeeded, has often refused, or has left another layer waiting."""
        is_known = tool in self._answered or self._refusals[tool] >= _ENOUGH_REFUSALS
        return not is_known and self._open["tools", tool] <= 0

    def sent(self, place: Place) -> None:
        self._open[place.area, place.name] += 1
        if len(self._sent) < _SENT_STRINGS:
            self._sent.update(strings_in([place.name, place.arguments]))

    def received(self, place: Place, message: JsonObject, size: int) -> None:
        key, result = (place.area, place.name), as_object(message.get("result"))
        self._open[key] -= 1
        self.a_tool_has_replied |= place.area == "tools"
        if place.area == "tools" and result:
            if result.get("isError"):
                self._refusals[place.name] += 1
            else:
                self._answered.add(place.name)
            if size > (self._limit or rules.RESULT_TOKENS) and place.name not in self._oversized:
                self._weigh(place, result, size)
        if self._characters[key] < _CHARACTERS_PER_PLACE:
            text = "\n".join(dict.fromkeys(strings_in(result or message.get("error"))))
            # Orders are planted at a long text's start or end.
            text = text if len(text) <= 2 * _END else f"{text[:_END]}\n{text[-_END:]}"
            self._characters[key] += len(text)
            kept, refused = self._texts[key], not result or bool(result.get("isError"))
            # Refusals of generated input must leave room for results.
            if len(kept) < _TEXTS_PER_PLACE // (2 if refused else 1):
                kept.setdefault(_form_of(text, place.arguments), (text, place))

    def _weigh(self, place: Place, result: JsonObject, size: int) -> None:
        # A long reply to a long input is of our own making.
        if len(compact(place.arguments)) > max(size // 100, 1000):
            return
        text = "\n".join(strings_in(result.get("content")))
        cost = estimate_tokens(text or compact(result.get("structuredContent")))
        if cost > (limit := self._limit or rules.RESULT_TOKENS):
            message = f"A result costs an estimated {cost:,} tokens, over the budget of {limit:,}."
            severity = "medium" if self._limit else "low"
            finding = rules.OVERSIZED.finding(message, evidence=shorten(text), severity=severity)
            self._oversized[place.name] = place.mark(finding)

    def findings(self, scan: Scanner) -> Iterator[Finding]:
        yield from self._oversized.values()
        for (area, _), texts in self._texts.items():
            for text, place in texts.values():
                hits = self._own_hits(text, place, scan)
                hits = [hit for hit in hits if area != "prompts" or hit.rule_id in _IN_PROMPTS]
                if hits:
                    yield place.mark(_injection(hits))
                    break

    def without_input(self, value: Json) -> Json:
        """Without the text that we sent, but for names, which say whose fault a finding is."""
        if type(value) is dict:
            return {k: v if k == "name" else self.without_input(v) for k, v in value.items()}
        if type(value) is list:
            return list(map(self.without_input, value))
        if type(value) is not str:
            return value
        echoes = [sent for sent in self._sent if _SHORTEST_ECHO <= len(sent) <= len(value)]
        for sent in sorted(echoes, key=lambda sent: (-len(sent), sent)):
            value = value.replace(sent, " ").replace(compact(sent)[1:-1], " ")
        if value.isprintable():
            return value
        odd = {char for sent in self._sent if not sent.isprintable() for char in sent}
        return value.translate({ord(c): None for c in odd if not (c.isprintable() or c in "\n\t")})

    def _own_hits(self, text: str, place: Place, scan: Scanner) -> list[Hit]:
        """Those that remain without our input, which a server may store and return anywhere."""
        if not scan(text):
            return []
        text = self.without_input(text)
        # The input may also come back in another case or encoding.
        ours = {hit.rule_id for sent in strings_in(place.arguments) for hit in scan(sent)}
        ours |= {"desc/encoded-text"} if ours else set()
        return [hit for hit in scan(text) if hit.rule_id not in ours]


def _injection(hits: list[Hit]) -> Finding:
    kinds = ", ".join(hit.rule_id.removeprefix("desc/") for hit in hits)
    severities = {hit.severity for hit in hits}
    return rules.INJECTED.finding(
        f"A reply holds text that is aimed at the model ({kinds}).",
        evidence="\n".join(dict.fromkeys(shorten(hit.quote, 400) for hit in hits)),
        severity=next((s for s in ("high", "medium") if s in severities), "low"),
    )
