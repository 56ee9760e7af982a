"""Changing the lists at the top of a user's file, with its comments and layout left as they are."""

from __future__ import annotations

import json
import re
from contextlib import suppress
from textwrap import indent
from typing import Any

from mcpeak.errors import FileError
from mcpeak.formats.documents import (
    BadSyntax,
    Document,
    JsonLocator,
    document_text,
    is_yaml,
    parse_document,
)
from mcpeak.values import Json, JsonObject, as_list, as_object, compact, equal, pretty


def edited_text(document: Document, wanted: JsonObject) -> str:
    """The text of `wanted`, which has new keys, or lists that gain or lose items.

    A file that cannot be edited in place is laid out anew, unless that would cost its comments.
    """
    name, text = document.name, re.sub("\r\n?", "\n", document.text)
    edited = _edited(name, text, as_object(document.value), wanted)
    with suppress(BadSyntax):
        if equal(parse_document(name, edited).value, wanted):
            return edited.replace("\n", "\r\n") if "\r\n" in document.text else edited
    if is_yaml(name) and re.search(r"(?m)(^|\s)#", text):
        hint = "Write its lists with a dash before each entry, and nothing after them but keys."
        raise FileError(f"Cannot change {name} without losing its comments.", hint=hint)
    return document_text(name, wanted)


def _edited(name: str, text: str, old: JsonObject, wanted: JsonObject) -> str:
    for key in old:
        if type(wanted.get(key)) is list:
            dropped, added = _changes(as_list(old[key]), wanted[key])
            if dropped and is_yaml(name):
                text = _without_items(parse_document(name, text), key, dropped)
            if added and is_yaml(name):
                text = _with_yaml_items(name, text, key, added)
            elif added and old[key]:
                text = _with_json_items(text, (key, len(old[key]) - 1), added)
    fresh = {key: value for key, value in wanted.items() if key not in old}
    return _ended(text) + document_text(name, fresh) if fresh and is_yaml(name) else text


def _changes(old: list[Json], new: list[Json]) -> tuple[set[int], list[Json]]:
    """The positions that are dropped, and the items that follow those that are kept."""
    dropped, kept = set(), 0
    for at, item in enumerate(old):
        if kept < len(new) and item == new[kept]:
            kept += 1
        else:
            dropped.add(at)
    return dropped, new[kept:]


def _ended(text: str) -> str:
    return text + "\n" * (text[-1:] not in ("", "\n"))


def _with_json_items(text: str, last: tuple[str, int], items: list[Json]) -> str:
    start = JsonLocator(text)(last)
    margin = text[text.rfind("\n", 0, start) + 1 : start]
    margin = "" if margin.strip() else margin
    end = json.JSONDecoder().raw_decode(text, start)[1]
    added = "".join(",\n" + indent(pretty(item).decode().rstrip(), margin) for item in items)
    return text[:end] + added + text[end:]


def _nodes(text: str, key: str) -> tuple[Any, Any]:
    """Of the key and its value, which know where they start and end."""
    import yaml

    root: Any = yaml.compose(text, Loader=yaml.CSafeLoader)
    # A key that comes in by a merge has no node of its own, and no edit will fit it.
    return next((pair for pair in root.value if pair[0].value == key), (root, root))


def _is_block_list(node: Any) -> bool:
    return bool(node.id == "sequence" and not node.flow_style)


def _with_yaml_items(name: str, text: str, key: str, items: list[Json]) -> str:
    text = _ended(text)
    _, node = _nodes(text, key)
    start, end = node.start_mark.index, node.end_mark.index
    if _is_block_list(node):
        dash = text.index("-", start)
        margin = dash - text.rfind("\n", 0, dash) - 1
        lines = text[: text.rfind("\n", 0, end) + 1].split("\n")
        # A comment that closes the list, or heads the next key, stays after the new items.
        while re.match(rf" {{0,{margin}}}(#|$)", lines[-1]):
            lines.pop()
        end = sum(map(len, lines)) + len(lines)
        return text[:end] + indent(document_text(name, items), " " * margin) + text[end:]
    if node.id == "sequence" and node.value:
        end = node.value[-1].end_mark.index
        return text[:end] + "".join(f", {compact(item)}" for item in items) + text[end:]
    rest, _, after = text[end:].partition("\n")
    return f"{text[:start].rstrip(' ')}{rest}\n{document_text(name, items)}{after}"


def _without_items(document: Document, key: str, dropped: set[int]) -> str:
    text = _ended(document.text)
    name, node = _nodes(text, key)
    if not _is_block_list(node):
        return text
    lines, count = text.split("\n"), len(node.value)
    starts = [*(document.place((key, at)).line - 1 for at in range(count)), node.end_mark.line]
    gone = {number for at in dropped for number in range(starts[at], starts[at + 1])}
    kept = (line for n, line in enumerate(lines) if n not in gone or line.lstrip()[:1] == "#")
    text = "\n".join(kept)
    colon = text.index(":", name.end_mark.index) + 1
    return text[:colon] + " []" * (len(dropped) == count) + text[colon:]
