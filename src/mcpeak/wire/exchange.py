"""The record of one HTTP request and its response, filled in as the response arrives."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from mcpeak.values import Json
from mcpeak.wire.framing import Event

if TYPE_CHECKING:
    import asyncio

    from mcpeak.errors import WireError

# None removes a header that would be sent otherwise.
HeaderChanges = dict[str, str | None]


class Exchange:
    """Await `opened` for the status and headers, and `finished` for the rest. Neither raises.

    `status` stays 0 where no response came, and `error` says why. Response headers have
    lower-case names. `body` keeps the start of a body, and `events` and `messages` that of an
    event stream. The connection's taps see all of it. A stream has `answered` once it has carried
    its request's reply, and has "lingered" where we closed it for going on after that.
    """

    task: asyncio.Task[None]

    def __init__(
        self,
        method: str,
        url: str,
        request_headers: dict[str, str],
        request: Json,
        loop: asyncio.AbstractEventLoop,
    ) -> None:
        self.method = method
        self.url = url
        self.request_headers = request_headers
        self.request = request
        self.status = 0
        self.headers: dict[str, str] = {}
        self.redirects: list[int] = []
        self.body = b""
        self.events: list[Event] = []
        self.last_event_id: str | None = None
        self.retry_ms: int | None = None
        self.messages: list[Json] = []
        self.answered = False
        self.ending: Literal["closed", "cut", "abandoned", "lingered"] | None = None
        self.error: WireError | None = None
        self.opened: asyncio.Future[None] = loop.create_future()
        self.finished: asyncio.Future[None] = loop.create_future()

    @property
    def content_type(self) -> str:
        return self.headers.get("content-type", "").partition(";")[0].strip().lower()

    @property
    def is_stream(self) -> bool:
        return self.content_type == "text/event-stream"

    def abandon(self) -> None:
        """Close our end."""
        self.task.cancel()
