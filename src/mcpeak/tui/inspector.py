"""The TUI's one screen, and its keys."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import ClassVar

from rich.text import Text
from textual import on
from textual.app import App, ComposeResult
from textual.binding import Binding, BindingType
from textual.containers import Horizontal, Vertical, VerticalScroll
from textual.widgets import Footer, Input, OptionList, Static
from textual.widgets.option_list import Option

from mcpeak.api.explore import Explorer, Topic
from mcpeak.api.exploring.forms import Field, Texts, text_field
from mcpeak.api.exploring.questions import Action
from mcpeak.errors import McpeakError
from mcpeak.tui import texts
from mcpeak.tui.dialogs import Dialog
from mcpeak.tui.sheet import SheetView, Typed
from mcpeak.tui.timeline import TimelineList

_REDRAW_SECONDS = 0.1
_GROUPS = {
    "tool": "Tools",
    "resource": "Resources",
    "template": "Resource templates",
    "prompt": "Prompts",
    "request": "Other",
}
_EXPECTATION = Field(
    path=(),
    name="expect",
    kind="choice",
    type="",
    choices=[("the same kind of reply", "kind"), ("this exact reply", "exact")],
)


class Inspector(App[None]):
    CSS_PATH = "inspector.tcss"
    ENABLE_COMMAND_PALETTE = False
    AUTO_FOCUS = "#items"
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("ctrl+r", "call", "Call", priority=True),
        Binding("escape", "escape", "Cancel", show=False),
        Binding("ctrl+t", "json", "JSON", priority=True),
        Binding("ctrl+s", "save_case", "Save case", priority=True),
        Binding("ctrl+o", "save_response", "Save mock", priority=True),
        Binding("ctrl+b", "subscribe", "Subscribe", priority=True),
        Binding("ctrl+f", "filter", "Filter", priority=True),
        Binding("ctrl+n", "reconnect", "Reconnect", priority=True),
        Binding("ctrl+l", "sign_in", "Sign in", priority=True),
        Binding("ctrl+q", "quit", "Quit", priority=True),
    ]

    def __init__(self, explorer: Explorer) -> None:
        super().__init__()
        self.explorer = explorer
        self.sheet: SheetView | None = None
        self._status, self._trouble = Static(id="status"), Static(id="trouble")
        self._overview = Static(id="overview")
        self._search = Input(placeholder="Filter", id="filter", compact=True)
        self._items = OptionList(id="items", compact=True)
        self._detail = VerticalScroll(self._trouble, self._overview, id="detail")
        self._timeline = TimelineList(explorer.timeline)
        self._typed: dict[str, Typed] = {}
        self._files: dict[str, Texts] = {}
        self._stale: set[Topic] = set()
        self._asked: tuple[int, Dialog] | None = None

    def compose(self) -> ComposeResult:
        yield self._status
        yield Horizontal(Vertical(self._search, self._items, id="catalog"), self._detail)
        yield self._timeline
        yield Footer(compact=True)

    async def on_mount(self) -> None:
        self.explorer.on_change.append(self._stale.add)
        self.set_interval(_REDRAW_SECONDS, partial(self.call_later, self._redraw))
        await self.explorer.connect()

    async def _redraw(self) -> None:
        """On a timer, so that a flood of changes costs one drawing at a time."""
        stale = set(self._stale)
        self._stale.clear()
        if "connection" in stale:
            self._show_state()
        if "items" in stale:
            self._show_items()
            await self._show_item(self.sheet.item.key if self.sheet else None)
        if "calls" in stale and self.sheet:
            self.sheet.show_reply()
        if "timeline" in stale:
            self._timeline.catch_up()
        self._show_question()

    def _show_state(self) -> None:
        state = self.explorer.state
        self._status.update(texts.status(state))
        self._overview.update(texts.overview(state) if self.explorer.items else "")
        self._trouble.display = bool(state.trouble or state.sign_in)
        if self._trouble.display:
            self._trouble.update(texts.notice(state))
            self._detail.call_after_refresh(self._detail.scroll_home, animate=False)
        self.refresh_bindings()

    @on(Input.Changed, "#filter")
    def _show_items(self) -> None:
        wanted, group, highlighted = self._search.value.lower(), None, None
        options: list[Option] = []
        for summary in (item.summary() for item in self.explorer.items.values()):
            if wanted in f"{summary.name} {summary.description}".lower():
                if summary.kind != group:
                    group = summary.kind
                    options.append(Option(Text(_GROUPS[group], "bold"), disabled=True))
                if self.sheet and summary.key == self.sheet.item.key:
                    highlighted = len(options)
                options.append(Option(texts.item(summary), id=summary.key))
        self._items.set_options(options)
        self._items.highlighted = highlighted

    @on(OptionList.OptionHighlighted, "#items")
    async def _highlighted(self, event: OptionList.OptionHighlighted) -> None:
        await self._show_item(event.option_id)

    async def _show_item(self, key: str | None) -> None:
        if (item := self.explorer.items.get(key or "")) is None:
            return
        if self.sheet and self.sheet.item is item:
            self.sheet.show_heading()
            return
        if self.sheet:
            self._typed[self.sheet.item.key] = self.sheet.typed
            await self.sheet.remove()
        self.sheet = SheetView(self.explorer, item, self._typed.get(item.key, Typed()))
        self._overview.display = False
        await self._detail.mount(self.sheet)
        self.refresh_bindings()

    @on(OptionList.OptionSelected, "#items")
    def _selected(self) -> None:
        if self.sheet and not self.sheet.focus_input():
            self._detail.focus()

    @on(Input.Submitted)
    def _submitted(self, event: Input.Submitted) -> None:
        if event.input is self._search:
            self._items.focus()
            self._items.action_first()
        else:
            self.action_call()

    @on(OptionList.OptionSelected, "#timeline")
    def _show_message(self, event: OptionList.OptionSelected) -> None:
        with self._complaining():
            detail = self.explorer.timeline.detail(int(event.option_id or 0))
            body = texts.lines(texts.findings(detail.findings), detail.text)
            self.push_screen(Dialog("Message", body, {"Close": lambda _: None}))

    def _show_question(self) -> None:
        questions = self.explorer.questions
        if self._asked and all(each.number != self._asked[0] for each in questions.waiting):
            if self.screen is self._asked[1]:
                self.pop_screen()
            self._asked = None
        if questions.waiting and len(self.screen_stack) == 1:
            question = questions.waiting[0]
            labels: dict[str, Action] = {
                "Answer": "accept",
                "Decline": "decline",
                "Dismiss": "cancel",
            }
            dialog = Dialog(
                f"The server asks for {question.kind}",
                Text(question.message),
                {k: partial(questions.give, question.number, v) for k, v in labels.items()},
                question.fields,
            )
            self._asked = question.number, dialog
            self.push_screen(dialog)

    @contextmanager
    def _complaining(self) -> Iterator[None]:
        try:
            yield
        except McpeakError as error:
            trouble = self.explorer.display.trouble(error)
            self.notify(f"{trouble.message} {trouble.hint}", severity="error", markup=False)

    def check_action(self, action: str, parameters: tuple[object, ...]) -> bool:
        kind = self.sheet.item.kind if self.sheet else None
        offered = {
            "call": bool(kind),
            "save_case": bool(kind),
            "json": kind == "tool",
            "save_response": kind == "tool",
            "subscribe": kind == "resource" and self.explorer.state.subscribable,
            "sign_in": self.explorer.state.sign_in.startswith(("https://", "http://")),
            "filter": True,
            "reconnect": True,
        }
        return action not in offered or (offered[action] and len(self.screen_stack) == 1)

    def action_call(self) -> None:
        if self.sheet:
            with self._complaining():
                self.explorer.start(self.sheet.item.key, self.sheet.given)

    def action_escape(self) -> None:
        call = self.sheet and self.sheet.last_call
        if call and call.summary.status == "running":
            self.explorer.cancel(call.summary.number)
        else:
            self._items.focus()

    def action_json(self) -> None:
        if self.sheet:
            with self._complaining():
                self.sheet.toggle_json()

    def action_sign_in(self) -> None:
        self.copy_to_clipboard(self.explorer.state.sign_in)
        self.run_worker(partial(self.open_url, self.explorer.state.sign_in), thread=True)

    def action_filter(self) -> None:
        self._search.focus()

    async def action_reconnect(self) -> None:
        await self.explorer.connect()

    async def action_subscribe(self) -> None:
        if self.sheet:
            wanted = (key := self.sheet.item.key) not in self.explorer.state.subscribed
            with self._complaining():
                await self.explorer.subscribe(key, on=wanted)
                self.notify("Updates show on the timeline." if wanted else "Unsubscribed.")

    def action_save_case(self) -> None:
        first = {"0": self.explorer.suggested_file("suite"), "1": "kind"}
        self._save("a case", [text_field("suite"), _EXPECTATION], first)

    def action_save_response(self) -> None:
        self._save(
            "a mock response", [text_field("mock")], {"0": self.explorer.suggested_file("mock")}
        )

    def _save(self, what: str, fields: list[Field], first: Texts) -> None:
        call = self.sheet and self.sheet.last_call
        if not (call and call.reply):
            self.notify("Call it first: a reply is what gets saved.", severity="warning")
            return

        def save(typed: Texts) -> None:
            number, path = call.summary.number, typed["0"].strip()
            if _EXPECTATION in fields:
                said = self.explorer.save_case(number, path, exact=typed.get("1") == "exact")
            else:
                said = self.explorer.save_response(number, path)
            self._files[what] = typed
            self.notify(self.explorer.display.text(said), markup=False)

        body = Text(f"{call.item.summary().name} {call.summary.input}", "dim")
        choices = {"Save": save, "Close": lambda _: None}
        self.push_screen(
            Dialog(f"Save as {what}", body, choices, fields, self._files.get(what, first))
        )
