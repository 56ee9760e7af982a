"""A server under test: opens clients to it, and ends everything that it started."""

from __future__ import annotations

import asyncio
import contextlib
import re
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Self

from mcpeak import limits
from mcpeak.errors import (
    CallTimeout,
    ConnectionLost,
    Flooded,
    HttpFailure,
    LaunchFailed,
    NeedsServer,
    ServerExited,
    UnsupportedRevision,
    WireError,
)
from mcpeak.values import as_object
from mcpeak.wire import negotiation
from mcpeak.wire.answers import Answers
from mcpeak.wire.client import Client
from mcpeak.wire.connection import Connection, Tap
from mcpeak.wire.messages import Frame, excerpt
from mcpeak.wire.process import Process
from mcpeak.wire.revisions import HANDSHAKE, STATELESS
from mcpeak.wire.room import Opening
from mcpeak.wire.spawn import Launch, launch_of
from mcpeak.wire.stdio import StdioTransport
from mcpeak.wire.target import Target
from mcpeak.wire.transport import Transport

if TYPE_CHECKING:
    from mcpeak.wire.endpoint import Authorizer
    from mcpeak.wire.instances import Instance

Wrapper = Callable[[Launch], Awaitable[Launch]]
Watcher = Callable[[Client], Tap]

_ENV_HINT = "The server gets only a few of your variables: pass the ones it needs with --env NAME."
_INSTALL_HINT = "Install what the server imports, where its command runs, in versions that fit it."
_UNINSTALLED = r"ModuleNotFoundError|ImportError|MODULE_NOT_FOUND|Cannot find (?:module|package)"


