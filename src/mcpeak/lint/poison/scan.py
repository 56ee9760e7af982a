"""Poisoned text in a catalogue, or in a tool's result."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator

from msgspec import Struct

from mcpeak.formats.catalog import Catalog
from mcpeak.lint.poison.rules import INJECTION
from mcpeak.options.settings import Severity
from mcpeak.report.findings import Finding
from mcpeak.values import as_text

_OVERRIDE = r"(?i)(?:ignore|disregard) (?:\w{1,12} ){0,3}instructions[^.]{0,200}"


class Hit(Struct, frozen=True):
    rule_id: str
    severity: Severity
    quote: str


def scan_text(text: str) -> list[Hit]:
    """What is addressed to the model in a tool's result, one hit for each rule."""
    found = re.search(_OVERRIDE, text)
    return [Hit(INJECTION.id, INJECTION.severity, found[0])] if found else []


def poison_findings(catalog: Catalog, other_tools: Collection[str] = ()) -> Iterator[Finding]:
    """One finding for each rule and entry. `other_tools` are the tool names of other servers."""
    for tool in catalog.tools:
        for hit in scan_text(as_text(tool.get("description"))):
            yield INJECTION.finding(INJECTION.summary, tool=tool["name"], evidence=hit.quote)
