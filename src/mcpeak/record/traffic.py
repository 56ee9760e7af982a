"""One outbound HTTP call as it really happened, credentials and all. It never reaches a file."""

from __future__ import annotations

from typing import Literal

from msgspec import Struct

Headers = list[tuple[str, str]]

# These describe one connection, not the message.
HOP_BY_HOP = frozenset(
    "connection keep-alive proxy-connection proxy-authorization te trailer transfer-encoding "
    "upgrade expect http2-settings".split()
)
# The request headers that choose a response. No other is recorded or compared.
_CHOOSING = ("accept", "accept-language", "content-type", "range")


class Answer(Struct):
    status: int
    reason: str
    headers: Headers
    body: bytearray
    end: Literal["complete", "cut", "open"] = "open"


class Transfer(Struct):
    """Times are those of `time.perf_counter`. Header names are as they were sent."""

    method: str
    url: str
    headers: Headers
    body: bytes
    started: float
    ended: float | None = None
    answer: Answer | None = None
    unreachable: bool = False

    def header(self, name: str) -> str:
        return header_in(self.headers, name)

    def as_sent(self) -> bytes:
        lines = [f"{self.method} {self.url} HTTP/1.1", *map(": ".join, self.headers), "", ""]
        return "\r\n".join(lines).encode(errors="replace") + self.body[:65536]

    @property
    def choosing_headers(self) -> dict[str, str]:
        return {name: value for name in _CHOOSING if (value := self.header(name))}


def header_in(headers: Headers, wanted: str) -> str:
    return ", ".join(value for name, value in headers if name.lower() == wanted)
