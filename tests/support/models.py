"""A scripted language model behind an OpenAI-compatible endpoint."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append((self.path, dict(self.headers), request))
        reply = self.server.script(request)
        status, headers, body = reply if isinstance(reply, tuple) else (200, {}, _chat(reply))
        data = json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(data), **headers}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


def _chat(reply):
    if isinstance(reply, str):
        return {"choices": [{"message": {"content": reply}}]}
    name, arguments = reply
    call = {"function": {"name": name, "arguments": json.dumps(arguments)}}
    return {"choices": [{"message": {"content": None, "tool_calls": [call]}}]}


@contextmanager
def scripted_model(script):
    """`script(request)` gives text, `[tool, arguments]`, or `(status, headers, body)`.

    The server has the `flags` that name it, and the `requests` that it got.
    """
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.script, server.requests = script, []
        url = f"http://127.0.0.1:{server.server_port}/v1"
        server.flags = ["--provider", "openai", "--model", "scripted", "--base-url", url]
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
