"""The passive rules' tap, which every command attaches to every client.

It is on the hot path, so it only recognises traffic that no rule could object to. Whatever else
comes goes to an `Observer`, which loads the rules.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from mcpeak.conform.types import D, problem, types_of
from mcpeak.values import Json, JsonObject, as_object
from mcpeak.wire.messages import META_SERVER

if TYPE_CHECKING:
    from mcpeak.conform.seen import Observer
    from mcpeak.report.ledger import Ledger
    from mcpeak.wire.client import Client
    from mcpeak.wire.messages import Frame
    from mcpeak.wire.server import Watcher

# Results of which no rule asks more than their type.
_TYPED_ONLY = frozenset(
    "tools/call initialize server/discover ping tools/list prompts/list resources/list "
    "resources/templates/list".split()
)
_STANDARD_CODES = (-32600, -32601, -32602, -32603)


def watcher(ledger: Ledger) -> Watcher:
    return lambda client: Watch(client, ledger).tap


class Watch:
    """Follows one client. `on_pass`, where it is set, hears of each rule that a frame satisfied.

    `disturbed` says that we have sent something broken, which may draw any kind of answer.
    `since_reply` counts the server's own messages.
    """

    def __init__(self, client: Client, ledger: Ledger) -> None:
        self.client = client
        self.ledger = ledger
        self.stateless = client.stateless
        self.revision = client.rules.name if client.rules.stateless == self.stateless else D
        self.types = types_of(self.revision)
        self.on_pass: Callable[[str], None] | None = None
        self.repeat: Callable[[str, str | None], str] = lambda rule, tool: ""
        self.disturbed = False
        self.unanswered: set[Json] = set()
        # Our unanswered requests that other messages may refer to, by id.
        self.followed: dict[Json, JsonObject] = {}
        self.every_frame = False
        self.since_reply = 0
        self._known_meta: Json = {} if self.stateless else None
        self._observer: Observer | None = None

    def tap(self, frame: Frame) -> None:
        message = frame.message
        if frame.sent:
            if type(message) is not dict or message.get("jsonrpc") != "2.0":
                self.disturbed = True
            elif type(request_id := message.get("id")) in (int, str) and "method" in message:
                self.unanswered.add(request_id)
                raw = frame.raw
                if b"progressToken" in raw or b"/logLevel" in raw or b"ions/listen" in raw:
                    self.observer.follow(message)
            elif "id" in message and "result" not in message and "error" not in message:
                self.disturbed = True
        elif self.every_frame or not self._is_plain(frame):
            self.observer.judge(frame)

    @property
    def observer(self) -> Observer:
        if self._observer is None:
            from mcpeak.conform.rules import WATCHING
            from mcpeak.conform.seen import Observer

            self._observer = Observer(self, WATCHING)
        return self._observer

    def _is_plain(self, frame: Frame) -> bool:
        message, request, exchange = frame.message, frame.request, frame.exchange
        if exchange and not frame.raw:
            whole = exchange.status == 200 and exchange.content_type == "application/json"
            if "id" not in as_object(exchange.request):
                whole = exchange.status == 202 and not exchange.body
            return whole and not exchange.redirects
        if (
            request is None
            or frame.problem
            or len(message) != 3
            or (exchange and exchange.is_stream)
        ):
            return False
        if message.get("jsonrpc") != "2.0" or message["id"] in self.followed:
            return False
        if (result := message.get("result")) is None:
            error = as_object(message.get("error"))
            plain = error.get("code") in _STANDARD_CODES and type(error.get("message")) is str
        else:
            plain = self._is_plain_result(request.get("method"), result)
        if plain:
            self.unanswered.discard(message["id"])
            self.since_reply = 0
        return plain

    def _is_plain_result(self, method: Any, result: Any) -> bool:
        if type(method) is not str or method not in _TYPED_ONLY:
            return False
        if problem(result, self.types.result(method)):
            return False
        if self.stateless and result.get("resultType") != "complete":
            return False
        if method == "tools/call":
            for block in result["content"]:
                if block["type"] == "resource":
                    return False
        meta = result.get("_meta")
        if not self.stateless or (meta == self._known_meta and meta != {}):
            return True
        # The rules need to see a result without the server's name only once.
        named = type(meta) is dict and list(meta) == [META_SERVER]
        if meta is None or (named and not problem(meta, self.types.result_meta)):
            self._known_meta = meta
            return named
        return False
