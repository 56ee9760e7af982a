"""`${name}` in a suite, and the order that it puts cases in.

Only declared and captured names are variables, so other text of that form is sent as written.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from mcpeak.errors import did_you_mean
from mcpeak.formats.documents import Problem
from mcpeak.values import Json, JsonObject, JsonPath, compact

NAME = r"[A-Za-z_][A-Za-z0-9_-]{0,63}"
_REFERENCE = rf"(\$?)\$\{{({NAME})\}}"
# These were compiled when the suite was validated, so they must stay as they are.
_LITERAL_FIELDS = ("type", "path", "pattern", "matches", "ignore", "in")


def fill(value: Json, variables: Mapping[str, Json]) -> Json:
    """A string that is one reference takes the variable's type. `$${name}` is `${name}`."""
    if type(value) is dict:
        return {key: fill(item, variables) for key, item in value.items()}
    if type(value) is list:
        return [fill(item, variables) for item in value]
    if type(value) is not str or "${" not in value:
        return value
    if value.startswith("${") and value.endswith("}") and value[2:-1] in variables:
        return variables[value[2:-1]]
    return fill_text(value, variables)


def fill_text(text: str, variables: Mapping[str, Json]) -> str:
    def text_of(match: re.Match[str]) -> str:
        if match[2] not in variables:
            return match[0]
        held = variables[match[2]]
        return match[0][1:] if match[1] else held if type(held) is str else compact(held)

    return re.sub(_REFERENCE, text_of, text)


def fill_fields(spec: JsonObject, variables: Mapping[str, Json]) -> JsonObject:
    """An operation or an assertion, filled in. A field that takes text stays text."""
    filled = dict(spec)
    for key, value in spec.items():
        if key not in _LITERAL_FIELDS:
            is_text = type(value) is str and key not in ("equals", "params")
            filled[key] = fill_text(value, variables) if is_text else fill(value, variables)
    return filled


def _references(value: Json, at: JsonPath) -> Iterator[tuple[str, JsonPath]]:
    if type(value) is dict or type(value) is list:
        for key, item in value.items() if type(value) is dict else enumerate(value):
            yield from _references(item, (*at, key))
    elif type(value) is str and "${" in value:
        yield from ((name, at) for escaped, name in re.findall(_REFERENCE, value) if not escaped)


def _used_by(case: JsonObject, at: JsonPath) -> Iterator[tuple[str, JsonPath]]:
    specs: list[tuple[JsonPath, JsonObject]] = [(("operation",), case["operation"])]
    specs += [(("assertions", index), spec) for index, spec in enumerate(case["assertions"])]
    specs.append((("answers",), case.get("answers", {})))
    for where, spec in specs:
        for key, value in spec.items():
            if key not in _LITERAL_FIELDS:
                yield from _references(value, (*at, *where, key))


def names_used(case: JsonObject) -> set[str]:
    return {name for name, _ in _used_by(case, ())}


def dependencies(suite: JsonObject) -> tuple[dict[str, list[str]], list[Problem]]:
    """By case id, the earlier cases that it must follow: those that it names in `after`, and
    the last one before it that touched each captured variable that it touches.
    """
    cases = suite["cases"]
    needs: dict[str, list[str]] = {}
    problems: list[Problem] = []
    if "variables" not in suite and not any("capture" in c or "after" in c for c in cases):
        return needs, problems
    captured = {name for case in cases for name in case.get("capture", ())}
    available = set(suite.get("variables", ()))
    known = captured | available
    earlier: set[str] = set()
    last_touch: dict[str, str] = {}
    for index, case in enumerate(cases):
        touched = list(case.get("capture", ()))
        for name, at in _used_by(case, ("cases", index)):
            if name in available:
                touched.append(name)
            elif name in captured:
                message = f'No earlier case captures "{name}".'
                problems.append(Problem(at, message, code="UNKNOWN_VARIABLE"))
            elif name != "index" and (hint := did_you_mean(name, known)):
                message = f'There is no variable "{name}".'
                problems.append(Problem(at, message, hint, "UNKNOWN_VARIABLE"))
        for position, name in enumerate(case.get("after", ())):
            if name not in earlier:
                at, hint = ("cases", index, "after", position), did_you_mean(name, earlier)
                problems.append(Problem(at, f'No earlier case is "{name}".', hint, "INVALID_VALUE"))
        before = [*case.get("after", ()), *(last_touch[n] for n in touched if n in last_touch)]
        if before:
            needs[case["id"]] = list(dict.fromkeys(before))
        last_touch.update({name: case["id"] for name in touched if name in captured})
        available.update(case.get("capture", ()))
        earlier.add(case["id"])
    return needs, problems
