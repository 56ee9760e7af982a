"""MCP's lifecycle in both eras, as a handler around a `Service`.

Every request ends in one reply, or in none if it is cancelled or the service leaves it
unanswered. Nothing that a client sends raises.
"""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable, Sequence

from mcpeak.values import Json, JsonObject, as_object, as_text, encode
from mcpeak.wire import messages
from mcpeak.wire.messages import INVALID_PARAMS, INVALID_REQUEST, RequestId, id_of, success
from mcpeak.wire.revisions import REVISIONS, Revision
from mcpeak.wire.serving.admission import Admission
from mcpeak.wire.serving.handler import Conversation, Outlet
from mcpeak.wire.serving.results import shape
from mcpeak.wire.serving.service import Refusal, Request, Result, Service, Unanswered
from mcpeak.wire.serving.subscriptions import EVERY_LIST, Subscription, without_announcements

# Takes a reply and its HTTP status.
Deliver = Callable[[bytes, int], None]

_SUBSCRIBING = ("resources/subscribe", "resources/unsubscribe")
_HANDSHAKE_ONLY = ("initialize", "ping", "logging/setLevel", *_SUBSCRIBING)
_STATELESS_ONLY = ("server/discover", "subscriptions/listen")


class Responder:
    """A `Handler`. It speaks `revisions`, or all where there are none."""

    def __init__(self, service: Service, revisions: Sequence[str] = ()) -> None:
        self.service = service
        self.admission = Admission(service.param_headers, revisions or tuple(REVISIONS))
        self.subscriptions: set[Subscription] = set()
        # Without sessions, a cancellation comes in another POST than its request.
        self.posted: dict[RequestId, set[asyncio.Future[JsonObject]]] = {}

    def __call__(self, outlet: Outlet) -> Conversation:
        return _Session(self, outlet)

    def list_changed(self, kind: str) -> None:
        """Announce a change of "tools", "prompts" or "resources"."""
        for subscription in list(self.subscriptions):
            subscription.list_changed(kind)

    def resource_updated(self, uri: str) -> None:
        for subscription in list(self.subscriptions):
            subscription.resource_updated(uri)


