"""Judging a result that claims success."""

from __future__ import annotations

import re

from mcpeak.fuzz import rules, signs
from mcpeak.fuzz.known import Known
from mcpeak.fuzz.signs import pattern
from mcpeak.fuzz.trials import Fault, Outcome, Trial, magnitudes, overflows
from mcpeak.schema.editing import leaves
from mcpeak.schema.harmless import MARK
from mcpeak.schema.ranges import is_number
from mcpeak.schema.shapes import Shape
from mcpeak.schema.validation import Validator, Violation
from mcpeak.values import (
    JsonObject,
    JsonPath,
    as_object,
    as_text,
    compact,
    encode,
    parse_or_none,
    shorten,
)
from mcpeak.wire.messages import Reply

_READ = 20_000
_READ_CLOSELY = 300
_NONSENSE = (
    r"\[object (?:Object|Promise)\]|\[native code\]|<[\w. ]+ at 0x[0-9a-f]+>|Invalid Date"
    r"|(?<![\w+/=])(?:NaN|undefined|Infinity|nan|inf)(?![\w+/=])"
)
# Most results have none of these, and then need no closer look.
_NOTABLE = r"NaN|undefined|nfinity|nan|inf|\[object|\[native| at 0x|Invalid Date|\ufffd|[ÃÂð][^ -~]"
# Our own input, stored by an earlier call.
_CLUTTER = ("x" * 300, "😀" * 20, r"\ud83d\ude00" * 20)
_FAILED_JSON = r'"(?:error|ok|success|status)"'
# A tool about errors, logs or checks has them as its results.
_REPORTS_ERRORS = (
    r"error|exception|\blogs?\b|_log|validat|\bcheck|verif|lint|diagnos|compil|\btest|status"
    r"|traceback|stderr|fail"
)
_SAYS_HOW_IT_FAILS = r"\braises?\b[\s:]*\w+|(?:an error(?: message)?|fails) (?:if|when)\b"
_JUDGES = r"error|exception|log|valid|verif|lint|compil|test|exists"
_ABSENT = r"(?i)not found|no such|does(?:n't| not) exist|\bunknown \w|\bno \w+ (?:with|found)"
_OURS_IS_ABSENT = rf"^[^\n]*(?:example|{MARK})\S* (?:was not found|not found|does not exist)\W*$"


