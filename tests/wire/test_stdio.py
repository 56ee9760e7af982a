"""Our client against stdio servers that are slow, noisy, old or dying."""

import asyncio
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from mcpeak.errors import CallTimeout, LimitExceeded, ServerExited
from mcpeak.wire.answers import ScriptedAnswers
from mcpeak.wire.revisions import HANDSHAKE, REVISIONS
from mcpeak.wire.server import Server
from mcpeak.wire.target import Target
from tests.support.cli import MCPEAK, mcpeak
from tests.support.processes import wait_until
from tests.support.servers import kit_server

ECHO = """
@server.tool({"text": "string"})
def echo(text):
    return text
"""


def with_client(command, work, *, revision=None, answers=None):
    async def run():
        async with Server(Target(command=tuple(command))) as server:
            return await work(await server.connect(revision, answers=answers))

    return asyncio.run(run())


def revision_of(command):
    run = mcpeak("inspect", "info", "--json", "--", *command)
    assert run.status == 0, run
    return run.json["protocolVersion"]


@pytest.mark.parametrize("revision", REVISIONS)
def test_finds_the_one_revision_that_a_server_speaks(tmp_path, revision):
    assert revision_of(kit_server(tmp_path, ECHO, revisions=(revision,))) == revision


@pytest.mark.parametrize("revision", REVISIONS)
def test_uses_the_named_revision(tmp_path, revision):
    command = kit_server(tmp_path, ECHO)
    run = mcpeak("inspect", "info", "--json", "--spec-version", revision, "--", *command)
    assert run.json["protocolVersion"] == revision


@pytest.mark.parametrize("data", [{"supported": ["2024-11-05"]}, None])
def test_finds_the_revision_of_a_server_that_refuses_all_others(tmp_path, data):
    body = f"""{ECHO}
@server.on("initialize")
def greet(request, usual):
    if request["params"].get("protocolVersion") != "2024-11-05":
        raise RpcError(-32602, "Unsupported protocol version", {data})
    return usual()
"""
    run = mcpeak("check", "--json", "--", *kit_server(tmp_path, body, revisions=HANDSHAKE[:1]))
    assert run.json["server"]["revisions"] == ["2024-11-05"]
    assert run.json["summary"]["calls"] > 10


def test_a_named_revision_that_is_not_spoken_is_an_error(tmp_path):
    command = kit_server(tmp_path, ECHO, revisions=HANDSHAKE)
    run = mcpeak("inspect", "info", "--spec-version", "2026-07-28", "--", *command)
    assert run.status == 2
    assert "does not speak 2026-07-28" in run.stderr


@pytest.mark.parametrize(
    ("reaction", "fate"),
    [
        ("return NO_REPLY", "ignored"),
        ("time.sleep(600)", "ignored"),
        ("os._exit(3)", "fatal"),
        ("return {}", None),
        ("raise RpcError(-32602, 'Invalid params')", None),
    ],
)
def test_survives_a_server_that_mishandles_discover(tmp_path, reaction, fate):
    body = f"{ECHO}\n@server.on('server/discover')\ndef discover(request, usual):\n    {reaction}"

    async def work(client):
        reply = await client.call_tool("echo", {"text": "hi"})
        return client.revision, client.discover_fate, reply.text

    command = kit_server(tmp_path, body, revisions=HANDSHAKE)
    assert with_client(command, work) == (HANDSHAKE[-1], fate, "hi")


@pytest.mark.parametrize(
    "slowness",
    [
        "time.sleep(1.2)",
        "@server.on('server/discover')\ndef slow(request, usual):\n"
        "    time.sleep(0.8)\n    return usual()\n"
        "@server.on('initialize')\ndef slow(request, usual):\n"
        "    time.sleep(0.8)\n    return usual()",
    ],
    ids=["to start", "to answer"],
)
def test_a_slow_server_is_not_taken_for_an_old_one(tmp_path, slowness):
    async def work(client):
        return client.revision, (await client.request("tools/list")).result.get("resultType")

    assert with_client(kit_server(tmp_path, ECHO + slowness), work) == ("2026-07-28", "complete")


