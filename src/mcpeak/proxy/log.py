"""The proxy's log: a line for each request, notification and line of the server's stderr."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from functools import lru_cache
from queue import SimpleQueue

from mcpeak import limits
from mcpeak.masking import Masker
from mcpeak.proxy.privacy import learn_secrets
from mcpeak.proxy.traffic import Passage
from mcpeak.report.terminal import inert, one_line
from mcpeak.values import JsonObject, as_text, compact
from mcpeak.wire.headers import NAMED_BY
from mcpeak.wire.messages import Reply, params_of
from mcpeak.wire.process import Process

_BACKLOG = 2000
_LAST_WORDS_SECONDS = 1.0


class Log:
    """`write` runs in a thread, since a host may never read our stderr.

    With `as_json` each line is an object that holds the whole messages.
    """

    def __init__(self, write: Callable[[str], object], masker: Masker, *, as_json: bool) -> None:
        self._masker, self._as_json = masker, as_json
        self._texts: SimpleQueue[str | None] = SimpleQueue()
        self._queued = self._written = 0
        self._label = lru_cache(maxsize=1024)(lambda text: one_line(masker.text(text)))
        self._writer = threading.Thread(target=self._drain, args=(write,), daemon=True)
        self._writer.start()

    def _drain(self, write: Callable[[str], object]) -> None:
        while (text := self._texts.get()) is not None:
            write(text)
            self._written += len(text)

    def _put(self, lines: list[str]) -> None:
        if lines and self._texts.qsize() < _BACKLOG and not self._is_behind:
            text = "\n".join(lines)
            self._queued += len(text)
            self._texts.put(text)

    @property
    def _is_behind(self) -> bool:
        return self._queued - self._written > limits.MESSAGE_BYTES

    def note(self, text: str, kind: str = "proxy") -> str:
        """Returns the text, masked."""
        text = self._masker.text(text)
        shown = self._json({kind: text}) if self._as_json else f"{kind}: {text}"
        self._put([shown if self._as_json else inert(shown).replace("\n", "\n  ")])
        return text

    def follow(self, process: Process) -> None:
        """Whole lines only: half of a secret could not be recognised."""
        unfinished = bytearray()

        def hear(chunk: bytes) -> None:
            unfinished.extend(chunk)
            full = not chunk or len(unfinished) > limits.STDERR_BYTES
            end = len(unfinished) if full else unfinished.rfind(b"\n") + 1
            if text := unfinished[:end].decode(errors="replace").rstrip():
                self.note(text, "stderr")
            del unfinished[:end]

        process.follow_stderr(hear)
        process.on_exit.append(lambda: hear(b""))

    def traffic(self, passages: list[Passage]) -> None:
        self._put(list(map(self._whole if self._as_json else self._brief, passages)))

    def _brief(self, passage: Passage) -> str:
        method = as_text(passage.message["method"])
        name = as_text(params_of(passage.message).get(NAMED_BY.get(method, "")))
        head = f"{_sender(passage)}: {self._label(f'{method} {name}')}"
        if "id" not in passage.message:
            return head
        return f"{head} -> {self._label(_outcome(passage))}, {passage.seconds * 1000:.1f} ms"

    def _whole(self, passage: Passage) -> str:
        learn_secrets(self._masker, params_of(passage.message))
        mask = self._masker.message
        entry: JsonObject = {"from": _sender(passage), "message": mask(passage.message)}
        if "id" in passage.message:
            ms = round(passage.seconds * 1000, 1)
            entry |= {
                "outcome": self._label(_outcome(passage)),
                "ms": ms,
                "reply": mask(passage.reply),
            }
        return self._json(entry)

    def _json(self, entry: JsonObject) -> str:
        line = compact({"time": time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()), **entry})
        if line.isprintable():
            return line
        import json

        return json.dumps(json.loads(line), separators=(",", ":"))

    def close(self) -> None:
        self._texts.put(None)
        self._writer.join(_LAST_WORDS_SECONDS)


def _sender(passage: Passage) -> str:
    return "client" if passage.from_client else "server"


def _outcome(passage: Passage) -> str:
    if passage.reply is None:
        return "cancelled"
    reply = Reply(passage.reply)
    if reply.error is not None:
        return f"error {compact(reply.code)}"
    return "tool error" if reply.is_error else "ok"
