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

    def probe_flags(self) -> list[str]:
        """The arguments that give another run the same means."""
        given = {
            "--wrong-audience-env": self.wrong_audience_env,
            "--under-scoped-env": self.under_scoped_env,
            "--outside-file": self.outside_file,
        }
        return [word for flag, value in given.items() if value for word in (flag, value)]
