"""The approval fingerprint: SHA-256 of a suite in the canonical JSON of RFC 8785."""

from __future__ import annotations

import re

import msgspec

from mcpeak.values import Json, JsonObject, encode

_NO_INDEX = 2**32 - 1
_encode_sorted = msgspec.json.Encoder(order="sorted").encode
# Folds all digits into 0, fraction and exponent marks into ".", and 4-byte characters into "#".
_FOLD = bytes.maketrans(b"123456789e#\xf0\xf1\xf2\xf3\xf4", b"000000000. #####")


def fingerprint(suite: JsonObject) -> str:
    from hashlib import sha256

    content = {key: value for key, value in suite.items() if key != "approval"}
    return sha256(canonical(content)).hexdigest()


def canonical(value: Json, shortcuts: int = 4) -> bytes:
    """The C encoder is tried on the first `shortcuts` levels, which keeps the cost linear."""
    if type(value) is int or type(value) is float:
        return _number(value).encode()
    if type(value) is not dict and type(value) is not list:
        return encode(value)
    if shortcuts > 0 and (data := _shortcut(value)):
        return data
    if type(value) is list:
        return b"[%b]" % b",".join([canonical(item, shortcuts - 1) for item in value])
    keys = sorted(value, key=_utf16)
    return object_of({key: canonical(value[key], shortcuts - 1) for key in keys})


def as_javascript_sorts(value: Json) -> bytes:
    """Canonical JSON, but for keys that are array indices, which JavaScript always puts first."""
    if type(value) is list:
        return b"[%b]" % b",".join(map(as_javascript_sorts, value))
    if type(value) is not dict:
        return canonical(value)
    keys = sorted(value, key=lambda key: (_array_index(key), _utf16(key)))
    return object_of({key: as_javascript_sorts(value[key]) for key in keys})


def object_of(members: dict[str, bytes]) -> bytes:
    """From values that are JSON already."""
    return b"{%b}" % b",".join([encode(key) + b":" + text for key, text in members.items()])


def _utf16(key: str) -> bytes:
    return key.encode("utf-16-be", "surrogatepass")


def _array_index(key: str) -> int:
    is_index = re.fullmatch("0|[1-9][0-9]{0,9}", key)
    return min(int(key), _NO_INDEX) if is_index else _NO_INDEX


def _shortcut(value: Json) -> bytes | None:
    """It differs from RFC 8785 only for floats, long integers, and keys beyond U+FFFF."""
    try:
        data = _encode_sorted(value)
    except UnicodeEncodeError:
        return None
    folded = data.translate(_FOLD)
    return None if b"0." in folded or b"0" * 16 in folded or b"#" in folded else data


def _number(number: int | float) -> str:
    """As ECMAScript prints the nearest double."""
    if abs(number) > 1.7976931348623157e308:
        return "null"
    if number == 0:
        return "0"
    mantissa, _, exponent = repr(abs(float(number))).partition("e")
    whole, _, fraction = mantissa.partition(".")
    digits = (whole + fraction).lstrip("0")
    point = len(digits) - len(fraction) + int(exponent or 0)
    digits = digits.rstrip("0")
    if len(digits) <= point <= 21:
        text = digits.ljust(point, "0")
    elif 0 < point <= 21:
        text = f"{digits[:point]}.{digits[point:]}"
    elif -6 < point <= 0:
        text = f"0.{'0' * -point}{digits}"
    else:
        text = f"{digits[0]}.{digits[1:]}".rstrip(".") + f"e{point - 1:+d}"
    return "-" * (number < 0) + text