def test_survives_floods_of_stderr_long_lines_and_banners(tmp_path):
    body = """
    print("ready", flush=True)

    @server.tool(description="x" * 200_000)
    def noisy():
        sys.stderr.write("log line\\n" * 120_000)
        server.write(b"{\\n}\\r\\n\\n")
        return "done"
    """
    run = mcpeak("inspect", "call", "noisy", "--", *kit_server(tmp_path, body))
    assert (run.status, run.stdout) == (0, "done\n")
    assert "log line" not in run.stderr


def test_reads_all_pages_and_stops_on_endless_ones(tmp_path):
    many = "for n in range(7):\n    server.tool(name=f't{n}')(lambda: 'ok')"
    run = mcpeak("inspect", "tools", "--json", "--", *kit_server(tmp_path, many, page=2))
    assert [tool["name"] for tool in run.json["tools"]] == [f"t{n}" for n in range(7)]

    for cursor in ("'again'", "str(request['id'])"):
        endless = (
            f"{ECHO}\n@server.on('tools/list')\ndef pages(request, usual):\n"
            f"    return {{'tools': [], 'nextCursor': {cursor}}}"
        )
        run = mcpeak("inspect", "tools", "--", *kit_server(tmp_path, endless))
        assert run.status == 1
        assert "never end" in run.stderr


def test_a_crash_fails_pending_calls_at_once_with_the_stderr(tmp_path):
    body = "@server.tool()\ndef crash():\n    raise IndexError('planted')"

    async def work(client):
        with pytest.raises(ServerExited) as caught:
            await client.call_tool("crash", {}, timeout=600)
        return caught.value

    error = with_client(kit_server(tmp_path, body), work)
    assert error.status == 1
    assert "IndexError: planted" in error.stderr


def test_a_timeout_cancels_the_call_and_the_client_goes_on(tmp_path):
    body = f"""{ECHO}
@server.tool()
def slow():
    time.sleep(600)

@server.tool()
def cancelled():
    return len(server.cancelled)
"""

    async def work(client):
        with pytest.raises(CallTimeout):
            await client.call_tool("slow", {}, timeout=0.1)
        return (await client.call_tool("cancelled", {})).text

    assert with_client(kit_server(tmp_path, body, threads=True), work) == "1"


@pytest.mark.parametrize(
    ("output", "complaint"),
    [
        ("while True: server.write(b'x' * 1_000_000)", "64 MiB"),
        ("server.write(b'[' * 100_000 + b']' * 100_000 + b'\\n')", "nested"),
        ("server.write(b'[' * 300 + b']' * 300 + b'\\n')", "nested"),
        ('while True: server.write(b\'{"method":"x"}\\n\' * 1000)', "without a reply"),
    ],
)
def test_output_past_a_limit_ends_the_connection(tmp_path, output, complaint):
    async def work(client):
        with pytest.raises(LimitExceeded, match=complaint):
            await client.call_tool("flood", {}, timeout=60)

    with_client(kit_server(tmp_path, f"@server.tool()\ndef flood():\n    {output}"), work)


def test_a_reply_with_a_lone_surrogate_or_nan_still_arrives(tmp_path):
    body = """
    @server.tool()
    def odd():
        return text("half \\ud83d", structuredContent={"n": float("nan")})
    """
    run = mcpeak("inspect", "call", "odd", "--json", "--", *kit_server(tmp_path, body))
    assert run.json["content"][0]["text"].startswith("half ")


def test_progress_and_scripted_answers_in_the_handshake_era(tmp_path):
    body = """
    @server.tool()
    def ask():
        token = server.request["params"]["_meta"]["progressToken"]
        server.notify("notifications/progress", progressToken=token, progress=1)
        asked = ("roots/list", "elicitation/create", "sampling/createMessage")
        return [server.ask(method).get("result") for method in asked]
    """
    answers = ScriptedAnswers({"roots": {"roots": []}, "elicitation": [{"action": "decline"}]})

    async def work(client):
        seen = []
        client.on_notification.append(lambda message: seen.append(message["params"]))
        return (await client.call_tool("ask", {}, progress_token="p")).text, seen

    command = kit_server(tmp_path, body, threads=True)
    text, seen = with_client(command, work, revision=HANDSHAKE[-1], answers=answers)
    assert text == '[{"roots": []}, {"action": "decline"}, null]'
    assert seen == [{"progressToken": "p", "progress": 1}]


