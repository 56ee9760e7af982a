"""Faults from public bug reports, each reproduced and held to its verdict."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest

from mcpeak.wire import spawn
from tests.conform.planted import FAULTY
from tests.support.cli import mcpeak
from tests.support.processes import wait_until
from tests.support.programs import need
from tests.support.servers import kit_server

LEGACY, MODERN = "2025-11-25", "2026-07-28"
ECHO = "server.tool({'text': 'string'}, name='echo')(lambda text: text)\n"
DRAFT_7 = "http://json-schema.org/draft-07/schema#"


def tool(name="find_item", properties=None, schema=None, **fields):
    schema = {"type": "object", "properties": properties or {}} | (schema or {})
    return {"name": name, "description": f"Does what {name} says.", "inputSchema": schema} | fields


def on_tools(command, tools, *flags):
    Path("tools.json").write_text(json.dumps({"tools": tools}))
    return mcpeak(command, "--json", "--tools", "tools.json", *flags)


def optimized(definition):
    return on_tools("optimize", [definition], "--out", "overlay.json").json["tools"][0]


def on_kit(command, body, *flags, **options):
    return mcpeak(command, "--json", *flags, "--", *kit_server(Path.cwd(), body, **options))


def found(run, rule):
    """The one finding of a rule."""
    findings = [each for each in run.json["findings"] if each["ruleId"] == rule]
    assert len(findings) == 1, run
    return findings[0]


def failing(run):
    return [f["ruleId"] for f in run.json["findings"] if f["severity"] in ("high", "medium")]


def warning(run, rule):
    assert run.status == 0, run
    return found(run, rule)


def test_an_array_without_items():
    run = on_tools("lint", [tool(properties={"labels": {"type": "array"}})])
    message = warning(run, "lint/array-without-items")["message"]
    assert "OpenAI" in message and "/properties/labels" in message


def test_a_combinator_at_the_root():
    either = {"anyOf": [{"required": ["sku"]}, {"required": ["ean"]}]}
    run = on_tools("lint", [tool("by_root", schema=either), tool("by_code", {"code": either})])
    finding = found(run, "lint/root-combinator")
    assert (finding["tool"], finding["severity"]) == ("by_root", "high")


@pytest.mark.parametrize(
    ("revision", "rules"),
    [
        ("2025-06-18", {"conform/wire-schema", "conform/output-schema"}),
        (LEGACY, {"conform/wire-schema", "conform/output-schema"}),
        (MODERN, {"conform/output-schema"}),
    ],
)
def test_an_output_schema_without_a_root_type(revision, rules):
    body = """
    server.tool(name="odd", outputSchema={"description": "x"})(lambda: "text")
    for name in ("first", "last"):
        server.tool(name=name)(lambda name=name: str(open(name, "w").close()))
    """
    run = on_kit("conform", body, "--spec-version", revision)
    assert set(failing(run)) == rules
    assert all(found(run, rule)["tool"] == "odd" for rule in rules)
    assert Path("first").exists() and Path("last").exists()


def test_a_draft_07_output_schema():
    # Only draft-07 reads a list of `items` as a tuple.
    pair = {"type": "array", "items": [{"type": "string"}]}
    schema = {"$schema": DRAFT_7, "type": "object", "properties": {"pair": pair}}
    body = f"server.tool(name='get', outputSchema={schema})(lambda: {{'pair': [%r]}})"
    warning(on_kit("check", body % "a"), "lint/output-dialect")
    assert failing(on_kit("conform", body % 1)) == ["conform/output-schema"]


def test_shapes_that_gemini_refuses():
    shapes = {"a": {"type": ["string", "null"]}, "b": {"const": "go"}, "c": {"enum": [1, 2]}}
    tools = [tool(properties=shapes)]
    assert on_tools("lint", tools).rules == set()
    evidence = found(on_tools("lint", tools, "--client", "gemini"), "lint/gemini-shape")["evidence"]
    assert all(f"/properties/{name}" in evidence for name in shapes)

    nullable = {"a": {"anyOf": [{"type": "string"}, {"type": "null"}]}}
    lean = optimized(tool(properties=nullable))
    assert lean["inputSchema"]["properties"] == nullable


def test_clients_that_strip_definitions():
    colour = {"type": "string", "enum": ["red", "green", "blue", "yellow", "purple", "orange"]}
    referring = tool(
        properties={"c": {"$ref": "#/$defs/Colour"}}, schema={"$defs": {"Colour": colour}}
    )
    assert warning(on_tools("lint", [referring]), "lint/schema-references")["severity"] == "info"
    lean = optimized(tool(properties=dict.fromkeys("abcd", colour)))
    assert "$ref" not in json.dumps(lean)


def test_parameters_named_like_keywords():
    named = {name: {"type": "string", "title": name.title()} for name in ("title", "type")}
    required = {"required": list(named)}
    lean = optimized(tool(properties=named, schema=required))
    assert list(lean["inputSchema"]["properties"]) == ["title", "type"]
    stripped = tool(properties={"type": named["type"]}, schema=required)
    assert "title" in warning(on_tools("lint", [stripped]), "lint/undefined-required")["message"]


def test_a_name_that_is_too_long_once_prefixed(tmp_path):
    command, *args = kit_server(tmp_path, f"server.tool(name='{'t' * 30}')(lambda: '')")
    assert mcpeak("lint", "--json", "--", command, *args).rules == set()
    servers = {"s" * 35: {"command": command, "args": args}}
    Path("mcp.json").write_text(json.dumps({"mcpServers": servers}))
    run = mcpeak("lint", "--json", "--config", "mcp.json")
    assert "Cursor" in warning(run, "lint/name-length")["message"]


def test_one_annotation_block_on_every_tool():
    hints = {"readOnlyHint": False, "destructiveHint": True}
    run = on_tools("lint", [tool(name, annotations=hints) for name in ("get_note", "delete_note")])
    assert warning(run, "lint/hint-mismatch")["tool"] == "get_note"


@pytest.mark.parametrize(
    ("body", "line"),
    [
        (ECHO + "server.write(b'ready\\n')", "ready"),
        ("server.tool(name='log')(lambda: server.write(b'{\\n}\\n') or '')", "{"),
    ],
)
def test_log_lines_on_stdout(body, line):
    run = on_kit("check", body)
    assert len(failing(run)) == 1, run
    assert line in found(run, failing(run)[0])["evidence"]
    assert sum(check["status"] == "passed" for check in run.json["checks"]) > 50


def test_a_failure_flagged_as_success():
    body = """
    @server.tool({"index": "integer"}, validate=%r)
    def load_item(index=None):
        return "Error loading item: index out of range"
    """
    warning(on_kit("check", body % True), "fuzz/false-success")
    assert len(failing(on_kit("check", body % False))) == 1


def test_an_oversized_result():
    body = "server.tool(name='rows')(lambda: [{'id': n, 'name': f'row {n}'} for n in range(5000)])"
    run = on_kit("audit", body)
    assert len(warning(run, "result/oversized")["evidence"]) < 5000
    assert failing(on_kit("audit", body, "--max-result-tokens", 25_000)) == ["result/oversized"]
    assert on_kit("audit", body, "--max-result-tokens", 500_000).rules == set()


@pytest.mark.parametrize(("threads", "verdict"), [(True, "failed"), (False, "passed")])
def test_parallel_writes_that_lose_data(threads, verdict):
    body = """
    notes = []
    @server.tool({"text": "string"}, WRITES)
    def add(text):
        before = list(notes)
        time.sleep(0.5 if server.threads else 0)
        notes[:] = [*before, text]
        return "added"
    server.tool(name="list")(lambda: {"notes": notes})
    """
    Path("notes.suite.yaml").write_text("""
    schemaVersion: 1
    id: notes
    name: Notes
    cases:
      - id: add
        name: adds ten at once
        operation:
          type: concurrent
          times: 10
          operations: [{type: callTool, tool: add, input: {text: "note ${index}"}}]
        assertions: [{type: isError, expected: false}]
      - id: count
        name: keeps all ten
        operation: {type: callTool, tool: list, input: {}}
        assertions: [{type: jsonPath, path: "$.notes[*]", count: 10}]
    """)
    run = on_kit("test", body, "notes.suite.yaml", threads=threads)
    assert [case["status"] for case in run.json["cases"]] == ["passed", verdict]


@pytest.mark.parametrize(("fate", "said"), [("NO_REPLY", "ignores"), ("os._exit(1)", "exits")])
def test_a_legacy_server_that_is_silent_or_dead_on_discover(fate, said):
    body = f"""
{ECHO}
@server.on("*")
def only_initialize_first(request, usual):
    return usual() if server.negotiated or request["method"] == "initialize" else {fate}
