"""A secret that was once an argument is masked wherever it comes back."""

from __future__ import annotations

from collections.abc import Iterator

from mcpeak.masking import Masker, is_secret_name
from mcpeak.values import Json


def learn_secrets(masker: Masker, value: Json) -> None:
    masker.hide(_secrets(value))


def _secrets(value: Json) -> Iterator[str]:
    for key, item in value.items() if type(value) is dict else enumerate(value):
        if type(item) in (dict, list):
            yield from _secrets(item)
        elif type(item) is str and len(item) >= 6 and is_secret_name(str(key)):
            yield item
