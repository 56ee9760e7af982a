"""Running the async core from code that blocks, or that has an event loop of its own."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Coroutine
from concurrent.futures import Future
from functools import cache
from typing import Any, TypeVar

Result = TypeVar("Result")


@cache
def _background_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="mcpeak", daemon=True).start()
    return loop


def in_background(work: Coroutine[Any, Any, Result]) -> Future[Result]:
    return asyncio.run_coroutine_threadsafe(work, _background_loop())


def wait_for(work: Coroutine[Any, Any, Result]) -> Result:
    future = in_background(work)
    try:
        return future.result()
    finally:
        future.cancel()
