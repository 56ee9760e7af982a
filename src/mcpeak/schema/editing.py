"""Small operations on JSON values that leave their arguments unchanged."""

from __future__ import annotations

from collections.abc import Hashable, Iterator

from mcpeak.values import Json, JsonObject, JsonPath


def identity(value: Json) -> Hashable:
    """A key that is the same for equal JSON values: 2.0 is 2, but true is not 1."""
    if isinstance(value, dict):
        return frozenset((name, identity(held)) for name, held in value.items())
    if isinstance(value, list):
        return tuple(map(identity, value))
    key: Hashable = (bool, value) if isinstance(value, bool) else value
    return key


def copied(value: Json) -> Json:
    """A deep copy in which no two places share a container."""
    if isinstance(value, dict):
        return {name: copied(held) for name, held in value.items()}
    return [copied(item) for item in value] if isinstance(value, list) else value


def value_at(value: Json, path: JsonPath) -> Json:
    for step in path:
        value = value[step]
    return value


def leaves(value: Json, path: JsonPath = ()) -> Iterator[tuple[JsonPath, Json]]:
    """Every value inside that is no container, with its place."""
    if isinstance(value, dict | list):
        for step, held in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(held, (*path, step))
    else:
        yield path, value


def replaced(value: Json, path: JsonPath, new: Json) -> Json:
    if not path:
        return new
    copy = value.copy()
    copy[path[0]] = replaced(value[path[0]], path[1:], new)
    return copy


def without(fields: JsonObject, name: str) -> JsonObject:
    return {key: held for key, held in fields.items() if key != name}


def nested(depth: int) -> Json:
    """Objects inside one another, `depth` of them."""
    value: Json = {}
    for _ in range(depth - 1):
        value = {"a": value}
    return value
