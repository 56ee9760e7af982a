"""Our client against HTTP servers and the gateways in front of them."""

import gzip
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support import real
from tests.support.cli import mcpeak
from tests.support.network import free_port

GREETING = {
    "protocolVersion": "2025-11-25",
    "capabilities": {"tools": {}},
    "serverInfo": {"name": "plain", "version": "1"},
}
TOOLS = {"tools": [{"name": "go", "inputSchema": {"type": "object"}}]}
DONE = {"content": [{"type": "text", "text": "done"}]}
STREAM = {"Content-Type": "text/event-stream"}


class Handler(BaseHTTPRequestHandler):
    """A 2025-11-25 server with a session, which hands `tools/call` to the test."""

    def do_POST(self):
        self.message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.seen.append((self.path, self.message.get("method"), dict(self.headers)))
        match self.message.get("method"):
            case "initialize":
                self.reply(200, self.result(GREETING), {"Mcp-Session-Id": "s-1"})
            case "tools/list":
                self.reply(200, self.result(TOOLS))
            case "tools/call":
                self.server.call = self.message
                self.server.on_call(self)
            case _:
                self.reply(400 if "id" in self.message else 202)

    def do_GET(self):
        if self.headers.get("Last-Event-ID") != "e-1":
            return self.reply(405)
        self.message = self.server.call
        return self.reply(200, b"data: " + self.result(DONE) + b"\n\n", STREAM)

    def do_DELETE(self):
        self.server.seen.append((self.path, "DELETE", dict(self.headers)))
        self.reply(200)

    def result(self, result):
        return json.dumps({"jsonrpc": "2.0", "id": self.message["id"], "result": result}).encode()

    def reply(self, status, body=b"", headers=None):
        self.send_response(status)
        plain = {"Content-Type": "application/json", "Content-Length": len(body)}
        for name, value in (plain | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@contextmanager
def serving(on_call):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.on_call, server.seen = on_call, []
        server.url = f"http://127.0.0.1:{server.server_port}/mcp"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()


def call(on_call, *flags, **options):
    with serving(on_call) as server:
        return mcpeak("inspect", "call", "go", "--url", server.url, *flags, **options), server.seen


def test_keeps_the_session_sends_headers_and_says_goodbye():
    flags = ["--header-env", "Authorization=KEY"]
    run, seen = call(lambda h: h.reply(200, h.result(DONE)), *flags, env={"KEY": "Bearer k-123"})
    assert run.stdout == "done\n"
    sent = {method: headers for _, method, headers in seen}
    assert sent["tools/call"]["Mcp-Session-Id"] == sent["DELETE"]["Mcp-Session-Id"] == "s-1"
    assert sent["tools/call"]["MCP-Protocol-Version"] == "2025-11-25"
    assert {headers["Authorization"] for headers in sent.values()} == {"Bearer k-123"}


def test_a_credential_that_the_server_repeats_is_masked():
    def on_call(handler):
        handler.reply(500, f"bad key {handler.headers['X-Key']}".encode())

    run, _ = call(on_call, "--header-env", "X-Key=KEY", "--trace", env={"KEY": "plainword"})
    assert "bad key [REDACTED]" in run.stderr
    assert "plainword" not in run.stderr


@pytest.mark.parametrize(
    ("respond", "complaint"),
    [
        (lambda h: h.reply(502, b"<html>nginx</html>"), "HTTP 502 Bad Gateway"),
        (lambda h: h.reply(504), "HTTP 504 Gateway Timeout"),
        (lambda h: h.reply(401, b'{"error":"invalid_token"}'), "--header-env"),
        (lambda h: h.reply(404), "forgotten our session"),
        (lambda h: h.reply(200, b": hi\n\n", STREAM), "stream ended before the reply"),
        (lambda h: h.reply(200, b"data: {", STREAM | {"Content-Length": 99}), "stream was cut"),
        (lambda h: None, "connection was cut"),
        (lambda h: h.reply(307, headers={"Location": "http://other.invalid/"}), "redirects to"),
        (
            lambda h: h.reply(200, gzip.compress(bytes(2**27), 1), {"Content-Encoding": "gzip"}),
            "64 MiB",
        ),
    ],
)
def test_names_what_came_in_place_of_a_reply(respond, complaint):
    run, _ = call(respond)
    assert run.status == 2
    assert complaint in run.stderr


def test_resumes_a_stream_that_the_server_paused():
    run, _ = call(lambda h: h.reply(200, b"id: e-1\nretry: 10\ndata:\n\n", STREAM))
    assert run.stdout == "done\n"


def test_follows_a_redirect_within_the_origin():
    def on_call(handler):
        if handler.path == "/mcp":
            return handler.reply(307, headers={"Location": "/mcp/"})
        return handler.reply(200, handler.result(DONE))

    assert call(on_call)[0].stdout == "done\n"


def test_a_refused_connection_is_one_error():
    run = mcpeak("check", "--url", f"http://127.0.0.1:{free_port()}/mcp?token=abc123")
    assert run.status == 2
    assert "connection refused" in run.stderr
    assert "abc123" not in run.stderr


def test_starts_an_http_server_on_a_free_port():
    target = ["--url", "http://127.0.0.1:{port}/mcp", "--", *real.python_sdk("{port}")]
    assert mcpeak("inspect", "call", "add", "a=2", "b=3", *target).stdout == "5\n"


def test_will_not_test_a_stranger_in_place_of_the_server_that_it_starts():
    with serving(None) as server:
        run = mcpeak("inspect", "tools", "--url", server.url, "--", "sleep", "600")
    assert run.status == 2
    assert "already listens" in run.stderr
