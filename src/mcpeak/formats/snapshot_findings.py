"""Changes to a contract as findings, under whichever rules a command has for them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from mcpeak.formats.snapshot import Change
from mcpeak.report.findings import Finding, Rule
from mcpeak.values import shorten

_CHANGES_SHOWN = 20
_CONTEXT = 40


def findings_of(changes: Iterable[Change], rule_for: Callable[[Change], Rule]) -> Iterator[Finding]:
    """One for each rule and entry."""
    groups: dict[tuple[Rule, str, str], list[Change]] = defaultdict(list)
    for change in changes:
        groups[rule_for(change), change.area, change.name].append(change)
    for (rule, area, name), group in groups.items():
        first = sentence(group[0])
        more = f" (and {len(group) - 1:,} more)" * (len(group) > 1)
        lines = [line for change in group[:_CHANGES_SHOWN] for line in _lines(change, len(group))]
        yield rule.finding(
            f"{first[0].upper()}{first[1:]}{more}.",
            tool=name if area == "tools" else None,
            location=f"{area}/{name}" if name or area == "tools" else area,
            evidence="\n".join(lines),
        )


def sentence(change: Change) -> str:
    return f"{change.detail} changed" if change.kind == "wording" else change.detail


def _lines(change: Change, among: int) -> list[str]:
    """Long texts are shown from just before the point where they part."""
    pairs = enumerate(zip(change.before, change.after, strict=False))
    shared = min(len(change.before), len(change.after))
    start = max(next((at for at, (old, new) in pairs if old != new), shared) - _CONTEXT, 0)
    if start:
        # From the start of a word, or masking could miss a secret that was cut in two.
        start = change.before.rfind(" ", 0, start) + 1
    texts = [
        f"{sign} {'…' * bool(start)}{shorten(text[start:], 500)}"
        for sign, text in (("-", change.before), ("+", change.after))
        if text
    ]
    return [*[sentence(change)] * (among > 1), *texts]
