"""The assertions that judge one reply. Each gives a diagnostic, or None where it holds."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from typing import TYPE_CHECKING

from msgspec import UNSET, Struct

from mcpeak.errors import did_you_mean
from mcpeak.suite import subset
from mcpeak.suite.parts import MissingPart, part_of, text_of
from mcpeak.suite.privacy import Privacy
from mcpeak.suite.results import Diagnostic
from mcpeak.suite.violations import Violations
from mcpeak.values import (
    Json,
    JsonObject,
    as_list,
    as_object,
    as_text,
    compact,
    encode,
    equal,
    parse_or_none,
)
from mcpeak.wire.messages import Reply

if TYPE_CHECKING:
    from mcpeak.schema.validation import Validator

FIX_EITHER = "Fix the server or, if this is right, the suite."
_NAMES_SHOWN = 20


class Answer(Struct, gc=False):
    """A reply, and the type of the operation that it answers."""

    reply: Reply
    operation: str
    privacy: Privacy

    def part(self, spec: JsonObject) -> Json:
        return part_of(self.reply, self.operation, spec.get("in", "body"))


Judge = Callable[[JsonObject, Answer], Diagnostic | None]


def _listed(noun: str, field: str, key: str, spec: JsonObject, answer: Answer) -> Diagnostic | None:
    items = as_list(answer.reply.result.get(f"{noun}s"))
    names = [as_text(as_object(item).get(key)) for item in items]
    if spec[field] in names:
        return None
    hint = answer.privacy.text(did_you_mean(spec[field], names))
    return Diagnostic(
        f"{noun.upper()}_NOT_FOUND",
        f'The {noun} "{answer.privacy.text(spec[field])}" is not listed.',
        f"Offer the {noun}, or correct the suite. {hint}".strip(),
        answer.privacy.text(spec[field]),
        [answer.privacy.text(name) for name in names[:_NAMES_SHOWN]],
    )


def _refusal(code: str, refused: bool) -> Diagnostic:
    if refused:
        hint = "Correct the case's input, or fix the error in the server."
        return Diagnostic(code, "Expected a success, but got an error.", hint, False, True)
    hint = "Make the server refuse this input, or expect a success."
    return Diagnostic(code, "Expected an error, but got a success.", hint, True, False)


def _is_error(spec: JsonObject, answer: Answer) -> Diagnostic | None:
    result = answer.reply.message.get("result")
    if type(result) is not dict or answer.reply.message.get("error") is not None:
        message = "Expected a result, but got a JSON-RPC error."
        return Diagnostic("IS_ERROR_MISMATCH", message, "`rejected` takes either form of refusal.")
    found = result.get("isError") is True
    return None if found == spec["expected"] else _refusal("IS_ERROR_MISMATCH", found)


def _rejected(spec: JsonObject, answer: Answer) -> Diagnostic | None:
    found = answer.reply.refused
    return None if found == spec.get("expected", True) else _refusal("REJECTION_MISMATCH", found)


def _error_code(spec: JsonObject, answer: Answer) -> Diagnostic | None:
    reply = answer.reply
    if equal(reply.code, spec["expected"]):
        return None
    found = "another code" if reply.error else "an error result" if reply.is_error else "a success"
    return Diagnostic(
        "ERROR_CODE_MISMATCH",
        f"Expected JSON-RPC error {spec['expected']}, but got {found}.",
        "`rejected` takes either form of refusal." if reply.is_error else FIX_EITHER,
        spec["expected"],
        answer.privacy.value(reply.code) if reply.error else UNSET,
    )


def _fits_subset(part: str, code: str, spec: JsonObject, answer: Answer) -> Diagnostic | None:
    found = Violations(answer.privacy)
    subset.match(spec["schema"], part_of(answer.reply, answer.operation, part), (), found)
    return found.diagnostic(code, f"The {part} does not match the schema.", FIX_EITHER)


@lru_cache(maxsize=256)
def _validator(schema: bytes) -> Validator:
    from mcpeak.schema.validation import Validator

    return Validator(parse_or_none(schema), formats=True)


def _fits_schema(spec: JsonObject, answer: Answer) -> Diagnostic | None:
    found = Violations(answer.privacy)
    for each in _validator(encode(spec["schema"])).violations(answer.part(spec), 1000):
        found.explained(each.keyword, each.path, each.message, each.expected, each.actual)
    message = f"The {spec.get('in', 'body')} does not match the schema."
    return found.diagnostic("JSON_SCHEMA_MISMATCH", message, FIX_EITHER)


def matches(pattern: str, value: Json) -> bool:
    from mcpeak.schema.validation import pattern_matches

    return pattern_matches(pattern, value if type(value) is str else compact(value))


def _json_path(spec: JsonObject, answer: Answer) -> Diagnostic | None:
    from mcpeak.formats.suite.queries import select

    query, value = spec["path"], answer.part(spec)
    selected = select(query, value)
    if "count" in spec and len(selected) != spec["count"]:
        message = f"{query} matches another number of values."
        return Diagnostic("JSON_PATH_COUNT", message, FIX_EITHER, spec["count"], len(selected))
    if not selected and "count" not in spec:
        return nothing_at(query, value, answer.privacy, "JSON_PATH_NOT_FOUND")
    found = Violations(answer.privacy)
    for at, each in selected:
        if "equals" in spec:
            found.compare(spec["equals"], each, at)
        if "matches" in spec and not matches(spec["matches"], each):
            wording = "expected a match of {expected}, found {found}"
            found.add("PATTERN_MISMATCH", at, wording, spec["matches"], each)
    return found.diagnostic("JSON_PATH_MISMATCH", f"{query} is not as expected.", FIX_EITHER)


def nothing_at(query: str, value: Json, privacy: Privacy, code: str) -> Diagnostic:
    """Follows a plain path as far as it goes, to say where it ends."""
    from mcpeak.formats.suite.queries import singular_steps

    found, steps = Violations(privacy), singular_steps(query) or ()
    for depth, step in enumerate(steps):
        if type(value) is dict and type(step) is str and step not in value:
            found.missing(steps[:depth], step, value)
            break
        in_list = type(value) is list and type(step) is int and -len(value) <= step < len(value)
        if not (in_list or (type(value) is dict and step in value)):
            found.add("NOT_FOUND", steps[:depth], "has no {expected}; it is {found}", step, value)
            break
        value = value[step]
    message, hint = f"Nothing is at {query}.", "Return it, or correct the path in the suite."
    return found.diagnostic(code, message, hint) or Diagnostic(code, message, hint)


def _text_has(field: str, spec: JsonObject, answer: Answer) -> Diagnostic | None:
    text, wanted = text_of(answer.reply, answer.operation), spec[field]
    if wanted in text if field == "text" else matches(wanted, text):
        return None
    message = f"The text does not {'contain' if field == 'text' else 'match'} what it should."
    shown = answer.privacy.value
    return Diagnostic("TEXT_MISMATCH", message, FIX_EITHER, shown(wanted), shown(text))


def _texts_in(value: Json) -> Iterator[str]:
    if type(value) is dict:
        value = [*value, *value.values()]
    if type(value) is list:
        for item in value:
            yield from _texts_in(item)
    elif type(value) is str:
        yield value
        # JSON inside text may spell the same characters with escapes.
        if "\\" in value and (inner := parse_or_none(value)) is not None:
            yield compact(inner)


def _text_lacks(spec: JsonObject, answer: Answer) -> Diagnostic | None:
    forms = (spec["text"], compact(spec["text"])[1:-1])
    content = answer.reply.error or answer.reply.result
    parts = [answer.reply.text, *(content.get(key) for key in content if key != "_meta")]
    if not any(form in text for text in _texts_in(parts) for form in forms):
        return None
    message = f'The reply contains "{answer.privacy.text(spec["text"])}".'
    return Diagnostic("TEXT_FORBIDDEN", message, "Keep it out of what the server returns.")


def _max_size(spec: JsonObject, answer: Answer) -> Diagnostic | None:
    size = len(encode(answer.reply.error or answer.reply.result))
    if size <= spec["bytes"]:
        return None
    message = f"The reply has {size:,} bytes; the budget is {int(spec['bytes']):,}."
    hint = "Return less, for example one page at a time, or raise the budget."
    return Diagnostic("SIZE_EXCEEDED", message, hint, spec["bytes"], size)


JUDGES: dict[str, Judge] = {
    "toolExists": partial(_listed, "tool", "tool", "name"),
    "resourceExists": partial(_listed, "resource", "uri", "uri"),
    "promptExists": partial(_listed, "prompt", "prompt", "name"),
    "isError": _is_error,
    "rejected": _rejected,
    "errorCode": _error_code,
    "replied": lambda spec, answer: None,
    "bodyMatchesSchema": partial(_fits_subset, "body", "BODY_SCHEMA_MISMATCH"),
    "structuredContentMatchesSchema": partial(
        _fits_subset, "structuredContent", "STRUCTURED_CONTENT_SCHEMA_MISMATCH"
    ),
    "matchesJsonSchema": _fits_schema,
    "jsonPath": _json_path,
    "textContains": partial(_text_has, "text"),
    "textMatches": partial(_text_has, "pattern"),
    "textNotContains": _text_lacks,
    "maxSize": _max_size,
}


def judge(check: Judge, spec: JsonObject, answer: Answer) -> Diagnostic | None:
    try:
        return check(spec, answer)
    except MissingPart as missing:
        return Diagnostic(missing.code, missing.message, missing.hint)
