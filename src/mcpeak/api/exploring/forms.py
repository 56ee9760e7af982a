"""A form for a schema, and the values that what is typed into it stands for."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from itertools import islice
from typing import Literal

from msgspec import Struct

from mcpeak.errors import McpeakError, UsageError
from mcpeak.formats.catalog import named
from mcpeak.formats.documents import parse_document
from mcpeak.formats.uri_templates import expand, template_variables
from mcpeak.masking import is_secret_name
from mcpeak.schema.examples import bounded
from mcpeak.schema.shapes import Node, Shape, Space
from mcpeak.schema.validation import SchemaError
from mcpeak.values import Json, JsonObject, as_text, compact, format_path

Texts = Mapping[str, str]

_DEPTH = 3
_MOST_FIELDS = 200


class Field(Struct, kw_only=True):
    """Every field is typed as text. An empty one is left out, unless it is required text.

    `choices` pairs a label with the JSON that it stands for.
    """

    path: tuple[str, ...]
    name: str
    kind: Literal["text", "secret", "number", "choice", "json"] = "text"
    type: str = "string"
    required: bool = False
    description: str = ""
    default: str = ""
    example: str = ""
    choices: list[tuple[str, str]] = []


def schema_fields(schema: JsonObject) -> list[Field] | None:
    """None where only JSON can say it: for a schema that is unusable, open or a union."""
    try:
        with bounded():
            shapes = Space(schema | {"type": "object"}, harmless=False).root.shapes
            if len(shapes) != 1:
                return None
            fields = list(islice(_fields(shapes[0], (), required=True), _MOST_FIELDS + 1))
    except SchemaError:
        return None
    is_map = not fields and bool(schema.get("additionalProperties"))
    return None if is_map or len(fields) > _MOST_FIELDS else fields


def _fields(shape: Shape, at: tuple[str, ...], *, required: bool) -> Iterator[Field]:
    for name in shape.names:
        node, path, needed = shape.field(name), (*at, name), required and name in shape.required
        shapes = [each for each in node.shapes if each.type != "null"]
        nested = len(shapes) == 1 and shapes[0].type == "object" and shapes[0].names
        # A required object whose fields are all optional would vanish from an empty form.
        if nested and len(path) < _DEPTH and (shapes[0].required or not needed):
            yield from _fields(shapes[0], path, required=needed)
        else:
            yield _field(node, shapes, path, needed)


def _field(node: Node, shapes: list[Shape], path: tuple[str, ...], required: bool) -> Field:
    def said(keyword: str) -> list[Json]:
        return [value for shape in node.shapes for value in shape.keyword(keyword)]

    types = list(dict.fromkeys(shape.type for shape in shapes))
    field = Field(
        path=path,
        name=format_path(path, "") if len(path) > 1 else path[0],
        kind="json",
        type=" | ".join(types) if len(types) < 4 else "any",
        required=required,
        description=as_text(next(iter(said("description")), "")),
        default=next((_label(value) for value in said("default") if value is not None), ""),
    )
    if shapes and all(shape.enum is not None or shape.type == "boolean" for shape in shapes):
        values = [value for shape in shapes for value in shape.enum or (True, False)]
        field.kind, field.choices = "choice", [(_label(value), compact(value)) for value in values]
    elif types == ["string"]:
        field.kind = "secret" if is_secret_name(path[-1]) else "text"
    elif types and set(types) <= {"integer", "number"}:
        field.kind = "number"
    return field


def _label(value: Json) -> str:
    return value if type(value) is str and value else compact(value)


def text_field(name: str, *, required: bool = True, description: str = "") -> Field:
    return Field(path=(name,), name=name, required=required, description=description)


def prompt_fields(prompt: JsonObject) -> list[Field]:
    return [
        text_field(
            each["name"],
            required=each.get("required") is True,
            description=as_text(each.get("description")),
        )
        for each in named(prompt.get("arguments"))[:_MOST_FIELDS]
    ]


def template_fields(template: str) -> list[Field]:
    variables = template_variables(template).items()
    return [text_field(name, required=needed) for name, needed in variables][:_MOST_FIELDS]


def template_uri(template: str, values: JsonObject) -> str:
    texts = {
        name: value if type(value) is str else compact(value) for name, value in values.items()
    }
    return expand(template, texts)


def values_of(fields: list[Field], texts: Texts) -> JsonObject:
    """`texts` goes by a field's position. Nothing is held to the schema: bad input is a test."""
    values: JsonObject = {}
    for index, field in enumerate(fields):
        text, is_text = texts.get(str(index), ""), field.kind in ("text", "secret")
        if (text or field.required) if is_text else text.strip():
            holder = values
            for step in field.path[:-1]:
                holder = holder.setdefault(step, {})
            holder[field.path[-1]] = text if is_text else _value(field, text)
    return values


def _value(field: Field, text: str) -> Json:
    try:
        return parse_document(field.name, text).value
    except McpeakError as error:
        if field.type == "any" or "string" in field.type.split(" | "):
            return text
        if field.kind == "number":
            raise UsageError(f"{field.name} must be a number.") from error
        raise


def json_values(text: str) -> JsonObject:
    value = parse_document("The JSON", text if text.strip() else "{}").value
    if not isinstance(value, dict):
        raise UsageError('The JSON must be an object, such as {"query": "milk"}.')
    return value
