"""Throughput: one call, sent again and again with several in flight."""

from __future__ import annotations

import asyncio
from time import perf_counter

from mcpeak.errors import WireError
from mcpeak.perf.samples import Load, Measured
from mcpeak.report.latency import milliseconds, percentile
from mcpeak.wire.client import Client


async def put_under_load(
    client: Client, case: Measured, concurrency: int, rounds: int, seconds: float
) -> str:
    """Sets the case's `load`, and gives the first failure, if there was one."""
    times: list[float] = []
    failures: list[str] = []

    async def caller() -> None:
        for _ in range(rounds):
            start = perf_counter()
            try:
                # A server may take its calls in turn.
                wait = seconds * concurrency
                reply = await client.call_tool(case.tool, case.arguments, timeout=wait)
                failures.extend([reply.describe()] if reply.refused else [])
            except WireError as error:
                failures.append(error.message)
                return
            finally:
                times.append(perf_counter() - start)

    start = perf_counter()
    await asyncio.gather(*(caller() for _ in range(concurrency)))
    rate = (len(times) - len(failures)) / (perf_counter() - start)
    p95 = milliseconds(percentile(times, 95))
    case.load = Load(concurrency, len(times), len(failures), round(rate, 1), p95)
    return failures[0] if failures else ""
