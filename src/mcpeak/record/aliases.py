"""Replacing known values in text. A run may learn thousands: a signature for every request."""

from __future__ import annotations

from urllib.parse import quote, quote_plus

from mcpeak.values import compact

_PREFIX = 4


class Aliases:
    """A value has at least four characters, and is also found as a URL or JSON escapes it."""

    def __init__(self) -> None:
        self._by_prefix: dict[str, dict[str, str]] = {}

    def add(self, value: str, alias: str) -> None:
        """The first alias of a value stands."""
        data, escaped = value.encode(errors="replace"), compact(value)[1:-1]
        in_urls = quote(data), quote(data, safe=""), quote_plus(data)
        for form in (value, *in_urls, escaped, escaped.replace("/", "\\/")):
            self._by_prefix.setdefault(form[:_PREFIX], {}).setdefault(form, alias)

    def get(self, value: str) -> str | None:
        return self._by_prefix.get(value[:_PREFIX], {}).get(value)

    def applied(self, text: str) -> str:
        prefixes = self._by_prefix.keys()
        if len(prefixes) > 16:
            present = prefixes & (text[start : start + _PREFIX] for start in range(len(text)))
        else:
            present = {prefix for prefix in prefixes if prefix in text}
        found = [pair for prefix in present for pair in self._by_prefix[prefix].items()]
        found = [(value, alias) for value, alias in found if value in text]
        for value, alias in sorted(found, key=lambda pair: (-len(pair[0]), pair)):
            text = text.replace(value, alias)
        return text
