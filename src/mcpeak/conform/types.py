"""The type of every message that a server may send, by revision.

Each is built on first use, in well under a millisecond, so nothing needs a cache on disk.
Unknown fields are legal, and so a field that is newer than the revision may hold anything.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cache, cached_property
from typing import Annotated, Any, Literal

from msgspec import Meta, ValidationError, convert, defstruct

from mcpeak.values import Json
from mcpeak.wire.messages import CACHEABLE, LOG_LEVELS, META_SERVER
from mcpeak.wire.revisions import REVISIONS, rules_of

A, B, C, D, E = REVISIONS
META_PREFIX = r"(?:[A-Za-z](?:[-A-Za-z0-9]*[A-Za-z0-9])?(?:\.(?=[A-Za-z])|(?=/)))+/"
META_KEY = rf"^(?:{META_PREFIX})?(?:[A-Za-z0-9](?:[-_.A-Za-z0-9]*[A-Za-z0-9])?)?\Z"

Fields = dict[str, Any]
_OBJECT = dict[str, Any]
# To JSON, 1.0 is an integer.
_INTEGER = Annotated[float, Meta(multiple_of=1)]
_SHARE = Annotated[float, Meta(ge=0, le=1)]
_ID: Any = _INTEGER | str
_LIST: Any = list


def _one_of(*values: str) -> Any:
    literal: Any = Literal
    return literal[values]


def _object(
    required: Fields,
    optional: Fields | None = None,
    *,
    tag: str | None = None,
    check: Callable[[Any], None] | None = None,
) -> Any:
    """`tag` is the `type` that tells the members of a union apart."""
    fields: list[Any] = [*required.items()]
    fields += [(name, kind, None) for name, kind in (optional or {}).items()]
    names = {f"f{index}": field[0] for index, field in enumerate(fields)}
    fields = [(name, *field[1:]) for name, field in zip(names, fields, strict=True)]
    return defstruct(
        "object",
        fields,
        rename=names,
        tag=tag,
        namespace={"__post_init__": check} if check else None,
        gc=False,
    )


def _any_of(kinds: list[Any]) -> Any:
    union = kinds[0]
    for kind in kinds[1:]:
        union |= kind
    return union


def problem(value: Json, kind: Any) -> str:
    try:
        convert(value, kind)
    except ValidationError as error:
        return str(error)
    return ""


def _text_or_blob(contents: Any) -> None:
    if not (isinstance(contents.f1, str) or isinstance(contents.f2, str)):
        raise ValueError("Expected a `text` or a `blob` string")


class Types:
    """A group of fields stands under the first revision that has it, in `since`."""

    def __init__(self, revision: str) -> None:
        self.revision = revision
        self._built: dict[str, Any] = {}

    def since(self, revision: str, **fields: Any) -> Fields:
        return fields if self.revision >= revision else {}

    def only(self, revision: str, **fields: Any) -> Fields:
        return fields if self.revision == revision else {}

    def result(self, method: str) -> Any:
        if (kind := self._built.get(method)) is None:
            required, optional = self._result_fields(method)
            if method in CACHEABLE:
                ttl = Annotated[float, Meta(ge=0, multiple_of=1)]
                required |= self.since(E, ttlMs=ttl, cacheScope=_one_of("public", "private"))
            meta = self.meta.get("_meta", _OBJECT)
            kind = self._built[method] = _object(required, {**optional, "_meta": meta})
        return kind

    def params(self, method: str) -> Any:
        """For a server's request or notification. A form or URL elicitation has its own name."""
        if (kind := self._built.get(f"params {method}")) is None:
            required, optional = self._param_fields(method)
            kind = self._built[f"params {method}"] = _object(required, optional | self.meta)
        return kind

    def _result_fields(self, method: str) -> tuple[Fields, Fields]:
        page = {"nextCursor": str}
        match method:
            case "tools/call":
                structured = {} if self.revision >= E else self.since(C, structuredContent=_OBJECT)
                return {"content": _LIST[self.content]}, {"isError": bool, **structured}
            case "initialize":
                greeting = {"protocolVersion": str, "capabilities": self.capabilities}
                return {**greeting, "serverInfo": self.implementation}, {"instructions": str}
            case "server/discover":
                found = {"supportedVersions": list[str], "capabilities": self.capabilities}
                return found, {"instructions": str}
            case "tools/list":
                return {"tools": _LIST[self.tool]}, page
            case "resources/list":
                return {"resources": _LIST[self._resource({"uri": str}, size=_INTEGER)]}, page
            case "resources/templates/list":
                return {"resourceTemplates": _LIST[self._resource({"uriTemplate": str})]}, page
            case "resources/read":
                return {"contents": _LIST[self.contents]}, {}
            case "prompts/list":
                about = {"description": str, "required": bool} | self.since(C, title=str)
                arguments = _LIST[_object({"name": str}, about)]
                prompt = _object({"name": str}, self.described | {"arguments": arguments})
                return {"prompts": _LIST[prompt]}, page
            case "prompts/get":
                message = _object({"role": self.role, "content": self.content})
                return {"messages": _LIST[message]}, {"description": str}
            case "completion/complete":
                more = {"total": _INTEGER, "hasMore": bool}
                return {"completion": _object({"values": list[str]}, more)}, {}
            case "task":
                return {"task": _object(*self.task)}, {}
            case "tasks/get" | "tasks/cancel" if self.revision == D:
                return self.task
            case "tasks/list" if self.revision == D:
                return {"tasks": _LIST[_object(*self.task)]}, page
            case "input_required":
                return {}, {"inputRequests": dict[str, _OBJECT], "requestState": str}
        return {}, {}

    def _param_fields(self, method: str) -> tuple[Fields, Fields]:
        match method:
            case "notifications/message":
                return {"level": _one_of(*LOG_LEVELS), "data": Any}, {"logger": str}
            case "notifications/progress":
                more = {"total": float} | self.since(B, message=str)
                return {"progressToken": _ID, "progress": float}, more
            case "notifications/cancelled" if self.revision == D:
                return {}, {"requestId": _ID, "reason": str}
            case "notifications/cancelled":
                return {"requestId": _ID}, {"reason": str}
            case "notifications/resources/updated":
                return {"uri": str}, {}
            case "notifications/tasks/status" if self.revision == D:
                return self.task
            case "notifications/elicitation/complete":
                return self.only(D, elicitationId=str), {}
            case "notifications/subscriptions/acknowledged":
                lists = {f"{kind}ListChanged": bool for kind in ("tools", "prompts", "resources")}
                granted = _object({}, {**lists, "resourceSubscriptions": list[str]})
                return {"notifications": granted}, {}
            case "elicitation/url":
                return {"message": str, "url": str} | self.only(D, elicitationId=str), {}
            case "elicitation/create":
                mode = self.since(D, mode=_one_of("form"))
                return {"message": str, "requestedSchema": self._form()}, mode
            case "sampling/createMessage":
                return self._sampling()
        return {}, {}

    @cached_property
    def meta(self) -> Fields:
        return self.since(C, _meta=dict[Annotated[str, Meta(pattern=META_KEY)], Any])

    @cached_property
    def result_meta(self) -> Any:
        return _object({}, {META_SERVER: self.implementation})

    @cached_property
    def role(self) -> Any:
        return _one_of("user", "assistant")

    @cached_property
    def icons(self) -> Fields:
        look = {"mimeType": str, "sizes": list[str], "theme": _one_of("light", "dark")}
        return self.since(D, icons=_LIST[_object({"src": str}, look)])

    @cached_property
    def described(self) -> Fields:
        return {"description": str} | self.since(C, title=str) | self.icons | self.meta

    @cached_property
    def annotated(self) -> Fields:
        hints = {"audience": _LIST[self.role], "priority": _SHARE} | self.since(C, lastModified=str)
        return {"annotations": _object({}, hints)} | self.meta

    @cached_property
    def implementation(self) -> Any:
        more = self.since(C, title=str) | self.since(D, description=str, websiteUrl=str)
        return _object({"name": str, "version": str}, more | self.icons)

    @cached_property
    def capabilities(self) -> Any:
        changing = _object({}, {"listChanged": bool})
        fields: Fields = {"tools": changing, "prompts": changing, "logging": _OBJECT}
        fields["resources"] = _object({}, {"listChanged": bool, "subscribe": bool})
        fields["experimental"] = dict[str, _OBJECT]
        if self.revision == D:
            requests = _object({}, {"tools": _object({}, {"call": _OBJECT})})
            tasks = {"list": _OBJECT, "cancel": _OBJECT, "requests": requests}
            fields["tasks"] = _object({}, tasks)
        fields |= self.since(B, completions=_OBJECT) | self.since(E, extensions=dict[str, _OBJECT])
        return _object({}, fields)

    @cached_property
    def tool(self) -> Any:
        parts = self.since(D, **{"$schema": str})
        if self.revision < E:
            parts |= {"properties": dict[str, _OBJECT], "required": list[str]}
        schema = _object({"type": _one_of("object")}, parts)
        hints = ("readOnlyHint", "destructiveHint", "idempotentHint", "openWorldHint")
        annotations = _object({}, {"title": str, **dict.fromkeys(hints, bool)})
        support = _object({}, {"taskSupport": _one_of("forbidden", "optional", "required")})
        optional = self.described | self.since(B, annotations=annotations)
        optional |= self.since(C, outputSchema=schema if self.revision < E else _object({}, parts))
        optional |= self.only(D, execution=support)
        return _object({"name": str, "inputSchema": schema}, optional)

    def _resource(self, address: Fields, tag: str | None = None, **more: Any) -> Any:
        optional = self.described | self.annotated | {"mimeType": str} | more
        return _object({"name": str, **address}, optional, tag=tag)

    @cached_property
    def contents(self) -> Any:
        optional = {"text": Any, "blob": Any, "mimeType": str} | self.meta
        return _object({"uri": str}, optional, check=_text_or_blob)

    def _blocks(self, *names: str) -> list[Any]:
        media = {"data": str, "mimeType": str}
        fields: dict[str, Fields] = {"text": {"text": str}, "image": media, "audio": media}
        fields["resource"] = {"resource": self.contents}
        return [
            _object(fields[name], self.annotated, tag=name)
            if name in fields
            else self._resource({"uri": str}, name, size=_INTEGER)
            for name in names
            if name in rules_of(self.revision).content_types
        ]

    @cached_property
    def content(self) -> Any:
        return _any_of(self._blocks(*rules_of(self.revision).content_types))

    @property
    def task(self) -> tuple[Fields, Fields]:
        status = _one_of("working", "input_required", "completed", "failed", "cancelled")
        times = {"createdAt": str, "lastUpdatedAt": str, "ttl": _any_of([_INTEGER, None])}
        optional = {"statusMessage": str, "pollInterval": _INTEGER}
        return {"taskId": str, "status": status, **times}, optional

    def _sampling(self) -> tuple[Fields, Fields]:
        blocks = self._blocks("text", "image", "audio")
        if self.revision >= D:
            use = {"id": str, "name": str, "input": _OBJECT}
            blocks.append(_object(use, self.meta, tag="tool_use"))
            outcome, optional = self._result_fields("tools/call")
            outcome["toolUseId"] = str
            blocks.append(_object(outcome, optional | self.meta, tag="tool_result"))
            blocks.append(_LIST[_any_of(blocks)])
        message = _object(
            {"role": self.role, "content": _any_of(blocks)}, self.since(D, **self.meta)
        )
        wishes: Fields = {f"{name}Priority": _SHARE for name in ("cost", "speed", "intelligence")}
        wishes["hints"] = _LIST[_object({}, {"name": str})]
        optional = {"systemPrompt": str, "temperature": float, "stopSequences": list[str]}
        optional |= {"metadata": _OBJECT, "modelPreferences": _object({}, wishes)}
        optional["includeContext"] = _one_of("none", "thisServer", "allServers")
        choice = _object({}, {"mode": _one_of("auto", "none", "required")})
        optional |= self.since(D, tools=_LIST[self.tool], toolChoice=choice)
        return {"messages": _LIST[message], "maxTokens": _INTEGER}, optional

    def _form(self) -> Any:
        def field(names: str, default: Any, required: Fields, **optional: Any) -> Any:
            has_default = self.revision >= D or default is bool
            optional |= {"title": str, "description": str} | (
                {"default": default} if has_default else {}
            )
            return _object({"type": _one_of(*names.split()), **required}, optional)

        formats = _one_of("date", "date-time", "email", "uri")
        options = _LIST[_object({"const": str, "title": str})]
        kinds = [
            field("string", str, {}, format=formats, minLength=_INTEGER, maxLength=_INTEGER),
            field("integer number", float, {}, minimum=float, maximum=float),
            field("boolean", bool, {}),
            field("string", str, {"enum": list[str]}),
        ]
        if self.revision >= D:
            kinds.append(field("string", str, {"oneOf": options}))
            for items in ({"type": _one_of("string"), "enum": list[str]}, {"anyOf": options}):
                choices = {"items": _object(items)}
                kinds.append(
                    field("array", list[str], choices, minItems=_INTEGER, maxItems=_INTEGER)
                )

        def flat(form: Any) -> None:
            for name, schema in form.f1.items():
                if all(problem(schema, kind) for kind in kinds):
                    raise ValueError(f"Expected a string, number, boolean or choice as `{name}`")

        required = {"type": _one_of("object"), "properties": _OBJECT}
        optional = {"required": list[str]} | self.since(D, **{"$schema": str})
        return _object(required, optional, check=flat)


types_of = cache(Types)
