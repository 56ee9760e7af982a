"""Which answer a request gets."""

import json

import pytest

from mcpeak.api.mock import Mock
from mcpeak.errors import FileError
from mcpeak.mock.templates import match_template
from mcpeak.schema.examples import example
from mcpeak.schema.validation import Validator
from tests.mock.helpers import SHOP, call, one_tool, using


def test_the_sample_calls_resolve_as_in_the_typescript_mock(test_data):
    samples = test_data / "mcpeak-samples"
    name = "03-mock-matching.suite.json"
    expected = json.loads((samples / "expected.json").read_text())["suites"][name]
    mock = Mock(samples / expected["mock"])
    for case in json.loads((samples / name).read_text())["cases"]:
        reply = call(mock, case["operation"]["tool"], case["operation"]["input"])
        assert reply.error is None
        holds = all(
            reply.is_error == check["expected"]
            if check["type"] == "isError"
            else json.loads(reply.text) == check["schema"]["const"]
            for check in case["assertions"]
        )
        assert holds == (expected["cases"][case["id"]] == "passed"), case["id"]
        verified = expected["rejectionBasis"].get(case["id"]) == "verified"
        assert reply.text.startswith("Input validation error:") == verified, case["id"]


def test_matching_is_json_equality_and_the_last_duplicate_wins():
    mock = Mock(
        one_tool(
            {"args": {"a": 1, "b": 2}, "result": "old"},
            {"args": {"b": 2.0, "a": 1}, "result": "new"},
            {"args": {"a": True, "b": 2}, "result": None},
            {"args": None, "result": "é"},
        )
    )
    assert call(mock, "t", {"a": 1, "b": 2}).text == '"new"'
    assert call(mock, "t", {"a": True, "b": 2}).text == "null"
    assert call(mock, "t").text == '"é"'
    missed = call(mock, "t", {"a": 3})
    assert missed.is_error and '{"b":2.0,"a":1}' in missed.text


def test_whole_numbers_are_written_without_a_point():
    assert call(Mock(one_tool({"result": {"a": [2.0, 2.5]}})), "t").text == '{"a":[2,2.5]}'


def test_a_version_makes_validation_full_and_an_unknown_tool_a_protocol_error():
    mock = Mock(SHOP)
    assert "$.colour" in call(mock, "price", {"item": "x", "colour": "red"}).text
    assert call(mock, "ghost").code == -32602
    assert call(Mock({"tools": []}), "ghost").is_error
    assert call(Mock({"tools": [], "unknownTool": "error"}), "ghost").code == -32602


def test_a_sequence_repeats_its_last_answer():
    mock = Mock(one_tool({"sequence": [{"error": {"code": 7, "message": "busy"}}, {"text": "ok"}]}))
    assert [call(mock, "t").text for _ in range(3)] == ["busy", "ok", "ok"]


@pytest.mark.parametrize(
    ("revision", "types", "structured", "bare"),
    [
        ("2024-11-05", ["text", "text", "resource"], None, None),
        ("2025-03-26", ["audio", "text", "resource"], None, None),
        ("2025-06-18", ["audio", "resource_link", "resource"], {"cents": 250}, None),
        ("2026-07-28", ["audio", "resource_link", "resource"], {"cents": 250}, [1, 2]),
    ],
)
def test_results_fit_the_revision(revision, types, structured, bare):
    def result(tool, arguments=None):
        return call(Mock(SHOP), tool, arguments, revision=revision).result

    assert [block["type"] for block in result("jingle")["content"]] == types
    assert result("price", {"item": "tea"}).get("structuredContent") == structured
    assert result("aisles").get("structuredContent") == bare
    assert result("aisles")["content"] == [{"type": "text", "text": "[1,2]"}]


@pytest.mark.parametrize(("revision", "missing"), [("2025-11-25", -32002), ("2026-07-28", -32602)])
def test_resources_prompts_completions_and_pages(revision, missing):
    async def work(client):
        ask = client.request
        assert (await ask("resources/read", {"uri": "shop://none"})).code == missing
        read = await ask("resources/read", {"uri": "shop://items/green%20tea"})
        assert read.result["contents"][0]["text"] == "About green tea."
        assert "text" not in (await client.list("resources")).items[0]
        got = await ask("prompts/get", {"name": "greet", "arguments": {"who": "{{who}}!"}})
        assert got.result["messages"][0]["content"]["text"] == "Welcome, {{who}}!."
        assert (await ask("prompts/get", {"name": "greet"})).code == -32602
        ref, typed = {"type": "ref/prompt", "name": "greet"}, {"name": "who", "value": "a"}
        found = await ask("completion/complete", {"ref": ref, "argument": typed})
        assert found.result["completion"]["values"] == ["Ada", "Alan"]
        tools = await client.list("tools")
        assert (len(tools.items), len(tools.pages)) == (4, 2)
        for cursor in ("", "x", "tools:1", "tools:4", "prompts:2", 2):
            assert (await ask("tools/list", {"cursor": cursor})).code == -32602

    using(Mock(SHOP), work, revision=revision)


@pytest.mark.parametrize(
    ("template", "uri", "variables"),
    [
        ("a://{x}.txt", "a://b.c.txt", {"x": "b.c"}),
        ("a://{x}", "a://b/c", None),
        ("a://{x}", "a://not a uri", None),
        ("a://{+x}", "a://b/c", {"x": "b/c"}),
        ("a://r{/x,y}{?q,n}", "a://r/1/2?q=z", {"x": "1", "y": "2", "q": "z", "n": ""}),
        ("a://{x}-{y}-{z}.end", "a://" + "-" * 100_000, None),
    ],
    ids=range(6),
)
def test_templates(template, uri, variables):
    assert match_template(template, uri) == variables


def test_every_real_catalogue_gets_schema_valid_answers(test_data):
    async def work(client):
        for tool in (await client.list("tools")).items:
            reply = await client.call_tool(tool["name"], example(tool["inputSchema"]))
            assert not reply.refused, (tool["name"], reply.text)
            if "outputSchema" in tool:
                assert Validator(tool["outputSchema"]).is_valid(reply.result["structuredContent"])
            if tool["inputSchema"].get("required"):
                refusal = await client.call_tool(tool["name"], {})
                assert refusal.text.startswith("Input validation error:")

    catalogues = sorted((test_data / "catalogs").glob("*.json"))
    assert catalogues
    for catalogue in catalogues:
        using(Mock(tools=catalogue), work)


def test_a_definition_answers_for_a_catalogue(tmp_path):
    tools = [{"name": name, "inputSchema": {"type": "object"}} for name in "ab"]
    (tmp_path / "tools.json").write_text(json.dumps(tools))
    mock = Mock({"responses": [{"tool": "a", "result": 1}]}, tools="tools.json")
    assert (call(mock, "a").text, call(mock, "b").refused) == ("1", False)


def test_responses_are_added_while_it_runs_and_calls_are_kept():
    mock = Mock(one_tool())

    async def work(client):
        assert (await client.call_tool("t", {"n": 1})).is_error
        mock.add_response("t", args={"n": 1}, text="one")
        assert (await client.call_tool("t", {"n": 1})).text == "one"

    using(mock, work, "http")
    assert [(each.tool, each.arguments) for each in mock.calls] == [("t", {"n": 1})] * 2
    with pytest.raises(FileError, match="not declared"):
        mock.add_response("u", result=1)
