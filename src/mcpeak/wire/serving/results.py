"""A result in the form that a revision expects. The given result is never changed."""

from __future__ import annotations

from mcpeak.values import Json, JsonObject, as_list, as_object, as_text
from mcpeak.wire.messages import CACHEABLE, META_SERVER
from mcpeak.wire.revisions import Revision

_NEVER_CACHE = {"ttlMs": 0, "cacheScope": "private"}


def shape(result: JsonObject, method: str, revision: Revision, info: JsonObject) -> JsonObject:
    if revision.stateless:
        complete = result.get("resultType", "complete") == "complete"
        hints = _NEVER_CACHE if complete and method in CACHEABLE else {}
        meta = {META_SERVER: info, **as_object(result.get("_meta"))}
        return {"resultType": "complete", **hints, **result, "_meta": meta}
    if method == "tools/call":
        shaped = {
            **result,
            "content": [_block(b, revision) for b in as_list(result.get("content"))],
        }
        if not revision.structured_content or type(result.get("structuredContent")) is not dict:
            shaped.pop("structuredContent", None)
        return shaped
    if method == "tools/list":
        return {**result, "tools": [_tool(tool) for tool in as_list(result.get("tools"))]}
    if method == "prompts/get":
        turns = map(as_object, as_list(result.get("messages")))
        shown = [{**turn, "content": _block(turn.get("content"), revision)} for turn in turns]
        return {**result, "messages": shown}
    return result


def _block(block: Json, revision: Revision) -> Json:
    """Content that the revision does not know becomes a line of text about it."""
    fields = as_object(block)
    if fields.get("type") in revision.content_types:
        return block
    about = as_text(fields.get("uri") or fields.get("mimeType"))
    return {"type": "text", "text": f"[{as_text(fields.get('type'))}: {about}]"}


def _tool(tool: Json) -> Json:
    """Before the stateless revisions, only an object can be a structured result."""
    schema = as_object(tool).get("outputSchema")
    if schema is None or as_object(schema).get("type") == "object":
        return tool
    return {key: value for key, value in tool.items() if key != "outputSchema"}
