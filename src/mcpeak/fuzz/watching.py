"""Watching a server while calls are in flight: its stray output, its signs of life, its memory."""

from __future__ import annotations

import asyncio
from collections.abc import Callable

from mcpeak.fuzz import usage
from mcpeak.fuzz.signs import pattern
from mcpeak.fuzz.trials import Fate
from mcpeak.values import as_object, shorten
from mcpeak.wire.client import Client
from mcpeak.wire.connection import Call
from mcpeak.wire.messages import Frame, Reply, RequestId

_TICK = 0.05
_NOISE_LINES = 5
_READ = 100_000
_HALF_CHARACTER = (
    r"(?i)(?<!\\)\\ud[89ab]..(?!\\ud[c-f])|(?<!\\ud[89ab]..)(?<!\\)\\ud[c-f][0-9a-f]{2}"
)


class Listener:
    """A tap for what a `Reply` does not show. `problems` holds faults of bytes, by request."""

    def __init__(self, client: Client) -> None:
        self.noise: list[str] = []
        self.problems: dict[RequestId, tuple[str, str]] = {}
        self.progress = 0
        self._strays: list[Reply] = []
        self._connection = client.connection
        client.connection.taps.append(self._hear)

    def take_noise(self) -> str:
        noise, self.noise = "\n".join(self.noise), []
        return noise

    def _hear(self, frame: Frame) -> None:
        if frame.sent:
            return
        if self._strays:
            asyncio.get_running_loop().call_soon(self._hand_out_strays)
        if frame.request is not None:
            if frame.problem or (b"\\ud" in frame.raw and _has_half_character(frame.raw)):
                problem = frame.problem or "half-character"
                self.problems[frame.request["id"]] = problem, _shown(frame.raw)
        elif as_object(frame.message).get("method") == "notifications/progress":
            self.progress += 1
        elif _is_stray_error(frame):
            self._strays.append(Reply(frame.message, len(frame.raw)))
            self._hand_out_strays()
        elif not _is_message(frame) and frame.raw.strip() and _is_ours_to_read(frame):
            if len(self.noise) < _NOISE_LINES:
                self.noise.append(_shown(frame.raw))
            self._give_up_on_spoilt_reply(frame.raw)

    def _hand_out_strays(self) -> None:
        """Errors without an id answer the open calls, once there is one for each."""
        calls = list(self._connection.pending.values())
        if any(call.request.get("method") != "tools/call" for call in calls):
            self._strays.clear()
        elif len(self._strays) >= len(calls):
            for call, stray in zip(calls, self._strays, strict=False):
                self._connection.resolve(call.id, stray)
            self._strays.clear()

    def _give_up_on_spoilt_reply(self, raw: bytes) -> None:
        text = raw[:500].decode(errors="replace") + raw[-100:].decode(errors="replace")
        if '"jsonrpc"' in text and '"method"' not in text:
            for number in pattern(r'"id": ?(\d{1,15})').findall(text):
                if call := self._connection.pending.get(int(number)):
                    self._connection.forget(call)


def _is_message(frame: Frame) -> bool:
    messages = frame.message if type(frame.message) is list else [frame.message]
    return bool(messages) and all("jsonrpc" in as_object(each) for each in messages)


def _is_stray_error(frame: Frame) -> bool:
    message = as_object(frame.message)
    unnamed = "jsonrpc" in message and "error" in message and message.get("id") is None
    return unnamed and frame.exchange is None


def _is_ours_to_read(frame: Frame) -> bool:
    """An HTTP error may have any body."""
    return frame.exchange is None or frame.exchange.status == 200


def _has_half_character(raw: bytes) -> bool:
    found = pattern(_HALF_CHARACTER).search(raw[:_READ].decode(errors="replace"))
    # Our own cut may fall between the halves.
    return bool(found and found.end() < _READ // 2)


def _shown(raw: bytes) -> str:
    # A request's id depends on all that was sent before it.
    text = raw[:2000].decode(errors="replace").rstrip()
    return shorten(pattern(r'("(?:id|progressToken)": ?)\d+').sub(r"\1…", text), 400)


class Watchdog:
    """Ends the wait for `calls`, and says why in `fate`.

    Time is counted in ticks, so that a pause of our own is not held against the server. Memory
    is watched only where `most_growth` gives a limit: the input may be what makes it grow.
    """

    def __init__(
        self,
        client: Client,
        listener: Listener,
        calls: list[Call],
        patience: float,
        most_growth: Callable[[], int],
    ) -> None:
        self.fate: Fate | None = None
        self._client = client
        self._listener = listener
        self._calls = calls
        self._patience = patience
        self._most_growth = most_growth
        self._waiting = len(calls)
        self._progress = listener.progress
        self._since_reply = self._since_life = 0.0
        self._ceiling: int | None = None
        self._timer = asyncio.get_running_loop().call_later(_TICK, self._tick)

    def stop(self) -> None:
        self._timer.cancel()

    def _tick(self) -> None:
        waiting = [call for call in self._calls if not call.reply.done()]
        replied, self._waiting = len(waiting) < self._waiting, len(waiting)
        progressed, self._progress = (
            self._listener.progress > self._progress,
            self._listener.progress,
        )
        self._since_reply = 0 if replied else self._since_reply + _TICK
        self._since_life = 0 if replied or progressed else self._since_life + _TICK
        if self._swells():
            self.fate = "swelled"
        elif self._since_life >= self._patience:
            self.fate = "silent"
        elif self._since_reply >= 2 * self._patience:
            self.fate = "working"
        else:
            self._timer = asyncio.get_running_loop().call_later(_TICK, self._tick)
            return
        for call in waiting:
            self._client.cancel(call)

    def _swells(self) -> bool:
        process = self._client.transport.process
        if process is None:
            return False
        if self._ceiling is None:
            growth = self._most_growth()
            self._ceiling = growth and usage.memory(process) + growth
        return bool(self._ceiling) and usage.memory(process) > self._ceiling
