"""The picked item: its description, its form and its last reply."""

from __future__ import annotations

from msgspec import Struct
from textual.app import ComposeResult
from textual.containers import VerticalGroup
from textual.widgets import Static, TextArea

from mcpeak.api.explore import Explorer
from mcpeak.api.exploring.calls import Call
from mcpeak.api.exploring.forms import Texts
from mcpeak.api.exploring.items import Item
from mcpeak.tui import texts
from mcpeak.tui.form import Form
from mcpeak.values import pretty


class Typed(Struct):
    """What was typed for an item. `json` is set while the input is JSON."""

    texts: dict[str, str] = {}
    json: str | None = None


class SheetView(VerticalGroup):
    def __init__(self, explorer: Explorer, item: Item, typed: Typed) -> None:
        super().__init__()
        self.item, self._explorer = item, explorer
        self._sheet = sheet = item.sheet()
        self._heading = Static(texts.heading(sheet))
        self._form = Form(sheet.fields or [], typed.texts)
        self._editor = TextArea(typed.json or sheet.example, compact=True)
        self._reply = Static(id="reply")
        self._drawn: tuple[int, str] | None = None
        self._use_json(typed.json is not None or sheet.fields is None)

    def compose(self) -> ComposeResult:
        yield from (self._heading, self._form, self._editor, self._reply)

    def on_mount(self) -> None:
        self.show_reply()

    @property
    def typed(self) -> Typed:
        return Typed(self._form.typed, self._editor.text if self._editor.display else None)

    @property
    def given(self) -> Texts | str:
        return self._editor.text if self._editor.display else self._form.typed

    @property
    def last_call(self) -> Call | None:
        calls = reversed(self._explorer.calls.values())
        return next((call for call in calls if call.item.key == self.item.key), None)

    def _use_json(self, wanted: bool) -> None:
        self._editor.display, self._form.display = wanted, not wanted

    def toggle_json(self) -> None:
        if not self._editor.display and any(self._form.typed.values()):
            values = self._explorer.values(self.item.key, self._form.typed)
            self._editor.text = pretty(values).decode().rstrip()
        self._use_json(not self._editor.display or self._sheet.fields is None)
        self.focus_input()

    def focus_input(self) -> bool:
        controls = [self._editor] if self._editor.display else self._form.query("Input, Select")
        for control in controls:
            control.focus()
            return True
        return False

    def show_heading(self) -> None:
        self._heading.update(texts.heading(self.item.sheet()))

    def show_reply(self) -> None:
        if (call := self.last_call) is None:
            return
        summary = call.summary
        if summary.status == "running":
            self._reply.update(texts.waiting(summary))
        elif self._drawn != (summary.number, summary.status):
            self._drawn = summary.number, summary.status
            self._reply.update(texts.outcome(call.outcome()))
            self._reply.call_after_refresh(self._reply.scroll_visible, animate=False)
