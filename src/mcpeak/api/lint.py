"""`lint`: what a model reads, judged without calling a tool."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from mcpeak.api.judging import conclude, examine
from mcpeak.formats.catalog import Catalog
from mcpeak.lint import rules
from mcpeak.lint.review import Reviewed, review
from mcpeak.masking import Masker
from mcpeak.options.lint import LintOptions
from mcpeak.options.settings import Settings
from mcpeak.probing.repeat import option_flags, repeat_command
from mcpeak.probing.subject import Subject
from mcpeak.report.events import Emit
from mcpeak.report.findings import Finding, Report
from mcpeak.report.ledger import Ledger
from mcpeak.wire.target import Target

if TYPE_CHECKING:
    from mcpeak.api.fleet import Member

# From this revision on, conformance reports an invalid schema under its own id.
_SCHEMAS_BIND_FROM = "2025-11-25"


async def lint(
    target: Target, settings: Settings | None = None, *, emit: Emit | None = None
) -> Report:
    subject = await _listed(target, settings or Settings(), emit)
    review([reviewed(subject)])
    return conclude("lint", subject)


async def lint_layer(subject: Subject) -> None:
    """For `check`, which also runs conformance."""
    subject.ledger.progress("lint")
    binds = any(revision >= _SCHEMAS_BIND_FROM for revision in subject.ledger.revisions)
    review([reviewed(subject, judged_elsewhere=(rules.INVALID_SCHEMA.id,) if binds else ())])


async def lint_fleet(members: Sequence[Member], *, emit: Emit | None = None) -> Report:
    from mcpeak.api.fleet import combine, side_by_side

    outcomes = await side_by_side(members, _listed, emit)
    review([reviewed(each, together=True) for each in outcomes if isinstance(each, Subject)])
    reports = [conclude("lint", each) if isinstance(each, Subject) else each for each in outcomes]
    report = combine("lint", members, reports)
    overview = report.tables[0]
    overview.columns.append("tokens, about")
    for row, details in zip(overview.rows, report.summary["servers"].values(), strict=True):
        row.append(details.get("tokens", {}).get("total"))
    return report


def lint_catalog(catalog: Catalog, settings: Settings | None = None) -> Report:
    """The findings for a catalogue at hand, with each tool's cost in `summary["tokens"]`."""
    ledger = Ledger(settings or Settings(), Masker())
    review([Reviewed(catalog, ledger)])
    return ledger.report("lint", catalog.name, catalog.version)


def reviewed(
    subject: Subject,
    command: str = "lint",
    *,
    together: bool = False,
    judged_elsewhere: Collection[str] = (),
) -> Reviewed:
    """With `together`, a finding may need the other servers, and so does its repeat command."""
    settings = subject.settings
    flags = option_flags(settings.of(LintOptions)) if command == "lint" else []

    def repeat(finding: Finding) -> str:
        if together:
            return repeat_together(subject, command, *flags)
        return repeat_command(subject.target, settings, command, *flags, tool=finding.tool)

    # Passive conformance fails a root type in the revisions that demand one.
    if any(f.rule_id == "conform/wire-schema" and f.tool for f in subject.ledger.findings.values()):
        judged_elsewhere = (*judged_elsewhere, rules.ROOT_TYPE.id)
    key = subject.target.name or ""
    return Reviewed(subject.catalog, subject.ledger, key, repeat, judged_elsewhere)


def repeat_together(subject: Subject, command: str, *arguments: str) -> str:
    """The command for all servers of the subject's configuration."""
    flags = list(subject.target.flags)
    if "--server" in flags:
        del flags[(at := flags.index("--server")) : at + 2]
    return repeat_command(Target(flags=tuple(flags)), subject.settings, command, *arguments)


async def _listed(target: Target, settings: Settings, emit: Emit | None) -> Subject:
    async with examine(target, settings, emit) as subject:
        return subject
