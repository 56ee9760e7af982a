from __future__ import annotations

from mcpeak.cli import interrupts, output
from mcpeak.cli.parser import Arguments, Parser
from mcpeak.options.mock import MockOptions

USAGE = "[DEFINITION] [options]"
EXAMPLE = """
mcpeak mock weather.mock.yaml
mcpeak mock weather.mock.yaml --port 8000
mcpeak mock --tools tools.json --spec-version 2025-11-25
"""


def configure(parser: Parser) -> None:
    parser.own.add_argument(
        "definition", nargs="?", metavar="DEFINITION", help="what to serve, as JSON or YAML"
    )
    parser.add_options(MockOptions)
    parser.own.add_argument("--schema", action="store_true", help="print the files' JSON Schema")


def run(arguments: Arguments) -> int:
    from mcpeak.api.mock import Mock, serve_mock
    from mcpeak.formats.mock import version_hint
    from mcpeak.formats.mock_model import mock_schema

    if arguments.schema:
        output.write_json(mock_schema())
        return 0
    options = arguments.over(MockOptions())
    mock = Mock(
        arguments.definition,
        tools=options.tools,
        revisions=options.spec_version,
        page_size=options.page_size,
    )
    if mock.definition.ignored:
        output.warn(version_hint(mock.definition.ignored))
    crashed = interrupts.run(serve_mock(mock, options, lambda url: output.write(f"{url}\n")))
    if crashed:
        output.warn("The mock crashed, as its definition asks.")
    return int(crashed)
