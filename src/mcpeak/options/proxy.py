"""The options of `proxy`."""

from typing import Annotated, Literal

from mcpeak.options.base import Flag, Options


class ProxyOptions(Options, frozen=True, kw_only=True):
    """None is stored: a host starts the proxy in a folder of its own choice."""

    port: Annotated[
        int | None, Flag("serve HTTP on this loopback port; 0 picks one", "N", 0, 65535)
    ] = None
    allow_origin: Annotated[
        tuple[str, ...], Flag("accept this Origin as well as loopback ones", "ORIGIN")
    ] = ()
    log: Annotated[str | None, Flag("add the log to this file, as with --json", "FILE")] = None
    json: Annotated[bool, Flag("log whole messages, masked, as JSON Lines")] = False
    record: Annotated[str | None, Flag("add the traffic to this suite or mock", "FILE")] = None
    record_as: Annotated[
        Literal["suite", "mock"] | None, Flag("default: a mock if the file's name has that word")
    ] = None
