"""The options of `lint`."""

from typing import Annotated, ClassVar, Literal

from mcpeak.options.base import Flag, Options

ClientName = Literal["openai", "anthropic", "gemini", "cursor"]


class LintOptions(Options, frozen=True, kw_only=True):
    section: ClassVar[str] = "lint"

    client: Annotated[tuple[ClientName, ...], Flag("fail on what this client refuses")] = ()
    max_tokens: Annotated[
        int | None, Flag("fail if all tool definitions together cost more tokens", "N", 1)
    ] = None
    max_tool_tokens: Annotated[
        int | None, Flag("fail if one tool's definition costs more tokens", "N", 1)
    ] = None
    exact_tokens: Annotated[bool, Flag("count tokens exactly, also far from a limit")] = False
