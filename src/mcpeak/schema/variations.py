"""Systematic cases: one change to a valid input at a time, each checked to be what it claims.

`base` is a known-good input, or some of its fields, and is trusted as it is. The functions raise
SchemaError when they are called, not while they are iterated.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator

import msgspec

from mcpeak.schema.branches import SIZES
from mcpeak.schema.editing import copied, nested, without
from mcpeak.schema.examples import NOTHING, Examples, bounded
from mcpeak.schema.harmless import framed
from mcpeak.schema.ranges import is_number
from mcpeak.schema.shapes import UNBOUNDED, Shape, Space
from mcpeak.schema.slots import Slot, slots, starting_value
from mcpeak.schema.strings import of_length, suits
from mcpeak.values import Json, JsonPath, compact, encode, shorten

UNDECLARED_KEY = "__mcpeak_undeclared__"
INVALID_ENUM = "__mcpeak_invalid_enum__"
_ENUM_CASES = 50
_LARGEST = {"string": 100_000, "array": 2_000, "object": 2_000}


class Case(msgspec.Struct, frozen=True):
    """`value` is the whole input, and `path` the place in it that was varied.

    `coercible` marks an invalid input whose meaning is plain, so that accepting it is harmless.
    """

    axis: str
    path: JsonPath
    value: Json
    detail: str
    coercible: bool = False


def valid_cases(schema: Json, base: Json = None) -> Iterator[Case]:
    """Axes: success, optional, branch, enum, boolean, bound-lower, bound-upper."""
    return _cases(schema, base, _valid, valid=True)


def invalid_cases(schema: Json, base: Json = None) -> Iterator[Case]:
    """Axes: missing, type, enum, range-lower and -upper, multiple, pattern, unique, undeclared."""
    return _cases(schema, base, _invalid, valid=False)


def mistaken_cases(schema: Json, base: Json = None) -> Iterator[Case]:
    """Invalid input as a model writes it.

    Axes: quoted, unquoted, enum-case, misspelt, json-string, unwrapped, null, deep.
    """
    return _cases(schema, base, _mistaken, valid=False)


def _cases(
    schema: Json, base: Json, vary: Callable[[Examples, Slot], Iterable[Case]], *, valid: bool
) -> Iterator[Case]:
    with bounded():
        examples = Examples(Space(schema))
        start = starting_value(examples, base)
    cases = (case for slot in slots(examples, start) for case in vary(examples, slot))
    return checked(examples.space, cases, valid=valid)


def checked(space: Space, cases: Iterable[Case], *, valid: bool) -> Iterator[Case]:
    """Those cases that are as valid as they claim, each input once, sharing no container."""
    seen: set[int] = set()
    try:
        for case in cases:
            if space.validator.is_valid(case.value) == valid:
                key = hash(encode(case.value))
                if key not in seen:
                    seen.add(key)
                    yield msgspec.structs.replace(case, value=copied(case.value))
    except RecursionError:
        return


def case_at(slot: Slot, axis: str, value: Json, detail: str = "", coercible: bool = False) -> Case:
    return Case(
        axis, slot.path, slot.place(value), detail or shorten(compact(value), 60), coercible
    )


def spread(values: list[Json], most: int) -> list[Json]:
    """At most `most` of them, evenly spaced from the first to the last."""
    if len(values) <= most:
        return values
    return [values[at * (len(values) - 1) // (most - 1)] for at in range(most)]


def sized(examples: Examples, slot: Slot, size: int) -> Json:
    """A harmless string, array or object of that size, whatever the bounds say; else NOTHING."""
    shape = slot.shape
    if not 0 <= size <= _LARGEST[shape.type] or (size == 0 and shape.node.must_send):
        return NOTHING
    if shape.type == "string":
        texts = list(of_length(shape, size))
        return next((text for text in texts if suits(shape, text)), texts[0] if texts else NOTHING)
    if shape.type == "array":
        if size <= len(slot.value):
            return slot.value[:size]
        if slot.value and not shape.unique and not shape.prefix:
            light = examples.weight(slot.value[0]) * size <= _LARGEST["string"]
            return slot.value + slot.value[:1] * (size - len(slot.value)) if light else NOTHING
        return examples.array(shape, size)
    kept = sorted(slot.value, key=lambda name: name not in shape.needed)[:size]
    fields = examples.grown(shape, {name: slot.value[name] for name in kept}, size)
    return fields if len(fields) == size and set(shape.always) <= set(fields) else NOTHING


def _bounds(examples: Examples, slot: Slot, axis: str, past: int) -> Iterator[Case]:
    shape = slot.shape
    if shape.type in ("integer", "number"):
        for end, sign, bound in (("lower", -1, shape.range.low), ("upper", 1, shape.range.high)):
            if bound is not None:
                yield case_at(slot, f"{axis}-{end}", shape.range.past(sign) if past else bound)
    elif shape.type in _LARGEST:
        declared = any(shape.keyword(f"min{unit}") for unit in SIZES.values())
        for end, size in (("lower", shape.min_size - past), ("upper", shape.max_size + past)):
            if size < UNBOUNDED and (declared or end == "upper"):
                value = sized(examples, slot, size)
                if value is not NOTHING and (
                    past or not isinstance(value, str) or suits(shape, value)
                ):
                    yield case_at(slot, f"{axis}-{end}", value, f"length {size}")


def _valid(examples: Examples, slot: Slot) -> Iterator[Case]:
    shape = slot.shape
    if not slot.primary:
        yield case_at(slot, "branch" if shape.enum is None else "enum", slot.value)
    elif not slot.path:
        yield case_at(slot, "success", slot.value, "the plain valid input")
    elif slot.optional:
        yield case_at(slot, "optional", slot.value)
    if shape.enum is not None:
        yield from (case_at(slot, "enum", value) for value in spread(shape.options, _ENUM_CASES))
    elif shape.type == "boolean":
        yield case_at(slot, "boolean", not slot.value)
    else:
        yield from _bounds(examples, slot, "bound", 0)


def _invalid(examples: Examples, slot: Slot) -> Iterator[Case]:
    shape, value = slot.shape, slot.value
    # A tool's arguments are always an object: another type there is the protocol's business.
    if slot.primary and (slot.path or shape.type != "object"):
        yield from _first_refused(slot, "type", _wrong_types(shape, value))
    if shape.enum is not None:
        if slot.primary:
            yield from _first_refused(slot, "enum", _outside_enum(shape, value))
        return
    if shape.type == "object":
        for name in shape.with_dependents([*shape.required, *_dependents_in(shape, value)]):
            if name in value and name not in shape.always:
                yield Case(
                    "missing", (*slot.path, name), slot.place(without(value, name)), "left out"
                )
        extra = slot.place({**value, UNDECLARED_KEY: "example"})
        if not shape.field(UNDECLARED_KEY).shapes:
            yield Case("undeclared", (*slot.path, UNDECLARED_KEY), extra, "an undeclared key")
    yield from _bounds(examples, slot, "range", 1)
    if shape.keyword("multipleOf") and is_number(value) and abs(value) < 2**53:
        yield from _first_refused(slot, "multiple", (value + 1, value + shape.range.step / 2))
    if shape.type == "string" and shape.patterns:
        tries = [value[:-1] + "%", "%" + value[1:], f"{value}%", "example", "0", "%", ""]
        tries += [framed(shape.kind, "%"), framed(shape.kind, "x")]
        tries.sort(key=lambda text: not shape.min_size <= len(text) <= shape.max_size)
        yield from _first_refused(slot, "pattern", filter(shape.permits, tries))
    if shape.type == "array" and shape.unique and value:
        kept = value[: max(1, min(len(value), shape.max_size - 1))]
        yield case_at(slot, "unique", [*kept, value[0]], "a repeated item")


def _dependents_in(shape: Shape, fields: Json) -> list[str]:
    return [other for name in fields for other in shape.dependents.get(name, ())]


def _first_refused(slot: Slot, axis: str, values: Iterable[Json]) -> Iterator[Case]:
    for value in values:
        case = case_at(slot, axis, value)
        if not slot.shape.node.space.validator.is_valid(case.value):
            # Many frameworks read a number as the text of it.
            coercible = axis == "type" and slot.shape.type == "string" and is_number(value)
            yield msgspec.structs.replace(case, coercible=coercible)
            return


def _wrong_types(shape: Shape, value: Json) -> Iterator[Json]:
    tries: list[Json] = ["example", 0, [value], {"value": value}]
    if shape.guarded or shape.node.must_send:
        # A number could be taken for a file descriptor or an address, and a word for a host.
        tries = [[value], {"value": value}] if shape.type == "string" else [{"value": value}]
    elif shape.type == "integer":
        tries.insert(
            0, shape.range.nearest(1) + 0.5 if abs(shape.range.nearest(1)) < 2**52 else 0.5
        )
    for wrong in tries:
        other = shape.node.shape_of(wrong)
        if other is None or (other.type == "integer" and isinstance(wrong, float)):
            yield wrong


def _outside_enum(shape: Shape, value: Json) -> Iterator[Json]:
    if is_number(value):
        members = [each for other in shape.node.shapes for each in other.enum or ()]
        yield max(filter(is_number, members)) + 1
    elif isinstance(value, bool):
        yield not value
    yield framed(shape.kind, INVALID_ENUM)


def _mistaken(examples: Examples, slot: Slot) -> Iterator[Case]:
    shape, value = slot.shape, slot.value
    if shape.type == "object":
        for name in shape.names:
            holder = examples.with_fields(shape, value, [name])
            typo = _misspelt(name)
            if holder is not NOTHING and name not in shape.always and typo not in shape.names:
                wrong = slot.place({**without(holder, name), typo: holder[name]})
                yield Case("misspelt", (*slot.path, name), wrong, f"spelt {compact(typo)}")
    if not slot.path:
        return
    if shape.type in ("integer", "number", "boolean"):
        yield case_at(slot, "quoted", compact(value), coercible=True)
    elif shape.type in ("array", "object") and not shape.guarded:
        yield case_at(slot, "json-string", compact(value), coercible=True)
    elif shape.type == "string" and shape.enum is not None and slot.primary:
        yield case_at(
            slot, "enum-case", value.upper() if value.islower() else value.lower(), "", True
        )
    elif shape.type == "string" and shape.enum is None and not shape.guarded:
        yield case_at(slot, "unquoted", 10, coercible=True)
    if shape.type == "array" and value:
        yield case_at(slot, "unwrapped", value[0], "one item in place of a list", True)
    if slot.primary and not shape.node.must_send:
        if slot.optional or not shape.guarded:
            yield case_at(slot, "null", None, coercible=slot.optional)
        if len(slot.path) == 1:
            yield case_at(slot, "deep", nested(40), "objects 40 deep")


def _misspelt(name: str) -> str:
    """The other naming convention where there is one, else a plural added or dropped."""
    head, *rest = name.split("_")
    camel = head + "".join(word.title() for word in rest)
    snake = "".join(f"_{char.lower()}" if char.isupper() else char for char in name)
    plural = name[:-1] if name.endswith("s") else f"{name}s"
    return next(typo for typo in (camel, snake, plural) if typo != name)
