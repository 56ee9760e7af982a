"""The running copies of an HTTP server: ones that we start, or ones that the user named."""

from __future__ import annotations

import asyncio
import socket
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from msgspec.structs import replace

from mcpeak.errors import LaunchFailed, ServerExited, UsageError
from mcpeak.wire.process import Process
from mcpeak.wire.spawn import Launch, launch_of
from mcpeak.wire.target import PORT_PLACEHOLDER, Target, port_of

if TYPE_CHECKING:
    from mcpeak.wire.endpoint import Endpoint

Starter = Callable[[Launch], Awaitable[Process]]


def free_port() -> int:
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        port: int = listener.getsockname()[1]
        return port


class Instance:
    def __init__(self, target: Target, url: str, start: Starter) -> None:
        self.port = free_port() if target.command and PORT_PLACEHOLDER in url else None
        self.url = self._fill(url)
        self.process: Process | None = None
        self._target = target
        self._start = start
        self._endpoint: Endpoint | None = None

    @property
    def endpoint(self) -> Endpoint:
        assert self._endpoint, "the instance has not been started"
        return self._endpoint

    def _fill(self, text: str) -> str:
        return text if self.port is None else text.replace(PORT_PLACEHOLDER, str(self.port))

    async def ensure_running(self, *, isolated: bool) -> None:
        if self._target.command and (self.process is None or self.process.status is not None):
            await self.stop(patient=False)
            await self._launch(isolated)
        if self._endpoint is None:
            self._connect(None)

    async def _launch(self, isolated: bool) -> None:
        if not isolated and await self._listens(None):
            raise LaunchFailed(
                f"Something already listens where the server should: {self.url.partition('?')[0]}",
                hint=f"Stop it, or write {PORT_PLACEHOLDER} for the port in the URL and command.",
            )
        launch = launch_of(self._target)
        argv = tuple(map(self._fill, launch.argv))
        env = {name: self._fill(value) for name, value in launch.env.items()}
        process = self.process = await self._start(
            replace(launch, argv=argv, env=env, url=self.url)
        )
        unix_socket = process.child.launch.unix_socket
        # aiohttp takes as long to import as a small server does to start.
        self._connect(unix_socket)
        deadline = asyncio.get_running_loop().time() + self._target.startup_timeout
        while not await self._listens(unix_socket):
            exited = await process.exits_within(0.02)
            if exited or asyncio.get_running_loop().time() > deadline:
                if exited:
                    await process.exited.wait()
                waited = f"The server did not listen within {self._target.startup_timeout:g} s."
                error = ServerExited(process.status) if exited else LaunchFailed(waited)
                error.stderr = process.stderr
                raise error

    def _connect(self, unix_socket: str | None) -> None:
        from mcpeak.wire.endpoint import Endpoint

        fresh = Endpoint(self.url, self._target, unix_socket)
        if self._endpoint:
            # Open clients keep the endpoint, and must reach the restarted server through it.
            self._endpoint.session = fresh.session
        else:
            self._endpoint = fresh

    async def _listens(self, unix_socket: str | None) -> bool:
        port = port_of(self.url)
        try:
            async with asyncio.timeout(1):
                if unix_socket:
                    _, writer = await asyncio.open_unix_connection(unix_socket)
                else:
                    _, writer = await asyncio.open_connection(urlsplit(self.url).hostname, port)
        except OSError:
            return False
        writer.close()
        return True

    async def stop(self, *, patient: bool = True) -> None:
        process, self.process = self.process, None
        try:
            if self._endpoint:
                await self._endpoint.session.close()
        finally:
            if process:
                await process.stop(patient=patient)


def instances_of(target: Target, start: Starter) -> list[Instance]:
    urls = target.urls
    if target.instances > 1 and not (target.command and PORT_PLACEHOLDER in urls[0]):
        raise UsageError(
            f"--instances needs a command to start, and {PORT_PLACEHOLDER} in it and in the URL.",
            hint="For example: --instances 2 --url http://127.0.0.1:{port}/mcp -- serve {port}",
        )
    if target.command and len(urls) > 1:
        raise UsageError("A server that mcpeak starts has one --url.", hint="Use --instances.")
    copies = target.instances if target.command else 1
    return [Instance(target, url, start) for url in urls for _ in range(copies)]
