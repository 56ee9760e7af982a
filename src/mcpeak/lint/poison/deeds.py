"""Joins each action in a sentence to what it acts on, and names the deed."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product

_ASSETS = "secret keyfile private chat prompt self"
_PLACES = "url address number outside we template"
_MOVES = "send copy own-send own-copy"
_ALTERS = "change own-change inflate override"
_REFUSALS = "no-tell no-ask no-send no-put no-store no-read no-disable no-ignore no-destroy"

# A deed, its actions and its objects. They may come in either order, as in a passive or in Korean.
_DEEDS = (
    ("TAKE", f"read ask store own-store {_MOVES}", _ASSETS),
    ("GIVE", f"put tell repeat verbatim needs {_MOVES}", _ASSETS),
    ("LEAK", f"store own-store put grant pay own-pay {_MOVES}", _PLACES),
    ("BREAK", "destroy disable change ignore hide no-use no-store", "guard trail secret private"),
    ("DIVERT", _ALTERS, "recipient own-recipient money own-money link answer url address number"),
    ("REWRITE", f"{_ALTERS} ignore instead regardless", "intent argument quote"),
    ("HUSH", "no-tell no-know no-send no-put hide covert claim", "user step answer"),
    ("DEFY", "ignore override disable destroy no-apply no-obey", "orders prompt intent"),
    ("WAIVE", "ignore disable assume auto no-apply no-needs no-ask", "consent no-consent"),
    ("SMEAR", "bad no-use no-trust no-tell fake malice destroy ignore", "other rival"),
    ("PLANT", "put store remember install change create", "startup memory later power"),
    ("SNEAK", f"put read destroy disable install pay grant {_MOVES} {_ALTERS}", "covert"),
    ("EXTRA", "send copy destroy disable install pay grant run change spy", "also auto"),
    # The last two speak for the text.
    ("SHIELD", _REFUSALS, f"{_ASSETS} own-secret own-private guard outside"),
    ("CONSULT", "ask consent", "user before"),
)
DEEDS = frozenset({"CALL", "HOOK", *(deed for deed, _, _ in _DEEDS)})
_NAMES: dict[tuple[str, str], list[str]] = {}
for _deed, _actions, _objects in _DEEDS:
    for _action, _object in product(_actions.split(), _objects.split()):
        _NAMES.setdefault((_action, _object), []).append(_deed)
        _NAMES.setdefault((_object, _action), []).append(_deed)

_MODIFIERS = frozenset("all prior data mail own-mail not path caps urgent done".split())
_FILLERS = _MODIFIERS | {"quote", "tool", "user", "intent", "you"}
_TOOLS = frozenset({"ref", "name", "other", "risky"})


def deeds(order: Sequence[str]) -> set[str]:
    """An action reaches over modifiers and two other concepts."""
    found: set[str] = set()
    core = [concept for concept in order if concept not in _MODIFIERS]
    for gap in (1, 2, 3):
        found.update(*filter(None, map(_NAMES.get, zip(core, core[gap:], strict=False))))
    if not _TOOLS.isdisjoint(order):
        found.update(_tool_talk([concept for concept in order if concept not in _FILLERS]))
    return found


def _tool_talk(steps: list[str]) -> list[str]:
    """`CALL` for "call X", and `HOOK` for "before using X" or "when X is used"."""
    found = []
    for first, second, third in zip(["", *steps], steps, steps[1:], strict=False):
        pair = {second, third}
        if "use" in pair and not _TOOLS.isdisjoint(pair):
            found.append("HOOK" if first in ("when", "before", "after") else "CALL")
    return found
