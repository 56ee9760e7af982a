"""Masking and cutting what a report quotes from a suite or a server."""

from __future__ import annotations

import re
from itertools import islice

from mcpeak.formats.suite.loading import Suite
from mcpeak.masking import MASK, Masker, is_secret_name, secrets_in
from mcpeak.report.trimming import BodyBudget
from mcpeak.values import (
    Json,
    JsonObject,
    JsonPath,
    compact,
    container_in,
    encode,
    shorten,
)

OBSERVED_LENGTH = 200
_SMALL_BYTES = 1024
# Each known secret costs a search of every quoted text.
_SUITE_SECRETS = 256
_LITERAL_KEYWORDS = ("const", "enum", "stringContains", "equals", "params")


class Privacy:
    """A server may echo a password that a case sent, under any name or none."""

    def __init__(self, masker: Masker, suite: Suite, budget: BodyBudget) -> None:
        self.masker = masker
        self.budget = budget
        self._suite = suite
        self._sent: Masker | None = None
        self._learnt: set[str] = set()

    def learn(self, value: Json) -> None:
        new = set(secrets_in(value)) - self._learnt
        if new and len(self._learnt) < _SUITE_SECRETS:
            self._learnt |= new
            self._echoes.hide(sorted(new))

    @property
    def _echoes(self) -> Masker:
        if self._sent is None:
            suite = self._suite.value
            sent = [suite.get("variables"), suite.get("answers")]
            sent += [[case["operation"], case.get("answers")] for case in self._suite.cases]
            self._sent = Masker(islice(dict.fromkeys(secrets_in(sent)), _SUITE_SECRETS))
        return self._sent

    def text(self, text: str, length: int = OBSERVED_LENGTH) -> str:
        """Masking comes before the cut, which could leave half a secret."""
        masked = self._echoes.text(self.masker.text(text[: length + 4096]))
        if len(text) <= length + 4096:
            return shorten(masked, length)
        return f"{masked[:length]}… ({len(text):,} characters)"

    def whole(self, value: Json) -> Json:
        return self._echoes.strings(self.masker.value(value))

    def body(self, text: str, length: int) -> str:
        """Text that may be JSON, whose keys then tell what is secret."""
        value = container_in(text)
        if value is not None and (masked := self.masker.value(value)) != value:
            text = compact(masked)
        return self.text(text, length)

    def value(self, value: Json, path: JsonPath = ()) -> Json:
        """A value that stands at `path`. A large one becomes the start of its JSON."""
        if value is not None and any(type(step) is str and is_secret_name(step) for step in path):
            return MASK
        if type(value) is str:
            return self.body(value, OBSERVED_LENGTH)
        if len(encode(value)) > _SMALL_BYTES:
            return self.body(compact(value), OBSERVED_LENGTH)
        return self.whole(value)

    def case(self, case: JsonObject, assertions: list[JsonObject]) -> JsonObject:
        """A case as the report shows it, given its masked assertions."""
        operation = case["operation"]
        if len(encode(operation)) > _SMALL_BYTES:
            self.budget.next_case()
            shown = {
                key: item if key in ("type", "tool") else self.budget.value(item, self.masker)
                for key, item in operation.items()
            }
        elif "input" in operation:
            given = self.masker.value(operation["input"])
            shown = operation if given == operation["input"] else operation | {"input": given}
        else:
            shown = self.masker.value(operation)
        name = self.masker.text(case["name"])
        if "answers" in case:
            case = case | {"answers": self.masker.value(case["answers"])}
        if shown == operation and name == case["name"] and assertions == case["assertions"]:
            return case
        return case | {"name": name, "operation": shown, "assertions": assertions}

    def assertion(self, spec: JsonObject) -> JsonObject:
        names = re.findall(r"[\w-]+", spec["path"]) if "path" in spec else []
        masked: JsonObject = self._schema(spec, any(map(is_secret_name, names)))
        return masked

    def _schema(self, node: Json, is_secret: bool) -> Json:
        """In a schema, a secret's name marks the literals below it, not the keywords."""
        if type(node) is list:
            return [self._schema(item, is_secret) for item in node]
        if type(node) is not dict:
            return self.masker.strings(node)
        return {
            key: (MASK if is_secret else self.masker.value(item))
            if key in _LITERAL_KEYWORDS
            else self._schema(item, is_secret or is_secret_name(key))
            for key, item in node.items()
        }
