"""Options for judging many servers."""

from typing import Annotated

from mcpeak.options.base import Flag, Options


class FleetOptions(Options, frozen=True, kw_only=True):
    shard: Annotated[
        str | None, Flag("judge only part I of N of the servers, for mcpeak merge", "I/N")
    ] = None
