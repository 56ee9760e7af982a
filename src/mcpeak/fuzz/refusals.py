"""Judging a refusal: deliberate and useful, or an accident."""

from __future__ import annotations

import re
from collections.abc import Callable

from mcpeak.fuzz import rules, signs
from mcpeak.fuzz.logs import exception_logged
from mcpeak.fuzz.signs import pattern
from mcpeak.fuzz.trials import Fault, Outcome, Trial, overflows
from mcpeak.probing.obstacles import lacking
from mcpeak.schema.editing import leaves
from mcpeak.schema.harmless import MARK
from mcpeak.schema.shapes import Shape
from mcpeak.values import JsonObject, JsonPath, as_object, compact, shorten
from mcpeak.wire.messages import INTERNAL_ERROR, Reply

FROM_LOG = "\nIn its log: "
_READ = 4000
_REFUSED_BY_SDK = "The server's SDK refused the tool's own result."
_VALIDATOR = (
    r"Input validation error|validation errors? for \w*Arguments|Invalid arguments for tool"
)
_OUTPUT = r"Output validation error|validation errors? for \w+Output\b|tructured content does not"
_HIDDEN = r"Error (?:executing|calling) tool '?[\w./-]+'?"
_INTERNAL = (
    r"(?:an? )?(?:internal|unexpected)(?: server| tool)? (?:error|exception)(?: occurred)?"
    r"(?: in \w+)?\W*(?:(?:see|check) (?:the )?(?:server\S* )?logs?(?: for details)?\W*)?"
)
_ADMITTED = r"(?:MCP error -\d+: )?(?:internal|unhandled)(?: server)? (?:error|exception):"
_BLANK = r"\W*|undefined|null|None|\[object Object\]"
_VAGUE = (
    r"(?=.*(?:err|fail|wrong|oops|nope|exception|bad|\d))"
    r"(?:(?:an?|unknown|the|operation|request|tool|call|error|err|failed|failure|occurred|oops|bad"
    r"|something|went|wrong|nope|no|exception|code|e?_?-?\d+)\b\W*)+"
)


def needs_log(reply: Reply) -> bool:
    """Whether the reply says so little that only the server's log can tell what happened."""
    if not reply.refused or len(text := reply.text) > 200:
        return False
    vague = pattern(f"{_INTERNAL}|{_VAGUE}", re.I).fullmatch(signs.core_of(text))
    return bool(vague or pattern(_HIDDEN).fullmatch(text))


class RefusalOracle:
    """`is_public` tells whether a path is one that the user or the server has named anyway.

    `shapes` holds what the schema says of each place, once the plain input has succeeded.
    """

    def __init__(self, tool: JsonObject, is_public: Callable[[str], bool | None]) -> None:
        self.shapes: dict[JsonPath, Shape] = {}
        self._is_public = is_public
        self._definition = compact(tool)
        self._output_title = as_object(tool.get("outputSchema")).get("title")
        self._innocent: set[tuple[bool, str]] = set()

    def fault(self, trial: Trial, outcome: Outcome) -> Fault | None:
        reply = outcome.reply
        text = reply.text if len(reply.text) <= _READ else reply.text[:_READ]
        if (data := (reply.error or {}).get("data")) not in (None, ""):
            text += f"\n{data if isinstance(data, str) else compact(data)}"[:_READ]
        if not outcome.log and (trial.valid, text) in self._innocent:
            return None
        # What we sent, or the tool declares, may be quoted back.
        ours = compact(trial.value)[:_READ] + self._definition
        fault = (
            self._by_validator(trial, text)
            or _exposed(text, ours)
            or self._leaked_path(trial, text)
            or _unhandled(trial, outcome, text, ours)
            or _unhelpful(reply, text)
            or self._stricter_than_schema(trial, text)
        )
        if fault is None and not trial.valid:
            self._innocent.add((False, text))
        return fault

    def _by_validator(self, trial: Trial, text: str) -> Fault | None:
        """The SDKs check a result before they send it, and send their complaint in its place."""
        named = self._output_title and pattern(r"validation errors? for (\w+)").search(text)
        if pattern(_OUTPUT).search(text) or (named and named[1] == self._output_title):
            overflow = pattern(r"Infinity|NaN|too_big|Too (?:big|small)|finite").search(text)
            mild = overflow and overflows(trial.value, 2**31)
            return Fault(
                rules.OUTPUT_SCHEMA,
                _REFUSED_BY_SDK,
                text,
                "overflow" if mild else "",
                "low" if mild else None,
                sign="validation error",
            )
        if "Invalid tools/call result" in text:
            return Fault(rules.MALFORMED, _REFUSED_BY_SDK, text)
        return None

    def _leaked_path(self, trial: Trial, text: str) -> Fault | None:
        for path in signs.paths_in(text):
            public = self._is_public(path)
            if public or path in compact(trial.value):
                continue
            # A tool that works on files says where it looked for the one that we named.
            explained = MARK in path and not pattern(r"\[Errno|\bE[A-Z]{4,}:").search(text)
            if signs.is_code_path(path) or not explained:
                sure = public is not None or signs.is_code_path(path)
                message = "The error names a path on the server's machine."
                return Fault(rules.PATH_LEAK, message, text, "", None if sure else "low", sign=path)
        return None

    def _stricter_than_schema(self, trial: Trial, text: str) -> Fault | None:
        if not trial.valid:
            return None
        message = "Input that the schema permits is refused for its form."
        if pattern(_VALIDATOR).search(text) and pattern(r"xpected .{1,60}, received").search(text):
            return Fault(rules.REFUSES_VALID, message, text)
        for path, leaf in leaves(trial.value):
            shape = self.shapes.get(path) if trial.path in ((), path) else None
            if shape is None:
                continue
            if shape.enum is not None:
                sign = (
                    rf"(?:unknown|unsupported|unrecognized|invalid) [\w ]+\W+{re.escape(str(leaf))}"
                )
            elif shape.type == "number" and leaf % 1:
                sign = r"\b(?:integer|whole number)\b"
            elif shape.type in ("integer", "number") and leaf in (
                shape.range.low,
                shape.range.high,
            ):
                sign = rf"(?:between|less than|greater than|below|above|under)\b.*\b{leaf}\b"
            else:
                continue
            if re.search(sign, text, re.I):
                return Fault(rules.REFUSES_VALID, message, text)
        return None


