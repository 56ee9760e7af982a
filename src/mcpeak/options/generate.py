"""The options of `generate`."""

from typing import Annotated

from mcpeak.options.base import Flag, Options


class GenerateOptions(Options, frozen=True, kw_only=True):
    out: Annotated[str | None, Flag("the suite to write: .json or .yaml", "PATH")] = None
    suite_id: Annotated[str | None, Flag("its id (default: from the file's name)", "ID")] = None
    name: Annotated[str | None, Flag("its name (default: the id)", "NAME")] = None
    baseline_only: Annotated[bool, Flag("call no tool, and ask nothing")] = False
    dry_run: Annotated[bool, Flag("try the cases before saving them")] = True
    repair: Annotated[bool, Flag("offer to correct the input of a failing case")] = True
    diagnose_rejections: Annotated[
        bool, Flag("show refusals that may have another cause than the bad input")
    ] = False
    yes: Annotated[bool, Flag("take the suggested answer to every question", short="-y")] = False
    force: Annotated[bool, Flag("replace the file if it exists")] = False
