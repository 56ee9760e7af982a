"""Waiting for something that may come after the reply."""

from __future__ import annotations

import asyncio
from collections.abc import Callable

WAIT_MS = 1000
_POLL_SECONDS = 0.01


async def eventually(holds: Callable[[], bool], milliseconds: float) -> bool:
    loop = asyncio.get_running_loop()
    deadline = loop.time() + milliseconds / 1000
    while not (held := holds()) and loop.time() < deadline:
        await asyncio.sleep(_POLL_SECONDS)
    return held
