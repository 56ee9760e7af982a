import asyncio
import json
from itertools import islice

import pytest

from mcpeak.schema.examples import example
from mcpeak.schema.inputs import Inputs
from mcpeak.schema.shrinking import shrink
from mcpeak.schema.validation import SchemaError, Validator
from mcpeak.schema.variations import invalid_cases, mistaken_cases, valid_cases


def test_real_schemas_get_values_as_valid_as_they_claim(test_data):
    for file in sorted((test_data / "catalogs").glob("*.json")):
        for tool in json.loads(file.read_bytes())["tools"]:
            for schema in filter(None, (tool["inputSchema"], tool.get("outputSchema"))):
                inputs, is_valid = Inputs(schema), Validator(schema).is_valid
                good = [c.value for c in (*valid_cases(schema), *islice(inputs.edges(), 50))]
                good += [example(schema, optional=True), *islice(inputs.seeded(), 10)]
                bad = [c.value for c in (*invalid_cases(schema), *mistaken_cases(schema))]
                assert all(map(is_valid, good)) and not any(map(is_valid, bad))
                assert "githubusercontent" not in json.dumps(good + bad)


@pytest.mark.parametrize(
    ("schema", "reason"),
    [
        ({"$ref": "https://a.invalid/s"}, "remote"),
        ({"type": "integer", "minimum": 2, "maximum": 1}, "unsatisfiable"),
        ({"type": "array", "minItems": 10**9}, "catastrophic"),
        (
            {"required": ["a"], "properties": {"a": {"$ref": "#"}}, "type": "object"},
            "unsatisfiable",
        ),
    ],
)
def test_unusable_schemas_give_their_reason(schema, reason):
    with pytest.raises(SchemaError) as caught:
        example(schema)
    assert caught.value.reason == reason


def test_shrinking_reaches_the_threshold():
    async def fails(value):
        return value.get("n", 0) > 1000 and "%" in value.get("s", "")

    start = {"n": 2**63, "s": "x" * 9999 + "%y", "other": [1]}
    assert asyncio.run(shrink({"type": "object"}, start, fails)) == {"n": 1001, "s": "%"}
