"""`conform`: the specification, by revision and transport."""

from __future__ import annotations

from mcpeak.api.expected import load_expected
from mcpeak.api.judging import close_ledger, conclude
from mcpeak.api.servers import open_server
from mcpeak.conform.greeting import SpoiltGreeting, open_subject
from mcpeak.errors import LaunchFailed, NeedsServer, Unauthorized, UnsupportedRevision, WireError
from mcpeak.formats.targets import masker_for
from mcpeak.options.conform import ConformOptions
from mcpeak.options.settings import Settings
from mcpeak.probing.subject import Subject
from mcpeak.report.events import Emit
from mcpeak.report.findings import Report, Table
from mcpeak.report.ledger import Ledger
from mcpeak.wire.revisions import REVISIONS
from mcpeak.wire.target import Target

_CELLS = {"passed": "pass", "failed": "FAIL", "untested": "untested", "notApplicable": "-"}


async def conform(
    target: Target, settings: Settings | None = None, *, emit: Emit | None = None
) -> Report:
    """A server that refuses us for lack of a token gets the authorization rules alone."""
    from mcpeak.conform.run import chosen_rules

    settings = settings or Settings()
    if target.tools_file is not None:
        raise NeedsServer
    names = settings.of(ConformOptions).rule
    chosen = [each.id for each in chosen_rules(names)]
    ledger = Ledger(settings, masker_for(target), emit)
    load_expected(settings)
    async with open_server(target, settings, ledger) as server:
        subject = Subject(server, settings, ledger)
        ledger.progress("connect")
        try:
            refusal = await _judge(subject)
        except SpoiltGreeting as spoilt:
            return at_the_greeting("conform", target, ledger, spoilt)
    if names:
        ledger.findings = {key: f for key, f in ledger.findings.items() if _kept(f.rule_id, chosen)}
        ledger.checks = {key: c for key, c in ledger.checks.items() if _kept(c.rule_id, chosen)}
    for finding in ledger.findings.values():
        flags = ("--rule", finding.rule_id) if finding.rule_id in chosen else ()
        finding.repeat = finding.repeat or subject.repeat("conform", *flags, tool=finding.tool)
    if "all" in settings.spec_version:
        ledger.tables.append(_matrix(ledger, chosen))
    report = conclude("conform", subject)
    if isinstance(refusal, Unauthorized):
        report.notes.append(f"Only authorization was tested. {refusal.message} {refusal.hint}")
        report.settle(incomplete=True)
    return report


def at_the_greeting(command: str, target: Target, ledger: Ledger, error: SpoiltGreeting) -> Report:
    """The report of a run that got no further."""
    ledger.add(error.finding)
    ledger.notes.append("No client can open a conversation, so nothing else was tested.")
    report = close_ledger(command, ledger, target)
    report.settle(incomplete=True)
    return report


async def conform_layer(subject: Subject) -> None:
    """Probes go over connections of their own, so other layers may run beside this one on stdio.

    Over HTTP all share one process, which a probe may crash or restart, so it should run alone.
    It makes at most two calls of a tool whose calls are limited.
    """
    from mcpeak.conform.run import run_rules

    if subject.live:
        await run_rules(subject)


async def _judge(subject: Subject) -> WireError | None:
    """Returns why the server let no conversation begin, where that is itself a matter of rules."""
    from mcpeak.conform.run import run_at_the_door, run_rules

    try:
        await open_subject(subject)
    except SpoiltGreeting:
        raise
    except UnsupportedRevision:
        await run_rules(subject, opened=False)
        if not subject.ledger.checks:
            raise
    except (Unauthorized, LaunchFailed) as refusal:
        if not (subject.target.urls and _is_judged(refusal)):
            raise
        await run_at_the_door(subject, refusal)
        return refusal
    else:
        await conform_layer(subject)
    return None


def _is_judged(refusal: WireError) -> bool:
    from mcpeak.wire.sse import NoEndpointEvent

    return isinstance(refusal, Unauthorized | NoEndpointEvent)


def _kept(rule_id: str, chosen: list[str]) -> bool:
    """A run that could not test its rule in a named revision must not look like a pass."""
    return rule_id in chosen or rule_id == "compat/named-revision"


def _matrix(ledger: Ledger, rules: list[str]) -> Table:
    def cell(rule: str, revision: str) -> str:
        check = ledger.checks.get((rule, revision))
        return _CELLS[check.status] if check else "not spoken"

    rows = [[rule, *(cell(rule, revision) for revision in REVISIONS)] for rule in rules]
    return Table("Rules by revision", ["rule", *REVISIONS], rows)