class SuccessOracle:
    """`output` checks structured content, where the tool and the revision have a schema for it.

    `budget` is in tokens. `cluttered` says that input of ours may have grown the results.
    """

    def __init__(
        self,
        tool: JsonObject,
        inputs: Validator,
        output: Validator | None,
        budget: int,
        known: Known,
    ) -> None:
        self.budget = budget
        self.cluttered = False
        self.shapes: dict[JsonPath, Shape] = {}
        self._name: str = tool["name"]
        self._known = known
        self._inputs = inputs
        self._output = output
        self._definition = compact(tool)
        about = f"{tool['name']} {as_text(tool.get('description'))}".lower()
        self._about = pattern(_SAYS_HOW_IT_FAILS).sub("", about)
        self._plain_answers = False
        self._read = 0
        self._notable = pattern(_NOTABLE).search

    def fault(self, trial: Trial, outcome: Outcome) -> Fault | None:
        reply = outcome.reply
        result = reply.result
        text = _text_of(result)
        if text is None:
            if reply.needs_input or "task" in result:
                return None
            evidence = shorten(compact(reply.message.get("result")), 300)
            return Fault(rules.MALFORMED, "The result is not a list of content blocks.", evidence)
        if failure := self._failure(trial, text):
            return failure
        if not trial.valid:
            return self._accepted(trial, reply)
        if self._output and (fault := self._against_schema(trial, result, self._output)):
            return fault
        if len(text) > self.budget and (fault := self._too_long(trial, text)):
            return fault
        if outcome.problem or self._notable(text, 0, _READ):
            return self._nonsense(trial, text[:_READ]) or self._mangled(trial, outcome, text)
        return None

    def _failure(self, trial: Trial, text: str) -> Fault | None:
        stated = text[:_READ] if signs.starts_as_error(text) else stated_error(text)
        # A handler may return an exception's bare text. The edge values come first, and do.
        self._read += 1
        if not stated and self._read < _READ_CLOSELY and len(text) < 200:
            stated = text if signs.is_runtime_message(text) and text not in self._definition else ""
        if not stated:
            self._plain_answers = True
            return None
        sent = compact(trial.value)
        if pattern("error|fail", re.I).search(sent) or (text[8:] and text in sent):
            return None
        if self._known.is_stored(self._name, stated):
            return None
        message = "The result describes a failure, but isError is not set."
        if signs.traceback_in(stated) or signs.exception_in(stated) or not trial.valid:
            proven = not trial.valid or not pattern(_REPORTS_ERRORS).search(self._about)
        elif self._looked_in_vain(trial, stated):
            proven = True
        else:
            # The tool says that it will not do what this input asks.
            ours = [leaf for _, leaf in leaves(trial.value) if isinstance(leaf, str) and leaf[2:]]
            about_input = self._plain_answers or any(leaf in stated for leaf in ours)
            flagged = _is_flagged(as_object(parse_or_none(text)))
            proven = (about_input or flagged) and (
                signs.sounds_deliberate(stated) or MARK in stated
            )
            if pattern(_REPORTS_ERRORS).search(self._about):
                if not proven:
                    return None
                proven = False
        if proven:
            return Fault(rules.FALSE_SUCCESS, message, shorten(text, 1000))
        message = "The result reads like a failure, but isError is not set."
        return Fault(rules.FALSE_SUCCESS, message, shorten(text, 1000), "suspected", "low")

    def _looked_in_vain(self, trial: Trial, stated: str) -> bool:
        """Whether the tool says that something we made up is not there."""
        sent = [leaf for _, leaf in leaves(trial.value)]
        made_up = bool(sent) and not any(leaf and leaf in self._known.sources for leaf in sent)
        judges = pattern(_JUDGES, re.I).search(self._name)
        return made_up and not judges and bool(pattern(_ABSENT).search(stated[:200]))

    def _accepted(self, trial: Trial, reply: Reply) -> Fault | None:
        violations = self._inputs.violations(trial.value)
        grave = [each for each in violations if not self._harmless(each, trial)]
        evidence = shorten(reply.describe(), 300)
        if grave:
            return Fault(rules.ACCEPTS_INVALID, f"Invalid input succeeded: {grave[0]}.", evidence)
        if violations:
            return Fault(rules.COERCION, f"Invalid input succeeded: {violations[0]}.", evidence)
        return None

    def _harmless(self, violation: Violation, trial: Trial) -> bool:
        """Frameworks drop extra keys and repeated items, and fill in defaults, by themselves."""
        if violation.keyword == "required":
            shape = self.shapes.get(violation.path)
            return bool(shape and (shape.keyword("default") or len(shape.node.shapes) > 5))
        lax = ("additionalProperties", "unevaluatedProperties", "uniqueItems", "catastrophic")
        return trial.coercible or violation.keyword in lax

    def _against_schema(self, trial: Trial, result: JsonObject, output: Validator) -> Fault | None:
        if "structuredContent" not in result:
            message = "The tool has an outputSchema, but the result has no structuredContent."
            return Fault(rules.OUTPUT_SCHEMA, message, shorten(compact(result), 300), "absent")
        structured = result["structuredContent"]
        if output.is_valid(structured):
            return None
        for violation in output.violations(structured):
            if violation.keyword != "catastrophic":
                # JSON has no infinity, so encoders write null for it.
                no_number = violation.actual is None and violation.keyword == "type"
                mild = no_number and overflows(trial.value, 2**31)
                mild = mild and bool(pattern("number|integer").search(violation.message))
                place = ".".join(step for step in violation.path if isinstance(step, str))
                return Fault(
                    rules.OUTPUT_SCHEMA,
                    f"The result breaks the outputSchema: {violation}.",
                    shorten(compact(structured), 600),
                    "overflow" if mild else place,
                    "low" if mild else None,
                )
        return None

    def _too_long(self, trial: Trial, text: str) -> Fault | None:
        from mcpeak.models.tokens import count_tokens, estimate_tokens

        size = len(encode(trial.value))
        if len(text) < 20 * size or size > 4000:
            return None
        if any(run in text for run in _CLUTTER) or (self.cluttered and text.count("example") > 500):
            return None
        tokens = estimate_tokens(text)
        if 0.85 < tokens / self.budget < 1.15:
            tokens = count_tokens(text)
        if tokens <= self.budget:
            return None
        asked = size > 250 or any(
            is_number(leaf) and leaf >= 100 and (shape.range.high or 2**31) < 2**31 - 1
            for path, leaf in leaves(trial.value)
            if (shape := self.shapes.get(path))
        )
        return Fault(
            rules.RESULT_SIZE,
            f"The result has about {float(f'{tokens:.2g}'):,.0f} tokens; the budget is "
            f"{self.budget:,}.",
            shorten(text),
            "asked" if asked else "",
            "low" if asked else None,
        )

    def _nonsense(self, trial: Trial, text: str) -> Fault | None:
        sent = compact(trial.value).lower()
        for found in pattern(_NONSENSE).finditer(text):
            word = found[0]
            if word.lower() in sent or re.search(rf"\b{re.escape(word)}\b", self._definition):
                continue
            before, after = text[max(0, found.start() - 60) : found.start()], text[found.end() :]
            if word in ("nan", "inf") and not (magnitudes(trial.value) or "[]" in sent):
                continue
            in_prose = word in ("undefined", "Infinity") and (
                pattern(r"\b(?:is|be|are|an|the|or|to|as) $|`$").search(before)
                or pattern(r" (?:behavio|variable|reference|symbol|[A-Z][a-z])").match(after)
            )
            overflow = (word in ("inf", "Infinity") and overflows(trial.value, 100)) or (
                word in ("nan", "NaN", "Invalid Date") and overflows(trial.value, 2**31)
            )
            # A long text is more likely a document than something that the tool worked out.
            key = "overflow" if overflow else "suspected" if in_prose or text[2000:] else ""
            message = f'The result holds "{signs.outline(word)}", which no input put there.'
            evidence = before + word + after[:100]
            return Fault(rules.NONSENSE, message, evidence, key, "low" if key else None, sign=word)
        return None

    def _mangled(self, trial: Trial, outcome: Outcome, text: str) -> Fault | None:
        sent = compact(trial.value)
        if sent.isascii() or "\ufffd" in sent or pattern("decod|encoding").search(self._about):
            return None
        if outcome.problem or "\ufffd" in text:
            message = "The result holds a broken character."
            return Fault(rules.MANGLED, message, outcome.raw or shorten(text), "cut", "low")
        misread = (c.encode()[:2].decode("cp1252", "ignore") for c in set(sent) if not c.isascii())
        if any(len(pair) == 2 and pair in text for pair in misread):
            return Fault(rules.MANGLED, "The input was read in another encoding.", shorten(text))
        return None


