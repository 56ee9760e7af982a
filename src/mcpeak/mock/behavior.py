"""Delays, progress and injected faults."""

from __future__ import annotations

import asyncio
from collections.abc import Callable

from mcpeak.formats.mock_model import Behavior
from mcpeak.values import JsonObject, encode
from mcpeak.wire.messages import INTERNAL_ERROR, success
from mcpeak.wire.serving.service import Refusal, Request, Result, Unanswered

_JUNK = b"mcpeak mock: this line is not JSON"


def perform(
    behavior: Behavior, request: Request, result: JsonObject, on_crash: Callable[[], None]
) -> Result:
    request.endless = behavior.fault == "hang"
    if behavior.delay_ms or behavior.progress or request.endless:
        return _slowly(behavior, request, result, on_crash)
    return _conclude(behavior, request, result, on_crash)


async def _slowly(
    behavior: Behavior, request: Request, result: JsonObject, on_crash: Callable[[], None]
) -> JsonObject:
    # Each step is reported before its share of the delay, so that a stream opens at once.
    for step in range(max(behavior.progress, 1)):
        if behavior.progress:
            request.progress(step + 1, behavior.progress)
        await asyncio.sleep(behavior.delay_ms / 1000 / max(behavior.progress, 1))
    if request.endless:
        await asyncio.Event().wait()
    return _conclude(behavior, request, result, on_crash)


def _conclude(
    behavior: Behavior, request: Request, result: JsonObject, on_crash: Callable[[], None]
) -> JsonObject:
    outlet, status = request.outlet, behavior.http_status
    match behavior.fault:
        case "junk":
            outlet.write(_JUNK)
        case "brokenJson":
            outlet.reply(encode(success(request.id, result))[:-2])
            raise Unanswered
        case "cut" | "crash":
            outlet.cut()
            if behavior.fault == "crash":
                on_crash()
            raise Unanswered
    if error := behavior.error:
        raise Refusal(error.code, error.message, error.data, status=status or 200)
    if status and outlet.headers is not None:
        outlet.reply(b"", status)
        raise Unanswered
    if status:
        raise Refusal(INTERNAL_ERROR, f"The mock answers this with HTTP status {status}.")
    return result
