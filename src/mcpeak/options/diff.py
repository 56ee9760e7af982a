"""The options of `diff`."""

from typing import Annotated, ClassVar

from mcpeak.options.base import Flag, Options


class DiffOptions(Options, frozen=True, kw_only=True):
    section: ClassVar[str] = "diff"

    snapshot: Annotated[str | None, Flag("the snapshot to compare with", "FILE")] = None
    save: Annotated[
        str | None, Flag("write a snapshot of today's contract", "FILE", stored=False)
    ] = None
