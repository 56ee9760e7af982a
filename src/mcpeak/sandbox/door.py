"""The way in to an HTTP server whose container has no network: a relay inside, per connection."""

from __future__ import annotations

import contextlib
import socket
import subprocess
import threading

from mcpeak.wire.target import port_of

_POLL_SECONDS = 0.1
# In the runtime that the image is sure to have. Each ends when either side does.
_NODE = """const link = require("net").connect(+process.argv[1], "localhost", () => {
  process.stdin.on("end", () => process.exit()).pipe(link).pipe(process.stdout);
});
link.on("end", () => process.stdout.write("", () => process.exit()));"""
_PYTHON = """import os, select, socket, sys
link = socket.create_connection(("localhost", int(sys.argv[1])))
out = open(1, "wb")
while data := os.read(source := select.select([0, link.fileno()], [], [])[0][0], 65536):
    link.sendall(data) if source == 0 else (out.write(data), out.flush())"""


class Door:
    """The socket at `path` appears once the server listens. `enter` runs a command beside it."""

    def __init__(self, path: str, url: str, enter: tuple[str, ...], *, node: bool) -> None:
        relay = ("node", "-e", _NODE) if node else ("python", "-c", _PYTHON)
        self._command = (*enter, *relay, str(port_of(url)))
        self._path = path
        self._closed = threading.Event()
        threading.Thread(target=self._serve, daemon=True).start()

    def close(self) -> None:
        self._closed.set()

    def _relay(self, stream: int) -> subprocess.Popen[bytes]:
        quiet = subprocess.DEVNULL
        return subprocess.Popen(self._command, stdin=stream, stdout=stream, stderr=quiet)

    def _serve(self) -> None:
        while self._relay(subprocess.DEVNULL).wait():
            if self._closed.wait(_POLL_SECONDS):
                return
        relays: list[subprocess.Popen[bytes]] = []
        with (
            contextlib.suppress(OSError),
            socket.create_server(self._path, family=socket.AF_UNIX) as door,
        ):
            door.settimeout(_POLL_SECONDS)
            while not self._closed.is_set():
                with contextlib.suppress(TimeoutError), door.accept()[0] as connection:
                    relays.append(self._relay(connection.fileno()))
                relays = [relay for relay in relays if relay.poll() is None]
        for relay in relays:
            relay.kill()
            relay.wait()
