"""The options of `fuzz`."""

from typing import Annotated, ClassVar

from mcpeak.options.base import Flag, Options

EXAMPLES = 100
# A tool with many fields has more edge values than the usual number of inputs can hold.
MOST_EXAMPLES = 300


class FuzzOptions(Options, frozen=True, kw_only=True):
    section: ClassVar[str] = "fuzz"

    examples: Annotated[
        int | None,
        Flag(
            f"inputs for a tool (default {EXAMPLES}; up to {MOST_EXAMPLES} if it is wide)", "N", 1
        ),
    ] = None
    seed: Annotated[int, Flag("the seed of the inputs that follow the edge values", "N")] = 0
    state_cmd: Annotated[
        str | None, Flag("a command that prints the server's state; no shell", "COMMAND")
    ] = None
    max_result_tokens: Annotated[int, Flag("the token budget of one result", "N", 1)] = 25_000
    frames: Annotated[bool, Flag("send broken frames")] = True
    save: Annotated[
        str | None, Flag("add the findings to this suite as cases", "FILE", stored=False)
    ] = None
