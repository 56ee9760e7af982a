"""Telling which inputs are like one that killed or stalled the server, so as not to send them."""

from __future__ import annotations

from collections.abc import Hashable, Iterable, Iterator
from itertools import combinations

from mcpeak.schema.ranges import is_number
from mcpeak.values import Json

Traits = frozenset[Hashable]


class Blacklist:
    """An input is barred when it has every trait that set a harmful one apart from the harmless."""

    def __init__(self, optional: Iterable[str]) -> None:
        self._optional = list(optional)
        self.barred: list[Traits] = []

    def bars(self, value: Json) -> bool:
        traits = self._traits(value, exact=True)
        return any(barred <= traits for barred in self.barred)

    def add(self, found: Json, smallest: Json, harmless: Iterable[Json]) -> None:
        survived = [self._traits(value, exact=True) for value in harmless]
        for exact in (False, True):
            shared = self._traits(found, exact=exact) & self._traits(smallest, exact=exact)
            for suspect in (shared.difference(*survived), shared):
                if suspect and not any(suspect <= traits for traits in survived):
                    self.barred.append(suspect)
                    return
        self.barred.append(self._traits(found, exact=True))

    def _traits(self, value: Json, *, exact: bool) -> Traits:
        absent = [(name, "absent") for name in self._optional if name not in value]
        return frozenset([*absent, *_traits_of(value, "", exact)])


def _traits_of(value: Json, place: str, exact: bool) -> Iterator[Hashable]:
    if isinstance(value, dict):
        for name, held in value.items():
            yield place, "has", name
            yield from _traits_of(held, f"{place}/{name}", exact)
        for (left, ours), (right, theirs) in combinations([*value.items()][:12], 2):
            if ours == theirs:
                yield place, left, "==", right
            elif type(ours) is type(theirs) and type(ours) in (int, float) and ours > theirs:
                yield place, left, ">", right
    elif isinstance(value, list):
        yield place, "items", min(len(value), 2)
        for item in value[:10]:
            yield from _traits_of(item, f"{place}/*", exact)
    elif isinstance(value, str):
        yield from ((place, trait) for trait in _text_traits(value))
    elif is_number(value):
        yield from ((place, trait) for trait in _number_traits(value))
    if type(value) is bool or value is None or (exact and not isinstance(value, dict | list)):
        yield place, "is", value


def _text_traits(text: str) -> Iterator[str]:
    if not text.strip():
        yield "blank" if text else "empty"
    if not text.isascii():
        yield "not ASCII"
    yield from (f"over {size}" for size in (30, 250, 4000) if len(text) > size)
    yield from (char for char in set(text[:50]) if char.isascii() and not char.isalnum())


def _number_traits(number: float) -> Iterator[str]:
    if number <= 0:
        yield "negative" if number else "zero"
    if number % 1:
        yield "fraction"
    yield from (f"over {size}" for size in (50, 10**6) if abs(number) > size)
