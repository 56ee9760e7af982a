"""Proving that two schemas accept the same values: by their form, and then by trial."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import islice

from mcpeak.optimize.meaning import same_form
from mcpeak.schema.inputs import Inputs
from mcpeak.schema.validation import SchemaError, Validator
from mcpeak.schema.variations import invalid_cases, valid_cases
from mcpeak.values import Json, compact, shorten

_CASES = 200
_DRAWN = 10


def doubt(before: Json, after: Json) -> str:
    """Why the two cannot be called the same, or nothing where they can."""
    try:
        old, new = Validator(before, formats=True), Validator(after, formats=True)
        for value in _values(before):
            if old.is_valid(value) != new.is_valid(value):
                return f"The two schemas would disagree on {shorten(compact(value), 80)}."
    except SchemaError as error:
        return error.message
    return "" if same_form(before, after) else "The two schemas would differ in canonical form."


def _values(schema: Json) -> Iterator[Json]:
    for cases in (valid_cases(schema), invalid_cases(schema)):
        yield from (case.value for case in islice(cases, _CASES))
    yield from islice(Inputs(schema).seeded(), _DRAWN)