class Server:
    """Over stdio each client has a process of its own; over HTTP they share the instances.

    Hooks, to be set before connecting: `taps` see every frame as it passes. Each of `watchers`
    makes a tap for a client once its revision is known, which first sees the opening frames of
    that era. `wrap` replaces each launch. `on_process` hears of each process, and `on_client` of
    each client, unwatched ones too. `transport` makes transports in place of the target.
    """

    def __init__(self, target: Target, *, timeout: float = limits.CALL_SECONDS) -> None:
        self.target = target
        self.timeout = timeout
        self.taps: list[Tap] = []
        self.watchers: list[Watcher] = []
        self.wrap: Wrapper | None = None
        self.on_process: list[Callable[[Process], None]] = []
        self.on_client: list[Callable[[Client], None]] = []
        self.authorizer: Authorizer | None = None
        self.transport = target.transport
        self.instances: list[Instance] = []
        self.clients: list[Client] = []
        self.newest_revision: str | None = None
        self._handshake = HANDSHAKE[-1]
        self._speaks_sse = False
        self._floods: list[str] = []
        self._starting = asyncio.Lock()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        await self.close(patient=error_type is None or issubclass(error_type, Exception))

    async def connect(
        self, revision: str | None = None, *, answers: Answers | None = None, exact: bool = True
    ) -> Client:
        """A client that is ready for requests, in `revision` or else the server's newest.

        A server that answers with another revision raises UnsupportedRevision, if `exact`.
        """
        opened: dict[Client, list[Frame]] = {}

        async def open_client() -> Client:
            opening = Opening()
            client = await self._open(answers, opening.tap)
            opened[client] = opening.frames
            return client

        client = None
        try:
            client = await self._negotiate(open_client, revision)
            if revision and exact and client.revision != revision:
                offered, client = client.revision, None
                refusal = f"The server does not speak {revision}; it offers {offered}."
                raise UnsupportedRevision(refusal, [offered])
        except WireError as error:
            raise self._launch_failure(error, opened) from None
        finally:
            for other in opened:
                if other is not client:
                    await other.close(patient=other.transport.kind != "stdio")
        del client.connection.taps[0]
        self.watch(client, [frame for frame in opened[client] if _belongs(frame, client)])
        if not client.stateless and client.answers.capabilities:
            client.listen({})
        return client

    async def open(self, *, answers: Answers | None = None) -> Client:
        """A client that has sent nothing and is not watched, for probing the opening itself."""
        return await self._open(answers, None)

    def watch(self, client: Client, earlier: list[Frame] | None = None) -> None:
        for watcher in self.watchers:
            tap = watcher(client)
            for frame in earlier or ():
                tap(frame)
            client.connection.taps.append(tap)

    async def _negotiate(
        self, open_client: Callable[[], Awaitable[Client]], revision: str | None
    ) -> Client:
        timeout = self.target.startup_timeout
        known = self.newest_revision
        if known in STATELESS and revision in (None, known):
            return await negotiation.greet_stateless(await open_client(), known or "", timeout)
        asked = self._handshake if revision is None or revision in STATELESS else revision
        try:
            if known or revision == asked or self._speaks_sse:
                return await negotiation.handshake(await open_client(), asked, timeout)
            client = await negotiation.detect_era(open_client, timeout)
        except HttpFailure as error:
            if error.status not in (400, 404, 405) or known or self._speaks_sse:
                raise
            client = await self._fall_back_to_sse(open_client, asked, error)
        except UnsupportedRevision as refusal:
            if revision or known:
                raise
            client = await self._fall_back_to_older(open_client, refusal)
        if revision != asked:
            self.newest_revision = client.revision
        return client

    async def _fall_back_to_older(
        self, open_client: Callable[[], Awaitable[Client]], refusal: UnsupportedRevision
    ) -> Client:
        """Some servers refuse a revision that they lack, where most name their own."""
        for older in reversed(HANDSHAKE[:-1]):
            if older in refusal.offered or not refusal.offered:
                with contextlib.suppress(UnsupportedRevision):
                    timeout = self.target.startup_timeout
                    client = await negotiation.handshake(await open_client(), older, timeout)
                    self._handshake = older
                    return client
        raise refusal

    async def _fall_back_to_sse(
        self, open_client: Callable[[], Awaitable[Client]], revision: str, refusal: HttpFailure
    ) -> Client:
        self._speaks_sse = True
        try:
            client = await open_client()
        except HttpFailure:
            self._speaks_sse = False
            refusal.hint = "Check the URL's path: most servers use /mcp, and older ones /sse."
            raise refusal from None
        return await negotiation.handshake(client, revision, self.target.startup_timeout)

    async def _open(self, answers: Answers | None, first_tap: Tap | None) -> Client:
        if len(self._floods) >= limits.FLOODS:
            raise Flooded(self._floods[-1])
        connection = Connection(await self._new_transport())
        connection.on_lost.append(self._note_loss)
        connection.taps = [first_tap, *self.taps] if first_tap else [*self.taps]
        client = Client(connection, self.timeout, answers)
        self.clients = [other for other in self.clients if not other.connection.closed]
        self.clients.append(client)
        for listener in self.on_client:
            listener(client)
        await connection.transport.open(connection)
        return client

    def _note_loss(self, error: WireError) -> None:
        if isinstance(error, Flooded):
            self._floods.append(error.message)

    async def _new_transport(self) -> Transport:
        if self.transport:
            return self.transport()
        if self.target.unusable:
            name, reason = self.target.name, self.target.unusable
            raise LaunchFailed(f'The server "{name}" was not started: {reason}.')
        if self.target.is_stdio:
            return StdioTransport(await self._start(launch_of(self.target)))
        if not self.target.urls:
            raise NeedsServer
        await self._start_instances()
        from mcpeak.wire.sse import SseTransport
        from mcpeak.wire.streamable import StreamableTransport

        if self.authorizer:
            for instance in self.instances:
                await self.authorizer.prepare(instance.url)
        first = self.instances[0]
        if self._speaks_sse:
            return SseTransport(first.endpoint, first.process, self.authorizer)
        endpoints = [instance.endpoint for instance in self.instances]
        return StreamableTransport(endpoints, first.process, self.authorizer)

    async def _start(self, launch: Launch) -> Process:
        process = Process(await self.wrap(launch) if self.wrap else launch)
        if launch.url:
            process.on_exit.append(lambda: self._lose_clients_of(process))
        for listener in self.on_process:
            listener(process)
        return process

    def _lose_clients_of(self, process: Process) -> None:
        if any(instance.process is process for instance in self.instances):
            for client in self.clients:
                client.transport.process = process
                client.connection.lose(ServerExited(process.status))

    async def _start_instances(self) -> None:
        from mcpeak.wire.instances import instances_of

        async with self._starting:
            self.instances = self.instances or instances_of(self.target, self._start)
            isolated = self.wrap is not None
            starts = [instance.ensure_running(isolated=isolated) for instance in self.instances]
            for outcome in await asyncio.gather(*starts, return_exceptions=True):
                if outcome:
                    raise outcome

    async def restart_instance(self, index: int = 0) -> None:
        """Replace one HTTP instance that we started. Clients stay open, and must not notice."""
        await self.instances[index].stop(patient=False)
        await self._start_instances()

    async def restart(self) -> None:
        """Kill every process that we started. The next `connect` starts new ones."""
        await self.close(patient=False)

    def _launch_failure(self, error: WireError, opened: dict[Client, list[Frame]]) -> WireError:
        failure = error
        if isinstance(error, ConnectionLost):
            failure = LaunchFailed(f"{error.message[:-1]} before it was ready.")
        elif isinstance(error, CallTimeout):
            failure = LaunchFailed(
                f"The server did not answer within {self.target.startup_timeout:g} s.",
                hint="Check that it serves MCP on this transport, or raise --startup-timeout.",
            )
        printed = [
            excerpt(frame.raw)
            for frame in next(reversed(opened.values()), [])
            if frame.problem and not frame.exchange
        ]
        failure.stderr = "\n".join([*printed, error.stderr]).strip("\n")
        if isinstance(error, ServerExited):
            failure.hint = _INSTALL_HINT if re.search(_UNINSTALLED, failure.stderr) else _ENV_HINT
        return failure

    async def close(self, *, patient: bool = True) -> None:
        clients, self.clients = self.clients, []
        instances, self.instances = self.instances, []
        try:
            await asyncio.gather(*(client.close(patient=patient) for client in clients))
        finally:
            await asyncio.gather(*(instance.stop(patient=patient) for instance in instances))


def _belongs(frame: Frame, client: Client) -> bool:
    """Whether an opening frame is part of the era that was settled on."""
    carrier = frame.exchange.request if frame.exchange else None
    request = frame.message if frame.sent else frame.request or carrier
    other_era = "initialize" if client.stateless else "server/discover"
    return as_object(request).get("method") != other_era