class _Session(Conversation):
    def __init__(self, responder: Responder, outlet: Outlet) -> None:
        super().__init__(outlet)
        self._responder = responder
        self._service = responder.service
        self._agreed: Revision | None = None
        self._subscription: Subscription | None = None
        self._pending: dict[RequestId, tuple[Request, asyncio.Future[JsonObject]]] = {}
        self._batches: set[asyncio.Future[Json]] = set()
        self._listens: dict[asyncio.Future[JsonObject], Subscription] = {}

    def receive(self, message: Json, raw: bytes) -> None:
        if type(message) is list:
            self._receive_batch(message)
        else:
            self._take(message, self.outlet.reply)

    def _receive_batch(self, batch: list[Json]) -> None:
        try:
            revision = self._responder.admission.settled(self.outlet.headers, self._agreed)
        except Refusal:
            revision = None
        if not (batch and revision and revision.batches):
            refusal = "Invalid request: only 2025-03-26 has batches, and none may be empty."
            self.outlet.refuse(None, INVALID_REQUEST, refusal)
            return
        replies: list[bytes] = []

        def send(waited: asyncio.Future[Json] | None = None) -> None:
            if waited:
                self._batches.discard(waited)
            if replies:
                self.outlet.reply(b"[%b]" % b",".join(replies))

        started = [self._take(message, lambda raw, _: replies.append(raw)) for message in batch]
        if slow := [work for work in started if work]:
            waiting = asyncio.gather(*slow, return_exceptions=True)
            self._batches.add(waiting)
            waiting.add_done_callback(send)
        else:
            send()

    def _take(self, message: Json, deliver: Deliver) -> asyncio.Future[JsonObject] | None:
        request_id = id_of(message)
        try:
            if not self._is_request(as_object(message), request_id) or request_id is None:
                return None
            admission, outlet = self._responder.admission, self.outlet
            revision = admission.revision_of(message, outlet.headers, self._agreed)
            params = message.get("params") or {}
            request = Request(request_id, message["method"], params, revision, outlet)
            result = self._route(request)
            if not isinstance(result, dict):
                return self._follow(request, result, deliver)
            deliver(self._reply(request, result), 200)
        except Exception as error:
            _report(request_id, error, deliver)
        return None

    def _is_request(self, message: JsonObject, request_id: RequestId | None) -> bool:
        """Acts on a notification, passes over a response, and refuses what is neither."""
        method, params = message.get("method"), message.get("params")
        if method is None and ("result" in message or "error" in message):
            return False
        if message.get("jsonrpc") != "2.0" or type(method) is not str:
            raise _invalid('a message is an object with "jsonrpc": "2.0" and a method')
        if "id" not in message:
            self._hear(method, as_object(params))
            return False
        if request_id is None or request_id in self._pending:
            raise _invalid("an id is a string or an integer that is not in use")
        if params is not None and type(params) is not dict:
            code = INVALID_PARAMS if type(params) is list else INVALID_REQUEST
            raise Refusal(code, "params must be an object.", status=400)
        return True

    def _hear(self, method: str, params: JsonObject) -> None:
        if method == "notifications/initialized" and self._subscription:
            self._responder.subscriptions.add(self._subscription)
        target = id_of(params, "requestId")
        if method != "notifications/cancelled" or target is None:
            return
        if target in self._pending:
            self._pending[target][1].cancel()
        elif self.outlet.headers is not None:
            # Where two clients use that id at once, there is no telling whose is meant.
            posted = self._responder.posted.get(target, ())
            if len(posted) == 1:
                next(iter(posted)).cancel()

    def _route(self, request: Request) -> Result:
        method = request.method
        if method in (_HANDSHAKE_ONLY if request.revision.stateless else _STATELESS_ONLY):
            raise request.unknown()
        match method:
            case "initialize":
                return self._initialize(request.revision)
            case "ping":
                return {}
            case "server/discover":
                versions = self._responder.admission.stateless
                return {"supportedVersions": versions, **self._offer(self._service.capabilities)}
            case "subscriptions/listen":
                return self._listen(request)
        if method in _SUBSCRIBING:
            return self._subscribe(request)
        return self._service.handle(request)

    def _offer(self, capabilities: JsonObject) -> JsonObject:
        text = self._service.instructions
        return {"capabilities": capabilities, **({"instructions": text} if text else {})}

    def _initialize(self, revision: Revision) -> JsonObject:
        capabilities = self._service.capabilities
        if self.outlet.headers is None:
            self._agreed = revision
            self._subscription = self._subscription or Subscription(
                self.outlet, EVERY_LIST, capabilities
            )
        else:
            capabilities = without_announcements(capabilities)
        identity = {"protocolVersion": revision.name, "serverInfo": self._service.info}
        return identity | self._offer(capabilities)

    def _subscribe(self, request: Request) -> JsonObject:
        if not (self._subscription and self._subscription.takes_uris):
            raise request.unknown()
        if not (uri := as_text(request.params.get("uri"))):
            raise Refusal(INVALID_PARAMS, f"{request.method} needs a uri.")
        if request.method == "resources/subscribe":
            self._subscription.uris.add(uri)
            self._service.watch({uri})
        else:
            self._subscription.uris.discard(uri)
        return {}

    def _listen(self, request: Request) -> Result:
        if type(wanted := request.params.get("notifications")) is not dict:
            raise Refusal(INVALID_PARAMS, "subscriptions/listen needs a notifications object.")
        subscription = Subscription(self.outlet, wanted, self._service.capabilities, request.id)
        self._service.watch(subscription.uris)
        subscription.acknowledge()
        ending: asyncio.Future[JsonObject] = asyncio.get_running_loop().create_future()
        self._listens[ending] = subscription
        self._responder.subscriptions.add(subscription)
        return ending

    def _follow(
        self, request: Request, result: Awaitable[JsonObject], deliver: Deliver
    ) -> asyncio.Future[JsonObject]:
        work, posted = asyncio.ensure_future(result), self._responder.posted
        self._pending[request.id] = request, work
        if self._outlives_outlet(request):
            posted.setdefault(request.id, set()).add(work)

        def conclude(_: object) -> None:
            del self._pending[request.id]
            if subscription := self._listens.pop(work, None):
                self._responder.subscriptions.discard(subscription)
            if self._outlives_outlet(request):
                posted[request.id].discard(work)
                if not posted[request.id]:
                    del posted[request.id]
            try:
                if not work.cancelled():
                    deliver(self._reply(request, work.result()), 200)
            except Exception as error:
                _report(request.id, error, deliver)

        work.add_done_callback(conclude)
        return work

    def _outlives_outlet(self, request: Request) -> bool:
        """Before the stateless revisions, a closed POST does not cancel its request."""
        return self.outlet.headers is not None and not request.revision.stateless

    def _reply(self, request: Request, result: JsonObject) -> bytes:
        shaped = shape(result, request.method, request.revision, self._service.info)
        return encode(success(request.id, shaped))

    @property
    def busy(self) -> bool:
        return bool(self._pending or self._batches)

    async def settled(self) -> None:
        while self.busy:
            await asyncio.wait([*self._batches, *(work for _, work in self._pending.values())])

    def wind_down(self) -> None:
        for request, work in self._pending.values():
            if work in self._listens and not work.done():
                work.set_result(self._listens[work].tag)
            elif request.endless:
                work.cancel()

    def close(self) -> None:
        if self._subscription:
            self._responder.subscriptions.discard(self._subscription)
        for request, work in self._pending.values():
            if request.endless or not self._outlives_outlet(request):
                work.cancel()


def _invalid(rule: str) -> Refusal:
    return Refusal(INVALID_REQUEST, f"Invalid request: {rule}.", status=400)


def _report(request_id: RequestId | None, error: Exception, deliver: Deliver) -> None:
    if isinstance(error, Unanswered):
        return
    if not isinstance(error, Refusal):
        error = Refusal(messages.INTERNAL_ERROR, f"Internal error: {type(error).__name__}.")
    deliver(error.frame(request_id), error.status)