def test_answers_input_required_and_returns_the_state_untouched(tmp_path):
    body = """
    @server.tool()
    def ask():
        params = server.request["params"]
        if "inputResponses" in params:
            return [params["inputResponses"], params["requestState"]]
        asked = {"who": {"method": "elicitation/create", "params": {"message": "Name?"}}}
        return Result(resultType="input_required", inputRequests=asked, requestState="s1")
    """
    command = kit_server(tmp_path, body)

    async def work(client):
        return await client.call_tool("ask", {})

    answers = ScriptedAnswers({"elicitation": {"action": "cancel"}})
    assert with_client(command, work, answers=answers).text == (
        '[{"who": {"action": "cancel"}}, "s1"]'
    )
    assert with_client(command, work).needs_input


def test_the_server_gets_only_the_fixed_and_the_named_variables(tmp_path):
    body = "@server.tool()\ndef names():\n    return sorted(os.environ)"
    (tmp_path / "local.env").write_text("\ufeffFROM_FILE=1\r\n# note\r\n")
    flags = ["--env", "PASSED", "--env", "SET=1", "--env-file", "local.env"]
    environment = {"PASSED": "1", "WITHHELD": "1"}
    command = kit_server(tmp_path, body)
    run = mcpeak("inspect", "call", "names", *flags, "--", *command, env=environment)
    assert {"PASSED", "SET", "FROM_FILE", "PATH"} <= set(run.json)
    assert "WITHHELD" not in run.json


STUBBORN = """
import signal, subprocess
signal.signal(signal.SIGTERM, signal.SIG_IGN)
sleeper = [sys.executable, "-c", "import time; time.sleep(600)"]
children = [subprocess.Popen(sleeper, start_new_session=alone) for alone in (False, True)]

@server.tool()
def hang():
    time.sleep(600)

with open("pids.tmp", "w") as file:
    print(os.getpid(), *(child.pid for child in children), file=file)
os.rename("pids.tmp", "pids")
server.run()
time.sleep(600)
"""


def is_running(pid):
    try:
        return ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    except OSError:
        return False


def assert_all_ended(tmp_path):
    pids = [int(pid) for pid in (tmp_path / "pids").read_text().split()]
    assert len(pids) == 3
    wait_until(lambda: not any(map(is_running, pids)), "the server's processes to end", 10)


def test_closing_ends_the_whole_tree_behind_a_shell(tmp_path):
    command = kit_server(tmp_path, STUBBORN)
    assert mcpeak("inspect", "tools", "--", "sh", "-c", '"$@"; true', "sh", *command).status == 0
    assert_all_ended(tmp_path)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interruption_ends_the_whole_tree(tmp_path, number):
    command = [MCPEAK, "inspect", "call", "hang", "--", *kit_server(tmp_path, STUBBORN)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        wait_until((tmp_path / "pids").exists)
        os.kill(process.pid, number)
        assert process.stderr.read() == "Interrupted.\n"
    assert process.returncode == 130
    assert_all_ended(tmp_path)


def test_a_missing_module_is_not_blamed_on_the_variables():
    run = mcpeak("check", "--", sys.executable, "-c", "import no_such_sdk")
    assert run.status == 2
    assert "Install what the server imports" in run.stderr and "--env" not in run.stderr


def test_a_failed_launch_is_one_error_with_the_stderr():
    script = "import sys; sys.exit('API_TOKEN is not set')"
    run = mcpeak("check", "--json", "--", sys.executable, "-c", script)
    assert (run.status, run.stdout) == (2, "")
    assert run.stderr.count("error:") == 1
    assert "exited with status 1" in run.stderr
    assert "API_TOKEN is not set" in run.stderr
    assert "--env" in run.stderr


def test_a_missing_program_and_a_mute_one_are_named():
    assert "Cannot start no-such-program" in mcpeak("check", "--", "no-such-program").stderr
    run = mcpeak("check", "--startup-timeout", "0.3", "--", "sleep", "600")
    assert run.status == 2
    assert "did not answer within 0.3 s" in run.stderr