def _exposed(text: str, ours: str) -> Fault | None:
    if (sign := signs.traceback_in(text)) and sign not in ours:
        logged = exception_logged(text.replace("\\n", "\n"))
        key = logged.line if logged else ""
        return Fault(rules.TRACEBACK, "The error holds a traceback.", text, key, sign=sign)
    return None


def _unhandled(trial: Trial, outcome: Outcome, text: str, ours: str) -> Fault | None:
    if pattern(_VALIDATOR).search(text):
        return None
    if (found := signs.exception_in(text)) and not (found[1] and found[1] in ours):
        name, words = found
        if signs.is_expected(text, name, words, as_object(trial.value)):
            return None
        # One class has many causes only where a value is of another type than the code expects.
        key = f"{name} {signs.outline(words)}" if name in ("TypeError", "AttributeError") else name
        message = f"The tool met an unhandled {name}."
        # A tool that takes SQL, a pattern or a formula may pass on what its parser says.
        language = signs.LANGUAGES.get(name)
        parses = language and pattern(language, re.I).search(ours)
        if parses and (name == "SQL error" or signs.sounds_deliberate(text.partition(words)[0])):
            return None
        sign = words or signs.core_of(text)
        return Fault(rules.INTERNAL_ERROR, message, text, key, "low" if parses else None, sign=sign)
    hidden = pattern(_HIDDEN).fullmatch(text)
    # A reply that explains itself logs nothing, and the log then ends with an earlier call's.
    if needs_log(outcome.reply) and (logged := exception_logged(outcome.log)):
        evidence = text + FROM_LOG + shorten(logged.text, 300)
        if logged.deliberate:
            fix = "Raise the SDK's ToolError: the message of any other exception is withheld."
            message = "The tool gives a reason that never reaches the model."
            return Fault(rules.UNHELPFUL_ERROR, message, evidence, fix=fix if hidden else "")
        if logged.name == "ValidationError" and hidden and not logged.line:
            return Fault(rules.OUTPUT_SCHEMA, _REFUSED_BY_SDK, evidence, "logged")
        message = f"The tool met an unhandled {logged.name}."
        return Fault(rules.INTERNAL_ERROR, message, evidence, logged.line or logged.name)
    bare = text.strip() == f"{text.partition(':')[0]}:" and pattern(_HIDDEN).match(text)
    admitted = pattern(_INTERNAL, re.I).fullmatch(signs.core_of(text)) or (
        trial.valid and pattern(_ADMITTED, re.I).match(text)
    )
    if hidden or bare or admitted:
        return Fault(rules.INTERNAL_ERROR, "The tool met an unhandled exception.", text)
    if outcome.reply.code == INTERNAL_ERROR:
        names_field = not set(as_object(trial.value)).isdisjoint(pattern(r"\w\w+").findall(text))
        if signs.sounds_deliberate(text) or lacking(text) or names_field or not trial.valid:
            fix = "Answer with an isError result: hosts keep protocol errors from the model."
            message = "A refusal is sent as an internal error."
            return Fault(
                rules.INTERNAL_ERROR, message, outcome.reply.describe(), "code", "low", fix
            )
        message = "Valid input gets an internal error."
        return Fault(rules.INTERNAL_ERROR, message, outcome.reply.describe())
    return None


def _unhelpful(reply: Reply, text: str) -> Fault | None:
    if reply.structured or len(text) > 200:
        return None
    core = signs.core_of(text)
    if pattern(_BLANK).fullmatch(core):
        return Fault(rules.UNHELPFUL_ERROR, "The error says nothing.", text, severity="medium")
    if pattern(_VAGUE, re.I).fullmatch(core):
        return Fault(rules.UNHELPFUL_ERROR, "The error does not say what was wrong.", text)
    return None
