"""Patterns that work in JavaScript or Python leave a schema usable."""

import pytest

from mcpeak.schema.examples import example
from mcpeak.schema.validation import SchemaError, Validator


@pytest.mark.parametrize(
    ("pattern", "good", "bad"),
    [
        (r"^[\w-.]+$", "a-b.c", "a/b"),
        (r"^[\s-a]$", "-", "A"),
        (r"^{.*}$", "{a}", "a"),
        (r"^\d+\Z", "12", "12a"),
        (r"^a{,3}$", "aaa", "aaaa"),
    ],
)
def test_a_lenient_pattern_keeps_its_meaning(pattern, good, bad):
    schema = {"type": "string", "pattern": pattern}
    validator = Validator(schema)
    assert [validator.is_valid(text) for text in (good, example(schema), bad)] == [
        True,
        True,
        False,
    ]


def test_a_broken_pattern_stays_invalid():
    with pytest.raises(SchemaError):
        Validator({"pattern": "["})
