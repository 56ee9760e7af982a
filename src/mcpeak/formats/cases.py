"""Selection cases: what a user says, and the tool that a model should pick."""

from __future__ import annotations

from msgspec import Struct

from mcpeak.errors import did_you_mean
from mcpeak.formats.documents import Problem, document_text, is_yaml, load_rows, version_problems
from mcpeak.formats.files import PathLike, write_file
from mcpeak.values import Json, JsonObject, JsonPath, as_object, compact

_KEYS = ("query", "tool", "arguments")


class Case(Struct, frozen=True):
    """Any of `tools` is right, and none at all where it is empty."""

    query: str
    tools: tuple[str, ...]
    arguments: JsonObject | None = None


def load_cases(path: PathLike) -> list[Case]:
    """JSON Lines, or a list in YAML or JSON, alone or under "cases"."""
    document = load_rows(path)
    rows, at = document.value, tuple[str | int, ...]()
    problems: list[Problem] = []
    if "cases" in as_object(rows):
        problems += version_problems(rows.get("version", 1), ("version",))
        rows, at = rows["cases"], ("cases",)
    rows = [rows] if "query" in as_object(rows) else rows
    if not isinstance(rows, list) or not rows:
        raise document.invalid(
            [Problem(at, 'It must list cases, each with a "query" and a "tool".')]
        )
    problems += [each for index, row in enumerate(rows) for each in _problems(row, (*at, index))]
    if problems:
        raise document.invalid(problems)
    return [Case(row["query"], _tools(row.get("tool")), row.get("arguments")) for row in rows]


def write_cases(path: str, cases: list[Case]) -> None:
    rows = [{"query": case.query, "tool": case.tools[0]} for case in cases]
    if is_yaml(path) or path.lower().endswith(".json"):
        credit = "# Drafted and labelled by a model.\n" * is_yaml(path)
        text = credit + document_text(path, {"version": 1, "cases": rows})
    else:
        text = "".join(f"{compact(row)}\n" for row in rows)
    write_file(path, text, overwrite=False)


def _tools(tool: Json) -> tuple[str, ...]:
    return tuple(tool) if isinstance(tool, list) else () if tool in (None, "") else (tool,)


def _problems(row: Json, at: JsonPath) -> list[Problem]:
    row = as_object(row)
    # Other keys are the user's notes, unless one seems to stand for a key that is missing.
    missing = [key for key in _KEYS if key not in row]
    hints = {key: did_you_mean("tool" if "tool" in key.lower() else key, missing) for key in row}
    problems = [
        Problem((*at, key), "Unknown key.", hint)
        for key, hint in hints.items()
        if hint and key not in _KEYS
    ]
    if not isinstance(row.get("query"), str) or not row["query"].strip():
        problems.append(Problem((*at, "query"), "A case needs a query, as text."))
    if not all(isinstance(name, str) for name in _tools(row.get("tool"))):
        problems.append(Problem((*at, "tool"), "It must be a name, a list of names, or null."))
    if not isinstance(row.get("arguments") or {}, dict):
        problems.append(Problem((*at, "arguments"), "It must be an object."))
    return problems
