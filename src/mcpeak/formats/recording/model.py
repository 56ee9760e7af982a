"""What a recording holds. docs/record-replay.md describes the file."""

from __future__ import annotations

import json
from collections.abc import Callable
from functools import partial
from typing import Annotated, Literal

from msgspec import UNSET, Meta, Struct

from mcpeak.values import Json, compact, deeper_than, parse_or_none

_JSON_DEPTH = 100

Layout = Literal["compact", "spaced", "indented"]
_LAYOUTS: dict[Layout, Callable[[Json], str]] = {
    "compact": compact,
    "spaced": json.dumps,
    "indented": partial(json.dumps, indent=2, ensure_ascii=False),
}
HeaderLine = Annotated[
    str, Meta(pattern=r"^[!#-'*+.0-9A-Z^-z|~-]+:[^\x00-\x08\x0a-\x1f\x7f\u0100-\U0010ffff]*\Z")
]


class Part(Struct, kw_only=True, omit_defaults=True, forbid_unknown_fields=True, rename="camel"):
    pass


class Body(Part, kw_only=True):
    """One of `json`, `lines` and `base64`. `layout` and `newline` give JSON its exact bytes."""

    json: Json = UNSET
    layout: Layout = "compact"
    newline: bool = False
    lines: list[str] | None = None
    base64: bytes | None = None

    @property
    def data(self) -> bytes:
        if self.base64 is not None:
            return self.base64
        if self.json is UNSET:
            return "\n".join(self.lines or ()).encode(errors="replace")
        return (_LAYOUTS[self.layout](self.json) + "\n" * self.newline).encode(errors="replace")


def json_in(text: str | bytes) -> Json:
    """The object or array that `text` holds, else None."""
    value = parse_or_none(text)
    return value if type(value) in (dict, list) and not deeper_than(value, _JSON_DEPTH) else None


def body_of(data: bytes) -> Body | None:
    """The most readable form that gives the same bytes back."""
    if not data:
        return None
    try:
        text = data.decode()
    except UnicodeDecodeError:
        return Body(base64=data)
    if (value := json_in(text)) is not None:
        for layout, render in _LAYOUTS.items():
            if render(value) == text.removesuffix("\n"):
                return Body(json=value, layout=layout, newline=text.endswith("\n"))
    return Body(lines=text.split("\n"))


class Request(Part, kw_only=True):
    method: str
    url: str
    headers: dict[str, str] = {}
    body: Body | None = None


class Response(Part, kw_only=True):
    """`end` is "cut" where the origin broke off, and "open" where the server left first."""

    status: Annotated[int, Meta(ge=200, le=999)]
    reason: Annotated[str, Meta(pattern=r"^[ -~]*\Z")] = ""
    headers: list[HeaderLine] = []
    body: Body | None = None
    end: Literal["complete", "cut", "open"] = "complete"


class Call(Part, kw_only=True):
    """Without a response, the origin could not be reached, or was `silent` until the server left.

    `legacy_key` finds a call from the TypeScript MCPeak, whose files may lack the request's path.
    """

    request: Request
    response: Response | None = None
    silent: bool = False
    legacy_key: str | None = None


class Recording(Part, kw_only=True):
    schema_version: Literal[1]
    calls: list[Call]
