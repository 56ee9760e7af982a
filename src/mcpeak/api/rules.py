"""Every rule there is, for `explain` and the rule reference."""

from __future__ import annotations

from functools import cache
from importlib import import_module

from mcpeak.errors import UsageError, did_you_mean
from mcpeak.report.findings import Rule

# Each has a `RULES`.
_MODULES = (
    *(f"{feature}.rules" for feature in ("conform", "fuzz", "lint", "audit", "diff", "suite")),
    *(f"{feature}.rules" for feature in ("evals", "perf", "smoke", "record")),
    "report.expected",
    "report.merging",
)


@cache
def all_rules() -> dict[str, Rule]:
    rules = [rule for name in _MODULES for rule in import_module(f"mcpeak.{name}").RULES]
    return {rule.id: rule for rule in sorted(rules, key=lambda rule: rule.id)}


def explain(name: str) -> list[Rule]:
    """The rule with this id, with or without its family, or else all those of this family."""
    rules = all_rules()
    if name in rules:
        return [rules[name]]
    found = [rule for rule in rules.values() if name.rstrip("/") in ("", *rule.id.split("/"))]
    if not found:
        hint = did_you_mean(name, rules) or "mcpeak explain, with no name, lists the rules."
        raise UsageError(f'There is no rule "{name}".', hint=hint)
    return found
