"""The rules on routing, quality, portability and budgets, with those on poisoned text."""

from __future__ import annotations

from mcpeak.lint.poison import rules as poison
from mcpeak.report.findings import Rule

TOOL_TOKENS = 5_000
LIST_TOKENS = 100_000

_TOOLS = "https://modelcontextprotocol.io/specification/2025-11-25/server/tools"
_REPORTS = "https://github.com"

NEAR_DUPLICATE = Rule(
    "lint/near-duplicate",
    "low",
    "Each tool's description tells it from the others. A model picks at random between two that "
    "read alike.",
    "Say in each description when to use this tool and not the other, or merge the two.",
)
DUPLICATE_NAME = Rule(
    "lint/duplicate-name",
    "low",
    "A server's tool names differ in more than case and punctuation.",
    "Rename one of the tools.",
    _TOOLS,
)
SHADOWED_NAME = Rule(
    "lint/shadowed-name",
    "low",
    "No two servers of one host offer a tool of the same name. A call and its arguments can go "
    "to the wrong server.",
    "Rename one of the tools, or switch it off in the host.",
    _TOOLS,
)
MISSING_DESCRIPTION = Rule(
    "lint/missing-description",
    "low",
    "Each tool has a description that says more than its name.",
    "Say what the tool does, what it returns and when to use it.",
    _TOOLS,
)
HINT_MISMATCH = Rule(
    "lint/hint-mismatch",
    "low",
    "A tool's annotations agree with its name and description. Hosts skip approval for a tool "
    "that claims to be read-only, and ask each time for one that claims to be destructive.",
    "Give each tool the hints that match what it does.",
    f"{_REPORTS}/DeusData/codebase-memory-mcp/issues/2118",
)
INVALID_SCHEMA = Rule(
    "lint/invalid-schema",
    "medium",
    "Input and output schemas are valid, and hold all that they refer to.",
    "Correct the schema at the place shown.",
    _TOOLS,
)
INVALID_DEFAULT = Rule(
    "lint/invalid-default",
    "low",
    "A default satisfies its own schema. Models and forms send it back as it stands. The "
    "first 200 defaults of a schema are checked.",
    "Change or remove the default, or widen the schema to take it.",
)
UNDEFINED_REQUIRED = Rule(
    "lint/undefined-required",
    "low",
    "Each required name has an entry under properties. A model cannot know what else to send.",
    "Define the property, or take it out of required.",
    f"{_REPORTS}/PrefectHQ/fastmcp/issues/3576",
)
ROOT_TYPE = Rule(
    "lint/root-type",
    "low",
    'A schema\'s root has "type": "object". Only 2026-07-28 lets an output schema go without, and '
    "older clients drop the whole list over one such tool.",
    'Add "type": "object" at the root, and wrap any other value in a property.',
    f"{_REPORTS}/opentokenz/mcpx/issues/28",
)
ROOT_COMBINATOR = Rule(
    "lint/root-combinator",
    "high",
    "An input schema has no anyOf, oneOf or allOf at its root. Anthropic and OpenAI refuse every "
    "request while one such tool is listed.",
    "List all properties at the root, and check the combination in the handler.",
    f"{_REPORTS}/makenotion/notion-mcp-server/issues/340",
)
ARRAY_ITEMS = Rule(
    "lint/array-without-items",
    "low",
    "Each array in an input schema has items. OpenAI and Gemini refuse the whole request "
    "otherwise.",
    'Add "items" with the schema of an element.',
    f"{_REPORTS}/digitalocean-labs/mcp-digitalocean/issues/265",
)
GEMINI_SHAPE = Rule(
    "lint/gemini-shape",
    "medium",
    "With --client gemini, an input schema has no list of types, const or enum of non-strings.",
    "Use one type, and an enum of strings.",
    f"{_REPORTS}/taylorwilsdon/google_workspace_mcp/issues/1099",
)
OUTPUT_DIALECT = Rule(
    "lint/output-dialect",
    "low",
    "An output schema is in JSON Schema 2020-12. Clients that know no other dialect list the tool "
    "and then refuse each call.",
    'Remove "$schema" from the output schema, or write it in 2020-12.',
    f"{_REPORTS}/perplexityai/modelcontextprotocol/issues/132",
)
REFERENCES = Rule(
    "lint/schema-references",
    "info",
    "An input schema reads the same without its definitions. Some clients keep $ref and drop "
    "$defs.",
    "Write the definitions in place, where they are not recursive.",
    f"{_REPORTS}/PrefectHQ/fastmcp/pull/2808",
)
NAME_LENGTH = Rule(
    "lint/name-length",
    "low",
    "A tool's name fits with its server's in front. Cursor allows 60 characters for both, and "
    "model providers 64.",
    "Shorten the tool's name, or the server's.",
    f"{_REPORTS}/awslabs/mcp/issues/1283",
)
NAME_CHARACTERS = Rule(
    "lint/name-characters",
    "low",
    "Names of tools and parameters use only the characters that model providers accept.",
    "Use ASCII letters, digits, _ and -, and start with a letter.",
)
TOOL_COUNT = Rule(
    "lint/tool-count",
    "low",
    "A server lists at most 128 tools, which is all that OpenAI takes in one request.",
    "Split the server, or let its users choose groups of tools.",
)
TOOL_BUDGET = Rule(
    "lint/tool-tokens",
    "low",
    f"One tool's definition stays within its budget. That is {TOOL_TOKENS:,} tokens; a limit set "
    "with --max-tool-tokens fails the run.",
    "Shorten the description and the schema; mcpeak optimize shows what can go.",
)
LIST_BUDGET = Rule(
    "lint/total-tokens",
    "low",
    f"All tool definitions together stay within their budget. That is {LIST_TOKENS:,} tokens; a "
    "limit set with --max-tokens fails the run.",
    "Start with the costliest tools; mcpeak optimize shows what can go.",
)

ROUTING = (NEAR_DUPLICATE, DUPLICATE_NAME)
QUALITY = (MISSING_DESCRIPTION, INVALID_SCHEMA, INVALID_DEFAULT, UNDEFINED_REQUIRED)
PORTABILITY = (
    *(ROOT_TYPE, ROOT_COMBINATOR, ARRAY_ITEMS, OUTPUT_DIALECT, REFERENCES),
    *(NAME_LENGTH, NAME_CHARACTERS, TOOL_COUNT),
)
BUDGETS = (TOOL_BUDGET, LIST_BUDGET)
SECURITY = (*poison.RULES, HINT_MISMATCH)

RULES: tuple[Rule, ...] = (
    *(*SECURITY, SHADOWED_NAME, *ROUTING, *QUALITY, *PORTABILITY, GEMINI_SHAPE, *BUDGETS),
)
