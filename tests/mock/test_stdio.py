"""The mock's process, given raw lines."""

import json
import subprocess

import pytest

from tests.mock.helpers import META, SHOP, initialize, lines, one_tool, request, saved, talk
from tests.support.cli import MCPEAK, mcpeak

PING = {"jsonrpc": "2.0", "id": 0, "method": "ping"}
LIST = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}


def outcomes(replies):
    return [(reply.get("id"), reply.get("error", {}).get("code")) for reply in replies]


def nested(depth):
    call = json.dumps(request(depth, "tools/call", name="t", arguments="X")).encode()
    return call.replace(b'"X"', b'{"a":' * depth + b"1" + b"}" * depth)


def test_garbage_is_refused_and_the_next_request_is_served():
    table = [
        (b"{", None, -32700),
        (b"\xff\x00", None, -32700),
        (b"7", None, -32600),
        (b"[]", None, -32600),
        (b"[" * 100_000, None, -32600),
        ({"jsonrpc": "1.0", "id": 1, "method": "ping"}, 1, -32600),
        ({"jsonrpc": "2.0", "id": 2}, 2, -32600),
        ({"jsonrpc": "2.0", "id": None, "method": "ping"}, None, -32600),
        ({"jsonrpc": "2.0", "id": 3, "method": "ping", "params": []}, 3, -32602),
        (request(4, "tools/call"), 4, -32602),
        (request(5, "invented"), 5, -32601),
        (request(6, "ping"), 6, -32601),
        (
            request(7, "tools/list", _meta=META | {"io.modelcontextprotocol/logLevel": []}),
            7,
            -32602,
        ),
        (nested(512), 512, None),
        (nested(513), 513, -32600),
        (b'{"jsonrpc":"2.0","id":8,"method":"' + b"x" * (65 << 20) + b'"}', 8, -32600),
        (request(2**70, "tools/list"), 2**70, None),
    ]
    silent = [b"", {"jsonrpc": "2.0", "method": "invented"}, {"id": 1, "result": {}}]
    definition = saved(one_tool({"args": {}, "result": 1}))
    replies = talk(definition, *silent, *(row[0] for row in table))
    assert outcomes(replies) == [row[1:] for row in table]


def test_only_ping_is_served_before_the_handshake():
    replies = talk(SHOP, PING, LIST, initialize("1999-01-01"), LIST)
    assert outcomes(replies) == [(0, None), (1, -32602), ("hello", None), (1, None)]
    assert replies[2]["result"]["protocolVersion"] == "2025-11-25"


def test_batches_belong_to_one_revision():
    slow = {"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": {"name": "restock"}}
    _, batch = talk(SHOP, initialize("2025-03-26"), [slow, PING, 5])
    assert outcomes(batch) == [(0, None), (None, -32600), (2, None)]
    assert outcomes(talk(SHOP, initialize("2025-06-18"), [PING]))[1] == (None, -32600)


def test_spec_version_picks_the_era():
    opening = request(1, "server/discover"), initialize("2025-11-25")
    old = talk(SHOP, *opening, flags=["--spec-version", "2024-11-05"])
    assert (old[0]["error"]["code"], old[1]["result"]["protocolVersion"]) == (-32601, "2024-11-05")
    new = talk(SHOP, *opening, flags=["--spec-version", "2026-07-28"])
    assert new[0]["result"]["supportedVersions"] == ["2026-07-28"]
    assert "2026-07-28" in new[1]["error"]["message"]


def test_the_end_of_input_answers_what_is_pending_and_ends_the_rest():
    definition = one_tool(
        {"args": {"n": 1}, "result": 1, "delayMs": 50},
        {"args": {"n": 2}, "fault": "hang"},
        {"args": {"n": 3}, "result": 3, "delayMs": 600_000},
    )
    calls = [request(n, "tools/call", name="t", arguments={"n": n}) for n in (1, 2, 3)]
    cancel = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 3}}
    listen = request(4, "subscriptions/listen", notifications={"toolsListChanged": True})
    acknowledged, *replies = talk(saved(definition), *calls, cancel, listen)
    assert acknowledged["params"]["notifications"] == {}
    assert sorted(outcomes(replies)) == [(1, None), (4, None)]


def test_files_serve_as_input_and_output(tmp_path):
    (tmp_path / "in").write_bytes(lines(*(request(n, "tools/list") for n in range(500)))[:-1])
    with open("in") as source, open("out", "w") as sink:
        subprocess.run([MCPEAK, "mock", SHOP], stdin=source, stdout=sink, check=True, timeout=60)
    assert len((tmp_path / "out").read_text().splitlines()) == 500


@pytest.mark.parametrize("redirection", ["<&-", ">&- </dev/null", "</dev/null"])
def test_closed_streams_end_it_quietly(redirection):
    script = f'exec "$0" mock "$1" {redirection}'
    run = subprocess.run(["sh", "-c", script, MCPEAK, SHOP], capture_output=True, timeout=60)
    assert (run.returncode, run.stderr) == (0, b"")


def test_a_crash_ends_the_process_after_earlier_replies():
    sent = lines(request(1, "tools/list"), request(2, "tools/call", name="t"), request(3, "ping"))
    run = mcpeak("mock", saved(one_tool({"fault": "crash"})), stdin=sent)
    assert (run.status, run.json["id"]) == (1, 1)


def test_a_plain_mock_imports_nothing_heavy():
    sent = lines(request(1, "tools/call", name="t"))
    env = {"PYTHONPROFILEIMPORTTIME": "1"}
    run = mcpeak("mock", saved(one_tool({"result": 1})), stdin=sent, env=env)
    imported = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "msgspec" in imported
    assert not imported & {"aiohttp", "yaml", "jsonschema_rs"}
