"""What differs between two passes over a suite."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Literal

from msgspec import UNSET

from mcpeak.suite.comparing import differences
from mcpeak.suite.parts import parsed
from mcpeak.suite.privacy import Privacy
from mcpeak.suite.results import CaseResult, Determinism, Difference
from mcpeak.values import Json, JsonPath, format_path
from mcpeak.wire.messages import Reply

_PER_CASE = 1000
_UNRUN = ("notRun", "skipped", "cancelled")
_TIME = r"\d\d:\d\d:\d\d|\b1\d{9}(\d{3})?\b"
_RANDOM = r"[0-9a-fA-F]{8,}|^(?=.*\d)[\w-]{12,}$"

Replies = dict[str, list[Reply]]


def compare(
    passes: list[tuple[list[CaseResult], Replies]], privacy: Privacy, *, was_reset: bool
) -> Determinism:
    (firsts, first_replies), (seconds, second_replies) = passes
    found: list[Difference] = []
    compared = 0
    for first, second in zip(firsts, seconds, strict=True):
        if first.status not in _UNRUN and second.status not in _UNRUN:
            compared += 1
            replies = first_replies[first.id], second_replies[first.id]
            found += islice(_of_case(first, second, *replies, privacy), _PER_CASE)
    if found:
        return Determinism(compared, len(firsts) - compared, "nondeterministic", found)
    if was_reset:
        return Determinism(compared, len(firsts) - compared, "deterministic", found)
    return Determinism(compared, len(firsts) - compared, "consistentWithoutReset", found)


def _of_case(
    first: CaseResult, second: CaseResult, ours: list[Reply], theirs: list[Reply], privacy: Privacy
) -> Iterator[Difference]:
    differs = partial(
        Difference, case_id=first.id, case_name=first.spec["name"], tool_name=first.tool
    )
    if first.status != second.status:
        yield differs(kind="status", first_value=first.status, second_value=second.status)
    for index, (one, other) in enumerate(zip(first.assertions, second.assertions, strict=True)):
        if one.status != other.status:
            where = f"assertions[{index}]"
            yield differs(
                kind="assertion", path=where, first_value=one.status, second_value=other.status
            )
    for index, replies in enumerate(zip(ours, theirs, strict=False)):
        contents = [
            reply.result if reply.error is None else {"error": reply.error} for reply in replies
        ]
        for at, left, right in _inside_text(
            contents[0], contents[1], (index,) if len(ours) > 1 else ()
        ):
            shown = [None if each is UNSET else privacy.value(each, at) for each in (left, right)]
            yield differs(
                kind="response",
                path=privacy.text(format_path(at)),
                first_value=shown[0],
                second_value=shown[1],
                hint=_cause(left, right),
            )


def _inside_text(left: Json, right: Json, at: JsonPath) -> Iterator[tuple[JsonPath, Json, Json]]:
    """A path goes on into JSON that a text holds."""
    for path, one, other in differences(left, right, at):
        inner = []
        if type(one) is str and type(other) is str and type(parsed(one)) is not str:
            inner = list(islice(differences(parsed(one), parsed(other), path), _PER_CASE))
        yield from inner or [(path, one, other)]


def _cause(left: Json, right: Json) -> Literal["timestamp", "randomId", "numericDrift"] | None:
    if {type(left), type(right)} <= {str, int, float}:
        texts = [str(each)[:1000] for each in (left, right)]
        if all(re.search(_TIME, text) for text in texts):
            return "timestamp"
        if type(left) is not str and type(right) is not str:
            return "numericDrift"
        if all(re.search(_RANDOM, text) for text in texts):
            return "randomId"
    return None
