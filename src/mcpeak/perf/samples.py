"""What is measured of a case."""

from __future__ import annotations

from collections.abc import Sequence

from msgspec import Struct

from mcpeak.record.traffic import Transfer
from mcpeak.report.latency import milliseconds, percentile
from mcpeak.values import Json


class Sample(Struct, rename="camel"):
    """One call, in milliseconds. The last two are None where outbound calls are not watched."""

    total: float
    inside: float
    external: float | None = None
    requests: int | None = None


class Load(Struct, rename="camel"):
    concurrency: int
    calls: int
    failed: int
    calls_per_second: float
    p95: float


class Measured(Struct):
    """`problem` is why the case has no samples, or no more. `result` is what a model would read."""

    id: str
    tool: str
    location: str
    arguments: Json = None
    samples: list[Sample] = []
    result: str = ""
    problem: str = ""
    load: Load | None = None

    def median(self, field: str) -> float | None:
        values = [getattr(sample, field) for sample in self.samples]
        return None if None in values else percentile(values, 50)


def sample_of(start: float, end: float, transfers: Sequence[Transfer] | None) -> Sample:
    """Time in which several outside calls overlap counts once."""
    total = milliseconds(end - start)
    if transfers is None:
        return Sample(total, total)
    waited, reached = 0.0, start
    for transfer in sorted(transfers, key=lambda each: each.started):
        until = min(transfer.ended or end, end)
        waited += max(until - max(transfer.started, reached), 0)
        reached = max(reached, until)
    return Sample(total, milliseconds(end - start - waited), milliseconds(waited), len(transfers))
