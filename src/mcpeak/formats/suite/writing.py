"""Writing suites, and adding cases to one that a person maintains."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Mapping
from itertools import count
from textwrap import indent
from typing import Any

from mcpeak.errors import FileError
from mcpeak.formats.documents import JsonLocator, parse_document
from mcpeak.formats.files import PathLike, write_file
from mcpeak.formats.suite.fingerprint import canonical, fingerprint
from mcpeak.formats.suite.loading import EXTENSIONS, Suite, load_suite, suite_from_value
from mcpeak.values import Json, JsonObject, compact, equal, pretty


def new_suite(suite_id: str, cases: list[JsonObject], name: str | None = None) -> JsonObject:
    return {"schemaVersion": 1, "id": suite_id, "name": name or suite_id, "cases": cases}


def id_for(path: PathLike) -> str:
    """`shop` for `tests/shop.suite.json`."""
    stem = os.path.splitext(os.path.basename(path))[0]
    return stem.removesuffix(".suite").strip() or "suite"


def approved(suite: JsonObject, statuses: Mapping[str, str] | None = None) -> JsonObject:
    """`suite` with its fingerprint and, by case id, "passed" or "serverDefect"."""
    approval: JsonObject = {"fingerprint": fingerprint(suite)}
    if statuses is not None:
        approval["cases"] = [{"id": name, "status": status} for name, status in statuses.items()]
    head = {key: value for key, value in suite.items() if key not in ("approval", "cases")}
    return {**head, "approval": approval, "cases": suite["cases"]}


def _is_yaml(path: PathLike) -> bool:
    if not os.fspath(path).lower().endswith(EXTENSIONS):
        raise FileError(f"The name of {os.fspath(path)} must end in .json, .yaml or .yml.")
    return not os.fspath(path).lower().endswith(".json")


def suite_text(path: PathLike, suite: Json) -> str:
    """JSON or YAML, by the extension."""
    if not _is_yaml(path):
        return pretty(suite).decode()
    from mcpeak.formats.yaml import dump_yaml

    try:
        return dump_yaml(suite)
    except UnicodeEncodeError as error:
        message = "YAML cannot hold a lone surrogate, which one of the cases has."
        raise FileError(message, hint="Use a .json suite.") from error


def write_suite(path: PathLike, suite: JsonObject, *, overwrite: bool = False) -> Suite:
    """Nothing is written unless it would load again."""
    name, text = os.fspath(path), suite_text(path, suite)
    written = Suite(parse_document(name, text), name)
    write_file(name, text, overwrite=overwrite)
    return written


def append_cases(path: PathLike, cases: Iterable[JsonObject]) -> list[JsonObject]:
    """Add the cases that the file lacks, and return those, with new ids where theirs were taken.

    The file's text, with its comments and layout, stays as it is. A missing file is created.
    """
    name = os.fspath(path)
    old = load_suite(name) if os.path.exists(name) else None
    added = _novel(cases, old.cases if old else [])
    if added and old is None:
        write_suite(name, new_suite(id_for(name), added))
    elif added and old:
        wanted = suite_from_value(old.value | {"cases": [*old.cases, *added]}, name).value
        offset, insertion = (_yaml_insertion if _is_yaml(name) else _json_insertion)(old, added)
        text = old.document.text
        if "\r\n" in text:
            insertion = insertion.replace("\n", "\r\n")
        text = text[:offset] + insertion + text[offset:]
        if not equal(parse_document(name, text).value, wanted):
            raise FileError(
                f"Cannot add cases to {name} as it is laid out.", hint="Use a new file."
            )
        write_file(name, text)
    return added


def _novel(cases: Iterable[JsonObject], existing: list[JsonObject]) -> list[JsonObject]:
    """A case that works with other cases is told apart by its id too."""

    def content(case: JsonObject) -> bytes:
        ignored = ("name", "skip", "sandboxed", *(() if "capture" in case else ("id",)))
        return canonical({key: value for key, value in case.items() if key not in ignored})

    ids = {case["id"] for case in existing}
    known = {content(case): case["id"] for case in existing}
    renamed: dict[str, str] = {}
    added = []
    for case in cases:
        if "after" in case:
            case = case | {"after": [renamed.get(name, name) for name in case["after"]]}
        if (key := content(case)) not in known:
            names = (case["id"] + f"-{number}" * (number > 1) for number in count(1))
            known[key] = next(name for name in names if name not in ids)
            ids.add(known[key])
            added.append(case | {"id": known[key]})
        renamed[case["id"]] = known[key]
    return added


def _json_insertion(suite: Suite, cases: list[JsonObject]) -> tuple[int, str]:
    text = suite.document.text
    start = JsonLocator(text)(("cases", len(suite.cases) - 1))
    margin = text[text.rfind("\n", 0, start) + 1 : start]
    margin = "" if margin.strip() else margin
    items = [pretty(case).decode().rstrip().replace("\n", f"\n{margin}") for case in cases]
    end = json.JSONDecoder().raw_decode(text, start)[1]
    return end, "".join(f",\n{margin}{item}" for item in items)


def _yaml_insertion(suite: Suite, cases: list[JsonObject]) -> tuple[int, str]:
    import yaml

    text = suite.document.text
    root: Any = yaml.compose(text, Loader=yaml.CSafeLoader)
    node = next((value for key, value in root.value if key.value == "cases"), root)
    if node.flow_style:
        return node.value[-1].end_mark.index, "".join(f", {compact(case)}" for case in cases)
    dash = text.index("-", node.start_mark.index)
    margin = " " * (dash - text.rfind("\n", 0, dash) - 1)
    end = node.end_mark.index
    line_start = text.rfind("\n", 0, end) + 1
    items = indent(suite_text(suite.document.name, cases), margin)
    return (end, f"\n{items}") if text[line_start:end].strip() else (line_start, items)
