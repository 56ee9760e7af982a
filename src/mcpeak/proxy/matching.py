"""Whether an overlay still describes a server's tools."""

from __future__ import annotations

from collections.abc import Callable

from msgspec import Struct

from mcpeak.formats.overlay import PINNED, Overlay, digests
from mcpeak.masking import MASK
from mcpeak.values import Json, JsonObject, as_object, compact, first_few
from mcpeak.wire.revisions import Revision
from mcpeak.wire.serving.service import quoted

_SHOWN = 5


class Match(Struct):
    """`tools` are the overlay's definitions as this revision has them; `added` it does not know."""

    tools: list[JsonObject]
    added: list[JsonObject]
    changes: list[str]

    @property
    def complaint(self) -> str:
        found = [*self.changes, *(f"{quoted(tool['name'])} is new" for tool in self.added)]
        listed = "; ".join(first_few(found, _SHOWN))
        return f"The overlay no longer matches the server: {listed}." if found else ""


class Matcher:
    """An overlay without digests is held to `same_inputs` instead."""

    def __init__(self, overlay: Overlay, same_inputs: Callable[[Json, Json], bool]) -> None:
        self.overlay = overlay
        self._same_inputs = same_inputs

    def match(self, live: list[JsonObject], revision: Revision) -> Match:
        pins, by_name = self.overlay.source.tools, {tool["name"]: tool for tool in live}
        ours = {tool["name"]: tool for tool in self.overlay.definitions}
        changes = [f"{quoted(name)} is gone" for name in pins if name not in by_name]
        for tool in live:
            if tool["name"] in pins and (fields := self._changed(tool, ours, revision)):
                changes.append(f"{quoted(tool['name'])} has another {' and '.join(fields)}")
        tools = [
            self._listed(tool, by_name[name], revision)
            for name, tool in ours.items()
            if name in by_name
        ]
        return Match(tools, [tool for tool in live if tool["name"] not in pins], changes)

    def _changed(self, live: JsonObject, ours: JsonObject, revision: Revision) -> list[str]:
        own, pinned = ours.get(live["name"], live), self.overlay.source.tools[live["name"]]
        if pinned is None:
            same = self._same_inputs(own.get("inputSchema"), live.get("inputSchema"))
            return [] if same else ["inputSchema"]
        now, free = digests(live), _unpinned(own, live, revision)
        return [key for key in PINNED if now.get(key) != pinned.get(key) and key not in free]

    def _listed(self, own: JsonObject, live: JsonObject, revision: Revision) -> JsonObject:
        if MASK in compact(own):
            return live
        if self.overlay.source.tools[live["name"]] is None:
            return {key: held for key, held in live.items() if key != "description"} | own
        free = _unpinned(own, live, revision)
        kept = {key: held for key, held in own.items() if key not in free}
        return kept | {key: live[key] for key in free if key in live}


def _unpinned(own: JsonObject, live: JsonObject, revision: Revision) -> list[str]:
    """The fields that a server may leave out or reshape, because the revision cannot hold them."""
    unknown = [] if revision.structured_content else ["title", "outputSchema"]
    if revision.name < "2025-03-26":
        unknown.append("annotations")
    absent = [key for key in unknown if key not in live]
    root = as_object(own.get("outputSchema")).get("type")
    reshaped = "outputSchema" in own and root != "object" and not revision.stateless
    return absent + ["outputSchema"] * reshaped
