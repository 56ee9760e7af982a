"""The options of `repair`."""

from typing import Annotated

from mcpeak.options.base import Flag, Options


class RepairOptions(Options, frozen=True, kw_only=True):
    max_cases: Annotated[int, Flag("how many failures to send", "N", 1)] = 10
    stderr: Annotated[bool, Flag("send the server's stderr")] = True
    yes: Annotated[bool, Flag("send without asking", short="-y")] = False
