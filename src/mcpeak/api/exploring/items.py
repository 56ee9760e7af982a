"""What a server offers, as things to pick from a list and use."""

from __future__ import annotations

from collections import defaultdict
from contextlib import suppress
from functools import cached_property, reduce
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from mcpeak.api.exploring import forms
from mcpeak.api.exploring.display import Display
from mcpeak.api.exploring.forms import Field
from mcpeak.formats.catalog import Catalog, hint_words
from mcpeak.models.tokens import count_tokens, definition_text
from mcpeak.options.settings import Severity
from mcpeak.probing.subject import input_schema
from mcpeak.report.findings import Finding
from mcpeak.schema.examples import example
from mcpeak.schema.validation import SchemaError
from mcpeak.values import Json, JsonObject, as_object, as_text

Kind = Literal["tool", "resource", "template", "prompt", "request"]

_ANY_REQUEST = {"name": "Any request", "description": "Send a method with params of your own."}


class Summary(Struct, omit_defaults=True):
    """`severity` is that of the gravest of its `findings`."""

    key: str
    kind: Kind
    name: str
    description: str
    tokens: int | None = None
    findings: int = 0
    severity: Severity | None = None


class Sheet(Struct):
    """`fields` is None where the input can only be JSON, for which `example` is a start."""

    summary: Summary
    description: str
    hints: list[str]
    fields: list[Field] | None
    example: str
    definition: str
    findings: list[Finding]


class Item:
    def __init__(self, kind: Kind, name: str, definition: JsonObject, display: Display) -> None:
        self.kind, self.name, self.definition = kind, name, definition
        self.key = f"{kind}:{display.text(name)}"
        self.tokens: int | None = None
        self.findings: list[Finding] = []
        self._display = display
        self._is_address = kind in ("resource", "template")

    @cached_property
    def fields(self) -> list[Field] | None:
        if self.kind == "tool":
            return forms.schema_fields(input_schema(self.definition))
        if self.kind == "request":
            params = Field(path=("params",), name="params", kind="json", type="object")
            return [forms.text_field("method", description="Such as tools/list."), params]
        if self.kind == "template":
            return forms.template_fields(self.name)
        return forms.prompt_fields(self.definition) if self.kind == "prompt" else []

    def summary(self) -> Summary:
        line = self._display.line
        about = as_text(self.definition.get("description"))
        gravest = self.findings[0].severity if self.findings else None
        name, count = line(self.name), len(self.findings)
        if self._is_address:
            # The URIs of one server tend to differ only at their ends, which a list cuts off.
            name, about = line(as_text(self.definition.get("name"))) or name, self.name
        return Summary(self.key, self.kind, name, line(about, 120), self.tokens, count, gravest)

    def sheet(self) -> Sheet:
        display = self._display
        about = f"{self.name}\n" * self._is_address + as_text(self.definition.get("description"))
        return Sheet(
            self.summary(),
            display.text(about.strip()),
            hint_words(self.definition),
            shown_fields(self._with_examples(), display),
            display.json(self._example(optional=False)),
            display.json(display.masker.strings(self.definition)) * (self.kind != "request"),
            self.findings,
        )

    def _example(self, *, optional: bool) -> Json:
        if self.kind == "tool":
            with suppress(SchemaError):
                return example(input_schema(self.definition), optional=optional)
        return {}

    def _with_examples(self) -> list[Field] | None:
        """An empty box for JSON says nothing of the shape that goes in it."""
        whole = self._example(optional=True)
        for field in self.fields or ():
            value = reduce(lambda held, step: as_object(held).get(step), field.path, whole)
            if field.kind == "json" and value is not None:
                field.example = self._display.json(value)
        return self.fields


def shown_fields(fields: list[Field] | None, display: Display) -> list[Field] | None:
    mask = display.masker.text
    return fields and [
        replace(
            field,
            path=(),
            name=display.line(field.name),
            description=display.text(field.description, 2000),
            default=display.line(field.default),
            choices=[(display.line(label), mask(value)) for label, value in field.choices],
        )
        for field in fields
    ]


def items_of(catalog: Catalog, display: Display) -> dict[str, Item]:
    lists: list[tuple[Kind, str, list[JsonObject]]] = [
        ("tool", "name", catalog.tools),
        ("resource", "uri", catalog.resources),
        ("template", "uriTemplate", catalog.resource_templates),
        ("prompt", "name", catalog.prompts),
        ("request", "name", [_ANY_REQUEST]),
    ]
    items: dict[str, Item] = {}
    for kind, key, definitions in lists:
        for index, definition in enumerate(definitions):
            item = Item(kind, as_text(definition.get(key)), definition, display)
            if item.key in items:
                item.key += f"#{index}"
            items[item.key] = item
    return items


def annotate(items: dict[str, Item], findings: list[Finding]) -> list[Finding]:
    """Gives each item its tokens and findings. Returns those that are about none of them."""
    by_place: dict[str, list[Finding]] = defaultdict(list)
    places = {_place(item) for item in items.values()}
    for finding in findings:
        place = f"tools/{finding.tool}" if finding.tool else finding.location
        if place not in places:
            place = "/".join(place.split("/")[:2])
        by_place[place if place in places else ""].append(finding)
    for item in items.values():
        item.findings = by_place.get(_place(item), [])
        if item.kind == "tool":
            item.tokens = count_tokens(definition_text(item.definition))
    return by_place[""]


def _place(item: Item) -> str:
    return f"{'resource' if item.kind == 'template' else item.kind}s/{item.name}"
