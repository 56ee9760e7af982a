"""Edge values, harmlessness, and schemas that are hard to satisfy."""

import asyncio
import json
import re
import subprocess
import sys
from itertools import islice
from urllib.parse import urlsplit

import pytest

from mcpeak.schema.editing import leaves
from mcpeak.schema.examples import example
from mcpeak.schema.inputs import Inputs
from mcpeak.schema.shrinking import shrink
from mcpeak.schema.validation import Validator
from mcpeak.schema.variations import invalid_cases, mistaken_cases
from mcpeak.values import deeper_than

TEXT = {"type": "string"}
INTEGER = {"type": "integer"}


def holding(**fields):
    return {"type": "object", "properties": fields, "required": list(fields)}


def edges(schema):
    return [case.value for case in Inputs(schema).edges()]


def everything(schema):
    bad = [case.value for case in (*invalid_cases(schema), *mistaken_cases(schema))]
    return [*edges(schema), *islice(Inputs(schema).seeded(), 300), *bad]


def test_the_plain_input_has_no_zeros_or_twins():
    start = Inputs(holding(a=INTEGER, b=INTEGER, c=TEXT, d=TEXT)).start
    assert all(start.values()) and len(set(start.values())) == 4


def test_pairs_come_equal_and_swapped():
    pairs = {(value["low"], value["high"]) for value in edges(holding(low=INTEGER, high=INTEGER))}
    assert {(2, 2), (3, 2), (0, 0)} <= pairs


def test_each_enum_value_meets_a_zero():
    found = edges(holding(op={"enum": list("abcd")}, n=INTEGER))
    assert {value["op"] for value in found if value["n"] == 0} == set("abcd")


def test_only_a_date_without_a_format_may_be_impossible():
    strict = {value["day"] for value in edges(holding(day=TEXT | {"format": "date"}))}
    loose = {value["day"] for value in edges(holding(day=TEXT | {"pattern": r"^[\d-]{10}$"}))}
    assert "2024-02-29" in strict & loose and "2023-02-29" in loose - strict


def test_a_recursive_value_gets_deep():
    schema = {"type": "object", "properties": {"parts": {"type": "array", "items": {"$ref": "#"}}}}
    assert any(deeper_than(value, 40) for value in edges(schema))


def test_no_value_names_a_real_host_or_path():
    url = TEXT | {"default": "https://example.com/data"}
    schema = {"type": "object", "properties": {"url": url, "path": TEXT, "command": TEXT}}
    for value in everything(schema):
        assert value["url"], "the default would be fetched"
        if isinstance(value["url"], str):
            assert urlsplit(value["url"]).hostname.endswith(".invalid")
        for name in ("path", "command"):
            if isinstance(value.get(name), str):
                assert value[name].startswith("mcpeak") and not set(value[name]) & set(" ;|&$`\n")


@pytest.mark.parametrize(
    "field",
    [
        TEXT | {"pattern": "^(a+)+$"},
        TEXT | {"pattern": r"^(?:(?=a)a*)*b$"},
        INTEGER | {"not": {"maximum": 5}},
        {"type": "array", "prefixItems": [INTEGER, TEXT], "items": False, "minItems": 2},
        holding(n=INTEGER) | {"if": holding(n={"minimum": 0}), "then": {"required": ["why"]}},
    ],
)
def test_hard_schemas_get_valid_values(field):
    schema = holding(field=field)
    values = [example(schema), *edges(schema), *islice(Inputs(schema).seeded(), 50)]
    assert all(map(Validator(schema).is_valid, values))


def test_values_do_not_depend_on_the_process():
    schema = holding(a=TEXT | {"pattern": "^[a-z]+$"}, b={"enum": ["x", 1]}, c={}, d=INTEGER)
    program = (
        "import json, sys; from itertools import islice; from mcpeak.schema.inputs import Inputs\n"
        "inputs = Inputs(json.loads(sys.argv[1]))\n"
        "print(ascii([*inputs.edges(), *islice(inputs.seeded('seed'), 99)]))"
    )
    command = [sys.executable, "-c", program, json.dumps(schema)]
    first, second = (subprocess.check_output(command, env={"PYTHONHASHSEED": n}) for n in "12")
    assert first == second


def test_a_known_text_may_stand_for_a_field_that_also_takes_numbers():
    either = {"anyOf": [{"type": "string"}, {"type": "integer"}]}
    schema = {"type": "object", "required": ["v"], "properties": {"v": either}}
    drawn = [each["v"] for each in islice(Inputs(schema, None, {"v": ["Sheet1"]}).seeded(), 200)]
    assert "Sheet1" in drawn and {type(each) for each in drawn} == {str, int}


@pytest.mark.parametrize(
    ("name", "field"),
    [
        ("pid", INTEGER),
        ("pid", {"type": "number", "minimum": 0, "default": 1, "examples": [7]}),
        ("processId", TEXT),
        ("pids", {"type": "array", "items": INTEGER}),
        ("target", {"anyOf": [INTEGER, TEXT], "description": "The PID of the job."}),
        ("pid", INTEGER | {"description": "A particular Postgres backend's ID."}),
        ("pid", INTEGER | {"description": "The project's development server."}),
        ("process", INTEGER),
        ("processName", TEXT),
    ],
)
def test_no_value_names_a_real_process(name, field):
    schema = holding(**{name: field})
    inputs = Inputs(schema, known={name: [1, "1"]})
    tried = []

    async def always_fails(value):
        tried.append(value)
        return True

    for start in everything(schema)[:12]:
        asyncio.run(shrink(schema, start, always_fails, valid=Validator(schema).is_valid(start)))
    sent = [inputs.start, *everything(schema), *islice(inputs.seeded(), 200), *tried]
    held = [leaf for value in sent for path, leaf in leaves(value) if len(path) < 4]
    numbers = [int(found[0]) for leaf in held if (found := re.match(r"\W*?-?\d+", str(leaf)))]
    assert numbers
    assert all(2**22 < number < 2**31 for number in numbers)


def test_a_pid_may_be_a_products():
    assert {"pid": 1} in edges(holding(pid=INTEGER | {"description": "The product's ID."}))
    assert {"rows_to_process": 1} in edges(holding(rows_to_process=INTEGER))
    assert {"process": "b"} in edges(holding(process={"enum": ["a", "b"]}))
