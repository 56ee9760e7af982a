"""`test`: run suites."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import ExitStack, asynccontextmanager
from functools import partial

from msgspec.structs import replace

from mcpeak.api.expected import load_expected
from mcpeak.api.judging import close_ledger
from mcpeak.api.servers import open_server
from mcpeak.errors import UnsupportedRevision, UsageError, did_you_mean
from mcpeak.formats.files import write_file
from mcpeak.formats.suite.loading import Suite, load_suites
from mcpeak.formats.targets import masker_for
from mcpeak.options.record import RecordOptions
from mcpeak.options.settings import Settings
from mcpeak.options.test import TestOptions
from mcpeak.probing.repeat import repeat_command
from mcpeak.probing.subject import Subject
from mcpeak.report.events import Emit
from mcpeak.report.ledger import Ledger
from mcpeak.report.outputs import write_reports
from mcpeak.report.trimming import BodyBudget
from mcpeak.suite.findings import location_of, record
from mcpeak.suite.results import DECISIVE, FAILED, RunStatus, SuiteRun, TestReport
from mcpeak.suite.rules import CASE_FAILED
from mcpeak.suite.runner import Hooks, Runner
from mcpeak.suite.session import Session
from mcpeak.values import JsonObject, as_text, numbered, pretty
from mcpeak.wire.revisions import named_revisions, preferred_revision
from mcpeak.wire.server import Server
from mcpeak.wire.target import Target


async def test(
    target: Target,
    suites: Sequence[Suite],
    settings: Settings | None = None,
    *,
    emit: Emit | None = None,
    on_abort: Callable[[TestReport], None] | None = None,
) -> TestReport:
    """Each suite gets a fresh server, in each revision that the settings name.

    A run that is cancelled hands `on_abort` its report so far, once its processes are gone.
    """
    settings = settings_for(suites, settings or Settings())
    chosen = _choose(suites, settings.of(TestOptions))
    load_expected(settings)
    revisions: list[str | None] = [*named_revisions(settings.spec_version)]
    revisions = revisions or [None]
    several = len(suites) * len(revisions) > 1
    ledger = Ledger(settings, masker_for(target), emit)
    sessions: list[Session] = []
    try:
        async with open_server(target, settings, ledger) as server:
            sessions += _sessions(server, chosen, revisions, ledger, owns_server=True)
            await _run_all(sessions, ledger)
    except asyncio.CancelledError:
        if on_abort and sessions:
            on_abort(_conclude(sessions, target, ledger, several))
        raise
    return _conclude(sessions, target, ledger, several)


# pytest would collect it from any test module that imports it.
test.__test__ = False  # type: ignore[attr-defined]


async def test_layer(subject: Subject) -> None:
    """Run the project's suites, as part of `check`."""
    options, ledger = subject.settings.of(TestOptions), subject.ledger
    if not options.suites:
        return
    if not subject.live:
        ledger.skip("suites need a running server", family="suite")
        return
    chosen = _choose(load_suites(options.suites), options)
    revision = preferred_revision(subject.settings.spec_version)
    for session in _sessions(subject.server, chosen, [revision], ledger, owns_server=False):
        await session.run()
        record(session.report(), ledger)


@asynccontextmanager
async def open_runner(
    target: Target, suite: Suite, settings: Settings | None = None, *, ledger: Ledger | None = None
) -> AsyncIterator[Runner]:
    """For callers that run a suite's cases one at a time. The server starts with the first."""
    settings = settings_for([suite], settings or Settings())
    ledger = ledger or Ledger(settings, masker_for(target))
    revision = preferred_revision(settings.spec_version)
    async with open_server(target, settings, ledger) as server:
        hooks = hooks_of(server, settings, suite.cases)
        async with Runner(
            server, suite, settings, ledger.masker, revision=revision, hooks=hooks
        ) as runner:
            yield runner


def settings_for(suites: Sequence[Suite], settings: Settings) -> Settings:
    """A case with a `fault` needs no flag, and a broken call can be judged only by itself."""
    if any(suite.breaks_calls for suite in suites):
        settings = settings.including(replace(settings.of(RecordOptions), observe=True))
    return replace(settings, jobs=1) if settings.of(RecordOptions).fault else settings


def hooks_of(
    server: Server, settings: Settings, cases: Iterable[JsonObject], *, only_suites: bool = True
) -> Hooks:
    """What the layers around `server` lend to its suites."""
    hooks = Hooks()
    if settings.sandbox:
        from mcpeak.api.isolation import sandbox_of
        from mcpeak.sandbox.effects import EFFECTS_LOG, STARTUP_LOG

        if sandbox := sandbox_of(server):
            hooks.read_file = sandbox.read
            files = (spec.get("file") for case in cases for spec in case["assertions"])
            sandbox.watching |= not {EFFECTS_LOG, STARTUP_LOG}.isdisjoint(files)
    if settings.of(RecordOptions).active:
        from mcpeak.api.recording import fault_hook

        hooks.fault = fault_hook(server, only_suites=only_suites)
    return hooks


