"""A pair of pipes on the event loop, for either end of a stdio conversation.

asyncio's own pipe transports allocate 256 KiB for every read, which costs more than a small
call does. `on_read` gets each chunk, and an empty one at the end of the input. `is_clogged`
turns true once more than the limit waits for a peer that does not read. `write_error` is why a
file took no more, such as a full disk.
"""

from __future__ import annotations

import asyncio
import contextlib
import os
import stat
import sys
import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import IO

from mcpeak import limits
from mcpeak.wire.process import call_from_thread

_CHUNK_BYTES = 64 * 1024


class PolledPipes:
    write_error = None

    def __init__(self, source: IO[bytes], sink: IO[bytes], on_read: Callable[[bytes], None]):
        self._loop = asyncio.get_running_loop()
        self._sink = sink
        self._input: int | None = source.fileno()
        self._output: int | None = sink.fileno()
        self._on_read = on_read
        self._unsent = bytearray()
        self._waiting_for_room = self._closing = self.is_clogged = False
        os.set_blocking(source.fileno(), False)
        os.set_blocking(sink.fileno(), False)
        self._loop.add_reader(source.fileno(), self._read)

    @property
    def unsent_bytes(self) -> int:
        return len(self._unsent)

    def _read(self) -> bool:
        if self._input is None:
            return False
        try:
            chunk = os.read(self._input, _CHUNK_BYTES)
        except BlockingIOError:
            return False
        except OSError:
            chunk = b""
        if not chunk:
            self.close_input()
        self._on_read(chunk)
        return True

    def read_rest(self) -> None:
        """Take what a process that has exited left in the pipe."""
        for _ in range(16):
            if not self._read():
                break

    def write(self, data: bytes, *, gather: bool = False) -> None:
        """With `gather`, the writes of one turn of the loop go out together."""
        if self._output is None:
            return
        scheduled = bool(self._unsent)
        self._unsent += data
        if scheduled:
            self.is_clogged = len(self._unsent) - len(data) > limits.UNSENT_BYTES
            return
        if gather:
            self._loop.call_soon(self._flush)
        else:
            self._flush()

    def _flush(self) -> None:
        if self._output is None:
            return
        try:
            del self._unsent[: os.write(self._output, self._unsent)]
        except BlockingIOError:
            pass
        except OSError:
            # The reader has gone, which the other pipe reports.
            self._unsent.clear()
        if bool(self._unsent) != self._waiting_for_room:
            self._waiting_for_room = not self._waiting_for_room
            if self._waiting_for_room:
                self._loop.add_writer(self._output, self._flush)
            else:
                self._loop.remove_writer(self._output)
        if self._closing and not self._unsent:
            self.close_output()

    def close_when_sent(self) -> None:
        self._closing = True
        self._flush()

    def close_output(self) -> None:
        """What does not fit in the pipe now is dropped."""
        self._closing = False
        if self._output is not None:
            if self._unsent:
                self._flush()
            self._loop.remove_writer(self._output)
            self._output = None
            self._unsent.clear()
            self._sink.close()

    def close_input(self) -> None:
        if self._input is not None:
            self._loop.remove_reader(self._input)
            self._input = None


class ThreadedPipes:
    """For what a loop cannot poll: files, and pipes on Windows (untested)."""

    def __init__(self, source: IO[bytes], sink: IO[bytes], on_read: Callable[[bytes], None]):
        self._loop = asyncio.get_running_loop()
        self._on_read: Callable[[bytes], None] | None = on_read
        self._queue: SimpleQueue[bytes | None] = SimpleQueue()
        self._queued = self._written = 0
        self.is_clogged = False
        self.write_error: OSError | None = None
        threading.Thread(target=self._read, args=(source.fileno(),), daemon=True).start()
        threading.Thread(target=self._write, args=(sink,), daemon=True).start()

    @property
    def unsent_bytes(self) -> int:
        return self._queued - self._written

    def _read(self, source: int) -> None:
        with contextlib.suppress(OSError):
            while self._on_read and (chunk := os.read(source, _CHUNK_BYTES)):
                call_from_thread(self._loop, self._deliver, chunk)
        call_from_thread(self._loop, self._deliver, b"")

    def _deliver(self, chunk: bytes) -> None:
        if self._on_read:
            self._on_read(chunk)

    def _write(self, sink: IO[bytes]) -> None:
        # Closing tries once more to write what could not be written.
        with contextlib.suppress(OSError), sink:
            while (data := self._queue.get()) is not None:
                try:
                    sink.write(data)
                    sink.flush()
                except (BrokenPipeError, ValueError):
                    pass
                except OSError as error:
                    self.write_error = error
                self._written += len(data)

    def read_rest(self) -> None:
        """The reading thread takes it unasked."""

    def write(self, data: bytes, *, gather: bool = False) -> None:
        self.is_clogged = self.unsent_bytes > limits.UNSENT_BYTES
        self._queued += len(data)
        self._queue.put(data)

    def close_output(self) -> None:
        self._queue.put(None)

    close_when_sent = close_output

    def close_input(self) -> None:
        self._on_read = None


Pipes = PolledPipes | ThreadedPipes


def open_pipes(source: IO[bytes], sink: IO[bytes], on_read: Callable[[bytes], None]) -> Pipes:
    modes = [os.fstat(file.fileno()).st_mode for file in (source, sink)]
    if sys.platform != "win32" and all(stat.S_ISFIFO(m) or stat.S_ISSOCK(m) for m in modes):
        return PolledPipes(source, sink, on_read)
    return ThreadedPipes(source, sink, on_read)
