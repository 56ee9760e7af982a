"""Which parts of a schema decide what it accepts, and its canonical form: those parts alone."""

from __future__ import annotations

from mcpeak.schema.validation import dialect_of
from mcpeak.schema.walk import resolve, rewrite, subschemas
from mcpeak.values import Json, JsonObject, JsonPath, equal

DEFINITIONS = ("$defs", "definitions")

_ANNOTATIONS = frozenset(
    "title description default examples deprecated readOnly writeOnly $comment".split()
)
_IDLE: dict[str, tuple[Json, ...]] = {
    "additionalProperties": (True, {}),
    "properties": ({},),
    "patternProperties": ({},),
    "propertyNames": ({"type": "string"},),
    "required": ([],),
    "minLength": (0,),
    "minItems": (0,),
    "minProperties": (0,),
    "uniqueItems": (False,),
}
# Draft-07 and 2020-12 read these differently, or one of them not at all.
_BY_DIALECT = frozenset(
    "additionalItems dependencies prefixItems dependentRequired dependentSchemas minContains "
    "maxContains unevaluatedItems unevaluatedProperties contentEncoding contentMediaType $anchor "
    "$dynamicRef $dynamicAnchor $recursiveRef $recursiveAnchor $vocabulary".split()
)
_KIN = ("draft-07", "2019-09", "2020-12")
_SCOPED = ("$dynamicRef", "$recursiveRef", "$anchor", "$dynamicAnchor")


class Meaning:
    """`targets` has what each reference that can be reached names. It is None where references
    depend on ids or anchors, and then every definition may be in use.
    """

    def __init__(self, schema: JsonObject) -> None:
        self._schema = schema
        self.targets = _targets(schema)
        roots = [schema, *(self.targets or {}).values()]
        parts = [part for root in roots for _, part in subschemas(root)]
        self._tracks_evaluation = any("unevaluatedProperties" in part for part in parts)
        self.needs_dialect = (
            dialect_of(schema) not in _KIN or self.targets is None or any(map(_by_dialect, parts))
        )

    def is_idle(self, keyword: str, value: Json) -> bool:
        """Whether the keyword, with this value, says only what holds without it."""
        if keyword == "additionalProperties" and self._tracks_evaluation:
            return False
        return any(equal(value, idle) for idle in _IDLE.get(keyword, ()))

    def canonical(self) -> Json:
        ignored = {*_ANNOTATIONS, *(() if self.targets is None else (*DEFINITIONS, "$id"))}

        def essence(path: JsonPath, part: JsonObject) -> Json:
            return {
                keyword: value
                for keyword, value in part.items()
                if keyword not in ignored and not self.is_idle(keyword, value)
                if keyword != "$schema" or self.needs_dialect
            }

        named = {"#": self._schema, **(self.targets or {})}
        return {reference: rewrite(target, essence) for reference, target in named.items()}


def same_form(first: Json, second: Json, *, any_dialect: bool = False) -> bool:
    if type(first) is not dict or type(second) is not dict:
        return equal(first, second)
    if any_dialect:
        first, second = first | {"$schema": ""}, second | {"$schema": ""}
    return equal(Meaning(first).canonical(), Meaning(second).canonical())


def _by_dialect(part: JsonObject) -> bool:
    # Draft-07 ignores whatever stands beside a reference.
    beside = part.keys() - _ANNOTATIONS - {"$ref", "$schema", *DEFINITIONS}
    return bool(
        part.keys() & _BY_DIALECT or type(part.get("items")) is list or ("$ref" in part and beside)
    )


def _targets(schema: JsonObject) -> dict[str, Json] | None:
    for path, part in subschemas(schema):
        if any(key in part for key in _SCOPED) or (path and ("$id" in part or "$schema" in part)):
            return None
    found: dict[str, Json] = {}
    pending: list[Json] = [{key: held for key, held in schema.items() if key not in DEFINITIONS}]
    while pending:
        for _, part in subschemas(pending.pop()):
            if type(reference := part.get("$ref", "#")) is not str:
                return None
            if reference != "#" and reference not in found:
                found[reference] = resolve(schema, reference)
                if not reference.startswith("#/") or found[reference] is None:
                    return None
                pending.append(found[reference])
    return found
