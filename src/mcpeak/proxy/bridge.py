"""Serving a client of one era from a server of the other."""

from __future__ import annotations

import asyncio
import contextlib
from itertools import count
from math import inf

from mcpeak.errors import WireError
from mcpeak.proxy.stage import ENVELOPE, Stage
from mcpeak.proxy.upstream import Upstream
from mcpeak.values import Json, JsonObject, as_text, encode
from mcpeak.wire import messages
from mcpeak.wire.answers import Answers
from mcpeak.wire.client import Client
from mcpeak.wire.connection import Call
from mcpeak.wire.messages import (
    LOG_LEVELS,
    META_LOG_LEVEL,
    Reply,
    RequestId,
    answered_id,
    params_of,
)
from mcpeak.wire.revisions import HANDSHAKE, STATELESS
from mcpeak.wire.serving.handler import Outlet
from mcpeak.wire.serving.lifecycle import Responder
from mcpeak.wire.serving.service import Refusal, Request, Result, Service
from mcpeak.wire.serving.subscriptions import EVERY_LIST

# Tasks and extensions differ too much between the eras.
_SHARED_CAPABILITIES = ("tools", "resources", "prompts", "completions", "logging", "experimental")
_STATELESS_FIELDS = ("resultType", "ttlMs", "cacheScope")


async def open_bridge(
    upstream: Upstream, revision: str | None, capabilities: JsonObject, outlet: Outlet
) -> tuple[Stage, Client]:
    """`capabilities` are what the client, if it has a handshake, may be asked for."""
    bridge = _Bridge(outlet, capabilities)
    client = await upstream.server.connect(revision, answers=bridge)
    bridge.inner = _Translator(upstream, client, outlet).responder(outlet)
    return bridge, client


class _Bridge(Stage, Answers):
    """Turns what an `input_required` result asks for into requests to the client."""

    def __init__(self, outlet: Outlet, capabilities: JsonObject) -> None:
        super().__init__(outlet)
        self.capabilities = capabilities
        self._ids = count(1)
        self._asked: dict[RequestId, asyncio.Future[Reply]] = {}

    def receive(self, message: Json, raw: bytes) -> None:
        key = answered_id(message)
        if key is not None and key in self._asked and not self._asked[key].done():
            self._asked[key].set_result(Reply(message))
        else:
            self.inner.receive(message, raw)

    async def answer(self, method: str, params: JsonObject) -> JsonObject | None:
        if not self.capabilities:
            return None
        key = next(self._ids)
        self._asked[key] = asyncio.get_running_loop().create_future()
        self.outlet.write(encode(messages.request(key, method, params)))
        try:
            reply = await self._asked[key]
        finally:
            del self._asked[key]
        return reply.result if reply.error is None else None


class _Translator(Service):
    def __init__(self, upstream: Upstream, client: Client, outlet: Outlet) -> None:
        self._upstream, self._client, self._outlet = upstream, client, outlet
        self.info, self.instructions = client.info, client.instructions
        offered = client.capabilities
        self.capabilities = {key: offered[key] for key in _SHARED_CAPABILITIES if key in offered}
        self.responder = Responder(self, HANDSHAKE if client.stateless else STATELESS)
        self._running: dict[RequestId, Request] = {}
        self._uris: set[str] = set()
        self._listening: Call | None = None
        # Stateless HTTP repeats some arguments in headers, and the list of tools says which.
        self._mirrors = self._lacks_headers = client.stateless and client.transport.kind == "http"
        client.on_notification.append(self._hear)
        self._listen()

    def _listen(self) -> None:
        if self._listening:
            self._client.cancel(self._listening)
        uris = {"resourceSubscriptions": sorted(self._uris)} if self._uris else {}
        self._listening = self._client.listen(EVERY_LIST | uris)

    def watch(self, uris: set[str]) -> None:
        added = uris - self._uris
        self._uris |= added
        if added and self._client.stateless:
            self._listen()
        elif not self._client.stateless:
            for uri in sorted(added):
                self._client.start("resources/subscribe", {"uri": uri})

    def handle(self, request: Request) -> Result:
        if request.method != "logging/setLevel":
            return self._forward(request)
        if "logging" not in self.capabilities:
            raise request.unknown()
        if request.params.get("level") not in LOG_LEVELS:
            raise Refusal(messages.INVALID_PARAMS, "This is not a log level.")
        self._client.meta = self._client.meta | {META_LOG_LEVEL: request.params["level"]}
        return {}

    async def _forward(self, request: Request) -> JsonObject:
        client, params = self._client, dict(request.params)
        params.pop("_meta", None)
        ours = (*ENVELOPE, META_LOG_LEVEL)
        if meta := {key: held for key, held in request.meta.items() if key not in ours}:
            params["_meta"] = meta
        self._running[request.id] = request
        try:
            if request.method == "tools/call" and self._lacks_headers:
                await client.list("tools")
                self._lacks_headers = False
            reply = await client.request(request.method, params, timeout=inf)
        except WireError as error:
            raise Refusal(messages.INTERNAL_ERROR, self._upstream.explain(error.message)) from error
        finally:
            del self._running[request.id]
        if reply.error is not None:
            code = reply.code
            if request.method == "resources/read" and code == client.rules.missing_resource_code:
                code = request.revision.missing_resource_code
            raise Refusal(code, reply.text, reply.error.get("data"))
        if reply.needs_input:
            raise Refusal(messages.INTERNAL_ERROR, "The server needs input that was not given.")
        return {key: held for key, held in reply.result.items() if key not in _STATELESS_FIELDS}

    def _hear(self, message: JsonObject) -> None:
        method, params = message["method"], params_of(message)
        if method.endswith("/list_changed"):
            self._lacks_headers = self._mirrors
            self.responder.list_changed(method.split("/")[-2])
        elif method == "notifications/resources/updated":
            self.responder.resource_updated(as_text(params.get("uri")))
        elif method == "notifications/progress" or (
            method == "notifications/message" and self._wants_log(params.get("level"))
        ):
            self._outlet.write(encode(message))

    def _wants_log(self, level: Json) -> bool:
        """A stateless client hears only the logs of a request that asks for them."""
        if self._client.stateless:
            return True
        with contextlib.suppress(ValueError):
            (request,) = self._running.values()
            least = request.meta.get(META_LOG_LEVEL)
            return LOG_LEVELS.index(level) >= LOG_LEVELS.index(as_text(least))
        return False
