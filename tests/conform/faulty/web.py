"""Streamable HTTP at /mcp, HTTP+SSE at /sse, and authorization with `+auth`."""

import base64
import contextlib
import itertools
import json
import secrets
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import tools
from protocol import SUBSCRIPTIONS, Peer, failure, receive
from switches import HANDSHAKE, META, E, bad, has

SESSIONS = {}
EVENTS = []
NAMED_BY = {"tools/call": "name", "prompts/get": "name", "resources/read": "uri"}
METADATA = "/.well-known/oauth-protected-resource"
numbers = itertools.count(1)
busy = threading.Lock()


def decoded(value):
    if value and value.startswith("=?base64?"):
        try:
            return base64.b64decode(value[9:-2], validate=True).decode()
        except ValueError:
            return None
    return value


class Handler(BaseHTTPRequestHandler):
    disable_nagle_algorithm = True
    stream = None
    answered = False

    def log_message(self, *args):
        pass

    def reply(self, status, body=None, **headers):
        self.answered = True
        data = b"" if body is None else json.dumps(body).encode()
        self.send_response(status)
        for name, value in ({"Content-Type": "application/json"} | headers).items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(data)))
        self.end_headers()
        self.wfile.write(data)

    def begin(self, **headers):
        self.answered, self.stream = True, next(numbers)
        self.send_response(200)
        unbuffered = {} if bad("no-buffering") else {"X-Accel-Buffering": "no"}
        for name, value in ({"Content-Type": "text/event-stream"} | unbuffered | headers).items():
            self.send_header(name, value)
        self.end_headers()

    def event(self, message, name="message", *, numbered=False, write=True):
        data = message if isinstance(message, str) else json.dumps(message)
        text = f"event: {name}\ndata: {data}\n\n"
        if numbered:
            event_id = "1" if bad("event-ids") else secrets.token_hex(8)
            text = f"id: {event_id}\n{text}"
            EVENTS.append((event_id, self.stream, text))
        if write:
            self.write(text)

    def write(self, text):
        with contextlib.suppress(OSError, ValueError):
            self.wfile.write(text.encode())

    def hold(self):
        with contextlib.suppress(OSError):
            self.rfile.read(1)

    def refuses(self):
        if self.headers["Origin"] and not bad("origin-checked"):
            self.reply(400 if bad("origin-403") else 403)
        elif has("auth"):
            self.authorize()
        return self.answered

    def authorize(self):
        token = (self.headers["Authorization"] or "").removeprefix("Bearer ")
        accepted = token == "good-token-1" or (token and bad("auth-bad-token"))
        if accepted or (token == "other-token-2" and bad("auth-audience")):
            return
        if token == "narrow-token-3" and not bad("auth-scope-403"):
            self.reply(403, **{"WWW-Authenticate": 'Bearer error="insufficient_scope"'})
            return
        parts = [f'resource_metadata="http://{self.headers["Host"]}{METADATA}"'] * (
            not bad("auth-discovery")
        )
        parts += ['scope="read"'] * (not bad("auth-scope-hint"))
        self.reply(
            403 if bad("auth-401") and not token else 401,
            **{"WWW-Authenticate": f"Bearer {', '.join(parts)}"},
        )

    def session(self):
        if has("no-sessions"):
            peer = Peer()
            peer.version = self.headers["MCP-Protocol-Version"] or "2025-03-26"
            return peer
        name = self.headers["Mcp-Session-Id"]
        if name is None:
            return self.reply(404 if bad("session-missing") else 400)
        return SESSIONS.get(name) or self.reply(400 if bad("session-ended") else 404)

    def do_GET(self):
        if self.path == METADATA and has("auth"):
            servers = [] if bad("auth-metadata") else ["https://issuer.invalid"]
            scopes = ["offline_access" if bad("auth-offline") else "read"]
            self.reply(200, {"authorization_servers": servers, "scopes_supported": scopes})
        elif self.path.startswith("/.well-known"):
            serves = self.path.endswith("-server") and not bad("auth-server-metadata")
            self.reply(200 if serves else 404, {"issuer": "https://issuer.invalid"})
        elif self.refuses():
            pass
        elif self.path == "/sse":
            self.serve_sse()
        elif not HANDSHAKE or has("no-sessions"):
            self.reply(404 if bad("legacy-traffic") else 405)
        elif bad("get-stream"):
            self.reply(404)
        elif peer := self.session():
            self.begin()
            if last := self.headers["Last-Event-ID"]:
                at, stream = next((n, e[1]) for n, e in enumerate(EVENTS) if e[0] == last)
                for _, other, text in EVENTS[at + 1 :]:
                    self.write(text if other == stream or bad("replay-scope") else "")
                return
            peer.push = self.event
            if bad("get-no-response"):
                self.event(failure(None, -32603))
            self.hold()

    def serve_sse(self):
        def send(message):
            odd = bad("sse-message") and message.get("method") == "notifications/message"
            self.event(message, "log" if odd else "message")

        SESSIONS[name := f"/messages/{next(numbers)}"] = Peer(send)
        self.begin()
        self.event("http://elsewhere.invalid/" if bad("sse-endpoint") else name, "endpoint")
        self.hold()

    def do_DELETE(self):
        if not self.refuses():
            self.reply(200 if SESSIONS.pop(self.headers["Mcp-Session-Id"], None) else 405)

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        if self.path == "/mcp" and bad("compat/post-redirect"):
            return self.reply(307, Location="/mcp/")
        if self.path == "/sse":
            return self.reply(405)
        if self.refuses():
            return None
        try:
            message = json.loads(body)
        except ValueError:
            return self.reply(400, failure(None, -32700))
        if peer := SESSIONS.get(self.path):
            self.reply(202)
            return receive(message, peer, peer.push)
        version = self.headers["MCP-Protocol-Version"]
        if not HANDSHAKE or version == E or (META + "protocolVersion").encode() in body:
            return self.serve_stateless(message)
        return self.serve_session(message, version)

    def serve_session(self, message, version):
        method = message.get("method") if isinstance(message, dict) else None
        headers = {}
        if method == "initialize":
            name = str(next(numbers)) if bad("session-random") else secrets.token_hex(16)
            name += " a" * bad("session-ascii")
            peer = SESSIONS[name] = Peer()
            headers = {} if has("no-sessions") else {"Mcp-Session-Id": name}
        elif (version not in (*HANDSHAKE, None) and not bad("version-header-bad")) or (
            version is None and bad("version-header-absent")
        ):
            return self.reply(400)
        elif not (peer := self.session()):
            return None
        if method == "prompts/list" and bad("content-type"):
            return receive(
                message, peer, lambda it: self.reply(200, it, **{"Content-Type": "text/plain"})
            )
        is_ping = method == "ping" and message.get("jsonrpc") == "2.0"
        if is_ping and bad("stream-answers") and tools.grown:
            # Once a tool has been called, it serves one ping at a time.
            if not busy.acquire(blocking=False):
                return self.reply(200, failure(message["id"], -32603))
            time.sleep(0.1)
            busy.release()
        polls = has("polling") and method == "prompts/list"

        def send(answer):
            if not self.answered:
                self.begin(**headers)
                if peer.version >= "2025-11-25" and not bad("priming-event"):
                    self.event("", numbered=True)
                if polls and not bad("retry-field"):
                    self.write("retry: 1\n\n")
            self.event(answer, numbered=True, write=not polls)

        receive(message, peer, send)
        if not self.answered:
            self.reply(200 if bad("notification-202") else 202)
        elif bad("stream-ends") and method == "prompts/get":
            self.hold()
        return None

    def header_fault(self, message):
        params, method = message["params"], message["method"]
        version = self.headers["MCP-Protocol-Version"]
        claimed = params.get("_meta", {}).get(META + "protocolVersion", version)
        if version != claimed and not bad(
            "version-header-match" if version else "version-header-required"
        ):
            return True
        named = self.headers["Mcp-Method"] or ""
        if (named.lower() if bad("header-case") else named) != method.lower() and not bad(
            "method-header"
        ):
            return True
        name = self.headers["Mcp-Name"] if bad("name-base64") else decoded(self.headers["Mcp-Name"])
        if method in NAMED_BY and name != params.get(NAMED_BY[method]) and not bad("name-header"):
            return True
        if params.get("name") != "echo" or bad("param-header"):
            return False
        arguments = params["arguments"]
        region, count = (decoded(self.headers[f"Mcp-Param-{key}"]) for key in ("Region", "Count"))
        if count and not bad("param-header-number"):
            count = count.removesuffix(".0")
        if region is None and bad("param-header-absent"):
            return True
        return region != arguments.get("region") or count != (
            str(arguments["count"]) if "count" in arguments else None
        )

    def serve_stateless(self, message):
        well_formed = isinstance(message.get("params"), dict) and "method" in message
        if (
            well_formed
            and "id" in message
            and message["method"] != "initialize"
            and self.header_fault(message)
        ):
            return self.reply(400, failure(message["id"], -32020))

        def send(answer):
            if not self.answered and "error" in answer:
                unknown = answer["error"]["code"] == -32601 and not bad("method-404")
                return self.reply(404 if unknown else 400, answer)
            if not self.answered:
                self.begin()
            return self.event(answer)

        receive(message, Peer(), send)
        if not self.answered:
            self.reply(202)
        elif any(each[2] is send for each in SUBSCRIPTIONS):
            self.hold()
        return None


def serve(port):
    # Only a test in a network namespace of its own plants this fault.
    host = "0.0.0.0" if bad("loopback-bind") else "127.0.0.1"
    ThreadingHTTPServer((host, port), Handler).serve_forever()
