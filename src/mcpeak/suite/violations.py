"""Collecting the places where a value is not as expected."""

from __future__ import annotations

from msgspec import UNSET

from mcpeak.errors import nearest
from mcpeak.masking import MASK
from mcpeak.suite.comparing import differences, typed
from mcpeak.suite.privacy import OBSERVED_LENGTH, Privacy
from mcpeak.suite.results import Diagnostic, Violation
from mcpeak.values import Json, JsonObject, JsonPath, compact, format_path, type_name

_KEPT = 10
_KEYS_KEPT = 20


class Violations:
    """All are counted; the first few are kept, masked."""

    def __init__(self, privacy: Privacy) -> None:
        self._privacy = privacy
        self._kept: list[Violation] = []
        self._total = 0

    def _counts_only(self) -> bool:
        self._total += 1
        return self._total > _KEPT

    def _keep(self, code: str, at: JsonPath, expected: Json, actual: Json, text: str) -> Violation:
        where = self._privacy.text(format_path(at))
        expected, actual = (None if each is UNSET else each for each in (expected, actual))
        self._kept.append(Violation(code, where, expected, actual, text))
        return self._kept[-1]

    def add(self, code: str, at: JsonPath, wording: str, expected: Json, actual: Json) -> None:
        """`wording` may name {expected}, {typed} for it with its type, {found} and {size}."""
        if self._counts_only():
            return
        is_literal = code in ("CONST_MISMATCH", "ENUM_MISMATCH", "STRING_CONTAINS", "DIFFERENT")
        wanted, found = self._shown(expected, at if is_literal else ()), self._shown(actual, at)
        message = wording.format(
            expected=wanted if code == "TYPE_MISMATCH" else self._json(wanted),
            typed=self._typed(expected, wanted),
            found=self._typed(actual, found),
            size=len(actual) if type(actual) in (str, list) else 0,
        )
        violation = self._keep(code, at, wanted, found, message)
        if type(actual) is str and len(actual) > OBSERVED_LENGTH:
            violation.actual_chars = len(actual)

    def explained(
        self, keyword: str, at: JsonPath, message: str, expected: Json, actual: Json
    ) -> None:
        """One that the validator has put in words, which may quote a secret."""
        if self._counts_only():
            return
        wanted = self._shown(expected, at if keyword in ("const", "enum") else ())
        found = self._shown(actual, at)
        if (wanted, found) != (expected, actual):
            message = f'{self._typed(actual, found)} breaks "{keyword}": {compact(wanted)}'
        self._keep(keyword, at, wanted, found, self._privacy.text(message, 400))

    def _shown(self, value: Json, at: JsonPath) -> Json:
        return value if value is UNSET else self._privacy.value(value, at)

    @staticmethod
    def _json(value: Json) -> str:
        return "nothing" if value is UNSET else compact(value)

    @staticmethod
    def _typed(value: Json, shown: Json) -> str:
        became_text = shown == MASK or type(shown) is not type(value)
        return f"{type_name(value)} {shown}" if became_text else typed(shown)

    def missing(self, at: JsonPath, key: str, holder: JsonObject) -> None:
        if self._counts_only():
            return
        keys = [self._privacy.text(name) for name in sorted(holder)[:_KEYS_KEPT]]
        if near := nearest(key, list(holder)[:1000]):
            detail = f'did you mean "{self._privacy.text(near)}"?'
        else:
            detail = f"the fields are {', '.join(keys)}" if keys else "the object is empty"
        violation = self._keep("REQUIRED_MISSING", (*at, key), key, None, f'no "{key}"; {detail}')
        violation.observed_keys = keys
        if len(holder) > _KEYS_KEPT:
            violation.observed_keys_total = len(holder)

    def compare(self, expected: Json, actual: Json, at: JsonPath = ()) -> None:
        for path, wanted, found in differences(expected, actual, at):
            self.add("DIFFERENT", path, "expected {typed}, found {found}", wanted, found)

    def diagnostic(self, code: str, message: str, hint: str) -> Diagnostic | None:
        if not self._total:
            return None
        return Diagnostic(code, message, hint, violations=self._kept, total_violations=self._total)
