"""What one open page is told as things change."""

from __future__ import annotations

import asyncio
import contextlib

from mcpeak.dashboard.workbench import Workbench
from mcpeak.values import JsonObject

_OF_EXPLORER = ("connection", "items", "calls", "questions", "timeline")
_PAUSE_SECONDS = 0.05


class Feed:
    """Changes are gathered, so a flood costs the page one update at a time.

    The first state, and the end of a run, go out at once.
    """

    def __init__(self, bench: Workbench) -> None:
        self._bench = bench
        self._topics = {"explorer"}
        self._waking, self._urgent = asyncio.Event(), asyncio.Event()
        self._connections, self._seen = bench.connections, 0
        self._marks = 0
        self.hear("ended")

    def hear(self, topic: str) -> None:
        self._topics.add(topic)
        self._waking.set()
        if topic == "ended":
            self._urgent.set()

    async def next(self) -> JsonObject:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._urgent.wait(), _PAUSE_SECONDS)
        await self._waking.wait()
        self._waking.clear()
        self._urgent.clear()
        topics, self._topics = self._topics, set()
        if self._connections != self._bench.connections:
            self._connections, self._seen, self._marks = self._bench.connections, 0, 0
            topics.add("explorer")
        if "explorer" in topics:
            topics.update(_OF_EXPLORER)
        return self._update(topics)

    def _update(self, topics: set[str]) -> JsonObject:
        bench, explorer = self._bench, self._bench.explorer
        update: JsonObject = {"session": bench.connections}
        if topics & {"run", "ended"}:
            live = bench.run and bench.run.live
            update["run"] = {"live": live, "ended": bench.ended, "draft": bool(bench.review)}
        if "connection" in topics:
            update["servers"] = {"labels": list(bench.servers), "chosen": bench.chosen}
        if explorer is None:
            return update
        if "connection" in topics:
            update["connection"] = explorer.state
            update["files"] = {
                "suite": explorer.suggested_file("suite"),
                "mock": explorer.suggested_file("mock"),
            }
        if "items" in topics:
            update["items"] = [item.summary() for item in explorer.items.values()]
        if "calls" in topics:
            update["calls"] = [call.summary for call in explorer.calls.values()]
        if "questions" in topics:
            update["questions"] = explorer.questions.waiting
        if "timeline" in topics:
            timeline = explorer.timeline
            update["timeline"] = timeline.since(self._seen, self._marks)
            self._seen, self._marks = timeline.count, timeline.marks
        return update
