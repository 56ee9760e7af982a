"""The options of `optimize`."""

from typing import Annotated, ClassVar, Literal

from mcpeak.options.base import Flag, Options


class OptimizeOptions(Options, frozen=True, kw_only=True):
    section: ClassVar[str] = "optimize"

    out: Annotated[str | None, Flag("the overlay to write, as JSON", "PATH")] = None
    level: Annotated[Literal["lossless", "lean", "lazy"], Flag("how far to go")] = "lossless"
    eval: Annotated[
        str | None, Flag("with lean, refuse the cuts that hurt these selection cases", "FILE")
    ] = None
