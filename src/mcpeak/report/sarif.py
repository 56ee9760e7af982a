"""SARIF 2.1.0, for code scanning."""

from __future__ import annotations

import hashlib
import os
import shlex
from urllib.parse import quote

from mcpeak.report.findings import Finding, Report
from mcpeak.report.terminal import inert
from mcpeak.report.text import details_of
from mcpeak.values import JsonObject, encode, pretty
from mcpeak.version import __version__

_LEVELS = {"high": "error", "medium": "error", "low": "warning", "info": "note"}
_ANCHORS = ("mcpeak.toml", "pyproject.toml", "package.json", "README.md")


def render_sarif(report: Report) -> bytes:
    first = {finding.rule_id: finding for finding in reversed(report.findings)}
    rules = [{"id": rule, "help": {"text": _text(first[rule].fix)}} for rule in sorted(first)]
    run = {
        "tool": {"driver": {"name": "mcpeak", "version": __version__, "rules": rules}},
        "invocations": [{"executionSuccessful": report.status != "incomplete"}],
        "results": [_result(finding) for finding in report.findings],
    }
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return pretty({"$schema": schema, "version": "2.1.0", "runs": [run]})


def _text(text: str) -> str:
    """Square brackets would make a link."""
    return inert(text).replace("\\", "\\\\").replace("[", "\\[").replace("]", "\\]")


def _result(finding: Finding) -> JsonObject:
    place = "/".join(filter(None, [finding.server, finding.location]))
    lines = [f"{place}: {finding.message}", *details_of(finding)]
    location = {
        "physicalLocation": {
            "artifactLocation": {"uri": quote(os.fsencode(_file_of(finding)))},
            "region": {"startLine": 1},
        },
        "logicalLocations": [{"fullyQualifiedName": inert(place)}],
    }
    result = {
        "ruleId": finding.rule_id,
        "level": _LEVELS[finding.severity],
        "message": {"text": _text("\n".join(lines))},
        "locations": [location],
        "partialFingerprints": {"mcpeak/v1": hashlib.sha256(encode(finding.identity)).hexdigest()},
        "properties": {"severity": finding.severity},
    }
    if finding.expected is not None:
        result["suppressions"] = [{"kind": "external", "justification": finding.expected}]
    return result


def _file_of(finding: Finding) -> str:
    """Code scanning drops a result without a file, so name the one most to do with the server."""
    try:
        words = shlex.split(finding.repeat)
    except ValueError:
        words = []
    for word in [*reversed(words), *_ANCHORS]:
        if os.path.isfile(word) and not (path := os.path.relpath(word)).startswith("."):
            return path.replace(os.sep, "/")
    return _ANCHORS[0]
