"""What a front and a handler need from each other. Neither side of this knows MCP's methods.

A front makes one outlet for each way back to a client, and asks the handler for a conversation
on it. That is one for a whole stdio process or event stream, but one for each Streamable HTTP POST.
"""

from __future__ import annotations

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping

from mcpeak.errors import LimitExceeded
from mcpeak.values import Json, encode, parse_or_none
from mcpeak.wire.messages import INVALID_REQUEST, PARSE_ERROR, RequestId, failure, id_of, parse

# Arguments of 512 levels, inside a request and its params.
REQUEST_DEPTH = 514
_LEADING_ID = rb'\s*\{(?:\s*"\w+"\s*:\s*"[^"\\]*"\s*,)*?\s*"id"\s*:\s*(-?\d+|"[^"\\]*")\s*,'


class Outlet(ABC):
    """`headers` are those of the POST over Streamable HTTP, and None on every other front.

    `session` is the id that the response to that POST announces.
    """

    headers: Mapping[str, str] | None = None
    session: str | None = None

    @abstractmethod
    def write(self, raw: bytes) -> None:
        """Send one frame, which need not be JSON, with more to follow."""

    def write_during(self, request_id: RequestId, raw: bytes) -> None:
        """Send a frame that is known to belong to that request."""
        self.write(raw)

    def reply(self, raw: bytes, status: int = 200) -> None:
        """Send the frame that answers a request. Only Streamable HTTP has a use for `status`."""
        self.write(raw)

    @abstractmethod
    def cut(self) -> None:
        """Break off without a goodbye."""

    def refuse(self, request_id: RequestId | None, code: int, message: str) -> None:
        self.reply(encode(failure(request_id, code, message)), 400)


class Conversation(ABC):
    def __init__(self, outlet: Outlet) -> None:
        self.outlet = outlet

    def feed(self, raw: bytes) -> None:
        """Take one frame, and refuse it if it is not JSON."""
        try:
            message, problem = parse(raw, REQUEST_DEPTH)
        except LimitExceeded as error:
            self.outlet.refuse(leading_id(raw), INVALID_REQUEST, error.message)
            return
        if problem:
            self.outlet.refuse(id_of(message), PARSE_ERROR, "Parse error: this is not UTF-8 JSON.")
        else:
            self.receive(message, raw)

    @abstractmethod
    def receive(self, message: Json, raw: bytes) -> None:
        """Take any JSON value without waiting. `raw` is its frame, for a handler that relays."""

    @property
    @abstractmethod
    def busy(self) -> bool:
        """Whether a reply is still owed."""

    @abstractmethod
    async def settled(self) -> None:
        """Wait until no reply is owed."""

    @abstractmethod
    def wind_down(self) -> None:
        """No more input will come: end the requests that would otherwise never end."""

    @abstractmethod
    def close(self) -> None:
        """The outlet has gone."""


Handler = Callable[[Outlet], Conversation]


def value_of(raw: bytes) -> Json:
    """A frame's value, or None where it has none within the limits."""
    try:
        return parse(raw)[0]
    except LimitExceeded:
        return None


def leading_id(raw: bytes) -> RequestId | None:
    """The id of a request too large or deep to parse, so that its sender need not time out."""
    match = re.match(_LEADING_ID, raw[:1000])
    return id_of({"id": parse_or_none(match[1])}) if match else None
