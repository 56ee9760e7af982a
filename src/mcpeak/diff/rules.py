"""The rules on changes to a contract."""

from __future__ import annotations

from mcpeak.formats.snapshot import Change
from mcpeak.report.findings import Rule

_ACCEPT = "If the change is meant, save a new snapshot with --save."

BREAKING = Rule(
    "diff/breaking",
    "high",
    "A call that was valid still is, and its result still fits what callers expect. Inputs may "
    "widen, and outputs may narrow.",
    f"Keep the old form working, or give the new one a new name. {_ACCEPT}",
)
REMOVED = Rule(
    "diff/removed",
    "high",
    "Every tool, prompt and resource template of the snapshot is still there.",
    f"Keep it until its callers have moved. {_ACCEPT}",
)
LOOSENED = Rule(
    "diff/hints-loosened",
    "medium",
    "A tool keeps the promises of its annotations. Users may have let it run unasked on their "
    "strength.",
    f"Put the new behaviour in a new tool. {_ACCEPT}",
)
REWORDED = Rule(
    "diff/wording",
    "low",
    "Text that a model reads is unchanged. New wording can change which tool it picks.",
    f"Read the new text, and run mcpeak eval again. {_ACCEPT}",
)
NEW_TOOL = Rule(
    "diff/new-tool",
    "low",
    "There is no new tool. One can draw requests away from the others.",
    f"Add selection cases for it, and run mcpeak eval again. {_ACCEPT}",
)
RESOURCE_REMOVED = Rule(
    "diff/resource-removed",
    "low",
    "Every resource of the snapshot is still listed. Many lists follow the server's data, so this "
    "fails no run.",
    _ACCEPT,
)
COMPATIBLE = Rule("diff/compatible", "info", "A change that breaks no caller is noted.", _ACCEPT)

RULES: tuple[Rule, ...] = (
    *(BREAKING, REMOVED, LOOSENED, REWORDED, NEW_TOOL, RESOURCE_REMOVED, COMPATIBLE),
)

_BY_KIND = {"breaking": BREAKING, "removed": REMOVED, "loosened": LOOSENED, "wording": REWORDED}
_BY_PLACE = {("added", "tools"): NEW_TOOL, ("removed", "resources"): RESOURCE_REMOVED}


def rule_for(change: Change) -> Rule:
    return _BY_PLACE.get((change.kind, change.area)) or _BY_KIND.get(change.kind, COMPATIBLE)
