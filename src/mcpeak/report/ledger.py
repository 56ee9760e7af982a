"""Where features write down what they learn. The order in which they do leaves no trace."""

from __future__ import annotations

from fnmatch import fnmatchcase

from msgspec import UNSET
from msgspec.structs import replace

from mcpeak import limits
from mcpeak.masking import Masker
from mcpeak.options.settings import Settings, Severity
from mcpeak.report.events import Emit, Found, Progress
from mcpeak.report.findings import (
    SEVERITIES,
    Check,
    CheckStatus,
    Finding,
    Report,
    ServerSummary,
    Skipped,
    Table,
    at_least,
    gravest_first,
)
from mcpeak.report.layers import layer_of
from mcpeak.report.trimming import BodyBudget, stderr_tail
from mcpeak.values import JsonObject, encode, shorten

# A rule may be judged many times, and the weightiest outcome stands.
_WEIGHT = ("notApplicable", "untested", "passed", "failed")
_NAME_LENGTH = 1000


class Ledger:
    """Takes raw text and values: masking and cutting happen here, once.

    `examined` holds the locations that the run looked at, such as `tools/NAME` or a suite's case.
    `ceilings` holds, by layer, the highest severity that its findings may have.
    """

    def __init__(self, settings: Settings, masker: Masker, emit: Emit | None = None) -> None:
        self.settings = settings
        self.masker = masker
        self.emit = emit
        self.findings: dict[tuple[str, ...], Finding] = {}
        self.checks: dict[tuple[str, str | None], Check] = {}
        self.skipped: set[Skipped] = set()
        self.revisions: set[str] = set()
        self.examined: set[str] = set()
        self.ceilings: dict[str, Severity] = {}
        self.summary: JsonObject = {}
        self.tables: list[Table] = []
        self.notes: list[str] = []

    def add(self, finding: Finding) -> None:
        """Of two sightings of one fault, keep the graver, then the one with the smaller input."""
        for revision in finding.revisions or (None,):
            self.check(finding.rule_id, "failed", revision=revision)
        if known := self.findings.get(finding.identity):
            revisions = tuple(sorted({*known.revisions, *finding.revisions}))
            finding = replace(min(known, finding, key=_rank), revisions=revisions)
        elif self.emit:
            self.emit(Found(self._presentable(finding, BodyBudget())))
        self.findings[finding.identity] = finding

    def check(
        self, rule_id: str, status: CheckStatus, *, revision: str | None = None, reason: str = ""
    ) -> None:
        known = self.checks.get((rule_id, revision))
        if known is None or _WEIGHT.index(status) > _WEIGHT.index(known.status):
            check = Check(rule_id=rule_id, revision=revision, status=status, reason=reason)
            self.checks[rule_id, revision] = check

    def skip(self, reason: str, *, tool: str | None = None, family: str | None = None) -> None:
        self.skipped.add(Skipped(tool=tool, family=family, reason=reason))

    def count(self, name: str, amount: int = 1) -> None:
        self.summary[name] = self.summary.get(name, 0) + amount

    def progress(self, stage: str, done: int = 0, total: int = 0, label: str = "") -> None:
        if self.emit:
            self.emit(Progress(stage, done, total, label))

    def _grade(self, rule_id: str) -> str | None:
        """The most specific entry of the `rules` setting that matches."""
        rules = self.settings.rules
        patterns = [pattern for pattern in rules if fnmatchcase(rule_id, pattern)]
        best = max(patterns, key=lambda text: ("*" not in text, len(text)), default=None)
        return None if best is None else rules[best]

    def _severity(self, finding: Finding) -> str:
        ceiling = self.ceilings.get(layer_of(finding.rule_id), "high")
        return self._grade(finding.rule_id) or max(finding.severity, ceiling, key=SEVERITIES.index)

    def report(self, command: str, name: str = "", version: str = "") -> Report:
        graded = gravest_first(
            replace(finding, severity=severity)
            for finding in self.findings.values()
            if (severity := self._severity(finding)) != "off"
        )
        budget, mask = BodyBudget(), self.masker.text
        checks = [
            replace(check, status="untested", reason="the rule is off in the configuration")
            if self._grade(check.rule_id) == "off"
            else replace(check, reason=mask(check.reason))
            for check in self.checks.values()
        ]
        skipped = [
            replace(entry, tool=entry.tool and self._name(entry.tool), reason=mask(entry.reason))
            for entry in self.skipped
        ]
        for check in checks:
            check.revision = check.revision and self._name(check.revision)
        revisions = sorted(map(self._name, self.revisions))
        report = Report(
            command=command,
            status="passed",
            server=ServerSummary(self._name(name), self._name(version), revisions),
            findings=[self._presentable(finding, budget) for finding in _without_covered(graded)],
            checks=sorted(checks, key=lambda check: (check.rule_id, check.revision or "")),
            skipped=sorted(skipped, key=lambda s: (s.family or "", s.tool or "", s.reason)),
            counts={},
            summary=self.masker.strings(dict(sorted(self.summary.items()))),
            fail_on=self.settings.fail_on,
            tables=[replace(table, rows=self.masker.strings(table.rows)) for table in self.tables],
            notes=[mask(note) for note in dict.fromkeys(self.notes)],
        )
        report.settle()
        return report

    def _name(self, text: str) -> str:
        """The server chooses its names too."""
        return shorten(self.masker.text(text[: 2 * _NAME_LENGTH]), _NAME_LENGTH)

    def _presentable(self, finding: Finding, budget: BodyBudget) -> Finding:
        def mask(text: str) -> str:
            # Masking comes before the real cut, which could leave half a secret.
            return self.masker.text(text[: 2 * limits.CASE_BODY_BYTES])

        budget.next_case()
        return replace(
            finding,
            tool=finding.tool and self._name(finding.tool),
            location=self._name(finding.location),
            revisions=tuple(map(self._name, finding.revisions)),
            message=mask(finding.message),
            evidence=budget.text(mask(finding.evidence)),
            input=UNSET if finding.input is UNSET else budget.value(finding.input, self.masker),
            fix=mask(finding.fix),
            repeat=mask(finding.repeat),
            stderr=budget.text(stderr_tail(mask(finding.stderr), self.settings.stderr_lines)),
        )


def _without_covered(findings: list[Finding]) -> list[Finding]:
    """Two layers may see one fault. A graver finding never gives way to a milder one."""
    covering: dict[tuple[str, str], Severity] = {}
    for finding in reversed(findings):
        for rule_id in finding.covers:
            for key in filter(None, (finding.tool, _lead(finding.evidence), finding.location)):
                covering[rule_id, key] = finding.severity

    def is_covered(finding: Finding) -> bool:
        keys = [finding.tool] if finding.tool else [_lead(finding.evidence), finding.location]
        covers = (covering.get((finding.rule_id, key)) for key in keys)
        return any(at_least(cover, finding.severity) for cover in covers if cover)

    return [finding for finding in findings if not is_covered(finding)]


def _lead(evidence: str) -> str:
    """What a message starts with: the rest may echo an input."""
    return "".join(evidence.split(maxsplit=1)[:1])


def _rank(finding: Finding) -> tuple[int, int, int, str, str, str]:
    size = 0 if finding.input is UNSET else len(encode(finding.input))
    severity = SEVERITIES.index(finding.severity)
    return severity, size, len(finding.evidence), finding.message, finding.evidence, finding.repeat
