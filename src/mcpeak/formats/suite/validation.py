"""Every problem of a suite, found without a server."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import partial
from math import inf

from mcpeak.errors import McpeakError, did_you_mean
from mcpeak.formats.documents import Problem, version_problems
from mcpeak.formats.suite import grammar
from mcpeak.formats.suite.grammar import Shape
from mcpeak.formats.suite.variables import NAME
from mcpeak.values import (
    Json,
    JsonObject,
    JsonPath,
    as_list,
    as_object,
    encode,
    parse_or_none,
    type_name,
)

Check = Callable[[Json, JsonPath], object]
_NOUNS: dict[type, str] = {str: "text", dict: "an object", list: "a list", bool: "true or false"}


def problems_of(suite: Json) -> list[Problem]:
    if suite is None:
        return [Problem((), "The suite is empty.", code="INVALID_TYPE")]
    checker = _Checker()
    checker.fields(grammar.SUITE, suite, ())
    return checker.problems


def is_whole(value: Json) -> bool:
    return type(value) is int or (type(value) is float and value.is_integer())


def _unquote(value: Json) -> str:
    is_quoted_number = type(value) is str and type(parse_or_none(value)) in (int, float)
    return "Write it without quotes." if is_quoted_number else ""


class _Checker:
    def __init__(self) -> None:
        self.problems: list[Problem] = []
        self._ids: set[str] = set()
        self._case: JsonObject = {}
        # Large suites repeat a few lists of assertions, and each needs checking only once.
        self._sound_assertions: set[bytes] = set()
        self.kinds: dict[str, Check] = {
            "any": lambda value, at: None,
            "text": self._text,
            "boolean": partial(self._is, bool),
            "version": self._version,
            "number": self._number,
            "integer": partial(self._whole, -inf, inf),
            "count": partial(self._whole, 0, inf),
            "times": partial(self._whole, 1, grammar.MAX_AT_ONCE),
            "timeout": self._timeout,
            "input": self._input,
            "skip": partial(self._boolean_or, self._text),
            "texts": partial(self._list, self._text),
            "values": partial(self._list, lambda value, at: None),
            "approval": partial(self.fields, grammar.APPROVAL),
            "fingerprint": self._fingerprint,
            "approvedCases": self._approved_cases,
            "answers": partial(self.fields, grammar.ANSWERS),
            "turns": self._turns,
            "variables": partial(self._named, lambda value, at: None),
            "captures": partial(self._named, self._capture),
            "cases": partial(self._list, self._one_case, empty="EMPTY_CASES"),
            "operation": self._operation,
            "operations": partial(self._list, self._step),
            "assertions": self._assertions,
            "subset": self._subset,
            "subsets": self._subsets,
            "subsetOrBoolean": partial(self._boolean_or, self._subset),
            "jsonSchema": self._json_schema,
            "jsonPath": self._json_path,
            "jsonPaths": partial(self._list, self._json_path),
            "pattern": self._pattern,
            **{kind: partial(self._choice, names) for kind, names in grammar.CHOICES.items()},
        }

    def _add(self, code: str, at: JsonPath, message: str, hint: str = "") -> bool:
        self.problems.append(Problem(at, message, hint, code))
        return False

    def fields(self, shape: Shape, value: Json, at: JsonPath) -> bool:
        if type(value) is not dict:
            return self._is(dict, value, at)
        if not value.keys() >= shape.required:
            for key in shape.fields:
                if key in shape.required and key not in value:
                    self._add("MISSING_REQUIRED_FIELD", (*at, key), "This field is required.")
        fields = shape.fields
        for key, item in value.items():
            kind = fields.get(key)
            if kind is None:
                hint = did_you_mean(key, fields) or f"The fields are {', '.join(fields)}."
                self._add("UNKNOWN_FIELD", (*at, key), "Unknown field.", hint)
            elif kind != "any" and not (kind == "text" and type(item) is str and item.strip()):
                self.kinds[kind](item, (*at, key))
        return True

    def _is(self, kind: type, value: Json, at: JsonPath) -> bool:
        if type(value) is kind:
            return True
        hint = "Put quotes around it." if kind is str and type(value) in (int, float, bool) else ""
        message = f"It must be {_NOUNS[kind]}, not {type_name(value)}."
        return self._add("INVALID_TYPE", at, message, hint)

    def _text(self, value: Json, at: JsonPath) -> bool:
        return self._is(str, value, at) and (
            bool(value.strip()) or self._add("INVALID_VALUE", at, "It must not be blank.")
        )

    def _boolean_or(self, check: Check, value: Json, at: JsonPath) -> None:
        if type(value) is not bool:
            check(value, at)

    def _choice(self, names: tuple[str, ...], value: Json, at: JsonPath) -> None:
        if type(value) not in (str, int) or str(value) not in names:
            message = f"It must be one of {', '.join(names)}."
            self._add("INVALID_VALUE", at, message, did_you_mean(str(value), names))

    def _number(self, value: Json, at: JsonPath) -> bool:
        message = f"It must be a number, not {type_name(value)}."
        return type(value) in (int, float) or self._add(
            "INVALID_TYPE", at, message, _unquote(value)
        )

    def _whole(self, low: float, high: float, value: Json, at: JsonPath) -> None:
        if self._number(value, at) and not (is_whole(value) and low <= value <= high):
            bounds = f" from {low}" * (low > -inf) + f" to {high}" * (high < inf)
            self._add("INVALID_VALUE", at, f"It must be a whole number{bounds}.")

    def _timeout(self, value: Json, at: JsonPath) -> None:
        if not (is_whole(value) and 1 <= value <= grammar.MAX_TIMEOUT_MS):
            message = f"It must be whole milliseconds, from 1 to {grammar.MAX_TIMEOUT_MS}."
            self._add("INVALID_TIMEOUT", at, message, _unquote(value))

    def _version(self, value: Json, at: JsonPath) -> None:
        self.problems += version_problems(value, at, "UNSUPPORTED_SCHEMA_VERSION")

    def _input(self, value: Json, at: JsonPath) -> None:
        if type(value) is not dict:
            message = f"It must be an object, not {type_name(value)}."
            self._add("INVALID_JSON_VALUE", at, message, "Write {} for no arguments.")

    def _list(
        self,
        check: Check,
        value: Json,
        at: JsonPath,
        empty: str = "INVALID_VALUE",
    ) -> None:
        if self._is(list, value, at):
            if not value:
                self._add(empty, at, "It must not be empty.")
            for index, item in enumerate(value):
                check(item, (*at, index))

    def _named(self, check: Check, value: Json, at: JsonPath) -> None:
        for name, item in value.items() if self._is(dict, value, at) else ():
            if not re.fullmatch(NAME, name) or name == "index":
                message = 'A variable\'s name has letters, digits, _ and -, and is not "index".'
                self._add("INVALID_VALUE", (*at, name), message)
            check(item, (*at, name))

    def _fingerprint(self, value: Json, at: JsonPath) -> None:
        if self._is(str, value, at) and not re.fullmatch("[0-9a-f]{64}", value):
            self._add("INVALID_VALUE", at, "It must be 64 lowercase hex digits.")

    def _approved_cases(self, value: Json, at: JsonPath) -> None:
        ids: set[str] = set()
        for index, entry in enumerate(value) if self._is(list, value, at) else ():
            if self.fields(grammar.APPROVED_CASE, entry, (*at, index)):
                self._unique(ids, entry.get("id"), (*at, index))

    def _unique(self, ids: set[str], name: Json, at: JsonPath) -> None:
        if type(name) is str:
            if name in ids:
                self._add("DUPLICATE_CASE_ID", (*at, "id"), f'An earlier case has the id "{name}".')
            ids.add(name)

    def _turns(self, value: Json, at: JsonPath) -> None:
        if type(value) is list:
            self._list(partial(self._is, dict), value, at)
        else:
            self._is(dict, value, at)

    def _capture(self, value: Json, at: JsonPath) -> None:
        if type(value) is dict:
            self.fields(grammar.CAPTURE, value, at)
        else:
            self._json_path(value, at)

    def _one_case(self, case: Json, at: JsonPath) -> None:
        self._case = case
        if type(case) is dict:
            self._unique(self._ids, case.get("id"), at)
        self.fields(grammar.CASE, case, at)

    def _operation(self, value: Json, at: JsonPath) -> None:
        if type(value) is not dict:
            self._is(dict, value, at)
        elif type(kind := value.get("type")) is str and kind in grammar.OPERATIONS:
            self.fields(grammar.OPERATIONS[kind], value, at)
        elif kind is None:
            self._add("MISSING_REQUIRED_FIELD", (*at, "type"), "This field is required.")
        else:
            self._choice(tuple(grammar.OPERATIONS), kind, (*at, "type"))

    def _step(self, value: Json, at: JsonPath) -> None:
        if as_object(value).get("type") == "concurrent":
            self._add("INVALID_VALUE", (*at, "type"), "Concurrent operations do not nest.")
        else:
            self._operation(value, at)

    def _assertions(self, value: Json, at: JsonPath) -> None:
        operation = as_object(self._case.get("operation"))
        kinds = [operation.get("type")]
        if kinds[0] == "concurrent":
            kinds = [as_object(step).get("type") for step in as_list(operation.get("operations"))]
        key = encode([kinds, "cancelAfterMs" in self._case, value])
        if key not in self._sound_assertions:
            before = len(self.problems)
            known = [kind for kind in kinds if type(kind) is str and kind in grammar.OPERATIONS]
            self._list(partial(self._assertion, known), value, at, "EMPTY_ASSERTIONS")
            if len(self.problems) == before:
                self._sound_assertions.add(key)

    def _assertion(self, operations: list[str], value: Json, at: JsonPath) -> None:
        if not self._is(dict, value, at):
            return
        kind, cancels = value.get("type"), "cancelAfterMs" in self._case
        misfit = partial(self._add, "INCOMPATIBLE_ASSERTION", at)
        if type(kind) is not str or kind not in grammar.ASSERTIONS:
            names = grammar.ASSERTIONS
            hint = did_you_mean(str(kind), names) or f"The types are {', '.join(names)}."
            misfit(f'There is no assertion "{kind}".' if kind else 'It needs a "type".', hint)
        elif any(grammar.ONLY_FOR.get(kind, name) != name for name in operations):
            misfit(f"{kind} is only for {grammar.ONLY_FOR[kind]}.")
        elif cancels and kind not in grammar.WITHOUT_REPLY:
            misfit("A cancelled call has no reply.", f"Use {', '.join(grammar.WITHOUT_REPLY)}.")
        elif kind == "cancelled" and not cancels:
            misfit("Nothing cancels this call.", "Give the case a cancelAfterMs.")
        else:
            self.fields(grammar.ASSERTIONS[kind], value, at)

    def _subset(self, schema: Json, at: JsonPath) -> None:
        if not self._is(dict, schema, at):
            return
        if not schema:
            self._add("INVALID_VALUE", at, "An empty schema checks nothing.")
        for keyword, value in schema.items():
            where = (*at, keyword)
            if keyword not in grammar.SUBSET:
                hint = did_you_mean(keyword, grammar.SUBSET)
                hint = f"{hint} matchesJsonSchema takes every keyword.".strip()
                self._add("UNSUPPORTED_SCHEMA_KEYWORD", where, "Unsupported keyword.", hint)
                continue
            kind, types = grammar.SUBSET[keyword]
            if types and schema.get("type") not in types:
                message = f'It needs "type": "{types[0]}" beside it.'
                self._add("SCHEMA_KEYWORD_REQUIRES_TYPE", where, message)
            self.kinds[kind](value, where)

    def _subsets(self, value: Json, at: JsonPath) -> None:
        if self._is(dict, value, at):
            if not value:
                self._add("INVALID_VALUE", at, "It must not be empty.")
            for name, schema in value.items():
                self._subset(schema, (*at, name))

    def _json_schema(self, schema: Json, at: JsonPath) -> None:
        from mcpeak.schema.validation import Validator

        try:
            Validator(schema)
        except McpeakError as error:
            self._add("INVALID_VALUE", at, error.message)

    def _pattern(self, value: Json, at: JsonPath) -> None:
        from mcpeak.schema.validation import Validator

        try:
            if self._text(value, at):
                Validator({"pattern": value})
        except McpeakError:
            self._add("INVALID_VALUE", at, "It is not a regular expression.")

    def _json_path(self, value: Json, at: JsonPath) -> None:
        from mcpeak.formats.suite.queries import complaint_about

        if self._text(value, at) and (complaint := complaint_about(value)):
            self._add("INVALID_VALUE", at, complaint, "Write it like $.rows[0].id.")
