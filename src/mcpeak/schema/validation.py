"""Validation of values against schemas that a server sent: offline, bounded and in plain words."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from itertools import islice
from typing import Any, Literal
from urllib.parse import quote

import jsonschema_rs
import msgspec

from mcpeak.errors import McpeakError
from mcpeak.limits import MESSAGE_DEPTH
from mcpeak.schema.cost import visits
from mcpeak.schema.lenience import with_strict_patterns
from mcpeak.schema.walk import pointer_token
from mcpeak.values import (
    Json,
    JsonPath,
    as_object,
    as_text,
    compact,
    deeper_than,
    encode,
    format_path,
    shorten,
    type_name,
)

Reason = Literal["invalid", "remote", "unresolved", "unsatisfiable", "catastrophic"]

_PATTERNS = jsonschema_rs.FancyRegexOptions(backtrack_limit=100_000)
_DIALECT = re.compile(
    r"https?://json-schema\.org/(?:draft/)?(draft-0[467]|2019-09|2020-12)/schema#?"
)
_ENGINES: dict[str, Any] = {
    "draft-04": jsonschema_rs.Draft4Validator,
    "draft-06": jsonschema_rs.Draft6Validator,
    "draft-07": jsonschema_rs.Draft7Validator,
    "2019-09": jsonschema_rs.Draft201909Validator,
    "2020-12": jsonschema_rs.Draft202012Validator,
}
_DRAFTS = {
    "draft-04": jsonschema_rs.Draft4,
    "draft-06": jsonschema_rs.Draft6,
    "draft-07": jsonschema_rs.Draft7,
    "2019-09": jsonschema_rs.Draft201909,
}
_ROOT = "https://schema.invalid/root"
_ERRORS_READ = 1000
_MOST_VISITS = 100_000
_LARGE_VALUE_BYTES = 100_000
_MESSAGES = {
    "const": "expected {expected}, found {actual}",
    "enum": "expected one of {expected}, found {actual}",
    "minimum": "expected at least {expected}, found {actual}",
    "maximum": "expected at most {expected}, found {actual}",
    "exclusiveMinimum": "expected more than {expected}, found {actual}",
    "exclusiveMaximum": "expected less than {expected}, found {actual}",
    "multipleOf": "expected a multiple of {expected}, found {actual}",
    "minLength": "expected a length of at least {expected}, found {size}",
    "maxLength": "expected a length of at most {expected}, found {size}",
    "minItems": "expected at least {expected} item{s}, found {size}",
    "maxItems": "expected at most {expected} item{s}, found {size}",
    "additionalItems": "expected at most {expected} item{s}, found {size}",
    "minProperties": "expected at least {expected} field{s}, found {size}",
    "maxProperties": "expected at most {expected} field{s}, found {size}",
    "minContains": 'expected at least {expected} item{s} to match "contains"',
    "maxContains": 'expected at most {expected} item{s} to match "contains"',
    "contains": 'no item matches "contains"',
    "uniqueItems": "expected unique items, found a repeated one",
    "unevaluatedItems": "has items that the schema does not declare",
    "pattern": "expected a match of {expected}, found {actual}",
    "format": "expected the format {expected}, found {actual}",
    "not": '{actual} is ruled out by "not"',
    "oneOf": '{actual} matches more than one branch of "oneOf"',
    "falseSchema": "no value is allowed here",
}


class SchemaError(McpeakError):
    """A schema that cannot be used, and why."""

    code = "SCHEMA_UNUSABLE"

    def __init__(self, message: str, reason: Reason = "invalid") -> None:
        super().__init__(message)
        self.reason: Reason = reason


class Violation(msgspec.Struct, frozen=True):
    """`path` leads to the value at fault; for a missing or undeclared field, to that field."""

    path: JsonPath
    keyword: str
    message: str
    expected: Json
    actual: Json

    def __str__(self) -> str:
        return f"{format_path(self.path)}: {self.message}"


def dialect_of(schema: Json) -> str:
    """`2020-12` (the default), `2019-09`, `draft-07`, `-06` or `-04`; else `$schema` as it is."""
    declared = as_text(as_object(schema).get("$schema"))
    known = _DIALECT.fullmatch(declared)
    return known[1] if known else declared or "2020-12"


class Validator:
    """A compiled schema. Only the constructor raises, and only SchemaError."""

    def __init__(self, schema: Json, *, formats: bool = False) -> None:
        if type(schema) not in (dict, bool):
            raise SchemaError(f"The schema must be an object, not {type_name(schema)}.")
        if deeper_than(schema, MESSAGE_DEPTH):
            raise SchemaError(f"The schema is over {MESSAGE_DEPTH} levels deep.", "catastrophic")
        self.schema = schema
        self._parts: dict[int, Any] = {}
        # The dialect is passed apart, so no meta-schema is ever looked up.
        self._source = schema
        if isinstance(schema, dict) and isinstance(schema.get("$schema"), str):
            self._source = {key: held for key, held in schema.items() if key != "$schema"}
        dialect = dialect_of(schema)
        try:
            self._engine = _compile(self._source, formats, dialect=dialect)
        except ValueError:
            self._source = with_strict_patterns(_tamed(self._source))
            try:
                self._engine = _compile(self._source, formats, dialect=dialect)
            except ValueError as error:
                raise _unusable(error) from error

    def is_valid(self, value: Json) -> bool:
        try:
            return bool(self._engine.is_valid(value))
        except ValueError:
            return not self.violations(value, 1)

    def violations(self, value: Json, limit: int = 10) -> list[Violation]:
        """Ordered by path. The keyword is `catastrophic` where no verdict could be reached."""
        try:
            try:
                found = self._violations(value)
            except ValueError:
                found = self._violations(_tamed(value))
        except (ValueError, RecursionError):
            return [Violation((), "catastrophic", "the value cannot be checked", None, None)]
        unique = {(_order(each.path), each.keyword, each.message): each for each in found}
        return [unique[key] for key in sorted(unique)[:limit]]

    def holds(self, part: Json, value: Json) -> bool:
        """Whether `value` satisfies `part`, formats included, which is an object inside the schema.

        A part from elsewhere is read for its `not` alone.
        """
        if not isinstance(part, dict):
            return part is not False
        if id(part) not in self._pointers:
            negated = part.get("not", False)
            known = isinstance(negated, bool) or id(negated) in self._pointers
            return not (known and self.holds(negated, value))
        try:
            if id(part) not in self._parts:
                reference = {"$ref": f"{_ROOT}#{self._pointers[id(part)]}"}
                self._parts[id(part)] = _compile(reference, True, self._registry)
            return bool(self._parts[id(part)].is_valid(value))
        except ValueError:
            return False

    @cached_property
    def _pointers(self) -> dict[int, str]:
        """Of every object, since a reference may point below a keyword that no draft defines."""
        found: dict[int, str] = {}
        pending: list[tuple[str, Json]] = [("", self.schema)]
        while pending:
            pointer, held = pending.pop()
            if isinstance(held, dict):
                found[id(held)] = pointer
            for key, sub in held.items() if isinstance(held, dict) else enumerate(held):
                if isinstance(sub, dict | list):
                    pending.append((f"{pointer}/{quote(_tamed(pointer_token(key)))}", sub))
        return found

    @cached_property
    def _registry(self) -> Any:
        draft = _DRAFTS.get(dialect_of(self.schema), jsonschema_rs.Draft202012)
        return jsonschema_rs.Registry([(_ROOT, self._source)], draft=draft, retriever=_refuse)

    def _violations(self, value: Json) -> list[Violation]:
        if self._engine.is_valid(value):
            return []
        # The engine gathers every error of every branch before it yields one.
        depth = next((n for n in (2, 4, 8, 16, 32, 64) if not deeper_than(value, n)), MESSAGE_DEPTH)
        if visits(self.schema, depth) > _MOST_VISITS:
            return [Violation((), "schema", "the value does not match the schema", None, value)]
        if len(encode(value)) > _LARGE_VALUE_BYTES:
            try:
                self._engine.validate(value)
            except jsonschema_rs.ValidationError as first:
                return _explain_all([first])
        return _explain_all(self._engine.iter_errors(value))


def pattern_matches(pattern: str, text: str) -> bool:
    validator = _pattern_validator(pattern)
    return validator is not None and validator.is_valid(text)


@lru_cache(maxsize=512)
def _pattern_validator(pattern: str) -> Validator | None:
    try:
        return Validator({"pattern": pattern})
    except SchemaError:
        return None


def _compile(schema: Json, formats: bool, registry: Any = None, dialect: str = "") -> Any:
    """An unknown dialect is read as the default one."""
    engine = _ENGINES.get(dialect, jsonschema_rs.Draft202012Validator)
    return engine(
        schema, offline=True, validate_formats=formats, pattern_options=_PATTERNS, registry=registry
    )


def _refuse(uri: str) -> Json:
    raise ValueError(f"{uri} is outside the schema")


def _tamed(value: Json) -> Json:
    """`value` with stand-ins for what the engine cannot read: lone surrogates, endless integers."""
    if isinstance(value, str):
        return re.sub("[\ud800-\udfff]", "\ufffd", value)
    if isinstance(value, dict):
        return {_tamed(str(key)): _tamed(held) for key, held in value.items()}
    if isinstance(value, list):
        return [_tamed(item) for item in value]
    return max(-(10**400), min(value, 10**400)) if type(value) is int else value


def _unusable(error: ValueError) -> SchemaError:
    if not isinstance(error, jsonschema_rs.ValidationError):
        return SchemaError(f"The schema is invalid: {shorten(str(error))}.")
    if isinstance(error.kind, jsonschema_rs.ValidationErrorKind.Referencing):
        quoted = re.search(r"'(.*?)'", error.message)
        target = _show(quoted[1] if quoted else error.message)
        if "Retrieval is disabled" in error.message:
            return SchemaError(f"The schema refers to {target}, which is outside it.", "remote")
        return SchemaError(f"The schema refers to {target}, which does not exist.", "unresolved")
    return SchemaError(f"The schema is invalid at {_explain_all([error])[0]}.")


def _explain_all(errors: Iterable[Any]) -> list[Violation]:
    return [each for error in islice(errors, _ERRORS_READ) for each in _explain(error)]


def _explain(error: Any) -> Iterator[Violation]:
    path, keyword, actual = tuple(error.instance_path), error.kind.name, error.instance
    facts = error.kind.as_dict()
    expected: Json = next(iter(facts.values()), None)
    if keyword in ("anyOf", "oneOf") and expected and all(expected):
        yield from _nearest_branch(path, [_explain_all(branch) for branch in expected])
    elif keyword == "type":
        yield _wrong_type(path, expected, actual)
    elif keyword == "required":
        yield Violation((*path, expected), keyword, "required field is missing", expected, None)
    elif keyword in ("additionalProperties", "unevaluatedProperties"):
        for name in expected[:_ERRORS_READ]:
            yield Violation((*path, name), keyword, "field is not declared", None, actual.get(name))
    elif keyword == "falseSchema" and error.schema_path[-1:] == ["additionalProperties"]:
        yield Violation(path, "additionalProperties", "no fields are declared", None, actual)
    elif keyword == "propertyNames":
        name = expected.instance
        yield Violation((*path, name), keyword, "field name is not allowed", None, name)
    elif keyword == "pattern" and "error" in facts:
        yield Violation(path, "catastrophic", "the pattern takes too long to match", None, actual)
    else:
        expected = None if keyword == "oneOf" else expected
        message = _MESSAGES.get(keyword, '{actual} breaks "{keyword}"').format(
            keyword=keyword,
            expected=_show(expected),
            actual=_show(actual),
            size=len(actual) if isinstance(actual, str | list | dict) else 0,
            s="" if expected == 1 else "s",
        )
        yield Violation(path, keyword, message, expected, actual)


def _wrong_type(path: JsonPath, types: list[str], actual: Json) -> Violation:
    names = sorted(set(types), key=lambda name: (name == "null", name))
    found = type_name(actual)
    if actual is not None and not isinstance(actual, list | dict):
        found += f" {_show(actual)}"
    message = f"expected {' or '.join(names)}, found {found}"
    return Violation(path, "type", message, names[0] if len(names) == 1 else names, actual)


def _nearest_branch(path: JsonPath, branches: list[list[Violation]]) -> list[Violation]:
    """The faults against the branch that the value was most likely meant for."""
    mistyped = [
        next((each for each in branch if each.keyword == "type" and each.path == path), None)
        for branch in branches
    ]
    wrong = [each for each in mistyped if each]
    if len(wrong) == len(branches):
        types = [name for each in wrong for name in _listed(each.expected)]
        return [_wrong_type(path, types, wrong[0].actual)]
    near = [branch for branch, each in zip(branches, mistyped, strict=True) if not each]
    firsts = [branch[0] for branch in near if len(branch) == 1]
    if len(firsts) == len(near) > 1 and all(
        each.keyword == "const" and each.path == firsts[0].path for each in firsts
    ):
        options, actual = [each.expected for each in firsts], firsts[0].actual
        message = _MESSAGES["enum"].format(expected=_show(options), actual=_show(actual))
        return [Violation(firsts[0].path, "enum", message, options, actual)]

    def distance(branch: list[Violation]) -> tuple[bool, int, int]:
        wrong_tag = any(
            len(each.path) <= len(path) + 1
            and (each.keyword == "const" or (each.keyword == "enum" and len(each.expected) == 1))
            for each in branch
        )
        return wrong_tag, len(branch), -max((len(each.path) for each in branch), default=0)

    return min(near, key=distance)


def _listed(names: str | list[str]) -> list[str]:
    return [names] if isinstance(names, str) else names


def _show(value: Json) -> str:
    return shorten(compact(value), 80)


def _order(path: JsonPath) -> tuple[tuple[int, str], ...]:
    return tuple((step, "") if isinstance(step, int) else (-1, step) for step in path)
