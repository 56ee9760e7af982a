"""Cutting a docstring's sections, such as "Args:" and "Returns:", down to what is needed."""

from __future__ import annotations

import re
from collections.abc import Mapping

from mcpeak.optimize.guards import advises, facts, is_guarded

_HEADING = re.compile(r"#{1,6} +(.{1,60}?):?|([^\W\d][\w ()/'-]{1,50}):")
_ITEM = re.compile(r"(?:[-*•]|\d{1,2}[.)]) +")
_ENTRY = re.compile(r"(?:[-*•] +|:param +)?`?([\w.-]+)`?(?: \([^()]*\))?(?::| - ) *(.*)", re.S)
SECTIONS = {
    "parameters": r"(?:input |required |optional )?(?:args|arguments|param(?:eter)?s)(?: \w+)?",
    "examples": r"(?:\w+ )?examples?(?: \w+)?|sample \w+",
    "results": r"returns?|yields|(?:output|response|result|return)s?(?: (?:format|structure|fields"
    r"|values?|interpretation))?|(?:each |the )?(?:result|response)s? (?:includes?|contains?)",
    "errors": r"raises|throws|errors?(?: (?:responses?|codes?))?",
    "features": r"(?:key )?(?:features|benefits)",
}


def _heading(line: str) -> str:
    match = _HEADING.fullmatch(line.strip().replace("**", ""))
    return (match[1] or match[2]).lower() if match else ""


def without_section(text: str, kind: str, described: Mapping[str, str]) -> str:
    lines, at = text.split("\n"), 0
    kept: list[str] = []
    while at < len(lines):
        line = lines[at]
        at += 1
        if not (kept and re.fullmatch(SECTIONS[kind], _heading(line))):
            kept.append(line)
            continue
        items, at = _items(lines, at)
        needed = [item for item in items if _is_needed(item, kind, described)]
        kept += [line, *needed] if needed or not items else []
    return "\n".join(kept)


def _is_needed(item: str, kind: str, described: Mapping[str, str]) -> bool:
    if item.lstrip().startswith("```"):
        return kind == "parameters"
    if kind == "parameters":
        entry = _ENTRY.fullmatch(item.strip())
        if not entry or entry[1] not in described:
            return not (entry and entry[1] in ("ctx", "self"))
        return not facts(entry[2]) <= facts(described[entry[1]])
    # The bounds of a result bind nobody.
    return advises(item) if kind == "results" else is_guarded(item)


def _items(lines: list[str], at: int) -> tuple[list[str], int]:
    """The entries under the heading before `at`, each with its further lines, and their end."""
    heading = lines[at - 1]
    is_markdown = heading.lstrip().startswith("#")
    items: list[list[str]] = []
    fenced = gap = False
    for end in range(at, len(lines)):
        line, text = lines[end], lines[end].strip()
        fence = text.startswith("```")
        deeper = bool(items) and _indent(line) > _indent(items[-1][0]) and not gap
        inside = _indent(line) > _indent(heading) or _ITEM.match(text) or fence
        ends = (items and _heading(line)) if is_markdown else (gap or _heading(line))
        if fenced or (text and deeper):
            items[-1].append(line)
        elif not text:
            gap = bool(items)
            continue
        elif text.startswith("#") or (not inside and ends):
            return ["\n".join(item) for item in items], end
        else:
            items.append([line])
        fenced, gap = fenced != (fence and text.count("```") == 1), False
    return ["\n".join(item) for item in items], len(lines)


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
