"""One revision's conversation with the server, as its probes see it."""

from __future__ import annotations

import asyncio
from collections import Counter
from collections.abc import Awaitable, Callable, Coroutine
from functools import wraps
from typing import TYPE_CHECKING, Any, TypeVar, cast

from mcpeak.conform.outcome import Outcome
from mcpeak.conform.passive import Watch
from mcpeak.conform.requirement import Fault, NotApplicable, Untested
from mcpeak.conform.seen import is_message
from mcpeak.errors import CallTimeout, HttpFailure, SessionLost
from mcpeak.formats.catalog import Catalog
from mcpeak.limits import LIST_ITEMS, MESSAGE_BYTES, MIB
from mcpeak.options.conform import ConformOptions
from mcpeak.probing.repeat import option_flags
from mcpeak.probing.subject import Subject
from mcpeak.values import Json, JsonObject, as_object
from mcpeak.wire.answers import Answers
from mcpeak.wire.client import Client, Listing
from mcpeak.wire.connection import Call
from mcpeak.wire.exchange import Exchange, HeaderChanges
from mcpeak.wire.headers import METHOD
from mcpeak.wire.messages import Frame, Reply, parts_of
from mcpeak.wire.revisions import rules_of
from mcpeak.wire.room import Room

if TYPE_CHECKING:
    from mcpeak.wire.streamable import StreamableTransport

T = TypeVar("T")
INVENTED = "mcpeak-no-such-name"
INVENTED_VERSION = "1999-01-01"
FUTURE_VERSION = "2099-01-01"
# How long something that is due at once may lag behind a later request's reply.
GRACE_SECONDS = 1.0
# The same for a refusal that may have to look something up first.
_LOOKUP_SECONDS = 4.0
_QUIET_SECONDS = 0.2
_FRAMES_KEPT = 20_000
_FEATURES = ("tools", "prompts", "resources", "completions")


def once(work: Callable[[Session], Coroutine[Any, Any, T]]) -> Callable[[Session], Awaitable[T]]:
    """For traffic that several rules judge. It is sent again only if another's crash spoilt it."""

    @wraps(work)
    def shared(session: Session) -> Awaitable[T]:
        if work in session.fatal:
            raise Untested("its probe ends the server, which is reported elsewhere")
        if work not in session.shared:
            session.shared[work] = asyncio.create_task(work(session))
        return session.shared[work]

    return shared


def is_undeclared(method: str, capabilities: JsonObject) -> bool:
    """Whether a method belongs to a feature that the server does not claim."""
    feature = method.partition("/")[0].replace("completion", "completions")
    return feature in _FEATURES and feature not in capabilities


