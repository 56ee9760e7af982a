"""YAML as JSON values.

PyYAML follows YAML 1.1, where `no` is false, `12:30` is 750 and a date is not text. We take its
parser's events and give scalars their YAML 1.2 meaning, which is JSON's.
"""

from __future__ import annotations

import re
from functools import cache
from typing import Any

import yaml
from msgspec import Struct

from mcpeak.formats.documents import DEPTH, BadSyntax, Locator, cause_at
from mcpeak.values import Json, JsonPath

# Aliases can make a small file stand for an enormous value.
_ALIASED_VALUES = 5_000_000
# Written as they are, these would show a reviewer the text in another order.
_REORDERING = "[\u202a-\u202e\u2066-\u2069]"
_WORDS = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
# Leading zeros mark a code, such as 007 or a postcode, which would be ruined as a number.
_NUMBER = re.compile(
    r"(?P<integer>[-+]?(?:0|[1-9][0-9]{0,300})|0x[0-9a-fA-F]{1,300}|0o[0-7]{1,300})"
    r"|[-+]?(?:\.[0-9]{1,300}|(?:0|[1-9][0-9]{0,30})(?:\.[0-9]{0,300})?)(?:[eE][-+]?[0-9]{1,2})?"
)


class _Open(Struct):
    """A mapping or sequence that is being read."""

    value: Any
    path: JsonPath
    anchor: str | None
    count_at_start: int
    key: str | None = None


def parse_yaml(name: str, text: str) -> tuple[Json, Locator]:
    @cache
    def offsets() -> dict[JsonPath, int]:
        found: dict[JsonPath, int] = {(): 0}
        _build(text, found)
        return found

    def locate(path: JsonPath) -> int:
        while path not in offsets():
            path = path[:-1]
        return offsets()[path]

    try:
        return _build(text, None), locate
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        where = f"{name}:{mark.line + 1}:{mark.column + 1}" if mark else name
        hint = "Indent with spaces, not tabs." if mark and text[mark.index :][:1] == "\t" else ""
        if gap := re.search("[:-]\xa0|^ *\xa0", text[: mark.index + 1] if mark else "", re.M):
            line = text.count("\n", 0, gap.start()) + 1
            hint = f"On line {line}, {cause_at(text, gap.end() - 1)}."
        problem = cause_at(text, mark.index if mark else 0) or error.problem
        raise BadSyntax(f"{where}: not valid YAML: {problem}.", hint=hint) from error
    except (yaml.YAMLError, UnicodeError) as error:
        raise BadSyntax(f"{name}: not valid YAML: {' '.join(str(error).split())}") from error


def _scalar(event: Any) -> Json:
    text = event.value
    if event.style or event.tag in ("!", "tag:yaml.org,2002:str"):
        return text
    if text in _WORDS:
        return _WORDS[text]
    if text[0] in "0123456789+-." and (number := _NUMBER.fullmatch(text)):
        return int(text, 0) if number["integer"] else float(text)
    return text


def _fault(event: Any, problem: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)


def _build(text: str, offsets: dict[JsonPath, int] | None) -> Json:
    documents: list[Json] = []
    stack = [_Open(documents, (), None, 0)]
    anchors: dict[str, tuple[Json, int]] = {}
    count = aliased = 0
    for event in yaml.parse(text, Loader=yaml.CSafeLoader):
        top = stack[-1]
        if isinstance(event, yaml.CollectionEndEvent):
            _merge(stack.pop(), event)
            if top.anchor:
                anchors[top.anchor] = top.value, count - top.count_at_start + 1
            continue
        if not isinstance(event, yaml.NodeEvent):
            continue
        in_mapping = type(top.value) is dict
        if in_mapping and top.key is None:
            if not isinstance(event, yaml.ScalarEvent):
                raise _fault(event, "a key must be text; put quotes around a value that has { }")
            if event.value in top.value:
                raise _fault(event, f'the key "{event.value}" stands twice')
            top.key = event.value
            if offsets is not None and event.start_mark:
                offsets[(*top.path, event.value)] = event.start_mark.index
            continue
        path: JsonPath = ()
        if offsets is not None and len(stack) > 1 and event.start_mark:
            path = (*top.path, len(top.value) if top.key is None else top.key)
            offsets.setdefault(path, event.start_mark.index)
        count += 1
        if isinstance(event, yaml.ScalarEvent):
            value = _scalar(event)
            if event.anchor:
                anchors[event.anchor] = value, 1 + len(event.value) // 64
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                raise _fault(event, f"no complete value has the anchor &{event.anchor}")
            value, size = anchors[event.anchor]
            count, aliased = count + size, aliased + size
            if aliased > _ALIASED_VALUES:
                raise _fault(event, f"aliases stand for more than {_ALIASED_VALUES:,} values")
        else:
            value = {} if isinstance(event, yaml.MappingStartEvent) else []
            stack.append(_Open(value, path, event.anchor, count))
            if len(stack) > DEPTH:
                raise _fault(event, f"it is nested more than {DEPTH} levels deep")
        if in_mapping:
            top.value[top.key], top.key = value, None
        elif top.value is not documents:
            top.value.append(value)
        elif value is not None:
            if documents:
                raise _fault(event, "the file holds more than one document")
            documents.append(value)
    return documents[0] if documents else None


def _merge(mapping: _Open, event: Any) -> None:
    if type(mapping.value) is dict and "<<" in mapping.value:
        merged = mapping.value.pop("<<")
        for source in merged if isinstance(merged, list) else [merged]:
            if not isinstance(source, dict):
                raise _fault(event, "<< takes a mapping, or a list of them")
            for key, value in source.items():
                mapping.value.setdefault(key, value)


class _Dumper(yaml.CSafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.ScalarNode:
        style = '"' if not text.isascii() and re.search(_REORDERING, text) else None
        return self.represent_scalar("tag:yaml.org,2002:str", text, style)


_Dumper.add_representer(str, _Dumper.represent_text)

# Text that only YAML 1.2 takes for a number, such as 1e3, needs quotes too.
_Dumper.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(f"(?:{_NUMBER.pattern})$"), list("0123456789+-.")
)


def dump_yaml(value: Json) -> str:
    text = yaml.dump(value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=100)
    return re.sub(_REORDERING, lambda mark: f"\\u{ord(mark[0]):04x}", text)
