"""Masking traffic. A secret that was once an argument is masked wherever it comes back."""

from __future__ import annotations

from collections.abc import Iterator

from mcpeak.masking import Masker, is_secret_name
from mcpeak.values import Json, JsonObject

_SCHEMAS = ("inputSchema", "outputSchema", "requestedSchema")


def learn_secrets(masker: Masker, value: Json) -> None:
    masker.hide(_secrets(value))


def _secrets(value: Json) -> Iterator[str]:
    for key, item in value.items() if type(value) is dict else enumerate(value):
        if type(item) in (dict, list):
            yield from _secrets(item)
        elif type(item) is str and len(item) >= 6 and is_secret_name(str(key)):
            yield item


def masked(masker: Masker, message: Json) -> Json:
    """As `Masker.value`, but schemas keep their shape and Base64 stays Base64."""
    if type(message) is list:
        return [masked(masker, item) for item in message]
    if type(message) is not dict:
        return masker.value(message)
    result: JsonObject = {}
    for key, item in message.items():
        if key in _SCHEMAS:
            result[key] = masker.strings(item)
        elif is_secret_name(key):
            result |= masker.value({key: item})
        elif key in ("data", "blob") and type(item) is str and "mimeType" in message:
            result[key] = item
        else:
            result[key] = masked(masker, item)
    return result
