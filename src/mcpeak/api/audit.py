"""`audit`: security, by reading a server and by probing it."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from msgspec import Struct
from msgspec.structs import replace

from mcpeak.api.baseline import baseline_path, has_written, hold_against_baseline, list_again
from mcpeak.api.behavior import prove_behavior
from mcpeak.api.judging import conclude, examine, note_uncalled
from mcpeak.api.lint import repeat_together, reviewed
from mcpeak.api.servers import open_server
from mcpeak.audit import rules
from mcpeak.audit.addresses import address_findings
from mcpeak.audit.decoys import with_decoys
from mcpeak.audit.exercise import call_tools, example_texts, read_entries
from mcpeak.audit.flow import flow_findings
from mcpeak.audit.launch import launch_findings, why_not_to_start
from mcpeak.audit.parameters import parameter_findings
from mcpeak.audit.traffic import Traffic
from mcpeak.conform.sdks import undeclared_severity
from mcpeak.errors import Unauthorized, UsageError, WireError
from mcpeak.formats.targets import masker_for
from mcpeak.formats.uri_templates import expand, template_variables
from mcpeak.lint.poison.scan import scan_text
from mcpeak.lint.review import review_security
from mcpeak.options.audit import AuditOptions
from mcpeak.options.fleet import FleetOptions
from mcpeak.options.settings import Settings
from mcpeak.probing.subject import UNANSWERED, Subject
from mcpeak.report.events import Emit
from mcpeak.report.findings import Finding, Report, Rule
from mcpeak.report.ledger import Ledger
from mcpeak.report.terminal import counted
from mcpeak.values import JsonObject, as_text
from mcpeak.wire.server import Server
from mcpeak.wire.target import Target

if TYPE_CHECKING:
    from mcpeak.api.fleet import Member

_LIVE_FAMILIES = ("protocol", "secret", "result", "surface", "behavior", "network")
_watched: WeakKeyDictionary[Server, Traffic] = WeakKeyDictionary()


class _Visit(Struct):
    """A server that was not `listed` has only its launch judged."""

    subject: Subject
    listed: bool
    error: WireError | None = None


async def audit(
    target: Target, settings: Settings | None = None, *, emit: Emit | None = None
) -> Report:
    """A server that cannot be reached raises, unless there is something to say of it anyway."""
    visit = await _visit(target, settings or Settings(), emit)
    found = visit.subject.ledger.findings.values()
    if visit.error and all(finding.severity == "info" for finding in found):
        raise visit.error
    _read_together([visit])
    report = conclude("audit", visit.subject)
    if visit.error:
        told = (visit.error.message, visit.error.stderr, visit.error.hint)
        report.notes += filter(None, told)
        report.settle(incomplete=True)
    return report


async def audit_fleet(members: Sequence[Member], *, emit: Emit | None = None) -> Report:
    from mcpeak.api.fleet import combine, shard_of, side_by_side
    from mcpeak.report.merging import UNREACHABLE

    paths = [path for member in members if (path := baseline_path(*member))]
    if len(set(paths)) < len(paths):
        hint = "Write {server} in its name: --baseline 'baselines/{server}.json'."
        raise UsageError("Each server needs a baseline of its own.", hint=hint)
    if shard := members[0][1].of(FleetOptions).shard:
        members = shard_of(members, shard)
    visits = [v for v in await side_by_side(members, _visit, emit) if isinstance(v, _Visit)]
    _read_together(visits)
    for visit in visits:
        if error := visit.error:
            fix = error.hint or UNREACHABLE.fix
            finding = UNREACHABLE.finding(error.message, stderr=error.stderr, fix=fix)
            visit.subject.ledger.add(finding)
    report = combine("audit", members, [conclude("audit", visit.subject) for visit in visits])
    if shard:
        report.summary["shard"] = shard
    return report


def watch(subject: Subject) -> None:
    """Let `audit_layer` judge the traffic of other layers too. Call it before they run."""
    if subject.server not in _watched:
        _watched[subject.server] = Traffic(subject, undeclared_severity)


async def audit_layer(subject: Subject) -> None:
    """For `check`, after its other layers: without lint's rules, conformance's or the sandbox's."""
    _judge_launch(subject.target, subject.ledger)
    await _probe(subject, beside_others=True)
    _judge_flows([subject])


async def traffic_layer(subject: Subject, *, persist: bool = False) -> None:
    """The part of `audit_layer` that needs calls, for a second subject of the same server.

    With `persist`, calls are repeated to bring on a rug pull.
    """
    watch(subject)
    traffic, ledger = _watched[subject.server], subject.ledger
    await _list_again(subject)
    if subject.settings.probe != "none":
        tools = [t for t in subject.callable_tools if traffic.results.needs_call(t["name"])]
        await read_entries(subject, list(map(_example_uri, subject.catalog.resource_templates)))
        await call_tools(subject, tools, traffic.results, persist=persist)
        await _list_again(subject)
    if traffic.secrets.forms:
        _record(ledger, (rules.LEAK, rules.LOGGED), traffic.late_findings(subject.catalog))
    else:
        _skip(ledger, "decoys go only to a server that mcpeak starts", "secret")
    if any(map(subject.policy.calls, subject.tools)):
        for rule in (rules.INJECTED, rules.OVERSIZED, *rules.REQUESTS):
            if traffic.results.a_tool_has_replied:
                ledger.check(rule.id, "passed")
            else:
                ledger.check(rule.id, "untested", reason=UNANSWERED)
    _record(ledger, (), traffic.results.findings(scan_text))


