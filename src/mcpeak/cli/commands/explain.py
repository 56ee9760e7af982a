import sys
import textwrap

from mcpeak.api.rules import explain
from mcpeak.cli import output
from mcpeak.cli.parser import Arguments, Parser

USAGE = "[RULE|FAMILY]"
EXAMPLE = """
mcpeak explain conform/ping
mcpeak explain fuzz
"""


def configure(parser: Parser) -> None:
    parser.own.add_argument("name", nargs="?", default="", metavar="RULE", help="default: list all")
    parser.own.add_argument("--json", action="store_true", help="print the rules as JSON")


def run(arguments: Arguments) -> int:
    rules, style = explain(arguments.name), output.style_for(sys.stdout)
    if arguments.json:
        output.write_json(rules[0] if len(rules) == 1 else rules)
    elif len(rules) > 1:
        rows = [[rule.id, rule.severity, rule.summary] for rule in rules]
        output.write_lines(style.table(["rule", "severity", "demands"], rows))
    else:
        [rule] = rules
        fields = [("fix", textwrap.fill(rule.fix, 78)), ("source", rule.source)]
        heading = f"{style('bold', rule.id)}  {rule.severity}"
        body = textwrap.fill(rule.text, 88, initial_indent="  ", subsequent_indent="  ")
        output.write_lines([heading, body, *style.fields([*rule.facts, *fields])])
    return 0
