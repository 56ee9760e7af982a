"""The plugin, in pytest runs of its own."""

import json
import subprocess
import sys
from textwrap import dedent

import pytest

from tests.support.paths import ROOT, TOOLS
from tests.support.programs import skip_missing
from tests.support.servers import kit_server

SERVER = """
notes = []

@server.tool({"text": "string"}, WRITES)
def add(text):
    "Keep a note."
    notes.append(text)
    return {"id": len(notes)}

@server.tool()
def count():
    "Say how many notes there are."
    return {"total": len(notes)}
"""
SUITE = """
schemaVersion: 1
id: notes
name: Notes
cases:
  - id: add
    name: adds
    operation: {type: callTool, tool: add, input: {text: milk}}
    assertions: [{type: isError, expected: false}]
  - id: count
    name: counts
    after: [add]
    operation: {type: callTool, tool: count, input: {}}
    assertions: [{type: jsonPath, path: $.total, equals: 1}]
  - id: wrong
    name: is wrong
    operation: {type: callTool, tool: count, input: {}}
    assertions: [{type: jsonPath, path: $.totl, equals: 1}]
"""


def run_pytest(*flags):
    command = [sys.executable, "-m", "pytest", "-v", "-p", "no:cacheprovider", *flags]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    return done.stdout + done.stderr


def configure(tmp_path, body=SERVER, **options):
    command = json.dumps(kit_server(tmp_path, body, **options))
    (tmp_path / "mcpeak.toml").write_text(
        f"sandbox = false\n[servers.notes]\ncommand = {command}\n"
    )


def test_fixtures_sync_async_by_revision_with_hypothesis_and_the_mock(tmp_path):
    configure(tmp_path, revisions=("2025-06-18", "2026-07-28"))
    (tmp_path / "test_notes.py").write_text(
        dedent("""
        import asyncio, mcpeak, pytest
        from hypothesis import given, settings, strategies

        @pytest.mark.mcp_revisions("all")
        def test_fresh(mcp_client, mcp_revision):
            assert mcp_client.revision == mcp_revision
            assert mcp_client.call("add", text="milk").text == '{"id": 1}'

        def test_async(mcp_async_client):
            assert asyncio.run(mcp_async_client.call("add", {})).is_error

        @settings(max_examples=10, deadline=None, database=None)
        @given(data=strategies.data())
        def test_any_input(mcp_module_client, data):
            arguments = data.draw(mcpeak.arguments(mcp_module_client.tool("add")))
            assert not mcp_module_client.call("add", arguments).refused

        def test_mock(mcp_mock, mcp_connect):
            tools = [{"name": "t", "inputSchema": {"type": "object"}}]
            mock, url = mcp_mock({"tools": tools, "responses": [{"tool": "t", "result": 7}]})
            assert mcp_connect(url).call("t").text == mcp_connect(mock).call("t").text == "7"
            assert len(mock.calls) == 2
        """)
    )
    output = run_pytest()
    assert "5 passed, 3 skipped" in output, output
    assert "test_fresh[2025-06-18] PASSED" in output
    named = run_pytest("-k", "fresh", "--mcpeak-spec-version", "2024-11-05")
    assert "1 error" in named and "does not speak 2024-11-05" in named


@pytest.mark.parametrize("flags", [[], ["-n", "2"]])
def test_suite_files_are_collected(tmp_path, flags):
    configure(tmp_path)
    (tmp_path / "notes.suite.yaml").write_text(SUITE)
    output = run_pytest(*flags)
    assert "1 failed, 2 passed" in output, output
    assert "mcpeak test" in output and '"total"' in output


def test_a_selected_case_gets_the_ones_that_it_needs(tmp_path):
    configure(tmp_path)
    (tmp_path / "notes.suite.yaml").write_text(SUITE)
    assert "1 passed" in run_pytest("notes.suite.yaml::count")


def test_one_line_makes_a_test_of_each_layer(tmp_path):
    crash = """
    @server.tool({"q": "string"})
    def first(q):
        "Give the first letter."
        return q[0]
    """
    configure(tmp_path, crash)
    (tmp_path / "test_gate.py").write_text("import mcpeak\ntest_check = mcpeak.check_tests()\n")
    output = run_pytest()
    assert "test_check[fuzz] FAILED" in output, output
    assert "test_check[conform] PASSED" in output
    assert "test_check[eval] SKIPPED" in output
    assert "IndexError" in output


def test_a_run_that_does_not_use_it_loads_only_the_hooks(tmp_path):
    (tmp_path / "test_plain.py").write_text(
        "import sys\ndef test_it():\n"
        "    assert {m for m in sys.modules if m.startswith(('mcpeak', 'msgspec'))} == {\n"
        "        'mcpeak', 'mcpeak.version', 'mcpeak.pytest_plugin', 'mcpeak.pytest_plugin.hooks'}"
    )
    assert "1 passed" in run_pytest()


IN_PROCESS = """
import asyncio, contextlib, mcpeak
from {module} import {name} as Server

events = []

@contextlib.asynccontextmanager
async def lifespan(_):
    events.append("up")
    try:
        yield {{}}
    finally:
        events.append("down")

server = Server("sums", lifespan=lifespan)

@server.tool()
def add(a: int, b: int) -> int:
    return a + b

with mcpeak.connect(server) as session:
    print(session.revision, session.call("add", a=1, b=2).structured, session.call("add").refused)

async def main():
    async with mcpeak.connect(server, revision="2025-06-18") as session:
        print(session.revision, (await session.call("add", a=2, b=2)).text)

asyncio.run(main())
print(*events)
"""


@pytest.mark.parametrize(
    ("environment", "module", "name", "newest"),
    [
        (None, "mcp.server", "MCPServer", "2026-07-28"),
        ("inprocess-mcp1", "mcp.server.fastmcp", "FastMCP", "2025-11-25"),
        ("inprocess-mcp1", "fastmcp", "FastMCP", "2025-11-25"),
        ("inprocess-fastmcp4", "fastmcp", "FastMCP", "2026-07-28"),
    ],
)
def test_server_objects_in_process(environment, module, name, newest):
    python = TOOLS / environment / "bin" / "python" if environment else sys.executable
    if environment and not python.exists():
        skip_missing(f"{environment} (run make tools)")
    script = f"import sys; sys.path.append({str(ROOT / 'src')!r})\n"
    script += IN_PROCESS.format(module=module, name=name)
    done = subprocess.run([python, "-c", script], capture_output=True, text=True, timeout=120)
    assert done.stdout.splitlines() == [
        f"{newest} {{'result': 3}} True",
        "2025-06-18 4",
        "up down up down",
    ], done.stderr


def test_the_public_names():
    import mcpeak

    assert sorted(mcpeak.__all__) == [
        *("AsyncSession", "Finding", "McpeakError", "Mock", "Reply", "Report", "Session"),
        *("Settings", "Target", "__version__", "arguments", "check_tests", "connect", "run"),
        "run_async",
    ]
    assert all(hasattr(mcpeak, name) for name in mcpeak.__all__)


def test_asserts_are_rewritten_in_tests_but_not_in_our_package(tmp_path):
    (tmp_path / "test_loading.py").write_text(
        dedent("""
        from importlib.machinery import SourceFileLoader
        import mcpeak.api.session

        def test_ours():
            assert type(mcpeak.api.session.__loader__) is SourceFileLoader

        def test_theirs():
            assert len("tea") == 4
        """)
    )
    output = run_pytest()
    assert "test_ours PASSED" in output and "assert 3 == 4" in output, output
