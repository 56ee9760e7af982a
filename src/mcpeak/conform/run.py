"""Runs the rules: a session for each revision, and its probes stage by stage."""

from __future__ import annotations

import asyncio
from collections.abc import Sequence

from mcpeak.conform.opening import ServerGone, borrow, open_session, read_lists, restart
from mcpeak.conform.requirement import Fault, Requirement, Stage, Untested
from mcpeak.conform.rules import REQUIREMENTS, authorization, compat, stdio
from mcpeak.conform.session import GRACE_SECONDS, Session
from mcpeak.errors import (
    CallTimeout,
    Unauthorized,
    UnsupportedRevision,
    UsageError,
    WireError,
    did_you_mean,
)
from mcpeak.options.conform import ConformOptions
from mcpeak.probing.subject import Subject
from mcpeak.report.findings import CheckStatus
from mcpeak.tasks import all_or_none
from mcpeak.wire.revisions import HANDSHAKE, STATELESS, named_revisions

# At once. A small server's backlog of connections overflows at five, and loses the next.
_HTTP_PROBES = 4
# Each costs a timeout and a restart, and all after the first are the same finding.
_MOST_HANGS = 4


def chosen_rules(names: Sequence[str]) -> list[Requirement]:
    """By id, with or without its family. No name chooses all."""
    known = {name: each for each in REQUIREMENTS for name in (each.id, each.id.partition("/")[2])}
    for name in names:
        if name not in known:
            hint = did_you_mean(name, known) or "mcpeak explain conform lists the rules."
            raise UsageError(f'There is no conformance rule "{name}".', hint=hint)
    wanted = {known[name] for name in names}
    return [each for each in REQUIREMENTS if each in wanted or not names]


async def run_rules(subject: Subject, *, opened: bool = True) -> None:
    """Without `opened`, the subject could not settle on a revision, and has no catalogue."""
    asked = subject.settings.spec_version
    own = (await subject.client()) if opened else None
    revisions = named_revisions(asked)
    spoken = own and (own.rules.name if own.rules.stateless == own.stateless else HANDSHAKE[-1])
    if not revisions:
        revisions = [spoken] if spoken in HANDSHAKE else [HANDSHAKE[-1], STATELESS[-1]]
    sessions = [Session(subject, revision) for revision in revisions]
    for session in sessions:
        session.discover_fate = own.discover_fate if own else None
        session.thorough = "all" in asked or bool(session.options.rule)
        session.newest = session.revision == (spoken or revisions[-1])
        session.bargains = session.revision == (spoken if spoken in HANDSHAKE else HANDSHAKE[-1])
        session.sibling = next((each for each in reversed(sessions) if not each.stateless), None)
    runs = [Run(session, own_revision=session.revision == spoken) for session in sessions]
    if subject.target.urls:
        # They share the process, and a crash must be laid at one probe's door.
        for run in runs:
            await run.all()
    else:
        await all_or_none(run.all() for run in runs)


async def run_at_the_door(subject: Subject, refusal: WireError) -> None:
    """The rules that can be judged although the server let no conversation begin."""
    revisions = named_revisions(subject.settings.spec_version) or [HANDSHAKE[-1]]
    for revision in revisions:
        run = Run(Session(subject, revision), own_revision=False)
        if isinstance(refusal, Unauthorized):
            await run.without_credentials()
        else:
            run.fail(stdio.sse_endpoint, Fault(refusal.message, refusal.message))


