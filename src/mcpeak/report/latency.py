"""Statistics of measured times."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from math import ceil

from msgspec import Struct


def percentile(values: Iterable[float], percent: float) -> float:
    """By nearest rank, so it is always one of `values`. There must be at least one."""
    ordered = sorted(values)
    return ordered[max(ceil(len(ordered) * percent / 100), 1) - 1]


def milliseconds(seconds: float) -> float:
    return round(seconds * 1000, 2)


class Latency(Struct):
    p50: float
    p95: float
    p99: float


def latency_of(values: Sequence[float]) -> Latency:
    return Latency(*(percentile(values, percent) for percent in (50, 95, 99)))
