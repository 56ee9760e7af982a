"""The options of `check`."""

from typing import Annotated, ClassVar, Literal

from mcpeak.options.base import Flag, Options


class CheckOptions(Options, frozen=True, kw_only=True):
    section: ClassVar[str] = "check"

    tier: Annotated[
        Literal[1, 2, 3],
        Flag("how strict to be: 1 for legacy servers, 3 for side effects or outside content"),
    ] = 2
