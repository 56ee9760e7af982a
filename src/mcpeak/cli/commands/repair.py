import sys

from mcpeak.api.repair import prepare_request, repair
from mcpeak.cli import interrupts, output
from mcpeak.cli.asking import may_send
from mcpeak.cli.parser import Arguments, Parser
from mcpeak.cli.targets import settings_of
from mcpeak.errors import UsageError
from mcpeak.options.model import ModelOptions
from mcpeak.options.repair import RepairOptions
from mcpeak.report.terminal import counted, one_line

USAGE = "BUNDLE --provider PROVIDER [options]"
EXAMPLE = """
mcpeak test notes.suite.yaml --repair-bundle failures.json -- python server.py
mcpeak repair failures.json --provider claude
"""


def configure(parser: Parser) -> None:
    parser.own.add_argument("bundle", metavar="BUNDLE", help="from mcpeak test --repair-bundle")
    parser.add_options(RepairOptions)
    parser.own.add_argument("--json", action="store_true", help="print the explanations as JSON")
    parser.add_options(ModelOptions, title="the language model")


def run(arguments: Arguments) -> int:
    settings = settings_of(arguments)
    request = prepare_request(arguments.bundle, settings)
    if not may_send(
        request.question.text, settings.of(ModelOptions), settings.of(RepairOptions).yes
    ):
        raise UsageError("Nothing was sent.")
    explanations = interrupts.run(repair(request, settings))
    if arguments.json:
        output.write_json({"schemaVersion": 1, "explanations": explanations})
        return 0
    style, lines = output.style_for(sys.stdout), []
    for each in explanations:
        fields = style.fields([("cause", each.cause), ("fix", each.fix)])
        lines += [style("bold", one_line(each.case_id)), *fields, ""]
    if missing := request.left_out + len(request.case_ids) - len(explanations):
        lines.append(f"{counted(missing, 'failure')} went unexplained; see --max-cases.")
    output.write_lines([*lines, "These are a model's guesses. Nothing was changed."])
    return 0
