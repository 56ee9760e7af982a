from mcpeak.cli import interrupts, output
from mcpeak.cli.judging import run_judge
from mcpeak.cli.parser import Arguments, Parser
from mcpeak.cli.progress import progress_line
from mcpeak.cli.targets import settings_of, target_of
from mcpeak.options.base import options_of
from mcpeak.options.eval import EvalOptions
from mcpeak.options.model import ModelOptions
from mcpeak.options.settings import Settings
from mcpeak.report.terminal import counted, inert

USAGE = "[CASES] [options] [-- SERVER ARG...]"
EXAMPLE = """
mcpeak eval cases.yaml --min-accuracy 0.8 -- python server.py
mcpeak eval cases.yaml --provider anthropic --model MODEL --lure --tools tools.json
"""


def configure(parser: Parser) -> None:
    parser.own.add_argument(
        "path", nargs="?", metavar="CASES", help="YAML or JSON Lines (default: [eval] cases)"
    )
    parser.add_options(EvalOptions, [name for name in options_of(EvalOptions) if name != "cases"])
    parser.add_options(Settings, ["tool"])
    parser.add_options(ModelOptions, title="a language model (default: offline)")
    parser.add_target()
    parser.add_reporting()


def run(arguments: Arguments) -> int:
    if arguments.path:
        arguments.set(EvalOptions, "cases", arguments.path)
    options = settings_of(arguments).of(EvalOptions)
    if not options.draft:
        return run_judge("eval", arguments)
    from mcpeak.api.eval import draft_cases

    with progress_line() as emit:
        cases = interrupts.run(draft_cases(*target_of(arguments), emit=emit))
    written = f"Wrote {counted(len(cases), 'case')} to {inert(options.cases or '')}."
    output.write_lines([f"{written} They are model-labelled: read them before you rely on them."])
    return 0
