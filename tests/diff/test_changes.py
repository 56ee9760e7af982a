import pytest

from mcpeak.diff.changes import compare
from mcpeak.formats.snapshot import Snapshot

TEXT, WHOLE, NUMBER, NULL = ({"type": t} for t in ("string", "integer", "number", "null"))


def record(required=(), **properties):
    return {"type": "object", "properties": properties, "required": list(required)}


def changes(old, new, area="tools"):
    return compare(*(Snapshot(lists={area: [{"name": "t"} | each]}) for each in (old, new)))


def kinds(field, old, new):
    return {change.kind for change in changes({field: old}, {field: new})}


def variant(kind, **more):
    return record(["kind"], kind={"const": kind}, **more)


NARROW_AND_WIDE = [
    (WHOLE, NUMBER),
    (TEXT, {}),
    (TEXT, {"type": ["string", "null"]}),
    (TEXT, {"anyOf": [TEXT, NULL]}),
    ({"enum": ["a"]}, {"enum": ["a", "b"]}),
    ({"enum": ["a", "b"]}, TEXT),
    ({"enum": [1, 2]}, WHOLE | {"minimum": 0}),
    (WHOLE | {"maximum": 5}, WHOLE | {"maximum": 10}),
    (NUMBER | {"exclusiveMinimum": 0}, NUMBER | {"minimum": 0}),
    (WHOLE | {"multipleOf": 4}, WHOLE | {"multipleOf": 2}),
    (TEXT | {"minLength": 1}, TEXT),
    (TEXT | {"pattern": "^a"}, TEXT),
    (TEXT | {"format": "date"}, TEXT),
    ({"allOf": [TEXT, {"maxLength": 3}]}, TEXT | {"maxLength": 4}),
    ({"type": "array", "items": WHOLE}, {"type": "array", "items": NUMBER}),
    ({"type": "array", "prefixItems": [WHOLE]}, {"type": "array", "prefixItems": [NUMBER]}),
    ({"type": "array", "uniqueItems": True}, {"type": "array"}),
    (record(["a"], a=TEXT), record(a=TEXT)),
    (record(a=TEXT) | {"additionalProperties": False}, record(a=TEXT)),
    (record() | {"additionalProperties": WHOLE}, record() | {"additionalProperties": NUMBER}),
    ({"oneOf": [variant("b", b=TEXT)]}, {"oneOf": [variant("a", a=TEXT), variant("b", b=TEXT)]}),
]
PLACES = {
    "top": lambda schema: record(x=schema),
    "nested": lambda schema: record(rows={"type": "array", "items": record(x=schema)}),
    "recursive": lambda schema: (
        record(root={"$ref": "#/$defs/node"})
        | {"$defs": {"node": record(x=schema, next={"$ref": "#/$defs/node"})}}
    ),
}


@pytest.mark.parametrize("place", PLACES)
@pytest.mark.parametrize(("narrow", "wide"), NARROW_AND_WIDE)
def test_inputs_may_widen_and_outputs_may_narrow(place, narrow, wide):
    narrow, wide = PLACES[place](narrow), PLACES[place](wide)
    assert kinds("inputSchema", narrow, wide) == {"compatible"}
    assert kinds("outputSchema", wide, narrow) == {"compatible"}
    assert "breaking" in kinds("inputSchema", wide, narrow)
    assert "breaking" in kinds("outputSchema", narrow, wide)


@pytest.mark.parametrize("field", ["inputSchema", "outputSchema"])
def test_a_property_may_come_but_not_go(field):
    closed = {"additionalProperties": False}
    small, large = record(a=TEXT) | closed, record(a=TEXT, b=TEXT) | closed
    assert kinds(field, small, large) == {"compatible"}
    assert kinds(field, large, small) == {"breaking"}


def test_a_new_required_property_breaks_only_an_input():
    assert kinds("inputSchema", record(), record(["a"], a=TEXT)) == {"breaking"}
    assert kinds("outputSchema", record(), record(["a"], a=TEXT)) == {"compatible"}


def test_a_change_names_its_place():
    old, new = (PLACES["nested"](WHOLE | {"maximum": most}) for most in (10, 5))
    (change,) = changes({"inputSchema": old}, {"inputSchema": new})
    assert change.detail == "input $.rows[*].x had maximum 10, now 5"


def test_the_same_contract_in_other_words_breaks_nothing():
    colour = {"enum": ["red", "blue"], "description": "A colour."}
    hoisted = record(c={"$ref": "#/$defs/c"}) | {"$defs": {"c": colour}}
    assert kinds("inputSchema", record(c=colour), hoisted) == {"compatible"}
    assert not kinds("inputSchema", record("ab", a=TEXT, b=TEXT), record("ba", b=TEXT, a=TEXT))
    assert not kinds("description", "Reads a\n  note.", "Reads a note.")


def test_wording_is_found_in_schemas_and_a_parameter_named_title_is_no_wording():
    old, new = (record(a=TEXT | {"description": text}) for text in ("One.", "Two."))
    assert kinds("inputSchema", old, new) == {"wording"}
    assert kinds("inputSchema", record(title=TEXT), record()) == {"breaking"}


@pytest.mark.parametrize(
    ("hint", "promise"),
    [("readOnlyHint", True), ("destructiveHint", False), ("openWorldHint", False)],
)
def test_a_promise_may_be_made_but_not_withdrawn(hint, promise):
    assert kinds("annotations", {hint: promise}, {hint: not promise}) == {"loosened"}
    assert kinds("annotations", {hint: promise}, None) == {"loosened"}
    assert kinds("annotations", None, {hint: promise}) == {"other"}


def test_an_output_schema_may_come_but_not_go():
    assert kinds("outputSchema", None, record()) == {"compatible"}
    assert kinds("outputSchema", record(), None) == {"breaking"}


def test_a_prompts_arguments_are_inputs():
    optional, required = ({"arguments": [{"name": "a", "required": r}]} for r in (False, True))
    assert [change.kind for change in changes(optional, required, "prompts")] == ["breaking"]
    assert [change.kind for change in changes(required, optional, "prompts")] == ["compatible"]


def test_references_that_multiply_are_compared_once():
    def schema(leaf):
        levels = {
            str(n): record(**{key: {"$ref": f"#/$defs/{n + 1}"} for key in "abc"})
            for n in range(60)
        }
        return record(x={"$ref": "#/$defs/0"}) | {"$defs": levels | {"60": leaf}}

    assert kinds("inputSchema", schema(NUMBER), schema(WHOLE)) == {"breaking"}


@pytest.mark.parametrize("junk", [5, "x", [], [[]], [{}], {"a": 1}, True])
def test_any_value_may_stand_anywhere(junk):
    keywords = "type properties required items enum anyOf not minimum minLength $ref pattern"
    for keyword in keywords.split():
        assert kinds("inputSchema", record(a={}), record(a={keyword: junk}))
        assert kinds("inputSchema", record(a={keyword: junk}), record(a={}))
