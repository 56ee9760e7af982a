"""Plain calls and reads, so that the watcher of the traffic has something to see."""

from __future__ import annotations

import contextlib
import time

from mcpeak import limits
from mcpeak.audit import rules
from mcpeak.audit.results import Results
from mcpeak.errors import CallTimeout, HttpFailure, WireError
from mcpeak.probing.subject import AFTER_SILENCE, Subject
from mcpeak.values import JsonObject, as_list, as_object, as_text

_ENTRIES_READ = 50
_ROUNDS = 5
# Some servers turn only after a number of calls, so one tool gets this many more.
_EXTRA_CALLS = 25
_SLOW_SECONDS = 1.0


async def call_tools(
    subject: Subject, tools: list[JsonObject], results: Results, *, persist: bool
) -> None:
    """Each with its required arguments, then with all. With `persist`, quick ones go on."""
    from mcpeak.schema.validation import SchemaError

    quick, tried = [], 0
    for done, tool in enumerate(tools):
        subject.ledger.progress("audit", done, len(tools), tool["name"])
        if tried >= limits.SILENT_TOOLS and not results.a_tool_has_replied:
            subject.ledger.skip(AFTER_SILENCE, tool=tool["name"])
            continue
        try:
            plain, full = (subject.arguments_for(tool, optional=each) for each in (False, True))
        except SchemaError as error:
            subject.ledger.skip(f"no input could be made. {error.message}", tool=tool["name"])
            continue
        tried += 1
        if await _call(subject, tool, plain) and (
            full == plain or await _call(subject, tool, full)
        ):
            quick.append((tool, plain))
    # Repeating a write would only pile up the user's data.
    harmless = [each for each in quick if persist and subject.policy.may_take_ids(each[0])]
    unlimited = [each for each in harmless if subject.policy.remaining(each[0]) > _EXTRA_CALLS]
    plan = [
        *((each, _ROUNDS - 1) for each in harmless),
        *((e, _EXTRA_CALLS) for e in unlimited[:1]),
    ]
    for (tool, arguments), times in plan:
        for _ in range(times):
            if not await _call(subject, tool, arguments):
                break


async def _call(subject: Subject, tool: JsonObject, arguments: JsonObject) -> bool:
    """Whether the tool is worth another call."""
    if subject.policy.remaining(tool) < 1:
        return False
    client = await subject.client()
    subject.ledger.check(rules.NO_REPLY.id, "passed")
    started = time.monotonic()
    try:
        await subject.call(tool, arguments, client=client)
    except HttpFailure:
        return False
    except WireError as error:
        slow = isinstance(error, CallTimeout)
        finding = rules.NO_REPLY.finding(
            error.message,
            tool=tool["name"],
            input=arguments,
            stderr=error.stderr,
            severity="low" if slow else "medium",
        )
        if subject.policy.isolated:
            reason = "it gave no reply in the sandbox, where it may lack a host, a file or a key"
            subject.ledger.skip(reason, tool=tool["name"])
        else:
            subject.ledger.add(finding)
        # A server that is stuck in one call would make every later one look slow.
        if slow and not await _answers(subject):
            await subject.restart()
        return False
    return time.monotonic() - started < _SLOW_SECONDS


async def _answers(subject: Subject) -> bool:
    try:
        await (await subject.client()).request("tools/list", timeout=_SLOW_SECONDS)
    except WireError:
        return False
    return True


async def read_entries(subject: Subject, templated: list[str]) -> None:
    """The first of the resources and prompts. `templated` has a URI for each template."""
    catalog = subject.catalog
    uris = [*templated, *(as_text(entry.get("uri")) for entry in catalog.resources)]
    # A server may fetch a web address that it is asked to read.
    local = [uri for uri in uris if not uri.lower().startswith("http")]
    requests = [
        *(("resources/read", {"uri": uri}) for uri in local[:_ENTRIES_READ]),
        *(("prompts/get", _prompt_params(entry)) for entry in catalog.prompts[:_ENTRIES_READ]),
    ]
    if max(len(local), len(catalog.prompts)) > _ENTRIES_READ:
        reason = f"only the first {_ENTRIES_READ} resources and prompts were read"
        subject.ledger.skip(reason, family="result")
    deadline = time.monotonic() + subject.settings.call_timeout
    # One that gets no reply ends the reading: each further one could cost a whole timeout.
    with contextlib.suppress(WireError):
        for method, params in requests:
            if time.monotonic() > deadline:
                reason = "resources and prompts are too slow for all to be read; raise --timeout"
                subject.ledger.skip(reason, family="result")
                break
            with contextlib.suppress(HttpFailure):
                await (await subject.client()).request(method, params)


def _prompt_params(prompt: JsonObject) -> JsonObject:
    arguments = map(as_object, as_list(prompt.get("arguments")))
    needed = {
        as_text(each.get("name")): as_text(each.get("description"))
        for each in arguments
        if each.get("required")
    }
    return {"name": prompt.get("name"), "arguments": example_texts(needed)}


def example_texts(descriptions: dict[str, str]) -> JsonObject:
    """A harmless string for each name."""
    from mcpeak.schema.examples import example

    fields = {name: {"type": "string", "description": text} for name, text in descriptions.items()}
    return as_object(example({"type": "object", "properties": fields, "required": list(fields)}))
