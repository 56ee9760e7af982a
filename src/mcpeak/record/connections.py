"""A connection that the server made, and the plain things that can be done with one."""

from __future__ import annotations

import asyncio
import contextlib
import socket
import struct
import sys
from collections.abc import Awaitable, Callable, Iterable
from fnmatch import fnmatchcase

from msgspec import Struct

CHUNK_BYTES = 65536
_LINGER_NOT = struct.pack("hh" if sys.platform == "win32" else "ii", 1, 0)
_LOOPBACK = ("localhost", "127.0.0.1", "::1")


class Caught(Struct):
    """`host` is the name that the server looked up, or else the address that it dialled."""

    socket: socket.socket
    host: str
    port: int

    @property
    def is_loopback(self) -> bool:
        return self.host in _LOOPBACK

    @property
    def authority(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def is_allowed(patterns: Iterable[str], host: str, port: int) -> bool:
    """A pattern is a host, perhaps with `*`, and perhaps with a port."""
    hosts = _LOOPBACK if host in _LOOPBACK else (host,)
    forms = [form for name in hosts for form in (name, f"{name}:{port}")]
    return any(
        fnmatchcase(form, pattern.lower().replace("[", "").replace("]", ""))
        for pattern in patterns
        for form in forms
    )


def is_tls(opening: bytes) -> bool:
    return opening.startswith(b"\x16")


async def readable(source: socket.socket) -> None:
    loop, ready = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(source, ready.set)
    try:
        await ready.wait()
    finally:
        loop.remove_reader(source)


async def peek(source: socket.socket, seconds: float | None = None) -> bytes | None:
    """The first bytes, left unread; None if the peer is silent for `seconds`."""
    with contextlib.suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            while True:
                with contextlib.suppress(BlockingIOError):
                    return source.recv(CHUNK_BYTES, socket.MSG_PEEK)
                # Windows' event loop cannot wait for a socket without reading it.
                await (asyncio.sleep(0.002) if sys.platform == "win32" else readable(source))
    return None


def reset_on_close(connection: socket.socket) -> None:
    with contextlib.suppress(OSError):
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _LINGER_NOT)


async def first_of(*work: Awaitable[object]) -> int:
    """Run all until one ends, and give its position. Its exception is raised."""
    tasks = [asyncio.ensure_future(each) for each in work]
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        winner = next(task for task in tasks if task.done())
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    winner.result()
    return tasks.index(winner)


async def pass_through(caught: Caught, on_sent: Callable[[bytes], None]) -> None:
    """Join the connection to its real destination, until both ends have finished."""
    loop = asyncio.get_running_loop()
    reader, writer = await asyncio.open_connection(caught.host, caught.port)

    async def outwards() -> None:
        with contextlib.suppress(OSError):
            while data := await loop.sock_recv(caught.socket, CHUNK_BYTES):
                on_sent(data)
                writer.write(data)
                await writer.drain()
            writer.write_eof()
            return
        writer.close()

    sending = asyncio.create_task(outwards())
    try:
        while data := await reader.read(CHUNK_BYTES):
            await loop.sock_sendall(caught.socket, data)
        caught.socket.shutdown(socket.SHUT_WR)
        await sending
    finally:
        sending.cancel()
        writer.close()
        await asyncio.wait([sending])
