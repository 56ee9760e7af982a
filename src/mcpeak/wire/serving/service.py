"""What a server offers, apart from the lifecycle that `Responder` puts around it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Awaitable

from msgspec import Struct

from mcpeak.values import Json, JsonObject, as_object, compact, encode, shorten
from mcpeak.wire import messages
from mcpeak.wire.headers import ParamHeaders
from mcpeak.wire.revisions import Revision
from mcpeak.wire.serving.handler import Outlet

Result = JsonObject | Awaitable[JsonObject]


class Refusal(Exception):
    """Raised to answer with a JSON-RPC error. `status` goes with it over Streamable HTTP."""

    def __init__(self, code: int, message: str, data: Json = None, *, status: int = 200) -> None:
        super().__init__(message)
        self.code, self.message, self.data, self.status = code, message, data, status

    def frame(self, request_id: messages.RequestId | None) -> bytes:
        return encode(messages.failure(request_id, self.code, self.message, self.data))


class Unanswered(Exception):
    """Raised to end a request without a reply."""


class Request(Struct):
    """An admitted request. `endless` marks one to be dropped when the client's input ends."""

    id: messages.RequestId
    method: str
    params: JsonObject
    revision: Revision
    outlet: Outlet
    endless: bool = False

    @property
    def meta(self) -> JsonObject:
        return as_object(self.params.get("_meta"))

    def notify(self, method: str, params: Json = None) -> None:
        self.outlet.write(encode(messages.notification(method, params)))

    def progress(self, done: float, total: float) -> None:
        """Sent only where the client asked for it."""
        if type(token := self.meta.get("progressToken")) in (str, int):
            params = {"progressToken": token, "progress": done, "total": total}
            self.notify("notifications/progress", params)

    def unknown(self) -> Refusal:
        status = 404 if self.revision.stateless else 200
        message = f"Method not found: {quoted(self.method)}."
        return Refusal(messages.METHOD_NOT_FOUND, message, status=status)


class Service(ABC):
    """Gets each request but the lifecycle's own, and answers in the newest revision's forms."""

    info: JsonObject
    capabilities: JsonObject
    instructions = ""

    @abstractmethod
    def handle(self, request: Request) -> Result:
        """A result that is ready costs no task. An awaitable is cancelled with its request."""

    def watch(self, uris: set[str]) -> None:  # noqa: B027 (few services need to know)
        """A client now wants to hear of updates to these resources."""

    def param_headers(self, tool: str) -> ParamHeaders:
        """The arguments of `tool` that a stateless POST must repeat in headers."""
        return {}


def quoted(value: Json) -> str:
    """A client's value, for an error message."""
    return compact(shorten(value)) if type(value) is str else shorten(compact(value))
