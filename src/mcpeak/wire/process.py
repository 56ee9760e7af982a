"""A server's process as the event loop sees it: when it exits, and how we stop it."""

from __future__ import annotations

import asyncio
import contextlib
import threading
from collections.abc import Callable

from mcpeak.wire.spawn import Launch, spawn

STOP_GRACE_SECONDS = 0.5
# A descendant can hold the log's pipe open after the server has gone.
LAST_WORDS_SECONDS = 0.2
_CHUNKS_UNDER_WAY = 64


def call_from_thread(
    loop: asyncio.AbstractEventLoop, callback: Callable[..., object], *args: object
) -> None:
    # The loop may have closed while the thread was waiting.
    with contextlib.suppress(RuntimeError):
        loop.call_soon_threadsafe(callback, *args)


class Process:
    def __init__(self, launch: Launch) -> None:
        self.child = spawn(launch)
        self._loop = asyncio.get_running_loop()
        self.exited = asyncio.Event()
        self.on_exit: list[Callable[[], None]] = [self.exited.set]
        threading.Thread(target=self._wait, daemon=True).start()

    @property
    def status(self) -> int | None:
        return self.child.popen.returncode

    @property
    def stderr(self) -> str:
        return self.child.stderr

    def follow_stderr(self, listener: Callable[[bytes], None]) -> None:
        """Call `listener` on the event loop with the log so far, then with each new chunk."""
        if self.stderr:
            listener(self.stderr.encode())
        under_way = threading.Semaphore(_CHUNKS_UNDER_WAY)

        def deliver(chunk: bytes) -> None:
            under_way.release()
            listener(chunk)

        def hand_over(chunk: bytes) -> None:
            # A flood waits for the listener, and is dropped while the loop is stuck or gone.
            if under_way.acquire(timeout=LAST_WORDS_SECONDS):
                call_from_thread(self._loop, deliver, chunk)

        self.child.on_stderr = hand_over

    def _wait(self) -> None:
        self.child.popen.wait()
        self.child.drainer.join(LAST_WORDS_SECONDS)
        call_from_thread(self._loop, self._announce_exit)

    def _announce_exit(self) -> None:
        for listener in self.on_exit:
            listener()

    async def exits_within(self, seconds: float) -> bool:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self.exited.wait()
        return self.status is not None

    async def stop(self, *, patient: bool = True) -> None:
        """End the whole tree, with SIGTERM first if `patient`."""
        try:
            if patient and self.status is None:
                self.child.signal_tree(kill=False)
                await self.exits_within(STOP_GRACE_SECONDS)
        finally:
            self.child.reap()
