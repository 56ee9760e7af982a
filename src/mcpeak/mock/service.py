"""A definition as a service: its capabilities, its lists and where each request goes."""

from __future__ import annotations

from collections.abc import Callable

from msgspec import Struct

from mcpeak.formats.mock import Definition
from mcpeak.formats.mock_model import Behavior, Response
from mcpeak.mock.behavior import perform
from mcpeak.mock.library import Library
from mcpeak.mock.tools import Toolbox, embeds_resource
from mcpeak.values import JsonObject, as_object, as_text
from mcpeak.wire.headers import ParamHeaders
from mcpeak.wire.messages import INVALID_PARAMS, LISTS
from mcpeak.wire.serving.service import Refusal, Request, Result, Service, quoted

Route = Callable[[Request], tuple[Behavior, JsonObject]]

_KINDS = {method: kind for kind, (method, _) in LISTS.items()}


class ReceivedCall(Struct, frozen=True):
    tool: str
    arguments: JsonObject


class MockService(Service):
    """Tool calls are appended to `calls` where it is a list."""

    def __init__(self, definition: Definition) -> None:
        file = definition.file
        self.info = {"name": file.name, "version": file.version}
        self.instructions = file.instructions
        self.capabilities = {"tools": {}}
        self.calls: list[ReceivedCall] | None = None
        self.on_crash: Callable[[], None] = lambda: None
        self.toolbox = Toolbox(definition.lists["tools"], file)
        self._lists = definition.lists
        self._page_size = file.page_size
        library = Library(file)
        self._routes: dict[str, tuple[str, Route]] = {
            **{method: (capability, self._page) for method, capability in LISTS.values()},
            "tools/call": ("tools", self._call),
            "resources/read": ("resources", library.read),
            "prompts/get": ("prompts", library.get_prompt),
            "completion/complete": ("completions", library.complete),
        }
        offered = {
            "resources": file.resources or file.resource_templates,
            "prompts": file.prompts,
            "completions": file.prompts or file.resource_templates,
        }
        self.capabilities |= {name: {} for name, entries in offered.items() if entries}
        for response in file.responses:
            self.add(response)

    def add(self, response: Response) -> None:
        self.toolbox.tools[response.tool].add(response)
        if (response.content or response.sequence) and embeds_resource(response):
            self.capabilities = self.capabilities | {"resources": {}}

    def param_headers(self, tool: str) -> ParamHeaders:
        return found.headers if (found := self.toolbox.tools.get(tool)) else {}

    def handle(self, request: Request) -> Result:
        capability, route = self._routes.get(request.method, ("", None))
        if route is None or capability not in self.capabilities:
            raise request.unknown()
        behavior, result = route(request)
        return perform(behavior, request, result, self.on_crash)

    def _call(self, request: Request) -> tuple[Behavior, JsonObject]:
        params = request.params
        if self.calls is not None:
            arguments = as_object(params.get("arguments"))
            self.calls.append(ReceivedCall(as_text(params.get("name")), arguments))
        return self.toolbox.call(params)

    def _page(self, request: Request) -> tuple[Behavior, JsonObject]:
        kind, cursor = _KINDS[request.method], request.params.get("cursor")
        entries = self._lists[kind]
        size, start = self._page_size or len(entries) or 1, 0
        if cursor is not None:
            number = as_text(cursor).removeprefix(f"{kind}:")[:12]
            start = int(number) if number.isdecimal() else 0
            if cursor != f"{kind}:{start}" or start not in range(size, len(entries), size):
                raise Refusal(INVALID_PARAMS, f"Invalid cursor {quoted(cursor)}.")
        page: JsonObject = {kind: entries[start : start + size]}
        if start + size < len(entries):
            page["nextCursor"] = f"{kind}:{start + size}"
        return Behavior(), page
