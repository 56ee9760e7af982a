"""Whether one version of a schema still takes every value that the other does.

It follows what callers mean rather than pure logic: a new optional property breaks nothing, and
a removed one always does, whether or not the object is open.
"""

from __future__ import annotations

from collections.abc import Iterator
from fractions import Fraction
from functools import cached_property
from typing import TypeVar

from mcpeak.schema.branches import SIZES, TYPES, Brancher, Parts, item_schemas, items_of, types_of
from mcpeak.schema.ranges import Range, is_number
from mcpeak.schema.validation import SchemaError, Validator
from mcpeak.values import Json, JsonPath, as_list, as_object, as_text, compact, format_path, shorten

Schemas = tuple[Json, ...]
Gap = tuple[JsonPath, str]
Either = TypeVar("Either")

_MOST_GAPS = 20
_MOST_STEPS = 200_000
# Constraints that are only known to be the same, or not.
_OPAQUE = {
    "string": ("pattern", "format"),
    "array": ("uniqueItems", "contains", "minContains", "maxContains", "unevaluatedItems"),
    "object": ("propertyNames", "dependentRequired", "unevaluatedProperties"),
}


def differences(old: Json, new: Json, *, narrowed: bool, additions: bool = False) -> list[str]:
    """Where `new` takes less than `old` did or, if not `narrowed`, more. Both may be removals.

    With `additions`, new properties are listed too.
    """
    try:
        gaps = _Comparison(old, new, narrowed, additions).gaps((old,), (new,))
    except (SchemaError, RecursionError):
        return ["$ differs, and is too complex or too faulty to compare"]
    return [f"{shorten(format_path(path))} {text}".replace('["*"]', "[*]") for path, text in gaps]


class _Side:
    def __init__(self, root: Json) -> None:
        self._root = root
        self.alternatives = Brancher(root).all_of

    @cached_property
    def _validator(self) -> Validator:
        return Validator(self._root)

    def takes(self, schemas: Schemas, value: Json) -> bool:
        return all(self._validator.holds(schema, value) for schema in schemas)


