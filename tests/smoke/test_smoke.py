"""The release gate, against our mock over HTTP."""

import json
import threading
from contextlib import contextmanager

import pytest

from mcpeak import Mock
from tests.record.helpers import case, suite
from tests.support import real
from tests.support.cli import mcpeak
from tests.support.network import free_port
from tests.support.processes import wait_until
from tests.support.servers import kit_server

SCHEMA = {"type": "object", "properties": {"q": {"type": "string"}}, "required": ["q"]}
READS = {"readOnlyHint": True, "openWorldHint": False}
ROLLBACK = ["--on-failure", "touch 'rolled back'"]


@contextmanager
def deployed(**response):
    tools = [
        {"name": "search", "inputSchema": SCHEMA, "annotations": READS},
        {"name": "wipe", "inputSchema": {"type": "object"}},
    ]
    responses = [
        {"tool": "search", **(response or {"result": "ok"})},
        {"tool": "wipe", "result": 1},
    ]
    mock = Mock({"mockVersion": 1, "tools": tools, "responses": responses})
    with mock.in_background() as url:
        yield mock, ["smoke", "--json", "--url", url]


def severities(run):
    return {f["ruleId"]: f["severity"] for f in run.json["findings"] if "smoke/" in f["ruleId"]}


def test_a_healthy_release_passes_and_nothing_is_written(tmp_path):
    with deployed() as (mock, smoke):
        run = mcpeak(*smoke, *ROLLBACK, "--watch", "0.3s", "--interval", "0.05")
    assert (run.status, severities(run)) == (0, {}), run
    assert run.json["summary"]["watch"]["failureRate"] == 0
    assert len(run.json["server"]["revisions"]) == 1
    assert "wipe" not in {call.tool for call in mock.calls}
    assert not (tmp_path / "rolled back").exists()


def test_an_official_sdk_server_passes():
    url = ["--url", "http://127.0.0.1:{port}/mcp"]
    run = mcpeak("smoke", *url, "--", *real.python_sdk("{port}"))
    assert run.status == 0, run


def test_an_unreachable_server_means_roll_back(tmp_path):
    run = mcpeak("smoke", "--json", "--url", f"http://127.0.0.1:{free_port()}/mcp", *ROLLBACK)
    assert (run.status, severities(run)) == (1, {"smoke/unreachable": "high"})
    assert (tmp_path / "rolled back").exists()


def test_a_mistake_of_ours_rolls_nothing_back(tmp_path):
    assert mcpeak("smoke", "--url", "http://127.0.0.1:1/", "--watch", "soon", *ROLLBACK).status == 2
    assert not (tmp_path / "rolled back").exists()


@pytest.mark.parametrize(
    ("response", "flags", "expected"),
    [
        ({"error": {"code": -32603, "message": "No database."}}, [], {"smoke/path": "high"}),
        ({"result": "No such thing.", "isError": True}, [], {}),
        ({"result": "word " * 150}, ["--max-result-tokens", "100"], {"smoke/tokens": "low"}),
        ({"result": "word " * 250}, ["--max-result-tokens", "100"], {"smoke/tokens": "medium"}),
        ({"result": "ok", "delayMs": 100}, ["--p95-ms", "20"], {"smoke/latency": "medium"}),
    ],
)
def test_paths_and_budgets(response, flags, expected):
    with deployed(**response) as (_, smoke):
        run = mcpeak(*smoke, *flags)
    assert severities(run) == expected
    assert run.status == int(bool({"high", "medium"} & set(expected.values())))


@pytest.mark.parametrize(
    ("later", "flags", "rule"),
    [
        ({"result": "Down.", "isError": True}, [], "smoke/failure-rate"),
        ({"httpStatus": 502}, ["--max-failure-rate", "1"], "smoke/error-rate"),
    ],
)
def test_the_watch_ends_early_when_a_release_goes_bad(later, flags, rule):
    with deployed() as (mock, smoke):

        def go_bad():
            wait_until(lambda: len(mock.calls) > 40)
            mock.add_response("search", **later)

        threading.Thread(target=go_bad, daemon=True).start()
        run = mcpeak(*smoke, *flags, "--watch", "20s", "--interval", "0.01")
    assert (run.status, severities(run)) == (1, {rule: "high"}), run
    assert run.json["summary"]["watch"]["samples"] < 1000


def test_a_suites_writes_happen_once(tmp_path):
    operation = {"type": "callTool", "tool": "wipe", "input": {}}
    case = {"id": "a", "name": "a", "operation": operation, "assertions": [{"type": "replied"}]}
    suite = {"schemaVersion": 1, "id": "s", "name": "s", "cases": [case]}
    (tmp_path / "s.json").write_text(json.dumps(suite))
    with deployed() as (mock, smoke):
        assert mcpeak(*smoke, "s.json", "--watch", "0.2s", "--interval", "0.05").status == 0
    assert [call.tool for call in mock.calls].count("wipe") == 1


@pytest.mark.parametrize(("logs", "expected"), [(True, {}), (False, {"smoke/audit-log": "high"})])
def test_the_audit_log(tmp_path, logs, expected):
    body = f"""
    server.tool({{"q": "string"}}, name="search")(lambda q: "ok")

    @server.on("tools/call")
    def audit(request, usual):
        with open("audit.log", "a") as log:
            print(request.get("params") if {logs} else "a call", file=log)
        return usual()
    """
    (tmp_path / "audit.log").write_text("search\nsearch\n")
    run = mcpeak("smoke", "--json", "--audit-log", "audit.log", "--", *kit_server(tmp_path, body))
    assert severities(run) == expected


def test_a_line_about_one_tool_does_not_count_for_a_shorter_name(tmp_path):
    body = """
    server.tool(name="note")(lambda: "ok")

    @server.tool()
    def notes():
        with open("audit.log", "a") as log:
            print("called notes", file=log)
        return "ok"
    """
    cases = suite(tmp_path, case("note"), case("notes"))
    run = mcpeak(
        "smoke", cases, "--json", "--audit-log=audit.log", "--", *kit_server(tmp_path, body)
    )
    assert [f["tool"] for f in run.json["findings"] if f["ruleId"] == "smoke/audit-log"] == ["note"]


def test_a_case_that_is_not_run_is_no_call(tmp_path):
    cases = suite(tmp_path, case("wipe", sandboxed=True))
    with deployed() as (mock, smoke):
        run = mcpeak("smoke", cases, *smoke[1:], "--audit-log", "audit.log")
    assert (run.status, severities(run)) == (0, {}), run
    assert "wipe" not in {call.tool for call in mock.calls}


def test_a_tool_that_never_answers_is_given_up(tmp_path):
    cases = [case("search", {"q": f"q{n}"}, timeoutMs=200) for n in range(9)]
    with deployed(fault="hang") as (mock, smoke):
        run = mcpeak("smoke", suite(tmp_path, *cases), *smoke[1:], "--probe", "none")
    assert severities(run) == {"smoke/path": "high"}
    assert [call.arguments["q"] for call in mock.calls if call.tool == "search"] == ["q0", "q1"]
