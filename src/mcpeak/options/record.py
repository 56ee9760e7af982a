"""The options for a server's outbound HTTP."""

from typing import Annotated, ClassVar, Literal

from mcpeak.options.base import Flag, Options

Fault = Literal["refuse", "delay", "502", "cut"]


class RecordOptions(Options, frozen=True, kw_only=True):
    """`observe` catches the calls even where nothing else here asks for that."""

    section: ClassVar[str] = "record"

    record_session: Annotated[
        str | None, Flag("keep the server's outbound HTTP in this file", "FILE", stored=False)
    ] = None
    overwrite_session: Annotated[
        bool, Flag("let --record-session replace its file", stored=False)
    ] = False
    session: Annotated[
        str | None, Flag("answer the server's outbound HTTP from this recording", "FILE")
    ] = None
    fault: Annotated[
        Fault | None, Flag("break the outbound HTTP of tool calls in this way", stored=False)
    ] = None
    outbound_proxy: Annotated[
        bool, Flag("catch it by proxy variables, which a client may ignore", stored=False)
    ] = False
    observe: bool = False

    @property
    def active(self) -> bool:
        return bool(self.record_session or self.session or self.fault or self.observe)
