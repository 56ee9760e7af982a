"""Writing suites, and adding cases to one that a person maintains."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping

from mcpeak.errors import FileError
from mcpeak.formats.documents import document_text, parse_document
from mcpeak.formats.editing import edited_text
from mcpeak.formats.files import PathLike, require_writable, write_file
from mcpeak.formats.suite.fingerprint import canonical, fingerprint
from mcpeak.formats.suite.loading import EXTENSIONS, Suite, load_suite, suite_from_value
from mcpeak.values import JsonObject, numbered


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


def check_suite_path(path: PathLike) -> None:
    """Refuses a name that no suite could be written to, before there is anything to lose."""
    if not os.fspath(path).lower().endswith(EXTENSIONS):
        raise FileError(f"The name of {os.fspath(path)} must end in .json, .yaml or .yml.")
    require_writable(path)


def write_suite(path: PathLike, suite: JsonObject, *, overwrite: bool = False) -> Suite:
    """Nothing is written unless it would load again."""
    check_suite_path(path)
    name, text = os.fspath(path), document_text(path, suite)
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
        write_file(name, edited_text(old.document, wanted))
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
            known[key] = next(name for name in numbered(case["id"]) if name not in ids)
            ids.add(known[key])
            added.append(case | {"id": known[key]})
        renamed[case["id"]] = known[key]
    return added
