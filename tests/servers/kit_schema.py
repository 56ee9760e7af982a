"""The part of JSON Schema that kit servers enforce."""

import re

TYPES = {
    "null": (type(None),),
    "boolean": (bool,),
    "integer": (int,),
    "number": (int, float),
    "string": (str,),
    "array": (list,),
    "object": (dict,),
}


def object_schema(schema):
    """Expand {name: type or schema} into a closed object schema that requires each name."""
    if schema.get("type") == "object":
        return schema
    properties = {
        name: {"type": rule, "description": f"The {name} to use."} if type(rule) is str else rule
        for name, rule in schema.items()
    }
    return {
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def first_fault(schema, value, path="arguments"):
    """Why `value` breaks `schema`, or None."""
    if isinstance(schema, bool):
        return None if schema else f"{path} is not allowed"
    if type(value) is float and value.is_integer():
        value = int(value)
    for keyword, rule in schema.items():
        if not _holds(keyword, rule, value):
            return f"{path} must satisfy {keyword} {rule!r}"
    children = []
    if isinstance(value, dict):
        known, others = schema.get("properties", {}), schema.get("additionalProperties", True)
        children = [(known.get(key, others), item, key) for key, item in value.items()]
    elif isinstance(value, list):
        children = [(schema.get("items", True), item, key) for key, item in enumerate(value)]
    faults = (first_fault(rule, item, f"{path}.{key}") for rule, item, key in children)
    return next(filter(None, faults), None)


def _holds(keyword, rule, value):
    match keyword, value:
        case "type", _:
            names = [rule] if isinstance(rule, str) else rule
            return any(type(value) in TYPES.get(name, ()) for name in names)
        case "const", _:
            return value == rule and isinstance(value, bool) == isinstance(rule, bool)
        case "enum", _:
            return any(_holds("const", option, value) for option in rule)
        case "anyOf", _:
            return any(not first_fault(option, value) for option in rule)
        case "oneOf", _:
            return sum(not first_fault(option, value) for option in rule) == 1
        case "allOf", _:
            return not any(first_fault(option, value) for option in rule)
        case _, bool():
            return True
        case "required", dict():
            return all(name in value for name in rule)
        case ("minLength", str()) | ("minItems", list()):
            return len(value) >= rule
        case ("maxLength", str()) | ("maxItems", list()):
            return len(value) <= rule
        case "uniqueItems", list():
            return not rule or len(set(map(repr, value))) == len(value)
        case "pattern", str():
            return re.search(re.sub(r"(?<!\\)\$$", r"\\Z", rule), value, re.ASCII) is not None
        case "minimum", int() | float():
            return value >= rule
        case "maximum", int() | float():
            return value <= rule
        case "exclusiveMinimum", int() | float():
            return value > rule
        case "exclusiveMaximum", int() | float():
            return value < rule
    return True
