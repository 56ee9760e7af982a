"""`inspect`, `test` and `check` against published servers and the official SDKs."""

import json
from contextlib import ExitStack
from dataclasses import dataclass, field

import pytest

from tests.support import real
from tests.support.cli import mcpeak
from tests.support.network import free_port, http_server
from tests.support.programs import need

LEGACY, MODERN = "2025-11-25", "2026-07-28"
TERMS = {"a": 19, "b": 23}
# Naming the everything server's tools keeps `check`, sandboxed or not, from the one that fetches.
QUICK_TOOLS = ("echo", "get-sum", "get-structured-content", "get-annotated-message")


@dataclass
class Subject:
    """A server, a call whose text is known to hold `answer`, and the server's true `defects`."""

    target: list
    tool: str
    input: dict
    answer: str
    revision: str = LEGACY
    prefix: list = field(default_factory=list)
    only: tuple = ()
    defects: tuple = ()

    def run(self, *args):
        return mcpeak(*args, "--json", *self.target, prefix=self.prefix)


def published(name, folder):
    match name.split("-"):
        case ["memory"]:
            entity = {"type": "entity", "name": "tea", "entityType": "drink", "observations": []}
            (folder / "memory.jsonl").write_text(json.dumps(entity))
            call = "search_nodes", {"query": "tea"}, "drink"
            return Subject(["--", *real.memory(folder)], *call, defects=("fuzz/lost-write",))
        case ["filesystem"]:
            (folder / "note.txt").write_text("Ðé漢", encoding="utf-8")
            path = {"path": str(folder / "note.txt")}
            return Subject(["--", *real.filesystem(folder)], "read_text_file", path, "Ðé漢")
        case ["time"]:
            call = "get_current_time", {"timezone": "Asia/Tokyo"}, "+09:00"
            return Subject(["--", *real.time()], *call, MODERN, defects=("fuzz/internal-path",))
        case ["everything", "stdio"]:
            return Subject(["--", *real.everything()], "get-sum", TERMS, "42", only=QUICK_TOOLS)
        case ["everything", transport]:
            target = real.everything_over_http(transport)
            defects = ("conform/origin-checked", *["conform/session-ended"] * (transport != "sse"))
            rest = {"only": QUICK_TOOLS, "defects": defects}
            return Subject(target, "get-sum", TERMS, "42", prefix=real.offline(), **rest)


def ordinary(name, folder, running):
    sdk, transport, era = name.split("-")
    port = free_port() if transport == "http" else None
    if sdk == "typescript":
        command = real.typescript_sdk(folder, port)
    else:
        command = {"mcp2": real.python_sdk, "mcp1": real.python_sdk1}[sdk](port)
    target = ["--", *command]
    if port:
        target = ["--url", running.enter_context(http_server(command, port))]
    revision = MODERN if era == "modern" else LEGACY
    return Subject(["--spec-version", revision, *target], "add", TERMS, "42", revision)


PUBLISHED = [
    "memory",
    "filesystem",
    "time",
    "everything-stdio",
    "everything-streamableHttp",
    "everything-sse",
]
ORDINARY = [
    "mcp2-stdio-legacy",
    "mcp2-stdio-modern",
    "mcp2-http-legacy",
    "mcp2-http-modern",
    "mcp1-stdio-legacy",
    "typescript-stdio-modern",
    "typescript-http-legacy",
]


@pytest.fixture(params=PUBLISHED + ORDINARY)
def subject(request, tmp_path):
    folder = tmp_path / "served"
    folder.mkdir()
    with ExitStack() as running:
        if request.param in PUBLISHED:
            yield published(request.param, folder)
        else:
            yield ordinary(request.param, folder, running)


def test_inspect_finds_the_revision(subject):
    run = subject.run("inspect", "info")
    assert run.status == 0, run
    assert run.json["protocolVersion"] == subject.revision


def test_inspect_calls_a_tool(subject):
    run = subject.run("inspect", "call", subject.tool, json.dumps(subject.input))
    assert run.status == 0, run
    assert subject.answer in run.json["content"][0]["text"]


def test_a_suite_gets_the_right_verdicts(subject, tmp_path):
    def case(name, operation, assertion):
        return {"id": name, "name": name, "operation": operation, "assertions": [assertion]}

    listing = {"type": "listTools"}
    call = {"type": "callTool", "tool": subject.tool, "input": subject.input}
    cases = [
        case("listed", listing, {"type": "toolExists", "tool": subject.tool}),
        case("unlisted", listing, {"type": "toolExists", "tool": "no-such-tool"}),
        case("succeeds", call, {"type": "isError", "expected": False}),
        case("does-not-fail", call, {"type": "isError", "expected": True}),
        case("refuses", call | {"input": {}}, {"type": "isError", "expected": True}),
    ]
    suite = tmp_path / "real.suite.json"
    suite.write_text(json.dumps({"schemaVersion": 1, "id": "real", "name": "Real", "cases": cases}))

    run = subject.run("test", suite)
    assert run.status == 1, run
    verdicts = [result["status"] for result in run.json["cases"]]
    assert verdicts == ["passed", "failed", "passed", "failed", "passed"]


def test_check_calls_tools_and_raises_no_false_alarm(subject, tmp_path):
    fixtures = {"schemaVersion": 1, "tools": {subject.tool: subject.input}}
    (tmp_path / "mcpeak.fixtures.json").write_text(json.dumps(fixtures))
    run = subject.run("check", *(f"--tool={name}" for name in subject.only))
    failing = {f["ruleId"] for f in run.json["findings"] if f["severity"] in ("high", "medium")}
    assert (run.status, failing) == (1 if subject.defects else 0, set(subject.defects)), run
    assert run.json["summary"]["calls"] > 0
    assert subject.revision in run.json["server"]["revisions"]
    assert subject.tool not in {skip.get("tool") for skip in run.json["skipped"]}


@pytest.mark.parametrize("name", ["memory", "filesystem"])
def test_check_leaves_a_servers_data_alone(name, tmp_path):
    def contents():
        return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}

    folder = tmp_path / "served"
    folder.mkdir()
    subject = published(name, folder)
    before = contents()
    assert subject.run("check").json["summary"]["calls"] > 0
    assert contents() == before


def test_a_slow_tool_is_not_called_a_crash(tmp_path):
    subject = published("everything-stdio", tmp_path)
    run = subject.run(
        "check", "--tool=echo", "--tool=trigger-long-running-operation", "--timeout=4"
    )
    assert run.status == 0, run
    assert "fuzz/crash" not in run.rules


def test_a_generated_suite_passes_on_two_instances():
    server = ["--url", "http://127.0.0.1:{port}/mcp", "--", *real.python_sdk("{port}")]
    assert mcpeak("generate", "--out", "sdk.suite.yaml", "--baseline-only", *server).status == 0
    run = mcpeak("test", "sdk.suite.yaml", "--json", "--instances", "2", *server)
    assert run.status == 0, run
    assert run.json["summary"]["passed"] > 10


def test_conform_calls_writers_in_the_sandbox_and_leaves_no_trace(tmp_path):
    need("bwrap")
    server = ["--tool=write_file", "--", *real.filesystem(tmp_path)]
    assert not mcpeak("conform", "--json", *server).json["summary"].get("calls")
    run = mcpeak("conform", "--json", "--sandbox", *server)
    assert run.status == 0, run
    assert run.json["summary"]["calls"] > 0
    assert not list(tmp_path.iterdir())
