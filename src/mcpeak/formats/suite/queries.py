"""JSONPath (RFC 9535) in suites."""

from __future__ import annotations

from functools import lru_cache

import jsonpath

from mcpeak.values import Json, JsonPath

_ENVIRONMENT = jsonpath.JSONPathEnvironment(strict=True)
_compile = lru_cache(maxsize=1024)(_ENVIRONMENT.compile)


def complaint_about(query: str) -> str | None:
    try:
        _compile(query)
    except (jsonpath.JSONPathError, RecursionError) as error:
        return f"It is not a JSONPath: {str(error).splitlines()[0]}."
    return None


def select(query: str, value: Json) -> list[tuple[JsonPath, Json]]:
    """Each match, with where it stands."""
    if type(value) is str:
        # The library would read text as JSON.
        return [((), value)] if query == "$" else []
    try:
        return [(match.parts, match.obj) for match in _compile(query).finditer(value)]
    except jsonpath.JSONPathError:
        return []


def singular_steps(query: str) -> JsonPath | None:
    """The keys and indexes of a query that can match one value at most."""
    compiled = _compile(query)
    if not (isinstance(compiled, jsonpath.JSONPath) and compiled.singular_query()):
        return None
    selectors = [segment.selectors[0] for segment in compiled.segments]
    return tuple(getattr(each, "name", getattr(each, "index", 0)) for each in selectors)
