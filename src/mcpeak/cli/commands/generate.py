from mcpeak.cli.parser import Arguments, Parser
from mcpeak.cli.targets import target_of
from mcpeak.options.generate import GenerateOptions
from mcpeak.options.model import ModelOptions
from mcpeak.options.settings import PROBING, Settings
from mcpeak.options.test import TestOptions

USAGE = "--out PATH [options] [-- SERVER ARG...]"
EXAMPLE = """
mcpeak generate --out notes.suite.yaml -- python server.py
mcpeak generate --out notes.suite.json --tools tools.json --probe all
"""


def configure(parser: Parser) -> None:
    parser.add_options(GenerateOptions)
    parser.add_options(TestOptions, ["reset_cmd"])
    parser.own.add_argument("--json", action="store_true", help="print the summary as JSON")
    parser.add_options(Settings, PROBING, "which tools get called")
    parser.add_options(ModelOptions, title="a language model, to propose inputs and cases")
    parser.add_target()


def run(arguments: Arguments) -> int:
    from mcpeak.cli.review import Review

    # A provider in mcpeak.toml is there for eval, and should not make every generate ask it.
    consults = arguments.over(ModelOptions()).provider is not None
    return Review(*target_of(arguments)).run(consults_model=consults, as_json=arguments.json)
