"""Comparing two readings of a server's state, value by value. No I/O."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from msgspec import Struct

from mcpeak.fuzz.signs import pattern
from mcpeak.values import Json, compact, parse_or_none, shorten
from mcpeak.words import words_of

# What each source says, as text, and a place in one of those.
Snapshot = dict[str, str]
Key = tuple[str, str]

_CLOCK = r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d[\d:.]*|\b\d\d?:\d\d:\d\d[\d.]*|\b1\d{9}(?:\d{3}|\.\d+)?\b"
_NUMBER = r"(?<![\w.])-?\d{1,15}(?:\.\d+)?"
_CLOCK_NAMES = frozenset("uptime elapsed now clock timestamp".split())
_TEXT_LINES = 200


class Change(Struct, frozen=True):
    """`before` and `after` list the values at the place: the items of a list share theirs."""

    source: str
    place: str
    before: list[Json]
    after: list[Json]

    @property
    def key(self) -> Key:
        return self.source, self.place

    @property
    def gain(self) -> float | None:
        """By how much a lone number grew."""
        both = [*self.before, *self.after]
        if len(self.before) == len(self.after) == 1 and all(type(n) in (int, float) for n in both):
            return round(float(both[1] - both[0]), 6)
        return None

    def __str__(self) -> str:
        was, now = (
            shorten(compact(v[0] if len(v) == 1 else v), 120) for v in (self.before, self.after)
        )
        return f"{self.source}: {self.place} was {was}, and is now {now}"


def changes(before: Snapshot, after: Snapshot) -> list[Change]:
    """A place that only one side has shows as a change of what holds it. Numbers come first."""
    found = []
    for source, was in before.items():
        if after.get(source, was) != was:
            old, new = _places(was), _places(after[source])
            found += [
                Change(source, place, values, new[place])
                for place, values in old.items()
                if new.get(place, values) != values
            ]
    return sorted(found, key=lambda change: change.gain is None)


def sources_of(found: list[Change]) -> list[str]:
    return list(dict.fromkeys(change.source for change in found))


def _places(text: str) -> dict[str, list[Json]]:
    places: dict[str, list[Json]] = defaultdict(list)
    for place, value in _flattened(text, "$", 0):
        places[place].append(value)
    return places


def _flattened(value: Json, place: str, depth: int) -> Iterator[tuple[str, Json]]:
    if isinstance(value, str) and (not depth or value[:1] in ("{", "[")):
        parsed = parse_or_none(value)
        value = value if parsed is None else parsed
    if depth > 20:
        return
    if isinstance(value, dict):
        yield f"the fields of {place}", sorted(value)
        yield f"the size of {place}", len(value)
        for name, held in value.items():
            if _CLOCK_NAMES.isdisjoint(words_of(name)):
                yield from _flattened(held, f"{place}.{name}", depth + 1)
    elif isinstance(value, list):
        yield f"the length of {place}", len(value)
        for item in value:
            yield from _flattened(item, f"{place}[*]", depth + 1)
    elif isinstance(value, str):
        value = pattern(_CLOCK).sub("<time>", value)
        yield from _in_text(value, place) if "*" not in place else [(place, value)]
    elif not (
        type(value) in (int, float) and 1e9 < value < 2e12 and pattern(_CLOCK).match(str(value))
    ):
        yield place, value


def _in_text(text: str, place: str) -> Iterator[tuple[str, Json]]:
    """Each number is a place of its own, so that one that moves does not hide the others."""
    number = pattern(_NUMBER)
    yield f"the text of {place}", number.sub("#", text)
    yield f"the lines of {place}", len(text.splitlines())
    for line in text.splitlines()[:_TEXT_LINES]:
        form = shorten(number.sub("#", line), 60)
        for at, found in enumerate(number.finditer(line[:500]), 1):
            if _CLOCK_NAMES.isdisjoint(words_of(line[: found.start()])[-2:]):
                yield (
                    f'number {at} in "{form}"',
                    float(found[0]) if "." in found[0] else int(found[0]),
                )