async def _visit(target: Target, settings: Settings, emit: Emit | None) -> _Visit:
    baseline_path(target, settings)
    if save := settings.of(AuditOptions).save:
        from mcpeak.formats.suite.writing import check_suite_path

        if not settings.sandbox:
            raise UsageError("--save keeps what the sandbox proves, so it needs --sandbox.")
        check_suite_path(save)
    target = with_decoys(target, well_known=True)
    ledger = Ledger(settings, masker_for(target), emit)
    _judge_launch(target, ledger)
    failure = None
    if target.tools_file or not (reason := why_not_to_start(target, settings)):
        try:
            async with examine(target, settings, ledger=ledger, before=watch) as subject:
                await _probe(subject, beside_others=False)
                await _prove(subject)
            note_uncalled(subject)
            return _Visit(subject, listed=True)
        except WireError as error:
            failure, reason = error, "the server could not be reached"
    if isinstance(failure, Unauthorized):
        from mcpeak.audit.http import probe_metadata

        async with open_server(target, settings, ledger) as server:
            await probe_metadata(Subject(server, settings, ledger))
    _skip(ledger, reason, "desc", "schema", "flow", *_LIVE_FAMILIES)
    return _Visit(Subject(Server(target), settings, ledger), listed=False, error=failure)


def _judge_launch(target: Target, ledger: Ledger) -> None:
    if target.command or target.headers:
        _record(ledger, rules.LAUNCH, launch_findings(target))
    else:
        _skip(ledger, "mcpeak does not start this server", "launch")
    for url in target.urls:
        _record(ledger, rules.ADDRESS, address_findings(url))


async def _probe(subject: Subject, *, beside_others: bool) -> None:
    ledger = subject.ledger
    ledger.progress("audit")
    _record(ledger, rules.SCHEMA, chain.from_iterable(map(parameter_findings, _selected(subject))))
    hold_against_baseline(subject)
    if not (beside_others or subject.settings.of(AuditOptions).baseline):
        _skip(ledger, "nothing shows changes since an earlier run; add --baseline FILE", "surface")
    if not subject.live:
        _skip(ledger, "--tools gives no server to probe", "protocol", "secret", "result")
        return
    await traffic_layer(subject, persist=not beside_others)
    if not beside_others and subject.tools and not ledger.summary.get("calls"):
        _skip(ledger, "no tool was called; add --sandbox or --allow-tool NAME", "result")
    if subject.target.urls:
        from mcpeak.audit.http import probe_http

        await probe_http(subject, beside_conformance=beside_others)


def _example_uri(entry: JsonObject) -> str:
    template = as_text(entry.get("uriTemplate"))
    needed = {name: "" for name, required in template_variables(template).items() if required}
    return expand(template, example_texts(needed))


def _selected(subject: Subject) -> list[JsonObject]:
    """Also those that a narrowed subject leaves for another to call."""
    return list(filter(subject.policy.selects, subject.catalog.tools))


async def _list_again(subject: Subject) -> None:
    """What has changed is read for poison too, but for what our own calls have stored."""
    if changed := await list_again(subject):
        own, first = _watched[subject.server].results.without_input, subject.catalog
        changed.tools = [own(each) for each in changed.tools if each not in first.tools]
        changed.prompts = [own(each) for each in changed.prompts if each not in first.prompts]
        if has_written(subject):
            changed.resources = []
        later = replace(reviewed(subject, "audit"), catalog=changed)
        review_security([replace(later, repeat=lambda _: subject.repeat("audit"))])


async def _prove(subject: Subject) -> None:
    cases = await prove_behavior(subject)
    if path := subject.settings.of(AuditOptions).save:
        from mcpeak.formats.suite.writing import append_cases

        added = counted(
            len(append_cases(path, [case | {"sandboxed": True} for case in cases])), "case"
        )
        where = f"; run it with mcpeak test {path} --sandbox" * os.path.exists(path)
        subject.ledger.notes.append(f"{added} added to {path}{where}.")


def _read_together(visits: Sequence[_Visit]) -> None:
    subjects = [visit.subject for visit in visits if visit.listed]
    review_security([reviewed(each, "audit", together=len(subjects) > 1) for each in subjects])
    _judge_flows(subjects)


def _judge_flows(subjects: Sequence[Subject]) -> None:
    by_name = {subject.target.name or "": subject for subject in subjects}
    for subject in subjects:
        subject.ledger.check(rules.TOXIC_FLOW.id, "passed")
    for name, finding in flow_findings({name: _selected(each) for name, each in by_name.items()}):
        if len(subjects) > 1:
            finding.repeat = repeat_together(by_name[name], "audit")
        by_name[name].ledger.add(finding)


def _record(ledger: Ledger, ran: Iterable[Rule], findings: Iterable[Finding]) -> None:
    for rule in ran:
        ledger.check(rule.id, "passed")
    for finding in findings:
        ledger.add(finding)


def _skip(ledger: Ledger, reason: str, *families: str) -> None:
    for family in families:
        ledger.skip(reason, family=family)
