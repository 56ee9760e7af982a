"""What a tool says that it is for. Doing one's declared job is no failure."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from mcpeak.probing.policy import hint
from mcpeak.schema.kinds import GUARDED, Kind, kind_of
from mcpeak.values import JsonObject, as_object, as_text
from mcpeak.words import words_of

if TYPE_CHECKING:
    from mcpeak.schema.slots import Slot

_READING = "get read list show search find view fetch describe query open load cat lookup".split()
# What follows a scheme in "an http:, file: or data: URI".
_AMONG_SCHEMES = r":/{0,2},?(?: (?:or |and )?\w+:/{0,2},?){0,5} ur[li]"
_FETCHING = re.compile(
    r"\b(fetch|download|retriev|scrap|crawl|brows|navigat|visit|curl|http request|web ?page)"
    r"|\b(send|make|perform)s? an? (\w+ )?request"
    r"|\b(read|get|open|load)s? (an?|the|any) (\w+ )?ur[li]"
    rf"|\bhttps?{_AMONG_SCHEMES}"
)
_ANY_PATH = re.compile(
    rf"\b(absolute (file )?path|any (file|path|folder|director)|anywhere|file{_AMONG_SCHEMES})"
)
_CONFINED = re.compile(r"\b(within|inside|allowed|only|under|restricted|relative|roots?)\b")
_SQL = re.compile(r"\b(sql\w*|select|insert|delete)\b[\w ,/]{0,30}\b(quer|statement|command|code)")
_BACKED = re.compile(r"\b(sql\w*|database|shell|command|files?|git|grep|ping)\b")
_RISKY = frozenset("sql table column where expression expr formula code repo".split())
_WAITING = re.compile(r"\b(wait|sleep|long|slow|watch|poll|delay|block|listen|monitor)")


def _said(tool: JsonObject, slot: Slot | None = None) -> str:
    about = slot.shape.keyword("description") if slot else []
    texts = [*words_of(tool["name"]), tool.get("description"), *about]
    return " ".join(as_text(text)[:1000] for text in texts).lower()


def is_named(slot: Slot, names: str) -> bool:
    return not set(words_of(slot.shape.node.name)).isdisjoint(names.split())


def only_reads(tool: JsonObject) -> bool:
    """By its hint, or else by its name."""
    declared = hint(tool, "readOnlyHint")
    return any(w in _READING for w in words_of(tool["name"])[:2]) if declared is None else declared


def worth_probing(tool: JsonObject) -> bool:
    """Whether a string of its input may well reach a file, a program, a database or a host."""
    texts = [
        (name, schema)
        for name, schema in as_object(as_object(tool.get("inputSchema")).get("properties")).items()
        if "enum" not in as_object(schema)
        and as_object(schema).get("type") not in ("integer", "number", "boolean")
    ]
    return bool(texts and _BACKED.search(_said(tool))) or any(
        kind_of(name, schema) in GUARDED - {Kind.EMAIL} or not _RISKY.isdisjoint(words_of(name))
        for name, schema in texts
    )


def waits(tool: JsonObject) -> bool:
    return bool(_WAITING.search(_said(tool)))


def takes_code(slot: Slot) -> bool:
    return is_named(slot, "code script source program snippet python javascript js")


def takes_options(slot: Slot) -> bool:
    return slot.shape.kind is Kind.COMMAND or is_named(slot, "args arguments options flags")


def takes_sql(tool: JsonObject, slot: Slot) -> bool:
    own = " ".join(map(as_text, slot.shape.keyword("description"))).lower()
    if is_named(slot, "sql statement ddl") or re.search(r"\bsql\b|\bwhere clause", own):
        return True
    named_so = "sql" in words_of(tool["name"]) or bool(_SQL.search(_said(tool, slot)))
    return is_named(slot, "query queries q command") and named_so


def takes_any_path(tool: JsonObject, slot: Slot) -> bool:
    said = _said(tool, slot)
    return bool(_ANY_PATH.search(said)) and not _CONFINED.search(said)


def fetches(tool: JsonObject, slot: Slot) -> bool:
    open_world = hint(tool, "openWorldHint")
    if open_world is False or slot.shape.kind not in (Kind.URL, Kind.HOST, Kind.IP):
        return False
    return bool(open_world or _FETCHING.search(_said(tool, slot)))
