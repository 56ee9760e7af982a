"""The one way out for a server's traffic: a network namespace on Linux, else a proxy."""

from __future__ import annotations

import asyncio
import contextlib
import os
import socket
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Sequence
from typing import Literal
from urllib.parse import urlsplit

from msgspec import Struct
from msgspec.structs import replace

from mcpeak.errors import McpeakError
from mcpeak.formats.scratch import scratch_folder
from mcpeak.record.connections import (
    CHUNK_BYTES,
    Caught,
    is_allowed,
    is_tls,
    pass_through,
    peek,
    readable,
    reset_on_close,
)
from mcpeak.record.names import Names
from mcpeak.wire.server import Server
from mcpeak.wire.spawn import Launch
from mcpeak.wire.target import port_of

Mode = Literal["namespace", "proxy"]

_PROGRAM = (sys.executable, "-I", "-S", os.path.join(os.path.dirname(__file__), "namespace.py"))
_LOGGED_BYTES = 64 * 1024
_REQUEST_SECONDS = 2.0
_PAUSE_SECONDS = 0.03
_FORBIDDEN = b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\nConnection: close\r\n\r\n"
_NAMESPACE_HINT = (
    "It needs user namespaces (on Ubuntu: sysctl kernel.apparmor_restrict_unprivileged_userns=0) "
    "and the kernel's nft_tproxy and nft_socket modules. "
    "A recording can do without, less safely, by --outbound-proxy."
)


class IsolationFailed(McpeakError):
    code = "EXTERNAL_SESSION_FAILED"

    def __init__(self, reason: str) -> None:
        super().__init__(f"Cannot make a network namespace: {reason}.", hint=_NAMESPACE_HINT)


class NetEvent(Struct, frozen=True):
    """`time` is the wall clock's. A "send" holds plain text that went into a connection."""

    time: float
    kind: Literal["lookup", "connect", "send"]
    host: str
    port: int
    allowed: bool
    sent: bytes = b""


class Gateway:
    """Passes connections to `allowed` hosts through (None allows all), and refuses the rest.

    `refusal` answers a refused plain-text request. `intercept` is offered each connection first,
    and says whether it took it. `folder` holds files that the server must be able to read.
    """

    def __init__(self, scratch: str, mode: Mode) -> None:
        self.mode = mode
        self.allowed: Sequence[str] | None = None
        self.on_event: list[Callable[[NetEvent], None]] = []
        self.refusal: Callable[[NetEvent, bytes], bytes] = lambda *_: _FORBIDDEN
        self.intercept: Callable[[Caught], Awaitable[bool]] | None = None
        self.failure: IsolationFailed | None = None
        self.folder = os.path.join(scratch, "public")
        self._scratch = scratch
        self._names = Names()
        self._tasks: set[asyncio.Task[None]] = set()
        self._resolv_conf = os.path.join(self.folder, "resolv.conf")
        os.mkdir(self.folder)
        with open(self._resolv_conf, "w", encoding="ascii") as file:
            file.write("nameserver 127.0.0.1\n")

    def allows(self, host: str, port: int) -> bool:
        return self.allowed is None or is_allowed(self.allowed, host, port)

    def log(self, caught: Caught, sent: bytes | None = None) -> NetEvent:
        kind: Literal["connect", "send"] = "connect" if sent is None else "send"
        allowed = self.allows(caught.host, caught.port)
        return self._tell(
            NetEvent(time.time(), kind, caught.host, caught.port, allowed, sent or b"")
        )

    def _tell(self, event: NetEvent) -> NetEvent:
        for listener in self.on_event:
            listener(event)
        return event

    async def wrap(self, launch: Launch) -> Launch:
        if _PROGRAM[-1] in launch.argv:
            return launch
        return self._in_namespace(launch) if self.mode == "namespace" else self._by_proxy(launch)

    def _in_namespace(self, launch: Launch) -> Launch:
        ours, theirs = socket.socketpair()
        door, host, port = "", "", 0
        if launch.url:
            url = urlsplit(launch.url)
            door = os.path.join(self._scratch, os.urandom(4).hex())
            host = "::1" if url.hostname == "::1" else "localhost"
            host = url.hostname if url.hostname and url.hostname.startswith("127.") else host
            port = port_of(launch.url)
        serving = self._start(self._serve_namespace(ours), ours)
        loop = asyncio.get_running_loop()

        def cleanup() -> None:
            theirs.close()
            self._hear_failure(ours)
            if not loop.is_closed():
                loop.call_soon_threadsafe(serving.cancel)
            if launch.cleanup:
                launch.cleanup()

        arguments = (str(theirs.fileno()), self._resolv_conf, door, host, str(port))
        return replace(
            launch,
            argv=(*_PROGRAM, *arguments, *launch.argv),
            unix_socket=door or launch.unix_socket,
            pass_fds=(*launch.pass_fds, theirs.fileno()),
            cleanup=cleanup,
        )

    def _hear_failure(self, control: socket.socket) -> None:
        with contextlib.suppress(OSError):
            if reason := control.recv(1000, socket.MSG_PEEK | socket.MSG_DONTWAIT).strip(b"\0"):
                self.failure = IsolationFailed(reason.decode(errors="replace"))

    async def _serve_namespace(self, control: socket.socket) -> None:
        await readable(control)
        self._hear_failure(control)
        descriptors = socket.recv_fds(control, 1000, 3)[1]
        if not descriptors:
            return
        with contextlib.ExitStack() as stack:
            sockets = [stack.enter_context(socket.socket(fileno=each)) for each in descriptors]
            for each in sockets:
                each.setblocking(False)
            async with asyncio.TaskGroup() as group:
                group.create_task(self._answer_lookups(sockets[0]))
                for listener in sockets[1:]:
                    group.create_task(self._accept(listener))

    async def _answer_lookups(self, server: socket.socket) -> None:
        while True:
            await readable(server)
            with contextlib.suppress(OSError):
                query, asker = server.recvfrom(4096)
                if answered := self._names.answer(query):
                    name, reply = answered
                    hosts = [pattern.partition(":")[0] for pattern in self.allowed or ()]
                    allowed = self.allowed is None or is_allowed(hosts, name, 0)
                    self._tell(NetEvent(time.time(), "lookup", name, 0, allowed))
                    server.sendto(reply, asker)

    def _by_proxy(self, launch: Launch) -> Launch:
        listener = socket.create_server(("127.0.0.1", 0), backlog=1024)
        listener.setblocking(False)
        self._start(self._accept(listener), listener)
        port = listener.getsockname()[1]
        url = f"http://127.0.0.1:{port}"
        names = {"http_proxy": url, "https_proxy": url, "all_proxy": url, "no_proxy": ""}
        java = [launch.env.get("JAVA_TOOL_OPTIONS", ""), "-Dhttp.nonProxyHosts="]
        java += [f"-D{s}.proxyHost=127.0.0.1 -D{s}.proxyPort={port}" for s in ("http", "https")]
        env = launch.env | names | {name.upper(): value for name, value in names.items()}
        env |= {"NODE_USE_ENV_PROXY": "1", "JAVA_TOOL_OPTIONS": " ".join(java).strip()}
        return replace(launch, env=env)

    async def _accept(self, listener: socket.socket) -> None:
        loop = asyncio.get_running_loop()
        while True:
            try:
                connection, _ = await loop.sock_accept(listener)
            except OSError:
                # Out of descriptors, perhaps; the server's attempt waits in the backlog.
                await asyncio.sleep(0.1)
            else:
                self._start(self._serve(connection), connection)

    def _start(self, work: Coroutine[None, None, None], owned: socket.socket) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        task.add_done_callback(lambda _: owned.close())
        return task

    async def _serve(self, connection: socket.socket) -> None:
        try:
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if self.mode == "proxy":
                caught = await _proxied(connection)
            else:
                address, port = connection.getsockname()[:2]
                caught = Caught(connection, self._names.host_at(address), port)
            event = self.log(caught)
            if self.intercept and await self.intercept(caught):
                return
            if event.allowed:
                await pass_through(caught, self._logger(caught))
            else:
                await self._refuse(caught, event)
        except (OSError, ValueError):
            reset_on_close(connection)

    def _logger(self, caught: Caught) -> Callable[[bytes], None]:
        left = _LOGGED_BYTES

        def log_sent(data: bytes) -> None:
            nonlocal left
            if left == _LOGGED_BYTES and is_tls(data):
                left = 0
            if left > 0:
                self.log(caught, data[:left])
                left -= len(data)

        return log_sent

    async def _refuse(self, caught: Caught, event: NetEvent) -> None:
        request, patience = b"", _REQUEST_SECONDS
        while len(request) < _LOGGED_BYTES and (data := await peek(caught.socket, patience)):
            if not request and is_tls(data):
                break
            request += caught.socket.recv(CHUNK_BYTES)
            patience = _PAUSE_SECONDS
        if not request:
            raise ConnectionRefusedError
        self.log(caught, request[:_LOGGED_BYTES])
        await asyncio.get_running_loop().sock_sendall(caught.socket, self.refusal(event, request))

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)


