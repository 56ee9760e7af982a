"""JSON values: encoding, comparison and the paths that point into them."""

from __future__ import annotations

import gc
from collections.abc import Iterable, Iterator, Sequence
from itertools import count
from typing import Any, TypeVar

import msgspec

from mcpeak import limits

Json = Any
JsonObject = dict[str, Any]
JsonPath = tuple[str | int, ...]
Converted = TypeVar("Converted")

_encode = msgspec.json.Encoder().encode
_TYPE_NAMES = {
    type(None): "null",
    bool: "boolean",
    int: "integer",
    float: "number",
    str: "string",
    list: "array",
    dict: "object",
}


def encode(value: Json) -> bytes:
    """Compact JSON in raw UTF-8."""
    try:
        return _encode(value)
    except UnicodeEncodeError:
        return _encode_with_surrogates(value, separators=(",", ":"))


def _encode_with_surrogates(value: Json, **layout: Any) -> bytes:
    """A lone surrogate has no UTF-8 form, yet a tester must be able to send and store one."""
    import json

    text = json.dumps(msgspec.to_builtins(value), ensure_ascii=False, **layout)
    return text.encode(errors="backslashreplace")


def compact(value: Json) -> str:
    return encode(value).decode()


def pretty(value: Json) -> bytes:
    """Indented JSON with a final newline, for reports and files that people review."""
    try:
        return msgspec.json.format(_encode(value), indent=2) + b"\n"
    except UnicodeEncodeError:
        return _encode_with_surrogates(value, indent=2) + b"\n"


def parse_or_none(text: str | bytes) -> Json:
    """The value of `text` if it is JSON within a message's limits, else None."""
    try:
        if len(text) <= 2 * limits.MESSAGE_DEPTH:
            return msgspec.json.decode(text)
        raw = text.encode() if isinstance(text, str) else text
        value = None if has_too_many_values(raw) else msgspec.json.decode(raw)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        return None
    return None if nests_too_deep(raw, value) else value


def container_in(text: str) -> Json:
    """The object or array that `text` holds, else None."""
    return parse_or_none(text) if text.lstrip()[:1] in ("{", "[") else None


def has_too_many_values(raw: bytes) -> bool:
    """Told without parsing, by the commas and brackets that stand outside strings."""

    def marks(text: bytes) -> int:
        return sum(map(text.count, b",[{"))

    if len(raw) <= limits.MESSAGE_VALUES or marks(raw) <= limits.MESSAGE_VALUES:
        return False
    raw = raw.replace(b"\\\\", b"").replace(b'\\"', b"")
    found = in_string = 0
    for start in range(0, len(raw), limits.MIB):
        parts = raw[start : start + limits.MIB].split(b'"')
        found += marks(b"".join(parts[in_string::2]))
        in_string = (in_string + len(parts) - 1) % 2
    return found > limits.MESSAGE_VALUES


def nests_too_deep(raw: bytes, value: Json, limit: int = limits.MESSAGE_DEPTH) -> bool:
    """Whether `value` is, where its text has enough brackets to make it worth the walk."""
    return raw.count(b"[") + raw.count(b"{") > limit and deeper_than(value, limit)


def convert(value: Json, kind: type[Converted]) -> Converted:
    """Raises msgspec.ValidationError, also for a lone surrogate, on which msgspec stumbles."""
    try:
        return msgspec.convert(value, kind)
    except UnicodeEncodeError as error:
        raise msgspec.ValidationError("A text holds half of a surrogate pair") from error


def type_name(value: Json) -> str:
    return _TYPE_NAMES.get(type(value), "object")


def equal(left: Json, right: Json) -> bool:
    """JSON's equality: key order is ignored and 2.0 is 2, but false is not 0."""
    if left != right:
        return False
    if isinstance(left, dict):
        return all(equal(value, right[key]) for key, value in left.items())
    if isinstance(left, list):
        return all(map(equal, left, right))
    return isinstance(left, bool) == isinstance(right, bool)


def deeper_than(value: Json, limit: int) -> bool:
    """Level by level, with the collector listing each container's members in C."""
    level = [value]
    for _ in range(limit):
        if not (level := gc.get_referents(*level)):
            return False
    return any(type(item) in (dict, list) for item in level)


def as_object(value: Json) -> JsonObject:
    """`value` where it is an object, else an empty one: servers send anything anywhere."""
    return value if type(value) is dict else {}


def as_list(value: Json) -> list[Json]:
    return value if type(value) is list else []


def as_text(value: Json) -> str:
    return value if type(value) is str else ""


def format_path(path: Iterable[str | int], root: str = "$") -> str:
    """`$.rows[0].id`, or `rows[0].id` with an empty root."""
    text = root
    for step in path:
        if isinstance(step, int):
            text += f"[{step}]"
        elif step.replace("-", "_").replace("$", "_").isidentifier():
            text += f".{step}" if text else step
        else:
            text += f"[{compact(step)}]"
    return text


def shorten(text: str, length: int = 200) -> str:
    return text if len(text) <= length else f"{text[:length]}… ({len(text):,} characters)"


def first_few(items: Sequence[str], limit: int) -> list[str]:
    """The first `limit`, and a last one that counts the rest."""
    return [*items[:limit], *[f"and {len(items) - limit:,} more"] * (len(items) > limit)]


def numbered(stem: str, ending: str = "") -> Iterator[str]:
    """Names to try in turn: `a.json`, `a-2.json`, `a-3.json` and so on."""
    yield stem + ending
    yield from (f"{stem}-{number}{ending}" for number in count(2))
