"""The proxy's HTTP front, and HTTP servers behind it."""

import json

import pytest

from tests.proxy.helpers import META, NEW, OLD, Posting, messages_in, notes, piped, said, served
from tests.proxy.test_relay import ERAS, is_running, linger
from tests.support.processes import wait_until


@ERAS
def test_two_clients_with_the_same_ids_never_mix(tmp_path, revision):
    with served(*notes(tmp_path)) as url:
        clients = {name: Posting(url, revision) for name in "ab"}
        meta = {"progressToken": 7}
        responses = {
            name: client.start(7, "tools/call", name="linger", arguments={"name": name}, _meta=meta)
            for name, client in clients.items()
        }
        streams = {name: messages_in(response) for name, response in responses.items()}
        for name, stream in streams.items():
            assert next(stream)["params"] == {"progressToken": 7, "progress": 1, "message": name}
        cancel = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 7}}
        clients["a"].post(cancel).close()
        responses["a"].close()
        wait_until((tmp_path / "cancelled-a").exists)
        (tmp_path / "go").touch()
        (reply,) = streams["b"]
        assert (reply["id"], said(reply)) == (7, "b")
        assert not (tmp_path / "cancelled-b").exists()


def test_a_session_has_a_stream_and_an_end(tmp_path):
    later = """
@server.on("notifications/initialized")
def hello(request, usual):
    server.notify("notifications/message", level="info", data="hello")
"""
    with served(*notes(tmp_path, later)) as url:
        client = Posting(url, OLD)
        with client.open("GET") as stream:
            assert next(messages_in(stream))["params"]["data"] == "hello"
        pid = int(said(client.call("pid")))
        assert client.open("DELETE").status == 200
        wait_until(lambda: not is_running(pid))
        assert client.start(1, "ping").status == 404


def test_a_subscription_keeps_its_clients_id(tmp_path):
    with served(*notes(tmp_path)) as url:
        client = Posting(url, NEW)
        with client.start("mine", "subscriptions/listen", notifications={}) as response:
            stream = messages_in(response)
            assert next(stream)["params"]["_meta"] == {f"{META}subscriptionId": "mine"}
            client.call("mutate")
            assert next(stream)["params"]["_meta"] == {f"{META}subscriptionId": "mine"}


@ERAS
def test_the_front_outlives_its_server(tmp_path, revision):
    with served(*notes(tmp_path)) as url:
        assert "status 3" in Posting(url, revision).call("die")["error"]["message"]
        assert said(Posting(url, revision).call("echo", text="again")) == "again"


@ERAS
def test_a_lone_surrogate_gets_through(tmp_path, revision):
    with served(*notes(tmp_path)) as url:
        assert said(Posting(url, revision).call("echo", text="a\ud83d")).startswith("a")


def test_a_client_that_can_be_asked_is_sent_to_an_old_servers_handshake(tmp_path):
    with served(*notes(tmp_path, revisions=[OLD])) as url:
        client = Posting(url, NEW)
        assert client.start(1, "server/discover").status == 200
        offer = {f"{META}clientCapabilities": {"elicitation": {}}}
        assert client.start(1, "server/discover", _meta=offer).status == 400


def test_only_loopback_pages_are_served(tmp_path):
    with served(*notes(tmp_path)) as url:
        assert url.startswith("http://127.0.0.1:")
        client = Posting(url, OLD)
        ping = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
        assert client.post(ping, {"Origin": "https://page.invalid"}).status == 403
        assert client.post(ping, {"Origin": "http://localhost:3000"}).status == 200


@pytest.mark.parametrize(("revision", "path"), [(OLD, "/mcp"), (NEW, "/mcp"), (OLD, "/sse")])
def test_an_http_server_is_served_on_stdio(tmp_path, revision, path):
    with (
        served(*notes(tmp_path)) as url,
        piped("--url", url.replace("/mcp", path), revision=revision) as client,
    ):
        assert said(client.call("echo", text="a\nb")) == "a\nb"
        assert client.ask("unheard/of")["error"]["code"] == -32601
        client.notify("notifications/cancelled", requestId=linger(client))
        wait_until((tmp_path / "cancelled-a").exists)
        if revision == OLD:
            key = client.start("tools/call", name="confirm")
            client.send(
                {"jsonrpc": "2.0", "id": client.next()["id"], "result": {"action": "accept"}}
            )
            assert said(client.reply_to(key)) == "accept"
        assert client.leave() == 0


def test_an_http_failure_becomes_an_error(tmp_path):
    from mcpeak.api.mock import Mock

    tools = [{"name": "down", "inputSchema": {"type": "object"}}]
    mock = Mock(
        {"mockVersion": 1, "tools": tools, "responses": [{"tool": "down", "httpStatus": 503}]}
    )
    with mock.in_background() as url, piped("--url", url) as client:
        assert "503" in json.dumps(client.call("down")["error"])
        assert client.ask("ping")["result"] == {}
