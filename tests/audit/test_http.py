import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support import real
from tests.support.cli import mcpeak
from tests.support.network import free_port

TOKEN = "Bearer a-token-for-this-test"
CORRECT = {
    "token": TOKEN,
    "checks_origin": True,
    "session": "5f0c9d1e7b2a48c6a3d4e5f60718293a",
    "endpoint": "https://auth.invalid/authorize",
}
INFO = {"name": "web", "version": "1"}
GREETING = {"protocolVersion": "2025-11-25", "capabilities": {}, "serverInfo": INFO}


class Handler(BaseHTTPRequestHandler):
    def answer(self, status, body=None):
        data = json.dumps(body).encode() if body else b""
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(data)))
        self.send_header("Mcp-Session-Id", self.server.traits["session"])
        self.end_headers()
        self.wfile.write(data)

    def do_GET(self):
        if self.path == "/.well-known/oauth-authorization-server":
            return self.answer(200, {"authorization_endpoint": self.server.traits["endpoint"]})
        return self.answer(404)

    def do_POST(self):
        traits = self.server.traits
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if traits["token"] and self.headers["Authorization"] != traits["token"]:
            return self.answer(401)
        if traits["checks_origin"] and self.headers["Origin"]:
            return self.answer(403)
        if traits.get("checks_host") and not self.headers["Host"].startswith("127.0.0.1"):
            return self.answer(403)
        if "id" not in request:
            return self.answer(202)
        result = {"initialize": GREETING, "tools/list": {"tools": []}}.get(request["method"])
        outcome = {"result": result} if result else {"error": {"code": -32601, "message": "No."}}
        return self.answer(200, {"jsonrpc": "2.0", "id": request["id"]} | outcome)

    def log_message(self, *_):
        pass


@contextmanager
def serving(**faults):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.traits = CORRECT | faults
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/mcp"
        finally:
            server.shutdown()


def judged(url, *flags):
    run = mcpeak("audit", "--json", "--url", url, *flags, env={"TOKEN": TOKEN})
    return {(finding["ruleId"], finding["severity"]) for finding in run.json["findings"]}


@pytest.mark.parametrize(
    ("faults", "found"),
    [
        ({}, set()),
        ({"token": None}, {("protocol/no-authentication", "low")}),
        ({"checks_origin": False}, {("protocol/origin-unchecked", "low")}),
        ({"session": "17"}, {("protocol/guessable-session", "low")}),
        ({"endpoint": "javascript:void(0)"}, {("protocol/unsafe-oauth-metadata", "high")}),
    ],
)
def test_each_fault_alone(faults, found):
    with serving(**faults) as url:
        assert judged(url, "--header-env", "Authorization=TOKEN") == found


def test_an_open_local_server_must_check_the_origin():
    with serving(token=None, checks_origin=False) as url:
        assert ("protocol/origin-unchecked", "medium") in judged(url)
    with serving(token=None, checks_origin=False, checks_host=True) as url:
        assert ("protocol/origin-unchecked", "low") in judged(url)


def test_metadata_is_judged_without_a_token():
    with serving(endpoint="file:///tmp/page") as url:
        assert judged(url) == {("protocol/unsafe-oauth-metadata", "high")}


def test_a_server_on_the_official_sdk_passes():
    port = free_port()
    run = mcpeak("audit", "--url", f"http://127.0.0.1:{port}/mcp", "--", *real.python_sdk(port))
    assert run.status == 0, run
