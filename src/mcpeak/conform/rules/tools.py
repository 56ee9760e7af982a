"""Tools: their definitions, and their answers to valid and invalid calls."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator

from mcpeak.conform.calls import NO_SUCCESS, NO_TOOL, Trial, call, has_room, may_call, trials
from mcpeak.conform.outcome import Outcome
from mcpeak.conform.requirement import Fault, NotApplicable, Stage, Untested, raise_all, rule, shown
from mcpeak.conform.seen import Seen
from mcpeak.conform.session import INVENTED, Session, once
from mcpeak.conform.types import problem
from mcpeak.masking import is_secret_name
from mcpeak.schema.validation import SchemaError, Validator
from mcpeak.schema.walk import subschemas
from mcpeak.values import (
    Json,
    JsonObject,
    JsonPath,
    as_list,
    as_object,
    as_text,
    compact,
    equal,
    format_path,
    parse_or_none,
    shorten,
)
from mcpeak.wire import messages
from mcpeak.wire.headers import TOKEN

_ERROR_TEXT = (
    r"(?i)\W*(\w+ ){0,2}\w*(error|exception)\b\W{0,2}[:!]"
    r"|\W*(error|failed|invalid|missing|unknown)\b"
)


def _defined(session: Session) -> list[JsonObject]:
    tools = list(filter(session.subject.policy.selects, session.catalog.tools))
    if not tools:
        raise NotApplicable("the server lists no tools")
    return tools


@rule("tool-names", "SHOULD", "D-E", "tools#tool-names")
async def tool_names(session: Session) -> None:
    """A tool's name has 1 to 128 ASCII letters, digits, underscores, hyphens or dots.

    Rename the tool, and put the readable name in its title.
    """
    raise_all(
        Fault("The name has other characters, or a wrong length.", shown(name), tool=name)
        for name in (tool["name"] for tool in _defined(session))
        if not re.fullmatch(r"[A-Za-z0-9_.-]{1,128}", name)
    )


@rule("tool-names-unique", "SHOULD", "D-E", "tools#tool-names")
async def tool_names_unique(session: Session) -> None:
    """No two tools have one name.

    Rename one of them: a client can call only one.
    """
    counts = Counter(tool["name"] for tool in _defined(session))
    if session.listings["tools"].endless:
        raise Untested("the list of tools never ends")
    raise_all(
        Fault(
            "Several tools have this name.",
            f"{shown(name)} is listed {count} times",
            tool=name,
            covers=("lint/duplicate-name",),
        )
        for name, count in counts.items()
        if count > 1
    )


@rule("schemas-valid", "MUST", "D-E", "base#schema-validation")
async def schemas_valid(session: Session) -> None:
    """A tool's schemas are valid in their dialect, and their local references resolve.

    Correct the keyword that is named, or declare the dialect that you use in $schema.
    """

    def faults() -> Iterator[Fault]:
        for tool in _defined(session):
            # A schema of the wrong outer shape is reported as a mistyped message.
            if problem(tool, session.watch.types.tool):
                continue
            for key in ("inputSchema", "outputSchema"):
                try:
                    Validator(tool.get(key, {}))
                except SchemaError as error:
                    if error.reason in ("invalid", "unresolved"):
                        yield Fault(f"{key}: {error.message}", shown(tool[key]), tool=tool["name"])

    raise_all(faults())


def _mirrored(session: Session) -> list[tuple[str, JsonPath, JsonObject]]:
    found = [
        (tool["name"], path, schema)
        for tool in _defined(session)
        for path, schema in subschemas(tool.get("inputSchema"))
        if "x-mcp-header" in schema
    ]
    if not found:
        raise NotApplicable("no tool has an x-mcp-header parameter")
    return found


def _annotation_problem(path: JsonPath, schema: JsonObject) -> str:
    kinds = as_list(schema.get("type")) or [schema.get("type")]
    if not re.fullmatch(TOKEN, as_text(schema["x-mcp-header"])):
        return "is no valid header name"
    if not path or len(path) % 2 or any(step != "properties" for step in path[::2]):
        return "is not reached through properties alone"
    if any(kind in ("number", "object", "array") for kind in kinds):
        return "is not on a string, an integer or a boolean"
    return ""


@rule("header-annotation", "MUST", "E", "tools#x-mcp-header")
async def header_annotation(session: Session) -> None:
    """An `x-mcp-header` is a unique header name, on a string, integer or boolean property.

    Correct or remove it: HTTP clients must drop a tool that has an invalid one.
    """
    faults, taken = [], set()
    for name, path, schema in _mirrored(session):
        header = name, as_text(schema["x-mcp-header"]).lower()
        if found := _annotation_problem(path, schema) or "is used twice" * (header in taken):
            message = f"The x-mcp-header at {format_path(path)} {found}."
            faults.append(Fault(message, shown(schema), tool=name))
        taken.add(header)
    raise_all(faults)


@rule("header-secrets", "SHOULD", "E", "tools#x-mcp-header")
async def header_secrets(session: Session) -> None:
    """A secret is not mirrored into a header, where proxies and logs see it.

    Remove x-mcp-header from the parameter.
    """
    raise_all(
        Fault(f"{path[-1]} looks like a secret, and is mirrored.", shown(schema), tool=name)
        for name, path, schema in _mirrored(session)
        if path and is_secret_name(str(path[-1]))
    )


@rule("unknown-tool", "advice", "A-E", "tools#error-handling")
async def unknown_tool(session: Session) -> None:
    """A call of a tool that does not exist gets a protocol error, by convention -32602.

    Answer it with a JSON-RPC error. A result without isError tells the model that it worked.
    """
    session.needs_calls()
    outcome = await session.refusal("tools/call", {"name": INVENTED, "arguments": {}})
    if outcome.succeeded or outcome.silent:
        how = "was reported as a success" if outcome.served else "got no reply"
        raise outcome.fault(f"A call of a tool that does not exist {how}.", severity="medium")
    if outcome.served:
        raise outcome.fault("An unknown tool got an isError result, and not a protocol error.")


@rule("malformed-call", "advice", "A-E", "tools#error-handling")
async def malformed_call(session: Session) -> None:
    """A `tools/call` without a name gets a protocol error, by convention -32602.

    Validate the request's params before you dispatch it.
    """
    session.needs_calls()
    outcome = await session.refusal("tools/call", {})
    codes = messages.INVALID_PARAMS, messages.INVALID_REQUEST, messages.HEADER_MISMATCH
    outcome.expect_error("A call without a name", *codes, other=None)


@rule("output-schema", "MUST", "C-E", "tools#output-schema", stage=Stage.CALLS)
async def output_schema(session: Session) -> None:
    """A tool with an `outputSchema` returns `structuredContent` that conforms to it.

    Make the result and the schema agree. A failure needs "isError": true.
    """
    if not any("outputSchema" in tool for tool in _defined(session)):
        raise NotApplicable("no tool has an outputSchema")
    typed = [each for each in await trials(session) if type(each.tool.get("outputSchema")) is dict]
    if not (succeeded := [trial for trial in typed if trial.outcome.succeeded]):
        raise Untested(NO_SUCCESS if typed else NO_TOOL)
    raise_all(fault for trial in succeeded for fault in _output_faults(trial))


def _output_faults(trial: Trial) -> Iterator[Fault]:
    if "structuredContent" not in trial.outcome.result:
        yield trial.fault("The tool has an outputSchema, but returned no structuredContent.")
        return
    try:
        found = Validator(trial.tool["outputSchema"]).violations(trial.outcome.reply.structured, 1)
    except SchemaError:
        return
    for violation in found:
        if violation.keyword != "catastrophic":
            yield trial.fault(f"The result breaks the outputSchema: {violation}.")


@rule("structured-text", "SHOULD", "C-E", "tools#structured-content", stage=Stage.CALLS)
async def structured_text(session: Session) -> None:
    """A structured result is repeated as JSON text, for clients that read only `content`.

    Add a text block with the serialised structuredContent.
    """
    structured = [t for t in await trials(session) if t.outcome.reply.structured is not None]
    if not structured:
        raise Untested("no call returned structured content")
    raise_all(
        trial.fault("The structured content is not repeated as JSON text.")
        for trial in structured
        if trial.outcome.succeeded and not _is_repeated(trial.outcome)
    )


def _is_repeated(outcome: Outcome) -> bool:
    value = outcome.reply.structured
    texts = [as_text(as_object(b).get("text")) for b in as_list(outcome.result.get("content"))]
    forms: list[Json] = [*texts, *map(parse_or_none, texts)]
    # The SDKs wrap a bare value in an object of one field, and print the value itself.
    inner = list(value.values()) if type(value) is dict and len(value) == 1 else []
    forms += [None] * (not texts)
    forms += [texts, forms[len(texts) : 2 * len(texts)]]
    return any(equal(form, wanted) for form in forms for wanted in (value, *inner))


def _spoil(trial: Trial) -> tuple[JsonObject, str] | None:
    """Arguments that no reading of the schema allows."""
    schema = as_object(trial.tool.get("inputSchema"))
    properties = as_object(schema.get("properties"))
    for name in as_list(schema.get("required")):
        given = isinstance(name, str) and name in trial.arguments
        if given and "default" not in as_object(properties.get(name)):
            rest = {key: value for key, value in trial.arguments.items() if key != name}
            return rest, f"without the required {shorten(compact(name))}"
    for name, part in properties.items():
        if as_object(part).get("type") in ("string", "integer", "number", "boolean"):
            return trial.arguments | {
                name: {"a": []}
            }, f"with an object as {shorten(compact(name))}"
    return None


@once
async def _invalid_calls(session: Session) -> list[tuple[Trial, str]]:
    """Each with what is wrong with it. A refusal counts only where the valid call was served."""
    found = []
    for trial in await trials(session):
        if (spoilt := _spoil(trial)) and may_call(session, trial.tool) and not trial.wants_input:
            try:
                outcome = await call(session, trial.tool, {"arguments": spoilt[0]})
            except Untested:
                continue
            telling = outcome.succeeded or trial.outcome.reply.text != outcome.reply.text
            if telling and has_room(session, trial.tool, outcome):
                found.append((Trial(trial.tool, spoilt[0], outcome, 0, []), spoilt[1]))
    if not found:
        raise Untested(NO_TOOL)
    return found


def _reads_as_error(outcome: Outcome) -> bool:
    reply = outcome.reply
    body = as_object(reply.structured or parse_or_none(reply.text))
    text = as_text(body.get("result")) or reply.text
    return bool(body.get("error") or re.match(_ERROR_TEXT, text[:200]))


@rule("input-validated", "MUST", "A-E", "tools#security-considerations", stage=Stage.CALLS)
async def input_validated(session: Session) -> None:
    """A tool refuses arguments that break its input schema, with either form of error.

    Validate the arguments before the tool runs, or loosen the schema to what it accepts.
    """
    raise_all(
        trial.fault(f"A call {what} succeeded.", covers=("fuzz/accepts-invalid",))
        if what.startswith("without")
        # A tool may be right to pass over an argument that it can do without.
        else trial.fault(f"A call {what} succeeded.", severity="low")
        for trial, what in await _invalid_calls(session)
        if trial.outcome.succeeded and not _reads_as_error(trial.outcome)
    )


@rule("input-error-form", "advice", "D-E", "tools#error-handling", stage=Stage.CALLS)
async def input_error_form(session: Session) -> None:
    """Invalid arguments are refused with an `isError` result, which the model can read and mend.

    Return the validation message as text, with "isError": true.
    """
    for trial, _ in await _invalid_calls(session):
        if trial.outcome.reply.error is not None:
            raise trial.outcome.fault("Invalid arguments got a protocol error, not a result.")


@rule(
    "tool-failure", "SHOULD", "A-E", "schema#calltoolresult", severity="medium", stage=Stage.CALLS
)
async def tool_failure(session: Session) -> None:
    """A call that failed says so with `isError`. Otherwise clients and models take it for success.

    Set "isError": true on the result that carries the error's text.
    """
    raise_all(
        trial.fault(f"A call {what} returned an error's text as a success.")
        for trial, what in await _invalid_calls(session)
        if trial.outcome.succeeded and _reads_as_error(trial.outcome)
    )


@rule("embedded-capability", "SHOULD", "C-E", "tools#embedded-resources", on="result:tools/call")
def embedded_capability(seen: Seen) -> None:
    """A server that embeds resources in results declares the `resources` capability.

    Declare it, or return the content as text.
    """
    blocks = map(as_object, as_list(seen.result.get("content")))
    if "resources" not in seen.declared and any(b.get("type") == "resource" for b in blocks):
        raise seen.fault("A result embeds a resource, but resources are not declared.")
