"""Text with a form of its own that no schema states, such as a date, a colour or JSON."""

from __future__ import annotations

from mcpeak.fuzz.signs import pattern
from mcpeak.schema.edges import DAYS
from mcpeak.schema.harmless import MARK
from mcpeak.schema.kinds import Kind, kind_of
from mcpeak.values import Json, JsonObject, as_text
from mcpeak.words import words_of

# By the words that point to each form: a plain value, then its edges.
_FORMS = {
    r"dates?|yyyy|iso ?8601|deadline": ("2000-01-15", *DAYS),
    r"date ?time|timestamp|iso|rfc ?3339": (
        *("2000-01-15T10:30:00", "2000-01-15T10:30:00Z", "2024-02-29T23:59:59+14:00"),
        *("2023-12-31T23:59:59", "9999-12-31T23:59:59", "0001-01-01T00:00:00"),
    ),
    r"yyyy mm(?! dd)|month": ("2000-06", "2023-12", "2024-02", "2023-00", "2023-13"),
    r"hh mm|time": ("10:30", "00:00", "23:59", "12:00", "24:00", "9:5", "10:30:15", "10"),
    r"json": ('{"a": 1}', "{}", "[]", "null", "1", '{"a": null}', '[1, "a"]', '[{"a": 1}, {}]'),
    r"colou?r|rgb|hex": ("#ff8800", "#fff", "#000000", "#FFFFFF", "#808080", "ff8800", "#ggg"),
    r"version|semver": ("1.2.3", "1.2", "1", "0.0.0", "1.2.3-rc.1", "v1.2.3", "1.2.3.4"),
    r"base ?64": ("ZXhhbXBsZQ==", "/w==", "YQ", "8J+YgA=="),
    r"csv|comma": ("1,2", "a,b\n1,2", "a,b", "a,b\n1", "a,b\n1,2,3", "1,,2", "1,", "a\n\n1"),
    r"(?<!regular )(?<!cron )expression|formula": ("1+2", "1/0", "1%0", "-1", "(1", "1+", "0.5"),
    r"duration": ("30m", "1h30m", "0s", "1d", "1.5h", "5", "h"),
    r"cron": ("0 0 * * *", "*/0 * * * *", "0 0 31 2 *", "* * *", "5-1 * * * *"),
    r"currency": ("USD", "EUR", "JPY", "usd", "XXX"),
    r"locale|language|lang": ("en", "en-US", "de", "en_US", "zz"),
    r"country": ("US", "DE", "us", "ZZ"),
    r"digits|numeric|number|integer|amount": ("12", "0", "007", "1.5", "-3", "1,000", "9" * 30),
}


def forms_in(text: str) -> list[list[Json]]:
    """The values of each form that a name, a description or a refusal speaks of."""
    words = " ".join(words_of(text))
    found = (values for cue, values in _FORMS.items() if pattern(rf"\b(?:{cue})\b").search(words))
    return [list(values) for values in found]


def file_names_in(text: str) -> list[Json]:
    """A name of ours for each ending, such as .xlsx, that a refusal or a description asks for."""
    endings = pattern(r"(?<![\w/.)\]])\.([a-z][a-z\d]{1,6})\b").findall(text)
    return [f"{MARK}-example.{ending}" for ending in dict.fromkeys(endings)]


def forms_of(name: str, field: JsonObject) -> list[Json]:
    """For a field of free text. The schema's own examples and default come before a guess."""
    stated = ("enum", "format", "examples", "default")
    if field.get("type") not in ("string", None) or any(field.get(word) for word in stated):
        return []
    forms = forms_in(name) or forms_in(as_text(field.get("description"))[:80])
    return [*forms[0]] if forms and kind_of(name, field) is Kind.TEXT else []
