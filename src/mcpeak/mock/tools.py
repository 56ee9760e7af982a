"""Which answer a tool call gets."""

from __future__ import annotations

from collections.abc import Hashable, Iterator
from functools import cached_property
from itertools import chain, islice, repeat

from msgspec import UNSET

from mcpeak.formats.mock_model import Answer, MockFile, Response
from mcpeak.mock.inputs import Check, input_check
from mcpeak.schema.editing import identity
from mcpeak.values import Json, JsonObject, as_list, compact, shorten
from mcpeak.wire.headers import ParamHeaders, param_headers
from mcpeak.wire.messages import INVALID_PARAMS
from mcpeak.wire.serving.service import Refusal, quoted

_LISTED = 20


class MockTool:
    """One tool. Its schemas are not looked at until a call needs them."""

    def __init__(self, listing: JsonObject, file: MockFile) -> None:
        self._listing = listing
        self._file = file
        self._exact: dict[Hashable, Response] = {}
        self._fallback: Response | None = None
        self._sequences: dict[int, Iterator[Answer]] = {}

    def add(self, response: Response) -> None:
        if response.sequence is not UNSET:
            self._sequences[id(response)] = chain(response.sequence, repeat(response.sequence[-1]))
        if response.args is UNSET:
            self._fallback = response
        else:
            self._exact[identity({} if response.args is None else response.args)] = response

    def answer(self, arguments: JsonObject) -> Answer:
        try:
            response = self._exact.get(identity(arguments)) if self._exact else None
        except RecursionError:
            # No definition can be that deep.
            response = None
        if response is None:
            if complaint := self._check(arguments):
                return _refused(f"Input validation error: {complaint}")
            if (response := self._fallback) is None:
                made_up = self._file.unmatched == "example"
                return self._example if made_up else self._unmatched(arguments)
        return response if response.sequence is UNSET else next(self._sequences[id(response)])

    def result(self, answer: Answer) -> JsonObject:
        structured, content = answer.structured, answer.content
        if structured is UNSET and "outputSchema" in self._listing and not answer.is_error:
            structured = answer.result
        if content is UNSET:
            shown = structured if answer.result is UNSET else _as_javascript(answer.result)
            text = compact(shown) if answer.text is UNSET and shown is not UNSET else answer.text
            content = [] if text is UNSET else [{"type": "text", "text": text}]
        result: JsonObject = {"content": content}
        if structured is not UNSET:
            result["structuredContent"] = structured
        if answer.is_error:
            result["isError"] = True
        return result

    @cached_property
    def headers(self) -> ParamHeaders:
        return param_headers(self._listing.get("inputSchema"))

    @cached_property
    def _check(self) -> Check:
        return input_check(self._listing.get("inputSchema"), self._file.validation)

    @cached_property
    def _example(self) -> Answer:
        if (schema := self._listing.get("outputSchema")) is None:
            return Answer(text=f"A mock answer from {self._listing['name']}.")
        from mcpeak.schema.examples import example
        from mcpeak.schema.validation import SchemaError

        try:
            return Answer(structured=example(schema, optional=True, harmless=False))
        except SchemaError as error:
            return _refused(f"The mock cannot make up a result. {error.message}")

    def _unmatched(self, arguments: JsonObject) -> Answer:
        known = (
            shorten(compact(response.args))
            for response in list(islice(self._exact.values(), _LISTED))
        )
        return _refused(
            f"The mock has no response of {quoted(self._listing['name'])} to {quoted(arguments)}. "
            f"Registered arguments: {_some(known, len(self._exact))}."
        )


class Toolbox:
    def __init__(self, listings: list[JsonObject], file: MockFile) -> None:
        self._file = file
        self.tools = {listing["name"]: MockTool(listing, file) for listing in listings}

    def call(self, params: JsonObject) -> tuple[Answer, JsonObject]:
        name, arguments = params.get("name"), params.get("arguments")
        if type(name) is not str or not (arguments is None or type(arguments) is dict):
            raise Refusal(INVALID_PARAMS, "tools/call needs a name, and arguments as an object.")
        if tool := self.tools.get(name):
            answer = tool.answer(arguments or {})
            return answer, tool.result(answer)
        known = _some(map(quoted, self.tools), len(self.tools))
        message = f"Unknown tool {quoted(name)}. Registered tools: {known}."
        if self._file.unknown_tool == "error":
            raise Refusal(INVALID_PARAMS, message)
        return Answer(), {"content": [{"type": "text", "text": message}], "isError": True}


def embeds_resource(response: Response) -> bool:
    answers: Json = response.sequence or (response,)
    return any(b["type"] == "resource" for answer in answers for b in as_list(answer.content))


def _as_javascript(value: Json) -> Json:
    """The TypeScript MCPeak's mock writes 2.0 as 2."""
    if type(value) is dict:
        return {key: _as_javascript(held) for key, held in value.items()}
    if type(value) is list:
        return list(map(_as_javascript, value))
    return (
        int(value) if type(value) is float and value.is_integer() and abs(value) < 2**53 else value
    )


def _refused(text: str) -> Answer:
    return Answer(text=text, is_error=True)


def _some(items: Iterator[str], count: int) -> str:
    more = f" and {count - _LISTED:,} more" if count > _LISTED else ""
    return ", ".join(islice(items, _LISTED)) + more or "none"
