"""A loopback origin for servers to call, which counts what reaches it."""

import gzip
import json
import ssl
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import trustme

ISSUED_TOKEN = "issued-9f8e7d6c5b4a39281706"
COOKIE = "c00kie0123456789abcdef"
PAGE_TOKEN = "eyJwYWdlIjoyLCJ4IjoxfQ.eyJvZmZzZXQiOjIwfQ.c2lnbmF0dXJl"
SHAPED = "ghp_" + "a1B2" * 9


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def answer(self):
        url = urlsplit(self.path)
        self.query = dict(parse_qsl(url.query))
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        self.server.seen.append(f"{self.command} {self.path}")
        getattr(self, "get_" + url.path.split("/")[1])()

    do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = do_HEAD = answer

    def send(self, body, status=200, **headers):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in ({"Content_Length": len(data)} | headers).items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(data)

    def get_count(self):
        self.send({"count": self.server.seen.count(self.server.seen[-1])})

    def get_echo(self):
        self.send({"method": self.command, "body": self.body.decode(), "query": self.query})

    def get_status(self):
        status = int(self.query["is"])
        self.send(b"" if status == 204 else b"plain\r\ntext", status)

    def get_moved(self):
        self.send(b"", 302, Location="/echo?from=moved")

    def get_binary(self):
        self.send(bytes(range(256)))

    def get_zipped(self):
        self.send(gzip.compress(b'{"zipped": 1.50}'), Content_Encoding="gzip")

    def get_broken(self):
        self.send(b"half", Content_Length=100)
        self.close_connection = True

    def get_events(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        self.wfile.write(b"9\r\ndata: 1\n\n\r\n")
        if "endless" in self.query:
            with suppress(OSError):
                self.rfile.read(1)
            self.close_connection = True
        else:
            self.wfile.write(b"9\r\ndata: 2\n\n\r\n0\r\n\r\n")

    def get_slow(self):
        time.sleep(float(self.query.get("seconds", 0.05)))
        self.send({"next": "cursor77"})

    def get_login(self):
        body = {"access_token": ISSUED_TOKEN, "has_password": True, "note": f"use {SHAPED}"}
        self.send(body, Set_Cookie=f"sid={COOKIE}; Path=/")

    def get_items(self):
        echoed = self.headers.get("X-Api-Key")
        more = {} if "pageToken" in self.query else {"nextPageToken": PAGE_TOKEN}
        self.send({"items": [self.query.get("pageToken", "first")], "you": echoed, **more})


class Origin(ThreadingHTTPServer):
    request_queue_size = 64

    def handle_error(self, *_):
        """A client that hangs up is part of the tests."""


@contextmanager
def origin(folder=None):
    """With a folder for its authority's certificate, it speaks TLS."""
    with Origin(("127.0.0.1", 0), Handler) as server:
        server.seen, server.flags = [], []
        server.url = f"http://localhost:{server.server_port}"
        if folder:
            authority, context = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            authority.issue_cert("localhost", "127.0.0.1").configure_cert(context)
            authority.cert_pem.write_to_path(folder / "origin.pem")
            server.socket = context.wrap_socket(
                server.socket, server_side=True, do_handshake_on_connect=False
            )
            server.url = server.url.replace("http", "https")
            server.flags = ["--env", f"SSL_CERT_FILE={folder / 'origin.pem'}"]
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
