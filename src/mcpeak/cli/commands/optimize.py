from __future__ import annotations

import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

from mcpeak.cli import interrupts, output
from mcpeak.cli.parser import Arguments, Parser
from mcpeak.cli.targets import start_early, target_of
from mcpeak.errors import UsageError
from mcpeak.formats.files import require_writable
from mcpeak.options.eval import EvalOptions
from mcpeak.options.model import ModelOptions
from mcpeak.options.optimize import OptimizeOptions
from mcpeak.report.terminal import Style, inert, one_line

if TYPE_CHECKING:
    from mcpeak.formats.overlay import Overlay, ToolDiff

USAGE = "--out PATH [options] [-- SERVER ARG...]"
EXAMPLE = """
mcpeak optimize --out notes.overlay.json -- python server.py
mcpeak optimize --out notes.overlay.json --level lean --eval cases.yaml --tools tools.json
"""


def configure(parser: Parser) -> None:
    parser.add_options(OptimizeOptions)
    parser.own.add_argument("--json", action="store_true", help="print the overlay")
    parser.own.add_argument("-v", "--verbose", action="store_true", help="show every change")
    parser.add_options(EvalOptions, ["embeddings"])
    parser.add_options(ModelOptions, title="a language model for --eval (default: offline)")
    parser.add_target()


def run(arguments: Arguments) -> int:
    target, settings = target_of(arguments)
    if not (out := settings.of(OptimizeOptions).out):
        hint = "For example: --out notes.overlay.json"
        raise UsageError("optimize needs --out PATH.", hint=hint)
    require_writable(out)
    start_early(target, settings)

    from mcpeak.api.optimize import optimize
    from mcpeak.cli.progress import progress_line

    with progress_line() as emit:
        overlay = interrupts.run(optimize(target, settings, emit=emit))
    if arguments.json:
        output.write_json(overlay)
        return 0
    style = output.style_for(sys.stdout)
    lines = [line for tool in overlay.diff for line in _changes(tool, style, arguments.verbose)]
    output.write_lines([*lines, *_summary(overlay, out, style)])
    return 0


def _changes(tool: ToolDiff, style: Style, verbose: bool) -> Iterator[str]:
    shown = [each for each in tool.changes if verbose or each.path.endswith("description")]
    if shown or tool.kept:
        yield style("bold", one_line(tool.name))
        yield from style.fields([("kept", tool.kept)])
        for change in shown:
            yield f"  {one_line(change.path)} {style('dim', ', '.join(change.rules))}"
            for sign, colour, text in (("-", "red", change.before), ("+", "green", change.after)):
                for line in inert(text).split("\n") if type(text) is str else ():
                    yield style(colour, f"    {sign} {line}")
        yield ""


def _summary(overlay: Overlay, out: str, style: Style) -> Iterator[str]:
    tokens, accuracy = overlay.tokens, overlay.accuracy
    assert tokens is not None
    rows = [(tool.name, tool.before, tool.after) for tool in overlay.diff if tool.changes]
    if overlay.level == "lazy":
        yield f"Listed in place of the tools: {', '.join(tool['name'] for tool in overlay.tools)}."
    elif rows:
        yield from (*style.table(("tool", "before", "after"), rows), "")
    unit = "estimated tokens" if tokens.estimated else f"{tokens.encoding} tokens"
    change = f"{tokens.saving:.1%} fewer" if tokens.saving >= 0 else "more, so use another level"
    yield f"{overlay.level}: {tokens.before:,} → {tokens.after:,} {unit} ({change})."
    if accuracy:
        yield f"Selection: {accuracy.before:.1%} → {accuracy.after:.1%} of {accuracy.cases} cases."
    yield f"Wrote {inert(out)}. Serve it with mcpeak proxy."
