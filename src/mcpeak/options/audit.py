"""The options of `audit`."""

from typing import Annotated, ClassVar

from mcpeak.options.base import Flag, Options


class AuditOptions(Options, frozen=True, kw_only=True):
    section: ClassVar[str] = "audit"

    baseline: Annotated[
        str | None, Flag("the approved definitions; written if it does not exist", "FILE")
    ] = None
    update_baseline: Annotated[
        bool, Flag("approve today's definitions, and write them to that file", stored=False)
    ] = False
    max_result_tokens: Annotated[
        int | None, Flag("fail if a tool's result costs more tokens", "N", 1)
    ] = None
    save: Annotated[
        str | None, Flag("add what the sandbox proves to this suite", "FILE", stored=False)
    ] = None
    start: Annotated[bool, Flag("start or contact the server; its launch is judged anyway")] = True
