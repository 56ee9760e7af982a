"""Where a schema keeps its subschemas, in draft-07 and 2020-12 alike."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from urllib.parse import unquote

from mcpeak.values import Json, JsonObject, JsonPath

# Keywords that hold schemas by name. Their keys are names, never keywords.
NAMED = frozenset(
    {"properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions"}
)
# Keywords that hold one schema, or a list of them.
DIRECT = frozenset(
    {
        *("allOf", "anyOf", "oneOf", "not", "if", "then", "else"),
        *("items", "prefixItems", "additionalItems", "unevaluatedItems", "contains"),
        *("additionalProperties", "unevaluatedProperties", "propertyNames", "contentSchema"),
    }
)
REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")


def children(schema: JsonObject) -> Iterator[tuple[JsonPath, JsonObject]]:
    """The object schemas one level below `schema`, each with the steps that lead to it."""
    for keyword, held in schema.items():
        if keyword in NAMED and type(held) is dict:
            yield from (((keyword, name), sub) for name, sub in held.items() if type(sub) is dict)
        elif keyword in DIRECT and type(held) is dict:
            yield (keyword,), held
        elif keyword in DIRECT and type(held) is list:
            yield from (((keyword, at), sub) for at, sub in enumerate(held) if type(sub) is dict)


def subschemas(schema: Json) -> Iterator[tuple[JsonPath, JsonObject]]:
    """Every object schema, the root first, in document order. References are not followed."""
    pending: list[tuple[JsonPath, JsonObject]] = [((), schema)] if type(schema) is dict else []
    while pending:
        path, current = pending.pop()
        yield path, current
        pending.extend(reversed([(path + steps, sub) for steps, sub in children(current)]))


def rewrite(schema: Json, change: Callable[[JsonPath, JsonObject], Json]) -> Json:
    """A copy with `change(path, subschema)` at each position, children before their parent.

    `change` gets a fresh shallow copy, which it may edit, and returns what stands in its place.
    """

    def visit(path: JsonPath, current: JsonObject) -> Json:
        copy = dict(current)
        for steps, sub in children(current):
            keyword = str(steps[0])
            if len(steps) == 1:
                copy[keyword] = visit(path + steps, sub)
                continue
            if copy[keyword] is current[keyword]:
                copy[keyword] = current[keyword].copy()
            copy[keyword][steps[1]] = visit(path + steps, sub)
        return change(path, copy)

    return visit((), schema) if type(schema) is dict else schema


def pointer_token(step: str | int) -> str:
    """One step of a JSON pointer."""
    return str(step).replace("~", "~0").replace("/", "~1")


def resolve(root: Json, ref: str) -> Json:
    """The schema that a local `ref` names, by pointer, anchor or `$id`; None if there is none."""
    base, _, fragment = ref.partition("#")
    if base:
        root = next((sub for _, sub in subschemas(root) if _has_id(sub, base)), None)
    fragment = unquote(fragment)
    if fragment and not fragment.startswith("/"):
        return next((sub for _, sub in subschemas(root) if _has_anchor(sub, fragment)), None)
    for token in fragment.split("/")[1:]:
        step = token.replace("~1", "/").replace("~0", "~")
        if type(root) is dict:
            root = root.get(step)
        elif type(root) is list and step.isdecimal() and len(step) < 10 and int(step) < len(root):
            root = root[int(step)]
        else:
            return None
    return root if type(root) in (dict, bool) else None


def _has_id(schema: JsonObject, base: str) -> bool:
    own = schema.get("$id")
    if type(own) is not str or own.startswith("#"):
        return False
    own = own.rstrip("#")
    return own == base or own.endswith(f"/{base.lstrip('/')}") or base.endswith(f"/{own}")


def _has_anchor(schema: JsonObject, name: str) -> bool:
    anchors = (schema.get("$anchor"), schema.get("$dynamicAnchor"))
    return name in anchors or schema.get("$id") == f"#{name}"
