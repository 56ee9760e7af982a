"""The proxy on stdio, without an overlay."""

import json
import os
import signal
import subprocess

import pytest

from tests.proxy.helpers import META, NEW, OLD, greeting, notes, overlay_for, piped, request, said
from tests.support.cli import mcpeak
from tests.support.processes import wait_until
from tests.support.servers import kit_server

ERAS = pytest.mark.parametrize("revision", [OLD, NEW])
# A client's revision, and its server's.
PAIRS = pytest.mark.parametrize(
    ("revision", "spoken"), [(OLD, OLD), (NEW, NEW), (OLD, NEW), (NEW, OLD)]
)


def is_running(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


def linger(client):
    meta = {"progressToken": "mine"}
    key = client.start("tools/call", name="linger", arguments={"name": "a"}, _meta=meta)
    assert client.next()["params"] == {"progressToken": "mine", "progress": 1, "message": "a"}
    return key


@ERAS
def test_replies_are_the_servers_own_bytes(tmp_path, revision):
    asked = [
        ("initialize", greeting()) if revision == OLD else ("server/discover", {}),
        ("tools/list", {}),
        ("resources/read", {"uri": "notes://motto"}),
        ("resources/read", {"uri": "notes://none"}),
        ("prompts/get", {"name": "greet", "arguments": {"who": "é" * 100_000}}),
        ("unheard/of", {}),
    ]
    text = "".join(
        f"{json.dumps(request(f'k{n}', *each, revision))}\n" for n, each in enumerate(asked)
    )
    target = notes(tmp_path)
    direct = subprocess.run(target[1:], input=text, capture_output=True, text=True).stdout
    run = mcpeak("proxy", *target, stdin=text)
    assert (run.status, run.stdout) == (0, direct)
    assert len(direct.splitlines()) == len(asked)
    assert "client: resources/read notes://none -> error -32" in run.stderr


@PAIRS
def test_features_work_between_any_eras(tmp_path, revision, spoken):
    with piped(*notes(tmp_path, revisions=[spoken]), revision=revision) as client:
        reply = client.call("echo", text="hi")
        assert said(reply) == "hi"
        assert ("resultType" in reply["result"]) == (revision == NEW)
        assert client.call("get_note", id="none")["result"]["isError"]
        missing = client.ask("resources/read", uri="notes://none")["error"]["code"]
        assert missing == (-32002 if revision == OLD else -32602)
        client.notify("notifications/cancelled", requestId=linger(client))
        wait_until((tmp_path / "cancelled-a").exists)
        if revision == NEW:
            client.start("subscriptions/listen", notifications={"toolsListChanged": True})
        client.call("mutate")
        assert "notifications/tools/list_changed" in [each["method"] for each in client.heard]
        assert client.leave() == 0


@pytest.mark.parametrize("spoken", [OLD, NEW])
def test_the_server_can_ask_the_client(tmp_path, spoken):
    with piped(*notes(tmp_path, revisions=[spoken]), capabilities={"elicitation": {}}) as client:
        key = client.start("tools/call", name="confirm")
        question = client.next()
        assert question["params"]["message"] == "Sure?"
        client.send({"jsonrpc": "2.0", "id": question["id"], "result": {"action": "decline"}})
        assert said(client.reply_to(key)) == "decline"


def test_discovery_is_translated_only_for_a_chosen_revision(tmp_path):
    target = notes(tmp_path, revisions=[OLD])
    with piped(*target, revision=NEW) as client:
        assert client.ask("server/discover")["error"]["code"] == -32601
    with piped("--spec-version", OLD, *target, revision=NEW) as client:
        result = client.ask("server/discover")["result"]
        assert result["supportedVersions"] == [NEW]
        assert result["_meta"][f"{META}serverInfo"]["name"] == "server"


@PAIRS
def test_pending_calls_fail_when_the_server_dies(tmp_path, revision, spoken):
    with piped(*notes(tmp_path, revisions=[spoken]), revision=revision) as client:
        keys = {linger(client), client.start("tools/call", name="die")}
        errors = [client.next() for _ in keys]
        assert {error["id"] for error in errors} == keys
        assert all("status 3" in error["error"]["message"] for error in errors)
        assert client.process.wait(60) == 1


@pytest.mark.parametrize("how", ["stdin", "signal"])
def test_no_process_is_left(tmp_path, how):
    stubborn = "\nimport atexit\natexit.register(time.sleep, 600)\n"
    with piped("--timeout", 0.2, *notes(tmp_path, stubborn)) as client:
        pid = int(said(client.call("pid")))
        linger(client)
        if how == "signal":
            client.process.send_signal(signal.SIGTERM)
            client.process.wait(60)
        client.leave()
        assert not is_running(pid)


def test_a_command_that_cannot_start_is_explained():
    run = mcpeak(
        "proxy", "--", "no-such-program", stdin=json.dumps(request(1, "initialize", greeting()))
    )
    assert run.status == 2
    assert "Cannot start no-such-program" in run.stderr


def test_a_long_piped_input_is_answered_in_full_and_in_order(tmp_path):
    target = ["--", *kit_server(tmp_path, "server.tool(name='echo')(lambda **given: 'x')")]
    calls = [request(n, "tools/call", {"name": "echo"}, NEW) for n in range(3000)]
    text = "".join(f"{json.dumps(call)}\n" for call in calls)
    for overlay in ([], [overlay_for(target)]):
        run = mcpeak("proxy", *overlay, *target, stdin=text)
        assert [json.loads(line)["id"] for line in run.stdout.splitlines()] == list(range(3000))


def test_junk_goes_no_further(tmp_path):
    with piped(*notes(tmp_path, "\nprint('Starting \\x1b[31mup', flush=True)\n")) as client:
        client.send(b"{broken")
        assert client.next()["error"]["code"] == -32700
        assert said(client.call("echo", text="still here")) == "still here"
        client.leave()
    assert "Not a message: Starting \\x1b[31mup" in (tmp_path / "stderr.txt").read_text()


@pytest.mark.parametrize("flags", [["--log", "proxy.log"], ["--json"], []])
def test_the_log_is_masked(tmp_path, flags):
    with piped(*flags, *notes(tmp_path)) as client:
        assert "hunter2-x" in said(client.call("login", password="hunter2-x"))
        client.leave()
    log = (tmp_path / ("proxy.log" if "--log" in flags else "stderr.txt")).read_text()
    assert "login" in log and "password=[REDACTED]" in log and "hunter2" not in log
    if flags:
        entries = [json.loads(line) for line in log.splitlines()]
        assert [each["outcome"] for each in entries if "outcome" in each] == ["ok", "ok"]


def test_an_unread_log_blocks_nothing(tmp_path):
    noisy = """
@server.tool()
def shout():
    print("noise " * 50_000, file=sys.stderr)
    return "ok"
"""
    with piped(*notes(tmp_path, noisy), stderr=subprocess.PIPE) as client:
        assert [said(client.call("shout")) for _ in range(3)] == ["ok"] * 3
        assert client.leave() == 0
        client.process.stderr.close()
