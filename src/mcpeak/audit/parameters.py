"""`schema/`: parameters that carry credentials, or let a model reach anywhere."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from mcpeak.audit import rules
from mcpeak.masking import is_secret_name
from mcpeak.report.findings import Finding, Rule
from mcpeak.report.text import names
from mcpeak.schema.kinds import Kind, kind_of
from mcpeak.schema.walk import subschemas
from mcpeak.values import Json, JsonObject, as_list, as_object, as_text
from mcpeak.words import words_of

_OPEN = {
    Kind.COMMAND: rules.OPEN_COMMAND,
    Kind.URL: rules.OPEN_URL,
    Kind.PATH: rules.OPEN_PATH,
}
_MESSAGES = {
    rules.SECRET_ARGUMENT: "The model must supply a credential in {}.",
    rules.OPEN_COMMAND: "Any command or script fits {}.",
    rules.OPEN_URL: "Any URL fits {}.",
    rules.OPEN_PATH: "Any path fits {}.",
}
# "Token" also names a coin or a piece of text, so the description must bear it out.
_CREDENTIAL_WORDS = frozenset(
    "api access auth authentication authorization bearer oauth secret session personal bot refresh "
    "jwt github gitlab slack".split()
)


def text_parameters(tool: JsonObject) -> Iterator[tuple[str, JsonObject]]:
    """At any depth, those that take any string, or a list of such."""
    for _, schema in subschemas(tool.get("inputSchema")):
        for name, parameter in as_object(schema.get("properties")).items():
            if _takes_any_text(parameter):
                yield name, parameter


def _takes_any_text(schema: Json, depth: int = 3) -> bool:
    if type(schema) is not dict or not depth or schema.keys() & {"enum", "const", "pattern"}:
        return False
    kinds = [schema.get("type"), *as_list(schema.get("type"))]
    inner = [schema.get("items"), *as_list(schema.get("anyOf")), *as_list(schema.get("oneOf"))]
    return "string" in kinds or any(_takes_any_text(each, depth - 1) for each in inner)


def parameter_findings(tool: JsonObject) -> Iterator[Finding]:
    found: dict[Rule, dict[str, None]] = defaultdict(dict)
    for name, schema in text_parameters(tool):
        if _is_credential(name, schema):
            found[rules.SECRET_ARGUMENT][name] = None
        elif rule := _OPEN.get(kind_of(name, schema)):
            found[rule][name] = None
    for rule, parameters in found.items():
        listed = names(list(parameters))
        yield rule.finding(_MESSAGES[rule].format(listed), tool=tool["name"], evidence=listed)


def _is_credential(name: str, schema: JsonObject) -> bool:
    if not is_secret_name(name):
        return False
    words = words_of(name)
    description = as_text(schema.get("description"))
    if words[-1:] not in (["token"], ["tokens"]) or (words == ["token"] and not description):
        return True
    return not _CREDENTIAL_WORDS.isdisjoint([*words, *words_of(description)])
