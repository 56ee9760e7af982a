"""The options of `perf`."""

from typing import Annotated, ClassVar

from mcpeak.options.base import Flag, Options


class PerfOptions(Options, frozen=True, kw_only=True):
    section: ClassVar[str] = "perf"

    repeat: Annotated[int, Flag("how often to run each case", "N", 1, 10_000)] = 5
    interval_ms: Annotated[float, Flag("pause between calls", "MS", 0, 60_000)] = 0
    baseline: Annotated[str | None, Flag("fail where this run is slower than that", "FILE")] = None
    update_baseline: Annotated[bool, Flag("write this run to that file", stored=False)] = False
    threshold_pct: Annotated[float, Flag("how much slower a case may get", "PERCENT", 0, 1000)] = 50
    threshold_ms: Annotated[float, Flag("and this much on top", "MS", 0, 60_000)] = 20
    outbound: Annotated[bool, Flag("time the server's outbound HTTP apart")] = True