"""
    run = on_kit("conform", body, revisions=(LEGACY,))
    assert said in warning(run, "compat/discover-unanswered")["message"]


def test_a_legacy_server_is_not_held_to_a_newer_revision():
    run = on_kit("check", ECHO, revisions=(LEGACY,))
    assert (run.status, run.json["server"]["revisions"]) == (0, [LEGACY])
    assert MODERN not in {check.get("revision") for check in run.json["checks"]}


def test_a_failed_launch_is_one_error():
    run = mcpeak("check", "--", sys.executable, "-c", "raise SystemExit('no such module')")
    assert (run.status, run.stderr.count("error:"), run.stdout) == (2, 1, "")
    assert "no such module" in run.stderr


def test_a_server_that_outlives_stdin(tmp_path):
    body = """
    import threading
    print(os.getpid(), file=open("pids", "a"), flush=True)
    threading.Timer(600, print).start()
    """
    wrapped = [need("sh"), "-c", '"$@"; exit', "sh", *kit_server(tmp_path, body)]
    run = mcpeak("conform", "--json", "--rule", "outlives-stdin", "--", *wrapped)
    warning(run, "compat/outlives-stdin")
    for pid in Path("pids").read_text().split():
        wait_until(lambda pid=pid: not is_running(pid))


def is_running(pid):
    try:
        return ") Z" not in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return False


def test_a_megabyte_on_stderr_before_each_reply():
    body = ECHO + "server.on('*')(lambda _, usual: sys.stderr.write('x' * 2**20) and usual())"
    run = on_kit("conform", body, "--spec-version", LEGACY)
    assert run.status == 0, run
    assert len(run.stdout + run.stderr) < 2**17


def test_a_line_longer_than_64_kib():
    body = "for n in range(200): server.tool(name=f't{n}', description='word ' * 200)(lambda: '')"
    run = mcpeak("inspect", "tools", "--json", "--", *kit_server(Path.cwd(), body))
    assert len(run.json["tools"]) == 200


def test_a_stale_session_with_the_wrong_status():
    def judge(*switches):
        server = ["--url", "http://127.0.0.1:{port}/mcp", "--", *FAULTY, "port={port}", *switches]
        flags = ["--spec-version", LEGACY, "--rule", "session-ended"]
        return mcpeak("conform", "--json", *flags, *server)

    assert "404" in found(run := judge("session-ended"), "conform/session-ended")["message"]
    assert run.status == 1
    assert [check["status"] for check in judge("+no-sessions").json["checks"]] == ["notApplicable"]


def test_a_windows_code_page_on_stdio():
    body = f"""
{ECHO}
receive = server.receive
server.receive = lambda line: receive(line.decode("cp1252", "replace"))
"""
    assert failing(on_kit("conform", body)) == ["compat/raw-utf8"]


def test_npx_on_windows(tmp_path, monkeypatch):
    batch = tmp_path / "bin" / "npx.cmd"
    batch.parent.mkdir()
    batch.touch(0o755)
    launch = spawn.Launch(argv=("npx",), env={"PATH": str(batch.parent)})
    with monkeypatch.context() as windows:
        windows.setattr(sys, "platform", "win32")
        windows.setattr(shutil, "_win_path_needs_curdir", lambda *_: False, raising=False)
        windows.setenv("PATHEXT", os.pathsep.join([".exe", ".cmd"]))
        resolved = spawn._executable(launch)
    assert resolved == str(batch)

    run = mcpeak("check", "--env", f"PATH={batch.parent}", "--", "npx", "some-server")
    assert run.status == 2 and "PATH" in run.stderr, run


@pytest.mark.parametrize("form", ['{"servers": %s}', '// mine\n{"mcpServers": %s,}', "%s"])
def test_the_forms_of_a_configuration(tmp_path, form):
    command, *args = kit_server(tmp_path, ECHO + "open('started', 'w')")

    def listed(**more):
        servers = {"notes": {"command": command, "args": args} | more}
        Path("mcp.json").write_text(form % json.dumps(servers))
        return mcpeak("inspect", "tools", "--json", "--config", "mcp.json")

    run = listed(env={"KEY": "${input:key}"})
    assert run.status == 2 and "${input:key}" in run.stderr + run.stdout, run
    assert not Path("started").exists()
    assert [each["name"] for each in listed().json["tools"]] == ["echo"]