def _choose(suites: Sequence[Suite], options: TestOptions) -> list[tuple[Suite, list[JsonObject]]]:
    if not suites:
        raise UsageError("No suite was given.")
    if not options.select:
        return [(suite, suite.cases) for suite in suites]
    for word in options.select:
        if not any(suite.select([word]) for suite in suites):
            ids = (name for suite in suites for name in suite.positions)
            raise UsageError(f'No case matches "{word}".', hint=did_you_mean(word, ids))
    return [(suite, cases) for suite in suites if (cases := suite.select(options.select))]


def _sessions(
    server: Server,
    chosen: list[tuple[Suite, list[JsonObject]]],
    revisions: Sequence[str | None],
    ledger: Ledger,
    *,
    owns_server: bool,
) -> list[Session]:
    everything = [case for _, cases in chosen for case in cases]
    hooks = hooks_of(server, ledger.settings, everything, only_suites=owns_server)
    hooks.require_for(everything)
    tools = {case["operation"].get("tool") for case in everything}
    ledger.examined.update(f"tools/{tool}" for tool in tools if tool)
    runner = partial(
        Runner,
        server,
        settings=ledger.settings,
        masker=ledger.masker,
        hooks=hooks,
        budget=BodyBudget(),
    )
    return [
        Session(partial(runner, suite, revision=revision), cases, ledger, owns_server=owns_server)
        for suite, cases in chosen
        for revision in revisions
    ]


async def _run_all(sessions: list[Session], ledger: Ledger) -> None:
    """Under `--spec-version all`, the sessions in revisions that the server lacks are dropped."""
    for session in list(sessions):
        try:
            await session.run()
        except UnsupportedRevision:
            if "all" not in ledger.settings.spec_version or len(sessions) == 1:
                raise
            sessions.remove(session)
            ledger.notes.append(f"Not run in {session.revision}, which the server does not speak.")


def _conclude(sessions: list[Session], target: Target, ledger: Ledger, several: bool) -> TestReport:
    """What the protocol's passive rules saw is shown, but fails no run of suites."""
    runs = [session.report() for session in sessions]
    for run in runs:
        record(run, ledger)
    paths = dict.fromkeys(run.suite.path for run in runs if run.suite.path)
    for finding in ledger.findings.values():
        finding.repeat = finding.repeat or repeat_command(target, ledger.settings, "test", *paths)
    name, version = (as_text(runs[0].server.get(key)) for key in ("name", "version"))
    judged = close_ledger("test", ledger, target, name, version)
    fails = any(judged.fails(each) for each in judged.findings if each.rule_id.startswith(DECISIVE))
    status: RunStatus = "passed"
    if any(run.report.status == "aborted" for run in runs):
        status = "aborted"
    elif fails or any(run.report.stop_reason and run.report.summary["notRun"] for run in runs):
        status = "failed"
    judged.status = "incomplete" if status == "aborted" else status
    report = TestReport(runs, status, judged, several)
    _mark_expected(report)
    for run in runs:
        run.report.outbound = judged.summary.get("outbound")
    if not several:
        runs[0].report.status, runs[0].report.findings = status, report.other_findings
    return report


def _mark_expected(report: TestReport) -> None:
    known = {
        finding.location: finding.expected
        for finding in report.judged.findings
        if finding.rule_id == CASE_FAILED.id and finding.expected is not None
    }
    for run in report.runs if known else ():
        for case in run.report.cases:
            if case.status in FAILED:
                case.expected = known.get(location_of(run, case.id))


def write_outputs(report: TestReport, settings: Settings) -> None:
    """The files that the settings ask for. One that cannot be written costs none of the others."""
    with ExitStack() as writes:
        if path := settings.of(TestOptions).repair_bundle:
            writes.callback(_write_bundles, report.runs, path)
        write_reports(report.judged, settings, junit=partial(_junit, report))


def _junit(report: TestReport) -> bytes:
    from mcpeak.suite.junit import render_junit

    return render_junit(report)


def _write_bundles(runs: list[SuiteRun], path: str) -> None:
    """A bundle is for one suite, so further failing ones go to `NAME-2.json` and so on."""
    from os.path import splitext

    from mcpeak.suite.bundle import bundle_of

    bundles = filter(None, map(bundle_of, runs))
    for bundle, name in zip(bundles, numbered(*splitext(path)), strict=False):
        write_file(name, pretty(bundle))
