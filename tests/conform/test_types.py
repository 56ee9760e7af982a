"""Our message types against the official schemas, on every one-step mutant of full messages."""

import json

import jsonschema_rs
import pytest

from mcpeak.conform.types import E, problem, types_of
from mcpeak.wire.revisions import REVISIONS

RESULTS = {
    "InitializeResult": "initialize",
    "DiscoverResult": "server/discover",
    "CallToolResult": "tools/call",
    "ListToolsResult": "tools/list",
    "ListResourcesResult": "resources/list",
    "ListResourceTemplatesResult": "resources/templates/list",
    "ReadResourceResult": "resources/read",
    "ListPromptsResult": "prompts/list",
    "GetPromptResult": "prompts/get",
    "CompleteResult": "completion/complete",
    "CreateTaskResult": "task",
    "GetTaskResult": "tasks/get",
    "ListTasksResult": "tasks/list",
}
PARAMS = {
    "LoggingMessageNotification": "notifications/message",
    "ProgressNotification": "notifications/progress",
    "CancelledNotification": "notifications/cancelled",
    "ResourceUpdatedNotification": "notifications/resources/updated",
    "SubscriptionsAcknowledgedNotification": "notifications/subscriptions/acknowledged",
    "TaskStatusNotification": "notifications/tasks/status",
    "CreateMessageRequest": "sampling/createMessage",
    "ElicitRequest": "elicitation/create",
}
REPLACEMENTS = (None, True, -1, 1.5, 2, "text", [], [1], {}, {"a": 1})
# Rules of their own judge the first two, and a server has no reason to send the others.
ELSEWHERE = {"resultType", "io.modelcontextprotocol/subscriptionId", "task", "progressToken"}
# The generated schemas refuse fractions and null in these, against the TypeScript source.
FREE = {"metadata", "experimental", "extensions", "logging", "completions"}


def samples(schema, definitions):
    """Values with every field, which between them take every branch."""
    if "$ref" in schema:
        name = schema["$ref"].rpartition("/")[2]
        return [{}] if name.startswith("JSON") else samples(definitions[name], definitions)
    if "anyOf" in schema:
        return [value for branch in schema["anyOf"] for value in samples(branch, definitions)]
    if "allOf" in schema:
        parts = [samples(part, definitions)[0] for part in schema["allOf"]]
        return [{key: value for part in parts for key, value in part.items()}]
    if "const" in schema or "enum" in schema:
        return [schema.get("const") or schema["enum"][0]]
    kind = schema.get("type", "string")
    kind = kind[0] if isinstance(kind, list) else kind
    if kind == "array":
        return [[value] for value in samples(schema["items"], definitions)]
    if kind != "object":
        return [{"string": "a", "integer": 1, "number": 0.5, "boolean": True}[kind]]
    parts = dict(schema.get("properties", {}))
    if isinstance(extra := schema.get("additionalProperties"), dict) and extra:
        parts["more"] = extra
    fields = {name: samples(part, definitions) for name, part in parts.items()}
    first = {name: values[0] for name, values in fields.items()}
    return [first] + [first | {name: v} for name, values in fields.items() for v in values[1:]]


def mutants(value, path=()):
    if isinstance(value, dict):
        for key, held in value.items():
            yield (*path, key), {other: kept for other, kept in value.items() if other != key}
            for place, mutant in mutants(held, (*path, key)):
                yield place, value | {key: mutant}
    elif isinstance(value, list):
        yield from ((place, [mutant]) for place, mutant in mutants(value[0], path))
    if path:
        yield from ((path, other) for other in REPLACEMENTS)


def we_accept(types, name, value):
    if name in PARAMS:
        by_url = name == "ElicitRequest" and value.get("mode") == "url"
        return not problem(value, types.params("elicitation/url" if by_url else PARAMS[name]))
    named = types.revision < E or not problem(value.get("_meta", {}), types.result_meta)
    return named and not problem(value, types.result(RESULTS[name]))


@pytest.mark.parametrize("revision", REVISIONS)
def test_our_types_agree_with_the_official_schema(revision, test_data):
    document = json.loads((test_data / "spec-schemas" / f"{revision}.json").read_text())
    key = "$defs" if "$defs" in document else "definitions"
    definitions, types = document[key], types_of(revision)
    invalid, differences = 0, set()
    for name in filter(definitions.__contains__, RESULTS | PARAMS):
        schema = definitions[name]["properties"]["params"] if name in PARAMS else definitions[name]
        official = jsonschema_rs.validator_for(document | schema, validate_formats=False)
        for sample in samples(schema, definitions):
            assert official.is_valid(sample) and we_accept(types, name, sample), sample
            for path, mutant in mutants(sample):
                valid = official.is_valid(mutant)
                invalid += not valid
                excused = not valid and (ELSEWHERE & set(path) or FREE & set(path[:-1]))
                if valid != we_accept(types, name, mutant) and not excused:
                    differences.add((name, path, valid))
    assert invalid > 1000
    assert sorted(differences) == []
