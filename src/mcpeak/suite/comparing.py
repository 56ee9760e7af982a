"""Where two JSON values differ."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec import UNSET

from mcpeak.values import Json, JsonPath, compact, equal, type_name


def differences(
    left: Json, right: Json, at: JsonPath = ()
) -> Iterator[tuple[JsonPath, Json, Json]]:
    """Each path with both its values. UNSET stands for one that is not there."""
    if type(left) is dict and type(right) is dict:
        for key in left | right:
            yield from differences(left.get(key, UNSET), right.get(key, UNSET), (*at, key))
    elif type(left) is list and type(right) is list:
        for index in range(max(len(left), len(right))):
            first, second = (side[index] if index < len(side) else UNSET for side in (left, right))
            yield from differences(first, second, (*at, index))
    elif not equal(left, right):
        yield at, left, right


def typed(value: Json) -> str:
    """`integer 21`, so that 21 and "21" cannot be mistaken for each other."""
    if value is UNSET:
        return "nothing"
    return "null" if value is None else f"{type_name(value)} {compact(value)}"
