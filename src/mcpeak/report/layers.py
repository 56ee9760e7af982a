"""The layers of `check`, from the foot of the test pyramid up, and the rules of each."""

from __future__ import annotations

LAYERS = ("suites", "fuzz", "conform", "lint", "audit", "eval")

_FAMILIES = {
    "suites": "suite record fault",
    "fuzz": "fuzz",
    "lint": "lint desc",
    "audit": "schema flow launch protocol secret result surface behavior network",
    "eval": "eval",
}
_LAYER_OF = {family: layer for layer, names in _FAMILIES.items() for family in names.split()}


def layer_of(rule_id: str) -> str:
    """Conformance always runs, so it also answers for what belongs to no layer."""
    return _LAYER_OF.get(rule_id.partition("/")[0], "conform")