class Session:
    """`frames` holds what the server has sent, and `opening` how it met our first requests.

    The `newest` session of a run is the one that may use a tool's few permitted calls.
    """

    client: Client
    watch: Watch

    def __init__(self, subject: Subject, revision: str) -> None:
        self.subject = subject
        self.ledger = subject.ledger
        self.options = subject.settings.of(ConformOptions)
        self.revision = revision
        self.stateless = rules_of(revision).stateless
        self.plainest = "server/discover" if self.stateless else "ping"
        self.newest = False
        self.thorough = False
        self.bargains = False
        self.pings_early = True
        self.borrowed = False
        self.alone = True
        self.errors_lack_ids = False
        self.catalog = Catalog()
        self.listings: dict[str, Listing] = {}
        self.frames: list[Frame] = []
        self.opening: dict[str, Outcome] = {}
        # The run's session with a handshake, whose reply to `initialize` saves this one a launch.
        self.sibling: Session | None = None
        self.greeted: asyncio.Future[Outcome | None] = asyncio.get_running_loop().create_future()
        self.early: list[JsonObject] = []
        self.shared: dict[object, asyncio.Task[Any]] = {}
        self.fatal: set[object] = set()
        self.restarted = False
        self.others: list[Client] = []
        self.first_call = 0
        self.discover_fate: str | None = None
        self.spent: Counter[str] = Counter()
        self.crashes: list[Fault] = []
        self.room_for_replies = Room(2 * LIST_ITEMS, MESSAGE_BYTES)
        self._awaited: Call | None = None
        self._replies: set[int] = set()
        self._room = Room(_FRAMES_KEPT, 4 * MIB)

    @property
    def kind(self) -> str:
        return self.client.transport.kind

    @property
    def http(self) -> StreamableTransport:
        return streamable(self.client)

    def repeat(self, rule_id: str, tool: str | None) -> str:
        flags = ["--rule", rule_id, *option_flags(self.options)]
        return self.subject.repeat("conform", *flags, tool=tool, revision=self.revision)

    def needs(self, capability: str) -> JsonObject:
        if capability not in self.client.capabilities:
            raise NotApplicable(f"the server does not declare {capability}")
        return as_object(self.client.capabilities[capability])

    def needs_calls(self) -> None:
        self.needs("tools")
        if self.subject.policy.probe == "none":
            raise Untested("--probe none permits no calls")

    def keep(self, frame: Frame) -> None:
        if frame.sent or not frame.raw:
            return
        if frame.request:
            self._replies.add(hash(frame.raw))
        elif hash(frame.raw) in self._replies:
            # A reply that comes twice is one rule's matter, and answers no later probe.
            return
        if self._room.takes(len(frame.raw)):
            self.frames.append(frame)
        stray = frame.request is None and "error" in as_object(frame.message)
        if stray and self._awaited and not frame.exchange:
            self.client.connection.resolve(self._awaited.id, Reply(frame.message))

    def messages(self, start: int = 0) -> list[JsonObject]:
        parts = [part for frame in self.frames[start:] for part in parts_of(frame.message)]
        return list(filter(is_message, parts))

    def watch_client(self, client: Client, earlier: list[Frame]) -> Watch:
        watch = Watch(client, self.ledger)
        watch.every_frame, watch.repeat = True, self.repeat
        watch.on_pass = lambda rule: self.ledger.check(rule, "passed", revision=self.revision)
        for frame in earlier:
            watch.tap(frame)
        client.connection.taps.append(watch.tap)
        return watch

    async def fresh(self, answers: Answers | None = None) -> Client:
        """A client that has sent nothing. It keeps to one instance, and ends with the session."""
        if self.borrowed:
            raise Untested("the server cannot run twice at once")
        client = await self.subject.server.open(answers=answers)
        self.others.append(client)
        if client.transport.kind == "http":
            del streamable(client).endpoints[1:]
        return client

    def valid(self, client: Client | None = None) -> JsonObject:
        """The plainest request that the server must serve."""
        return (client or self.client).build(self.plainest)

    async def barrier(self, client: Client | None = None, timeout: float | None = None) -> None:
        """Any answer to a later request shows that the server has read what came before."""
        client = client or self.client
        await settled(client.send(self.valid(client), timeout=timeout))

    async def ask(
        self, method: str, params: Json = None, headers: HeaderChanges | None = None
    ) -> Outcome:
        """A valid request. It gets the whole timeout, and being slower still is no fault."""
        call = self.client.send(self.client.build(method, params), headers=headers)
        try:
            return await self.outcome(call)
        except CallTimeout as error:
            await self.barrier()
            raise Untested(f"{error.message[:-1]}; raise --timeout") from None

    async def outcome(self, call: Call) -> Outcome:
        self._awaited = call if self.errors_lack_ids else None
        try:
            return await settled(call)
        finally:
            self._awaited = None

    async def provoke(
        self,
        request: JsonObject,
        headers: HeaderChanges | None = None,
        *,
        raw: bytes | None = None,
        client: Client | None = None,
    ) -> Outcome:
        """A request that needs no work. It counts as ignored once later ones have overtaken it."""
        client = client or self.client
        call = client.send(request, headers=headers, raw=raw)
        self._awaited = call if self.alone and client is self.client else None
        try:
            await asyncio.wait([call.reply], timeout=_QUIET_SECONDS)
        finally:
            self._awaited = None
        instant = request["method"] in ("ping", "server/discover", INVENTED)
        instant |= is_undeclared(request["method"], client.capabilities)
        if not await self.arrives(call.reply, GRACE_SECONDS if instant else _LOOKUP_SECONDS):
            client.connection.forget(call)
            client.transport.abandon(call.id)
            return Outcome(Reply({}), call.exchange)
        return await settled(call)

    async def refusal(self, method: str, params: Json = None) -> Outcome:
        return await self.provoke(self.client.build(method, params))

    async def arrives(self, future: asyncio.Future[Any], grace: float = GRACE_SECONDS) -> bool:
        """For what is due at once. Only a server at fault makes this wait."""
        for pause in (0, grace):
            if not future.done():
                await self.barrier()
                await asyncio.wait([future], timeout=pause)
        return future.done()

    async def post(self, message: Json, raw: bytes | None = None) -> list[Outcome]:
        """The responses to something that is no request. For a probe that runs alone."""
        start = len(self.frames)
        exchange = self.client.post(message, raw=raw, headers=self._stand_in_headers(message))
        if exchange:
            await self.arrives(exchange.finished)
        if self.kind != "http" or not exchange:
            # Replies may be reordered, so a third round trip leaves a slow one time to come.
            for _ in range(3):
                await self.barrier()
        answers = [
            Outcome(Reply(answer), exchange)
            for frame in self.frames[start:]
            if frame.request is None and (self.kind != "http" or frame.exchange is exchange)
            for answer in parts_of(frame.message)
            if is_message(answer) and "method" not in answer
        ]
        return answers or [Outcome(Reply({}), exchange)]

    def _stand_in_headers(self, message: Json) -> HeaderChanges | None:
        """A frame without a method must be refused for itself, and not for a missing header."""
        lacks_method = self.stateless and "method" not in as_object(message)
        return {METHOD: self.plainest} if lacks_method else None

    async def opened(self, exchange: Exchange) -> Outcome:
        """The head of a response that may never end."""
        await asyncio.wait([exchange.opened], timeout=_QUIET_SECONDS)
        if not await self.arrives(exchange.opened):
            raise Untested("the server sent no response head")
        if not exchange.is_stream:
            await self.arrives(exchange.finished)
        if exchange.error and not exchange.status:
            raise exchange.error
        return Outcome(Reply({}), exchange)


def streamable(client: Client) -> StreamableTransport:
    return cast("StreamableTransport", client.transport)


async def settled(call: Call) -> Outcome:
    """Raises only where the server has gone or hangs: any HTTP response is an answer."""
    try:
        return Outcome(await call.reply, call.exchange)
    except (HttpFailure, SessionLost):
        if call.exchange is None or not call.exchange.status:
            raise
    return Outcome(Reply({}), call.exchange)
