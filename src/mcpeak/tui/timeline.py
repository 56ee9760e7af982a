"""The timeline, as a list that follows its end."""

from __future__ import annotations

from textual.widgets import OptionList
from textual.widgets.option_list import Option

from mcpeak.api.exploring.timeline import Row, Timeline
from mcpeak.tui import texts

_ROWS_SHOWN = 500


class TimelineList(OptionList):
    def __init__(self, timeline: Timeline) -> None:
        super().__init__(id="timeline")
        self.border_title = "Timeline"
        self._timeline = timeline
        self._rows: dict[int, Row] = {}
        self._seen = self._marks = 0

    def catch_up(self) -> None:
        timeline = self._timeline
        fresh = timeline.since(max(self._seen, timeline.count - _ROWS_SHOWN), self._marks)
        is_rewritten = any(row.number <= self._seen for row in fresh)
        self._seen, self._marks = timeline.count, timeline.marks
        self._rows |= {row.number: row for row in fresh}
        if is_rewritten or len(self._rows) > 2 * _ROWS_SHOWN:
            self._rows = dict(sorted(self._rows.items())[-_ROWS_SHOWN:])
            fresh = list(self._rows.values())
            self.clear_options()
        self.add_options([Option(texts.row(row), id=str(row.number)) for row in fresh])
        if not self.has_focus:
            self.highlighted = None
            self.scroll_end(animate=False)

    def on_focus(self) -> None:
        if self.highlighted is None:
            self.action_last()
