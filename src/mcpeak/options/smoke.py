"""The options of `smoke`."""

from typing import Annotated, ClassVar

from mcpeak.options.base import LONGEST_WAIT, Flag, Options


class SmokeOptions(Options, frozen=True, kw_only=True):
    section: ClassVar[str] = "smoke"

    suite: Annotated[str | None, Flag("the calls to make (default: generated ones)", "FILE")] = None
    p95_ms: Annotated[
        float, Flag("the latency budget; twice as much fails", "MS", 1, LONGEST_WAIT * 1000)
    ] = 2000
    max_result_tokens: Annotated[
        int, Flag("a result's token budget; twice as much fails", "N", 1)
    ] = 25_000
    audit_log: Annotated[
        str | None, Flag("a file in which every call must leave a line that names its tool", "FILE")
    ] = None
    watch: Annotated[str | None, Flag("go on sampling for this long, such as 10m", "TIME")] = None
    interval: Annotated[float, Flag("the pause between samples", "SECONDS", 0.01, LONGEST_WAIT)] = 2
    max_failure_rate: Annotated[
        float, Flag("the share of samples that may fail in any way", "SHARE", 0, 1)
    ] = 0.05
    max_error_rate: Annotated[
        float, Flag("the share that may end in one JSON-RPC or HTTP error code", "SHARE", 0, 1)
    ] = 0.01
    on_failure: Annotated[
        str | None, Flag("run this when the gate fails, to roll back; no shell", "COMMAND")
    ] = None
