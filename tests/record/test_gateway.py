"""The ways in which traffic is caught."""

import pytest

from tests.record.helpers import GET, case, recording, suite
from tests.support import real
from tests.support.cli import mcpeak
from tests.support.programs import need
from tests.support.servers import kit_server

TOOLS = """
import socket

@server.tool({"url": "string"})
def fetch(url):
    return get(url)

@server.tool()
def talk_to_itself():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        socket.create_connection(listener.getsockname()).send(b"own")
        return listener.accept()[0].recv(3).decode()

@server.tool()
def surroundings():
    return {"user": os.getuid()}
"""


@pytest.fixture
def server(tmp_path):
    return ["--", *kit_server(tmp_path, GET + TOOLS)]


def test_an_ordinary_user_inside_a_namespace(server, tmp_path):
    cases = suite(
        tmp_path,
        case("fetch", {"url": "https://api.invalid/a"}, "kept"),
        case("talk_to_itself", says="own"),
        case("surroundings", says='"user": 1234'),
    )
    kept = recording(tmp_path, ("https://api.invalid/a", ["kept"]))
    user = [*real.offline(), need("unshare"), "--map-user=1234", "--map-group=1234"]
    run = mcpeak("test", cases, "--session", kept, *server, prefix=user)
    assert run.status == 0, run


def test_without_namespaces_a_replay_refuses_to_start(plain, server, tmp_path):
    # The limit is that of a user namespace of the test's own.
    forbid = 'echo 0 > /proc/sys/user/max_net_namespaces && exec "$@"'
    prefix = [need("unshare"), "-r", "sh", "-c", forbid, "sh"]
    cases = suite(tmp_path, case("fetch", {"url": f"{plain.url}/echo"}))
    run = mcpeak("test", cases, "--session", recording(tmp_path), *server, prefix=prefix)
    assert (run.status, plain.seen) == (2, []), run
    assert "Cannot make a network namespace" in run.stderr


def test_proxy_variables(tls, plain, server, tmp_path):
    cases = [case("fetch", {"url": f"{each.url}/count?a=1"}, "1") for each in (tls, plain)]
    words = ["test", suite(tmp_path, *cases), "--outbound-proxy", "--json", *tls.flags]
    for flag in ("--record-session", "--session"):
        run = mcpeak(*words, flag, "r.json", *server)
        assert run.status == 0, run
        assert (run.json["outbound"]["mode"], run.json["outbound"]["calls"]) == ("proxy", 2)
    assert tls.seen == plain.seen == ["GET /count?a=1"]


def test_a_server_that_runs_elsewhere_cannot_be_replayed(plain, tmp_path):
    cases = suite(tmp_path, case("fetch"))
    run = mcpeak("test", cases, "--session", recording(tmp_path), "--url", plain.url)
    assert (run.status, plain.seen) == (2, [])
    assert "that mcpeak starts" in run.stderr


def test_in_the_sandbox(tls, server, tmp_path):
    need("bwrap")
    cases = suite(tmp_path, case("fetch", {"url": f"{tls.url}/count"}, "1"))
    words = ["test", cases, "--sandbox", *tls.flags]
    assert mcpeak(*words, "--record-session", "denied.json", *server).status == 1
    assert tls.seen == []
    run = mcpeak(*words, "--record-session", "r.json", "--allow-host", "localhost", *server)
    assert run.status == 0, run
    run = mcpeak(*words, "--session", "r.json", *server)
    assert (run.status, len(tls.seen)) == (0, 1), run
