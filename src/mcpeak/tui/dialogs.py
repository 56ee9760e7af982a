"""The screens that open over the inspector."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import ClassVar

from rich.text import Text
from textual.app import ComposeResult
from textual.binding import BindingType
from textual.containers import HorizontalGroup, VerticalScroll
from textual.screen import ModalScreen
from textual.widgets import Button, Input, Static

from mcpeak.api.exploring.forms import Field, Texts
from mcpeak.errors import McpeakError
from mcpeak.report.terminal import inert
from mcpeak.tui.form import Form


class Dialog(ModalScreen[None]):
    """`choices` maps each button to what it does with the form. Enter takes the first.

    Escape takes the last. An action that fails leaves the dialog open, and says why.
    """

    AUTO_FOCUS = "VerticalScroll, Input, Select"
    BINDINGS: ClassVar[list[BindingType]] = [("escape", "choose(-1)", "Close")]

    def __init__(
        self,
        title: str,
        body: Text,
        choices: Mapping[str, Callable[[Texts], object]],
        fields: list[Field] | None = None,
        typed: Texts | None = None,
    ) -> None:
        super().__init__()
        self._heading, self._body, self._choices = title, body, choices
        self._form = Form(fields or [], typed or {})

    def compose(self) -> ComposeResult:
        with VerticalScroll(can_focus=not self._form.fields) as box:
            box.border_title = Text(self._heading)
            yield Static(self._body)
            yield self._form
            yield Static(id="complaint")
            with HorizontalGroup(classes="buttons"):
                for index, label in enumerate(self._choices):
                    yield Button(
                        label, "default" if index else "primary", name=str(index), compact=True
                    )

    def on_button_pressed(self, event: Button.Pressed) -> None:
        event.stop()
        self.action_choose(int(event.button.name or 0))

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()
        self.action_choose(0)

    def action_choose(self, index: int) -> None:
        try:
            [*self._choices.values()][index](self._form.typed)
        except McpeakError as error:
            self.query_one("#complaint", Static).update(Text(inert(error.message), "red"))
        else:
            self.dismiss()
