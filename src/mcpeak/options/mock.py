"""The options of `mock`."""

from typing import Annotated

from mcpeak.options.base import Flag, Options


class MockOptions(Options, frozen=True, kw_only=True):
    """None is stored: a mock that a suite starts must not depend on the folder that it is in."""

    tools: Annotated[
        str | None, Flag("stand in for a saved tool list, with schema-valid answers", "FILE")
    ] = None
    spec_version: Annotated[
        tuple[str, ...], Flag("speak only this protocol revision (default all)", "REVISION")
    ] = ()
    page_size: Annotated[int | None, Flag("cut each list into pages of this size", "N", 1)] = None
    http: Annotated[bool, Flag("serve HTTP in place of stdio, and print the URL")] = False
    port: Annotated[int | None, Flag("serve HTTP on this port; 0 picks one", "N", 0, 65535)] = None
    host: Annotated[str | None, Flag("serve HTTP on this address, not loopback", "ADDRESS")] = None
    allow_origin: Annotated[
        tuple[str, ...], Flag("accept this Origin as well as loopback ones", "ORIGIN")
    ] = ()

    @property
    def over_http(self) -> bool:
        return self.http or self.port is not None or self.host is not None