async def _proxied(connection: socket.socket) -> Caught:
    """Open the tunnel that a proxy's client asks for. A plain request is left unread."""
    method, target, *_ = (await peek(connection) or b"").decode("latin-1").split(" ", 2)
    url = urlsplit(f"//{target}" if method == "CONNECT" else target)
    if not url.hostname:
        raise ValueError("not a request to a proxy")
    if method == "CONNECT":
        loop, head = asyncio.get_running_loop(), b""
        while not head.endswith(b"\r\n\r\n"):
            head += (byte := await loop.sock_recv(connection, 1))
            if not byte or len(head) > CHUNK_BYTES:
                raise ValueError("an unfinished request")
        await loop.sock_sendall(connection, b"HTTP/1.1 200 OK\r\n\r\n")
    return Caught(connection, url.hostname, url.port or 80)


_gateways: dict[Server, Gateway] = {}


@contextlib.asynccontextmanager
async def gateway_for(server: Server, mode: Mode | None = None) -> AsyncIterator[Gateway]:
    """The server's gateway. The sandbox and a recording share one, as a process has one network."""
    if server in _gateways:
        yield _gateways[server]
        return
    with scratch_folder() as scratch:
        mode = mode or ("namespace" if sys.platform == "linux" else "proxy")
        gateway = _gateways[server] = Gateway(scratch, mode)
        try:
            yield gateway
        except McpeakError:
            if gateway.failure is None:
                raise
        finally:
            del _gateways[server]
            await gateway.close()
        if gateway.failure:
            raise gateway.failure


_problem: list[str | None] = []


async def namespace_problem() -> str | None:
    """Why this machine cannot give a server a namespace, if it cannot."""
    if sys.platform != "linux":
        return "only Linux has network namespaces"
    if not _problem:
        ours, theirs = socket.socketpair()
        with ours:
            with theirs:
                arguments = (str(theirs.fileno()), os.devnull, "", "", "0")
                probe = await asyncio.create_subprocess_exec(
                    *_PROGRAM, *arguments, pass_fds=[theirs.fileno()]
                )
            failed = await probe.wait()
            _problem.append((ours.recv(1000).decode() or "the probe failed") if failed else None)
    return _problem[0]
