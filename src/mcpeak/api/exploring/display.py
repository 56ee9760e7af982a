"""A server's values as both front ends show them."""

from __future__ import annotations

import re
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from mcpeak import limits
from mcpeak.errors import McpeakError
from mcpeak.formats.catalog import objects
from mcpeak.masking import Masker
from mcpeak.report.findings import Finding
from mcpeak.report.terminal import inert, one_line
from mcpeak.suite.parts import parsed
from mcpeak.values import Json, JsonObject, as_object, as_text, pretty
from mcpeak.wire.messages import Reply

TEXT_LENGTH = 100_000
_MEDIA_BYTES = 8 * limits.MIB
_MOST_BLOCKS = 100
# SVG is left out, since it is a document that can hold scripts.
_IMAGES = ("image/png", "image/jpeg", "image/gif", "image/webp")
_SOUNDS = ("audio/wav", "audio/mpeg", "audio/ogg")


class Block(Struct, omit_defaults=True):
    """`url` is a data URL, and only for a type that cannot run anything."""

    kind: Literal["text", "json", "image", "audio", "binary"]
    label: str
    text: str = ""
    url: str = ""


class Trouble(Struct):
    message: str
    hint: str = ""
    stderr: str = ""


class Display:
    def __init__(self, masker: Masker) -> None:
        self.masker = masker

    def text(self, text: str, length: int = TEXT_LENGTH) -> str:
        # Masking comes before the cut, which could leave half a secret.
        masked = self.masker.text(text[: length + 4096]).replace("\r\n", "\n")
        mark = f"… ({len(text):,} characters)" * (max(len(text), len(masked)) > length)
        return inert(masked[:length]) + mark

    def line(self, text: str, length: int = 200) -> str:
        line = one_line(self.masker.text(text[: 4 * length + 4096]), 4 * length)
        return line if len(line) <= length else f"{line[:length]}…"

    def json(self, masked: Json) -> str:
        return self.text(pretty(masked).decode().rstrip())

    def trouble(self, error: Exception) -> Trouble:
        """A front end outlives a fault of ours, so that too must be shown."""
        if not isinstance(error, McpeakError):
            return Trouble(self.text(f"Internal error: {error!r}"), "This is a fault in mcpeak.")
        return Trouble(*map(self.text, (error.message, error.hint, getattr(error, "stderr", ""))))

    def finding(self, finding: Finding) -> Finding:
        fields = ("location", "message", "evidence", "fix")
        return replace(finding, **{name: self.text(getattr(finding, name)) for name in fields})

    def blocks(self, reply: Reply) -> list[Block]:
        result = reply.result
        if reply.error is not None:
            return [Block("text", "error", self.text(reply.describe()))]
        parts = [(as_text(each.get("type")), each) for each in objects(result.get("content"))]
        parts += [("resource", {"resource": each}) for each in objects(result.get("contents"))]
        parts += [
            (as_text(each.get("role")), as_object(each.get("content")))
            for each in objects(result.get("messages"))
        ]
        blocks = [self._block(label, content) for label, content in parts[:_MOST_BLOCKS]]
        if len(parts) > _MOST_BLOCKS:
            blocks.append(Block("text", "cut", f"{len(parts):,} blocks in all."))
        if "structuredContent" in result:
            blocks.append(self._data("structured content", reply.structured))
        whole = as_object(self.masker.message(reply.message)) if not blocks else {}
        return blocks or [Block("json", "result", self.json(whole.get("result")))]

    def _data(self, label: str, value: Json) -> Block:
        return Block("json", label, self.json(self.masker.value(value)))

    def _block(self, label: str, content: JsonObject) -> Block:
        body = as_object(content.get("resource")) or content
        label = self.line(as_text(body.get("uri")) or label)
        if type(text := body.get("text")) is str:
            value = parsed(text) if len(text) < 10 * TEXT_LENGTH else text
            if value is text:
                return Block("text", label, self.text(text))
            return self._data(label, value)
        if type(data := body.get("data", body.get("blob"))) is not str:
            return self._data(label, content)
        mime = as_text(body.get("mimeType"))
        about = f"{self.line(mime) or 'unknown type'}, {len(data.rstrip('=')) * 3 // 4:,} bytes"
        showable = len(data) <= _MEDIA_BYTES and re.fullmatch(r"[A-Za-z0-9+/]*={0,2}", data)
        if showable and mime in _IMAGES + _SOUNDS:
            kind: Literal["image", "audio"] = "image" if mime in _IMAGES else "audio"
            return Block(kind, label, about, f"data:{mime};base64,{data}")
        return Block("binary", label, about)
