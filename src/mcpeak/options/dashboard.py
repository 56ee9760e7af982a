"""The options of `dashboard`."""

from typing import Annotated, ClassVar

from mcpeak.options.base import Flag, Options


class DashboardOptions(Options, frozen=True, kw_only=True):
    section: ClassVar[str] = "dashboard"

    port: Annotated[
        int | None, Flag("the port on 127.0.0.1 (default: a free one)", "N", 0, 65535)
    ] = None
    open: Annotated[bool, Flag("open the link in a browser")] = True
