"""A bound for whatever keeps a server's messages."""

from __future__ import annotations

from mcpeak import limits
from mcpeak.wire.messages import Frame

_SMALL_BYTES = 4 * limits.KIB
_OPENING_FRAMES = 1000


class Room:
    """Room for `count` messages. Large ones share `size` bytes, and never crowd out small ones."""

    __slots__ = ("_count", "_size")

    def __init__(self, count: int, size: int = 16 * limits.MIB) -> None:
        self._count = count
        self._size = size

    def takes(self, size: int) -> bool:
        if not self._count or size > max(self._size, _SMALL_BYTES):
            return False
        self._count -= 1
        self._size -= size if size > _SMALL_BYTES else 0
        return True


class Opening:
    """Keeps a conversation's first frames, to be judged once its revision is known."""

    def __init__(self) -> None:
        self.frames: list[Frame] = []
        self._room = Room(_OPENING_FRAMES)

    def tap(self, frame: Frame) -> None:
        if self._room.takes(len(frame.raw)):
            self.frames.append(frame)
