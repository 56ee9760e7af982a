import json

import pytest

from tests.support.cli import mcpeak
from tests.support.servers import kit_server

BODY = """
@server.tool({"zip": "string", "count": "integer"}, description="Finds\\x1b[2J \\u202eit.")
def find(zip, count):
    return {"zip": zip, "count": count, "github_token": "t-123456"}

@server.tool()
def fail():
    raise ToolError("Out of stock.")

@server.resource("notes://today")
def today():
    return "Buy milk."

@server.prompt("name")
def greet(name):
    return f"Greet {name}."
"""


@pytest.fixture
def inspect(tmp_path):
    return lambda *words: mcpeak("inspect", *words, "--", *kit_server(tmp_path, BODY))


def test_lists_are_tables_in_which_text_is_inert(inspect):
    tools = inspect("tools").stdout
    assert r"Finds\x1b[2J \u202eit." in tools
    assert "zip, count" in tools
    assert "notes://today" in inspect("resources").stdout
    assert inspect("prompts", "--json").json["prompts"][0]["name"] == "greet"
    as_json = inspect("tools", "--json")
    assert "\u202e" not in as_json.stdout
    assert as_json.json["tools"][0]["description"] == "Finds\x1b[2J \u202eit."


@pytest.mark.parametrize(
    "words",
    [
        ["zip=10115", "count=2"],
        ['{"zip": "10115", "count": 2}'],
        ["--input", '{"zip": "10115"}', "count=2"],
    ],
)
def test_call_types_its_arguments_by_the_schema_and_masks_secrets(inspect, words):
    result = json.loads(inspect("call", "find", *words).stdout)
    assert result == {"zip": "10115", "count": 2, "github_token": "[REDACTED]"}


def test_read_prompt_and_raw(inspect):
    assert inspect("read", "notes://today").stdout == "Buy milk.\n"
    assert inspect("prompt", "greet", "name=Ada").stdout == "user: Greet Ada.\n"
    assert inspect("raw", "prompts/list").json["prompts"][0]["name"] == "greet"


def test_a_refusal_is_exit_1(inspect):
    failed = inspect("call", "fail")
    assert (failed.status, failed.stdout) == (1, "Out of stock.\n")
    unknown = inspect("raw", "no/such", "--json")
    assert (unknown.status, unknown.json["error"]["code"]) == (1, -32601)
    assert 'Did you mean "find"?' in inspect("call", "fnd").stderr


def test_trace_shows_both_directions_on_stderr(inspect):
    run = inspect("tools", "--json", "--trace")
    assert [line[:2] for line in run.stderr.splitlines()] == ["->", "<-", "->", "<-"]
    assert len(run.json["tools"]) == 2
