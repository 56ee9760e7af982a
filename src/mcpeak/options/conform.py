"""The options of `conform`."""

from typing import Annotated, ClassVar

from mcpeak.options.base import Flag, Options


class ConformOptions(Options, frozen=True, kw_only=True):
    section: ClassVar[str] = "conform"

    rule: Annotated[tuple[str, ...], Flag("judge only this rule", "ID", stored=False)] = ()
    wrong_audience_env: Annotated[
        str | None, Flag("a variable with a valid token for another resource", "VARIABLE")
    ] = None
    under_scoped_env: Annotated[
        str | None, Flag("a variable with a valid token that lacks a needed scope", "VARIABLE")
    ] = None
    outside_file: Annotated[
        str | None, Flag("a decoy file that the server's file:// resources must not reach", "FILE")
    ] = None