def _text_of(result: JsonObject) -> str | None:
    """None where a client could not read the result."""
    content = result.get("content")
    if type(content) is not list:
        return None if "structuredContent" not in result or content is not None else ""
    texts = []
    for block in content:
        if type(block) is not dict or type(block.get("type")) is not str:
            return None
        if block["type"] == "text":
            if type(text := block.get("text")) is not str:
                return None
            texts.append(text)
    return "\n".join(texts)


def has_failed(outcome: Outcome) -> bool:
    """Whether the tool says so, with or without isError."""
    return outcome.refused or (outcome.succeeded and reads_as_failure(outcome.reply.text))


def has_worked(outcome: Outcome) -> bool:
    return outcome.succeeded and not reads_as_failure(outcome.reply.text)


def reads_as_failure(text: str) -> bool:
    missed = len(text) < 200 and pattern(_OURS_IS_ABSENT).search(text)
    return bool(missed or signs.starts_as_error(text) or stated_error(text))


def _is_flagged(body: JsonObject) -> bool:
    return body.get("ok") is False or body.get("success") is False or body.get("status") == "error"


def stated_error(text: str) -> str:
    """The error of a short JSON result that holds little else."""
    if text[:1] != "{" or len(text) > 2000 or not pattern(_FAILED_JSON).search(text):
        return ""
    body = as_object(parse_or_none(text))
    error = body.get("error")
    if (error and len(body) <= 2 and body.keys().isdisjoint(("valid", "found"))) or (
        _is_flagged(body) and len(body) <= 3
    ):
        return as_text(error) or as_text(body.get("message")) or text
    return ""