class Run:
    def __init__(self, session: Session, *, own_revision: bool) -> None:
        self.session = session
        self.ledger = session.ledger
        self.chosen = chosen_rules(session.subject.settings.of(ConformOptions).rule)
        self._own_revision = own_revision
        self._crashes: set[tuple[str, str]] = set()
        self._hangs = 0

    async def all(self) -> None:
        session = self.session
        try:
            if await self._open():
                self.ledger.revisions.add(session.revision)
                await self._probe()
        finally:
            await self._close()

    async def without_credentials(self) -> None:
        session = self.session
        try:
            session.client = await session.fresh()
            session.client.speak(session.revision)
            for each in self.chosen:
                if each in vars(authorization).values() and each.applies(session.revision, "http"):
                    await self._attempt(each)
        finally:
            await self._close()

    async def _close(self) -> None:
        for task in self.session.shared.values():
            if not task.cancel() and not task.cancelled():
                task.exception()
        others = self.session.others
        # Over HTTP, patience only ends our sessions on the server.
        await asyncio.gather(
            *(each.close(patient=each.transport.kind == "http") for each in others)
        )

    async def _open(self) -> bool:
        session = self.session
        asked = session.subject.settings.spec_version
        try:
            await open_session(session, exact=bool(asked))
        except WireError as error:
            if self._own_revision and session.subject.target.urls and not self.ledger.findings:
                raise
            if not self._own_revision or session.subject.target.urls:
                self._not_spoken(error, named=session.revision in asked)
                return False
            await borrow(session)
            await read_lists(session)
        finally:
            session.greeted.set_result(session.opening.get("echo") or session.opening.get("offer"))
        if not session.subject.listings:
            session.subject.listings, session.subject.catalog = session.listings, session.catalog
        return True

    def _not_spoken(self, error: WireError, *, named: bool) -> None:
        revision = self.session.revision
        if named and not self._own_revision:
            fault = Fault(f"The server does not speak {revision}.", error.message)
            fault.fields |= {"location": f"revisions/{revision}", "stderr": error.stderr}
            self.fail(compat.named_revision, fault)
        elif not isinstance(error, UnsupportedRevision):
            self.ledger.skip(f"{revision} could not be opened: {error.message}", family="conform")

    async def _probe(self) -> None:
        session = self.session
        # A rule that watches needs the traffic of all the others.
        watching = any(each.looks or each is compat.crash for each in self.chosen)
        needed = REQUIREMENTS if watching else self.chosen
        probes = [e for e in needed if e.probe and e.applies(session.revision, session.kind)]
        gone = ""
        try:
            for stage in Stage:
                self.ledger.progress("conform", stage, len(Stage), session.revision)
                await self._stage(stage, [each for each in probes if each.stage == stage])
        except ServerGone as error:
            gone = str(error)
            if not (self._crashes or session.crashes):
                session.crashes.append(Fault("The server went away during the probes.", str(error)))
        for crash in session.crashes:
            self.fail(compat.crash, crash)
        for each in self.chosen:
            if not each.applies(session.revision, session.kind):
                where = (
                    "over this transport"
                    if session.revision in each.revisions
                    else "in this revision"
                )
                self._check(each, "notApplicable", f"it does not apply {where}")
            elif (each.id, session.revision) not in self.ledger.checks:
                self._check(each, "untested", gone or each.quiet)

    async def _stage(self, stage: Stage, probes: list[Requirement]) -> None:
        session = self.session
        if stage == Stage.TOGETHER and not session.errors_lack_ids:
            probes = await self._pipeline(probes)
        for each in probes:
            if not session.client.alive:
                await self._revive()
            if error := await self._attempt(each):
                session.fatal |= self._forget_spoilt()
                survived, is_hang = False, isinstance(error, CallTimeout)
                try:
                    # The first hang makes a finding, so the server gets the whole timeout again.
                    survived = await self._revive(briefly=bool(self._hangs) and is_hang)
                finally:
                    self._lost(each, error, survived=survived)
                self._hangs += is_hang and not survived
                if self._hangs == _MOST_HANGS:
                    raise ServerGone(f"{_MOST_HANGS} earlier probes hung the server")

    async def _pipeline(self, probes: list[Requirement]) -> list[Requirement]:
        """Returns those that met a crash or a hang, which must run alone to find whose it is."""
        self.session.alone = False
        slots = asyncio.Semaphore(
            _HTTP_PROBES if self.session.subject.target.urls else len(probes) + 1
        )

        async def attempt(requirement: Requirement) -> WireError | None:
            async with slots:
                return await self._attempt(requirement)

        errors = await all_or_none(map(attempt, probes))
        self.session.alone = True
        failed = {each: error for each, error in zip(probes, errors, strict=True) if error}
        hung = any(isinstance(error, CallTimeout) for error in errors)
        if failed and not await self._revive(briefly=hung):
            self._forget_spoilt()
            return list(failed)
        for each, error in failed.items():
            self._lost(each, error, survived=True)
        return []

    def _forget_spoilt(self) -> set[object]:
        shared = self.session.shared
        done = [work for work, task in shared.items() if task.done()]
        spoilt = {work for work in done if isinstance(shared[work].exception(), WireError)}
        for work in spoilt:
            del shared[work]
        return spoilt

    async def _attempt(self, requirement: Requirement) -> WireError | None:
        assert requirement.probe
        try:
            await requirement.probe(self.session)
        except Fault as fault:
            self.fail(requirement, fault)
        except Untested as verdict:
            self._check(requirement, verdict.status, str(verdict))
        except WireError as error:
            return error
        else:
            self._check(requirement, "passed")
        return None

    async def _revive(self, *, briefly: bool = False) -> bool:
        """Whether the server was still answering. If not, it is started anew."""
        session = self.session
        try:
            await session.barrier(timeout=GRACE_SECONDS if briefly else None)
        except WireError:
            await restart(session)
            return False
        return True

    def _lost(self, requirement: Requirement, error: WireError, *, survived: bool) -> None:
        """Probes that end the server in the same way have met one fault."""
        crash = error.message, "" if survived else error.stderr.strip().rpartition("\n")[2]
        if crash in self._crashes:
            self._check(requirement, "untested", "its probe met a fault that is reported elsewhere")
        elif survived:
            self.fail(requirement, Fault(error.message, "later requests were answered"))
        else:
            message = f"The server did not survive this rule's probe. {error.message}"
            fault = Fault(message, error.message, stderr=error.stderr, severity="high")
            self.fail(requirement, fault)
        self._crashes.add(crash)

    def fail(self, requirement: Requirement, fault: Fault) -> None:
        for finding in requirement.findings(fault, self.session.revision, self.session.repeat):
            self.ledger.add(finding)

    def _check(self, requirement: Requirement, status: CheckStatus, reason: str = "") -> None:
        self.ledger.check(requirement.id, status, revision=self.session.revision, reason=reason)
