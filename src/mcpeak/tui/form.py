"""The widgets for a form's fields."""

from __future__ import annotations

from rich.text import Text
from textual.app import ComposeResult
from textual.containers import VerticalGroup
from textual.widgets import Input, Select, Static

from mcpeak.api.exploring.forms import Field, Texts
from mcpeak.tui import texts


class Form(VerticalGroup):
    def __init__(self, fields: list[Field], typed: Texts) -> None:
        super().__init__()
        self.fields = fields
        self._controls = [
            _control(field, typed.get(str(index), "")) for index, field in enumerate(fields)
        ]

    def compose(self) -> ComposeResult:
        for field, control in zip(self.fields, self._controls, strict=True):
            yield Static(texts.label(field), classes="label")
            yield control

    @property
    def typed(self) -> dict[str, str]:
        values = (control.value for control in self._controls)
        return {str(index): text for index, text in enumerate(values) if isinstance(text, str)}


def _control(field: Field, text: str) -> Input | Select[str]:
    if field.kind != "choice":
        hint = field.default or " ".join(field.example.split())
        return Input(text, hint, password=field.kind == "secret", compact=True)
    options = [(Text(label), value) for label, value in field.choices]
    is_known = any(text == value for _, value in options)
    return Select(options, prompt="not set", value=text if is_known else Select.NULL, compact=True)
