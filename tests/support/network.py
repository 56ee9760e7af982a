"""Loopback ports and namespaces, and HTTP servers that live as long as a `with` block."""

import functools
import os
import socket
import subprocess
import tempfile
from contextlib import contextmanager

from tests.support.processes import stop, wait_until

# A command prefix: run in a new network namespace that has only loopback.
OFFLINE = (
    "unshare",
    "-rn",
    "sh",
    "-c",
    'PATH=$PATH:/usr/sbin ip link set lo up && exec "$@"',
    "sh",
)


@functools.cache
def can_go_offline():
    try:
        return subprocess.run([*OFFLINE, "true"], capture_output=True).returncode == 0
    except FileNotFoundError:
        return False


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def http_server(command, port, *, path="/mcp", cwd=None, env=None, timeout=60):
    """Start `command`, wait until it listens on `port`, and yield its URL."""
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(
            [str(word) for word in command],
            cwd=cwd,
            env={**os.environ, **(env or {})},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )
        try:
            wait_until(
                lambda: process.poll() is not None or is_listening(port), f"port {port}", timeout
            )
            if process.returncode is not None:
                log.seek(0)
                output = log.read().decode(errors="replace")
                raise RuntimeError(f"the server exited with {process.returncode}:\n{output}")
            yield f"http://127.0.0.1:{port}{path}"
        finally:
            stop(process)