class _Comparison:
    """Every value of the `inner` side must be one of the `outer` side."""

    def __init__(self, old: Json, new: Json, narrowed: bool, additions: bool) -> None:
        self._narrowed, self._additions = narrowed, additions
        self._inner, self._outer = self._turned(_Side(old), _Side(new))
        self._known: dict[tuple[tuple[int, ...], ...], list[Gap]] = {}
        self._steps = 0

    def _turned(self, first: Either, second: Either) -> tuple[Either, Either]:
        """From old and new to inner and outer, or back."""
        return (first, second) if self._narrowed else (second, first)

    def _became(self, what: str, inner: Json, outer: Json) -> str:
        old, new = ("none" if v is None else _show(v) for v in self._turned(inner, outer))
        return f"had {what} {old}, now {new}"

    def gaps(self, old: Schemas, new: Schemas) -> list[Gap]:
        return self._below((), *self._turned(old, new))

    def _below(self, path: JsonPath, inner: Schemas, outer: Schemas) -> list[Gap]:
        key = tuple(map(id, inner)), tuple(map(id, outer))
        if key not in self._known:
            # A recursive schema is taken to agree with itself until shown otherwise.
            self._known[key] = []
            self._known[key] = list(dict.fromkeys(self._compare(inner, outer)))[:_MOST_GAPS]
        return [((*path, *below), text) for below, text in self._known[key]]

    def _compare(self, inner: Schemas, outer: Schemas) -> Iterator[Gap]:
        sources, targets = self._inner.alternatives(inner), self._outer.alternatives(outer)
        for at, source in enumerate(sources):
            if (values := _values(source)) is not None:
                yield from self._lost_values(values, inner, outer)
                continue
            for kind in _types([source]):
                # The branch in the same place is the likeliest match.
                ordered = [*targets[at : at + 1], *targets[:at], *targets[at + 1 :]]
                if fitting := [target for target in ordered if _permits(target, kind)]:
                    yield from self._nearest(source, fitting, kind)
                else:
                    yield (), self._became("type", _type_text(sources), _type_text(targets))

    def _lost_values(self, values: list[Json], inner: Schemas, outer: Schemas) -> Iterator[Gap]:
        lost = [
            v for v in values if not self._outer.takes(outer, v) and self._inner.takes(inner, v)
        ]
        if lost:
            yield (), f"may {'no longer' if self._narrowed else 'now'} be {_show(lost)[1:-1]}"

    def _nearest(self, source: Parts, targets: list[Parts], kind: str) -> list[Gap]:
        tried = []
        for target in targets:
            self._steps += 1
            if self._steps > _MOST_STEPS:
                raise SchemaError("The schemas are too complex to compare.", "catastrophic")
            tried.append(list(self._constraints(source, target, kind)))
            if not tried[-1]:
                break
        return min(tried, key=len)

    def _constraints(self, inner: Parts, outer: Parts, kind: str) -> Iterator[Gap]:
        values = _values(outer)
        if values is not None and not (kind == "null" and None in values):
            yield (), self._became("enum", None, values)
        for keyword in _OPAQUE.get(kind, ()):
            own = _held(inner, keyword)
            for value in _held(outer, keyword):
                if value not in own and (value, keyword) != (False, "uniqueItems"):
                    yield (), self._became(keyword, own[0] if own else None, value)
        if kind in ("number", "integer"):
            yield from self._numbers(inner, outer, integer=kind == "integer")
        elif size := SIZES.get(kind):
            for keyword, tightest in ((f"min{size}", max), (f"max{size}", min)):
                own_bound, bound = (
                    tightest(filter(is_number, _held(parts, keyword)), default=None)
                    for parts in (inner, outer)
                )
                yield from self._bound(keyword, own_bound, bound)
        if kind == "array":
            yield from self._items(inner, outer)
        elif kind == "object":
            yield from self._properties(inner, outer)

    def _bound(self, keyword: str, inner: Json, outer: Json) -> Iterator[Gap]:
        is_lower = keyword.startswith("min")
        if outer is None or (is_lower and outer == 0 and keyword != "minimum"):
            return
        if inner is None or (inner < outer if is_lower else inner > outer):
            yield (), self._became(keyword, inner, outer)

    def _numbers(self, inner: Parts, outer: Parts, *, integer: bool) -> Iterator[Gap]:
        own, other = Range(inner, integer=integer), Range(outer, integer=integer)
        yield from self._bound("minimum", own.low, other.low)
        yield from self._bound("maximum", own.high, other.high)
        step = None if own.continuous else own.step
        if not other.continuous and (not step or Fraction(str(step)) % Fraction(str(other.step))):
            yield (), self._became("multipleOf", step, other.step)

    def _items(self, inner: Parts, outer: Parts) -> Iterator[Gap]:
        positions = max((len(items_of(part)[0]) for part in (*inner, *outer)), default=0)
        for at in range(positions + 1):
            step = at if at < positions else "*"
            own, other = (tuple(item_schemas(parts, at)) for parts in (inner, outer))
            yield from self._below((step,), own, other)

    def _properties(self, inner: Parts, outer: Parts) -> Iterator[Gap]:
        own = _required(inner)
        newly = [name for name in _required(outer) if name not in own]
        old, new = self._turned(_named(inner, "properties"), _named(outer, "properties"))
        for name in old:
            if name in new:
                yield from self._below((name,), *self._turned(old[name], new[name]))
            elif False not in old[name]:
                yield (name,), "was removed"
        for name in newly:
            if name in new or name not in old:
                yield (name,), "is now required" if self._narrowed else "is no longer required"
        if self._additions:
            yield from (((name,), "is new") for name in new if name not in old)
        own_patterns, patterns = (_named(parts, "patternProperties") for parts in (inner, outer))
        own_rest, rest = (_held(parts, "additionalProperties") for parts in (inner, outer))
        for pattern in own_patterns | patterns:
            pair = own_patterns.get(pattern, own_rest), patterns.get(pattern, rest)
            yield from self._below((pattern,), *pair)
        if False in rest and False not in own_rest:
            yield (), f"{'no longer takes' if self._narrowed else 'may now have'} other fields"
        else:
            yield from self._below(("*",), own_rest, rest)


def _held(parts: Parts, keyword: str) -> Schemas:
    return tuple(part[keyword] for part in parts if keyword in part)


def _named(parts: Parts, keyword: str) -> dict[str, Schemas]:
    found: dict[str, Schemas] = {}
    for table in _held(parts, keyword):
        for name, schema in as_object(table).items():
            found[name] = (*found.get(name, ()), schema)
    return found


def _required(parts: Parts) -> dict[str, None]:
    return {as_text(name): None for names in _held(parts, "required") for name in as_list(names)}


def _values(parts: Parts) -> list[Json] | None:
    lists = [*([value] for value in _held(parts, "const")), *map(as_list, _held(parts, "enum"))]
    return min(lists, key=len, default=None)


def _permits(parts: Parts, kind: str) -> bool:
    return all(kind in types_of(part) for part in parts)


def _types(alternatives: list[Parts]) -> list[str]:
    kinds = [kind for kind in TYPES if any(_permits(parts, kind) for parts in alternatives)]
    return [kind for kind in kinds if kind != "integer" or "number" not in kinds]


def _type_text(alternatives: list[Parts]) -> str | None:
    kinds = _types(alternatives)
    return "any" if len(kinds) == len(TYPES) - 1 else " or ".join(kinds) or None


def _show(value: Json) -> str:
    text = compact(value)
    return text if len(text) <= 120 else f"{text[:118]}…{text[-1]}"
