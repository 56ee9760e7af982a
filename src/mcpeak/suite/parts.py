"""The parts of a reply that assertions and captures look at."""

from __future__ import annotations

from mcpeak.values import (
    Json,
    as_list,
    as_object,
    as_text,
    compact,
    container_in,
)
from mcpeak.wire.messages import Reply

# The operations whose body is one text, and the list in their result that holds it.
_BLOCKS = {"callTool": "content", "readResource": "contents"}


class MissingPart(Exception):
    def __init__(self, part: str, message: str, hint: str) -> None:
        self.code = "STRUCTURED_CONTENT" if part == "structuredContent" else "BODY"
        self.code += "_EXTRACTION_FAILED"
        self.message = message
        self.hint = hint


def part_of(reply: Reply, operation: str, part: str) -> Json:
    """Raises MissingPart."""
    if part == "text":
        return text_of(reply, operation)
    if (part == "error") != (reply.error is not None):
        found = "a result" if part == "error" else "a JSON-RPC error"
        raise MissingPart(part, f"The reply is {found}, so it has no {part}.", "Check the input.")
    if part == "error":
        return reply.error
    if part == "structuredContent":
        if part not in reply.result:
            hint = "Return structuredContent, or assert on the body."
            raise MissingPart(part, "The result has no structuredContent.", hint)
        return reply.result[part]
    if part == "result" or operation not in _BLOCKS:
        return reply.result
    return _body(as_list(reply.result.get(_BLOCKS[operation])), operation)


def _body(blocks: list[Json], operation: str) -> Json:
    hint = "Return one text block, or assert `in: result` or `in: text`."
    if len(blocks) != 1:
        raise MissingPart("body", f"The result has {len(blocks)} blocks, not one of text.", hint)
    block = as_object(blocks[0])
    text = block.get("text")
    if type(text) is not str or (operation == "callTool" and block.get("type") != "text"):
        raise MissingPart("body", "The result's one block is not text.", hint)
    return parsed(text)


def parsed(text: str) -> Json:
    """The object or array that `text` holds, or else the text."""
    return text if (value := container_in(text)) is None else value


def text_of(reply: Reply, operation: str) -> str:
    if reply.error is not None or operation == "callTool":
        return reply.text
    if operation == "readResource":
        blocks = as_list(reply.result.get("contents"))
    elif operation == "getPrompt":
        blocks = [as_object(each).get("content") for each in as_list(reply.result.get("messages"))]
    else:
        return compact(reply.result)
    return "\n".join(as_text(block["text"]) for block in map(as_object, blocks) if "text" in block)
