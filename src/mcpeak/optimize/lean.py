"""Trimming the prose of a catalogue: each description, in the light of what stands around it."""

from __future__ import annotations

from collections import Counter

from mcpeak.formats.overlay import Change
from mcpeak.optimize.guards import is_guarded
from mcpeak.optimize.lossless import SCHEMAS
from mcpeak.optimize.prose import Prose, restates, sentences
from mcpeak.schema.walk import rewrite, subschemas
from mcpeak.values import Json, JsonObject, JsonPath, as_list, as_object, as_text, format_path
from mcpeak.words import split_words, stems

# A parameter that recurs is described once. A sentence must be in more tools to be boilerplate.
_SHARED_SENTENCE = 3


class Trimmer:
    """Give `trim` the tools in the order in which they are listed."""

    def __init__(self, tools: list[JsonObject]) -> None:
        self._counts = Counter(text for tool in tools for text in _later_sentences(tool))
        self._said: set[tuple[str, str]] = set()

    def trim(self, tool: JsonObject) -> tuple[JsonObject, list[Change]]:
        lean = dict(tool)
        changes: list[Change] = []
        title, own = as_text(tool.get("title")), stems(tool["name"])
        shown_anyway = title == as_object(tool.get("annotations")).get("title")
        context = {*own, *stems(sentences(as_text(tool.get("description")).strip())[0])}
        if title and (shown_anyway or _repeats(title, tool["name"], context)):
            changes.append(Change(["repeated-name"], "title", lean.pop("title")))
        if tool.get("execution") == {"taskSupport": "forbidden"}:
            changes.append(Change(["default-value"], "execution", lean.pop("execution")))
        if text := as_text(tool.get("description")):
            prose = self._summary(text, as_object(tool.get("inputSchema")))
            if prose.text:
                _put(prose, lean, "description", changes)
        for field in SCHEMAS:
            if field in tool:
                lean[field] = self._schema(tool[field], field, context, changes)
        return lean, changes

    def _is_repeat(self, name: str, text: str) -> bool:
        """`name` is that of a parameter, or empty for a sentence about the tool."""
        said = (name, text) in self._said
        self._said.add((name, text))
        return (
            said and (bool(name) or self._counts[text] >= _SHARED_SENTENCE) and not is_guarded(text)
        )

    def _summary(self, text: str, schema: JsonObject) -> Prose:
        fields = as_object(schema.get("properties")).items()
        prose = Prose(text)
        prose.cut_sections({name: _said(field) for name, field in fields if _said(field)})
        prose.tidy()
        later = {part for part in sentences(prose.text)[1:] if _is_whole_sentence(part)}
        prose.cut_sentences("repeat", lambda part: part in later and self._is_repeat("", part))
        prose.cut_results()
        prose.clip()
        return prose

    def _schema(self, schema: Json, field: str, context: set[str], changes: list[Change]) -> Json:
        optional = {
            (*path, "properties", name)
            for path, part in subschemas(schema)
            for name in as_object(part.get("properties")).keys()
            - set(map(str, as_list(part.get("required"))))
        }

        def trim(path: JsonPath, part: JsonObject) -> Json:
            if "default" in part and part["default"] is None and path in optional:
                del part["default"]
                changes.append(Change(["default-value"], format_path((*path, "default"), field)))
            if not (text := as_text(part.get("description"))):
                return part
            prose = Prose(text)
            if path[-2:-1] == ("properties",) and self._is_repeat(f"{field}.{path[-1]}", text):
                prose.become("repeat", "")
            prose.cut_sections({})
            prose.tidy()
            prose.cut_restated(part, optional=path in optional)
            names = [str(step) for step in (*path, *as_list(part.get("enum")))]
            known = context | set(stems(" ".join(names)))
            if restates(prose.text, known) and _may_go(prose.text, names):
                prose.become("restated", "")
            prose.clip()
            _put(prose, part, format_path((*path, "description"), field), changes)
            return part

        return rewrite(schema, trim)


def _said(schema: Json) -> str:
    """What a described parameter says of itself."""
    fields = as_object(schema)
    return " ".join(map(str, fields.values())) if fields.get("description") else ""


def _repeats(title: str, name: str, context: set[str]) -> bool:
    letters = "".join(split_words(name))
    words = (word for word in split_words(title) if word not in letters)
    return restates(" ".join(words), context) and not is_guarded(title)


def _may_go(text: str, names: list[str]) -> bool:
    """A description must stay if it alone tells what `a` is, or that `user` is an id."""
    own = set(stems(" ".join(names)))
    said = set(stems(text))
    if said & set(stems("id identifier")) and "id" not in own:
        return False
    return not is_guarded(text) and any(word.startswith(name) for word in said for name in own)


def _is_whole_sentence(text: str) -> bool:
    return text.strip()[:1].isupper() and text.endswith(".")


def _later_sentences(tool: JsonObject) -> set[str]:
    return {part.strip() for part in sentences(as_text(tool.get("description")).strip())[1:]}


def _put(prose: Prose, holder: JsonObject, path: str, changes: list[Change]) -> None:
    if prose.rules:
        changes.append(Change(prose.rules, path, holder["description"], prose.text or None))
        holder["description"] = prose.text
        if not prose.text:
            del holder["description"]
