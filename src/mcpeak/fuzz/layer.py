"""One fuzzing run, in order: tools that read, tools that write, then what may harm the server."""

from __future__ import annotations

import contextlib
import time
from math import inf

from msgspec import UNSET

from mcpeak.fuzz import claims, leaks, overlaps, plans, rules
from mcpeak.fuzz.campaign import Campaign
from mcpeak.fuzz.driver import Denials, ServerGone
from mcpeak.fuzz.frames import check_frames
from mcpeak.fuzz.hunting import LATE_SECONDS, explain_deaths, explain_late_noise, unexplained
from mcpeak.fuzz.proofs import Proof, distinct, findings
from mcpeak.fuzz.run import Run
from mcpeak.fuzz.snapshots import Change, Snapshot, sources_of
from mcpeak.fuzz.state import Files, State
from mcpeak.probing.policy import hint
from mcpeak.probing.subject import UNANSWERED, Subject
from mcpeak.schema.validation import SchemaError
from mcpeak.values import Json, JsonObject
from mcpeak.words import words_of

_MEGABYTE = 1_000_000
_SECOND_LOOK = 30
_LISTING = frozenset("list search find query".split())
_READING = _LISTING | set("get read count show view fetch lookup describe".split())
_REMOVING = frozenset("delete remove clear reset purge drop cancel archive destroy".split())
_CREATING = frozenset(("create", "new", "init"))
_MAKING = _CREATING | set("add update set save write append insert mark".split())
_SEEMING_READERS = 3
_MANY_WRITERS = 16
# After how many of a tool's calls the state is read. Tools that have left no trace in it share.
_WATCHED = 120
_WATCHED_BLINDLY = 480
_IN_A_REPLY = (
    *(rules.STDOUT, rules.INVALID_JSON, rules.MALFORMED, rules.INTERNAL_ERROR, rules.TRACEBACK),
    *(rules.PATH_LEAK, rules.NONSENSE, rules.MANGLED, rules.FALSE_SUCCESS, rules.REFUSES_VALID),
    *(rules.UNHELPFUL_ERROR, rules.RESULT_SIZE),
)
_ON_EVERY_CALL = (*_IN_A_REPLY, rules.CRASH, rules.HANG, rules.UNBOUNDED, rules.FLAKY)
_REPLAYABLE = (*_IN_A_REPLY, rules.OUTPUT_SCHEMA)
_OF_WRITERS = (rules.IDEMPOTENT, rules.PARTIAL_EFFECT, rules.LOST_WRITE)
_NO_STATE = "nothing shows the server's state; add --state-cmd, or --sandbox"


async def fuzz_tools(
    subject: Subject, files: Files | None, denials: Denials, *, alone: bool
) -> list[Proof]:
    """Without `alone`, other layers follow: they get a call of each tool, and some of the time."""
    run = Run(subject, 0 if alone else 1, denials)
    fuzzer = _Fuzzer(run, State(run, files), alone)
    try:
        await fuzzer.run_all()
    except ServerGone as error:
        run.ledger.skip(f"the server could not be reached again. {error.message}", family="fuzz")
        fuzzer.keep_last_death()
        with contextlib.suppress(ServerGone):
            await run.stalls.finish()
    finally:
        await run.stalls.abandon()
        await run.driver.close(others_follow=not alone)
    fuzzer.conclude()
    proofs = distinct(run.proofs)
    for finding in findings(subject, proofs):
        run.ledger.add(finding)
    return proofs


def _is_named(campaign: Campaign, words: frozenset[str]) -> bool:
    return not words.isdisjoint(words_of(campaign.name))


def _seems_to_read(campaign: Campaign) -> bool:
    """A tool that makes no claim may still show the state."""
    unsaid = hint(campaign.tool, "readOnlyHint") is None
    changes = _is_named(campaign, _REMOVING | _MAKING)
    return unsaid and not changes and not _READING.isdisjoint(words_of(campaign.name)[:2])


def _removes(campaign: Campaign) -> bool:
    overwrites = hint(campaign.tool, "destructiveHint") and not _is_named(campaign, _CREATING)
    return bool(overwrites or _is_named(campaign, _REMOVING))


def _turn_of(writer: Campaign) -> tuple[bool, bool, float]:
    """What the others work on must be there. A tool that needs little makes the outermost thing."""
    needs = len(writer.inputs.start) if _is_named(writer, _CREATING) else inf
    return not _seems_to_read(writer), _needs_ids(writer), needs


def _needs_ids(campaign: Campaign) -> bool:
    return any("id" in words_of(name) for name in campaign.inputs.start)


class _Fuzzer:
    def __init__(self, run: Run, state: State, alone: bool) -> None:
        self.run = run
        self.state = state
        self.alone = alone
        self.campaigns: dict[str, Campaign] = {}
        self._shown_in: dict[str, list[str]] = {}
        self._has_many_writers = False
        self._done = 0

    async def run_all(self) -> None:
        run = self.run
        run.structured_content = (await run.driver.client()).rules.structured_content
        for tool in run.subject.callable_tools:
            self._add(tool)
        late = time.monotonic() + LATE_SECONDS
        everyone = list(self.campaigns.values())
        readers = sorted((each for each in everyone if not each.writes), key=_needs_ids)
        writers = [each for each in everyone if each.writes]
        writers.sort(key=_turn_of)
        self._has_many_writers = len(writers) > _MANY_WRITERS
        for tool in run.subject.catalog.tools if everyone else ():
            # In `check`, some tools are fuzzed elsewhere, and here only show the state.
            elsewhere = tool not in run.subject.tools and run.subject.policy.selects(tool)
            if elsewhere and hint(tool, "readOnlyHint") and not hint(tool, "openWorldHint"):
                self._borrow_reader(tool)
        await self._fuzz_readers(readers, run.options.examples)
        if keeping := [each for each in writers if not _removes(each)]:
            await self._fuzz_writers(keeping, readers)
            # The tools that read have more to work on now.
            again = [each for each in readers if each.sound and not each.slow]
            await self._fuzz_readers(again, min(run.options.examples or _SECOND_LOOK, _SECOND_LOOK))
        # What the others work on must last until they are done.
        if removing := [each for each in writers if _removes(each)]:
            await self._fuzz_writers(removing, readers)
        await overlaps.check_cancellation([*readers, *writers], self.state)
        await self._account_for_deaths()
        await self._send_huge_strings([*readers, *writers])
        # With few tools, the run could be over before a crash that follows a reply.
        await self._account_for_deaths(max(0, late - time.monotonic()) if self.alone else 0)
        await self._narrow_repeats()
        if run.options.frames and run.subject.settings.probe != "none":
            await check_frames(run)
            await explain_deaths(run, self.campaigns)
        await run.stalls.finish()
        await explain_late_noise(run, everyone, end_process=self.alone)

    def _add(self, tool: JsonObject) -> None:
        try:
            self.campaigns[tool["name"]] = Campaign(self.run, tool)
        except SchemaError as error:
            self.run.ledger.skip(f"no input can be made. {error.message}", tool=tool["name"])

    def _announce(self, campaign: Campaign) -> None:
        total = len(self.campaigns)
        self.run.ledger.progress("fuzz", min(self._done, total), total, campaign.name)
        self._done += 1

    async def _fuzz_readers(self, readers: list[Campaign], examples: int | None) -> None:
        """Those that need no input come first: they show the state, and name the ids."""
        run, state = self.run, self.state
        showing = [each for each in readers if not each.inputs.start or _is_named(each, _LISTING)]
        others = [each for each in readers if each not in showing]
        snapshot: Snapshot = await self._learn_state() if readers else {}
        for campaign in showing:
            await campaign.opening.find()
            self._read_state_with(campaign, await campaign.opening.widest())
        if readers and state.visible:
            snapshot = await claims.settle_readers(state, self.campaigns)
        # The claim is tested before many calls can fill a list to its limit.
        for campaign in others:
            await campaign.opening.find()
        snapshot = await claims.hold_to_read_only(others, state, snapshot)
        for campaign in readers:
            self._announce(campaign)
            held = await leaks.holdings(campaign)
            await campaign.explore(examples)
            if not run.written:
                await claims.check_own_result(campaign)
            await self._account_for_deaths()
            snapshot = await claims.hold_to_read_only([campaign], state, snapshot)
            restarts = run.driver.restarts
            await leaks.check_leaks(campaign, held)
            if campaign.works and _is_named(campaign, _READING):
                self._read_state_with(campaign)
            if (
                restarts != run.driver.restarts
                or run.driver.spoilt
                or state.readers.keys() - snapshot
            ):
                snapshot = await claims.settle_readers(state, self.campaigns)

    def _read_state_with(self, campaign: Campaign, value: Json = None) -> None:
        faulty = any(
            proof.tool == campaign.name and proof.fault.rule in (rules.READ_ONLY, rules.LEAK)
            for proof in self.run.proofs
            if proof.fault.grade != "low"
        )
        if campaign.sound and not (campaign.waits or campaign.slow or faulty):
            self.state.add_reader((campaign.tool, value or campaign.inputs.start))

    async def _fuzz_writers(self, writers: list[Campaign], readers: list[Campaign]) -> None:
        run, state = self.run, self.state
        for campaign in readers:
            self._read_state_with(campaign)
        seeming = [each for each in writers if _seems_to_read(each)]
        await self._learn_state()
        for campaign in seeming:
            await campaign.opening.find()
            if campaign.works and len(state.readers) < _SEEMING_READERS:
                widest = await campaign.opening.widest() if _is_named(campaign, _LISTING) else None
                self._read_state_with(campaign, widest)
        await claims.settle_readers(state, self.campaigns)
        # Edge values fill the state with clutter, so all that needs a clean one comes first.
        for campaign in writers:
            if campaign not in seeming:
                await self._open(campaign)
        if run.subject.policy.isolated:
            # A later tool may have made what an earlier one needs.
            await self._learn_state()
            for campaign in writers:
                if campaign.sound and not (campaign.works or campaign.hopeless):
                    await (campaign.opening.find() if campaign in seeming else self._open(campaign))
        for campaign in writers:
            self._announce(campaign)
            held = await leaks.holdings(campaign)
            if (sources := self._shown_in.get(campaign.name)) is not None:
                calls = _WATCHED if sources else min(_WATCHED, _WATCHED_BLINDLY // len(writers))
                sources = sources or state.widest_sources
                await claims.RefusalWatch(campaign, state, sources, calls).start()
            await campaign.explore(run.options.examples)
            campaign.observer = None
            await self._account_for_deaths()
            await leaks.check_leaks(campaign, held)

    async def _open(self, writer: Campaign) -> None:
        """Test the claims that need a clean state."""
        moved = await self.state.around(writer.opening.find)
        self.run.written = self.run.written or len(self.campaigns) > 1
        if writer.works and not moved and not writer.tool.get("annotations"):
            return
        sources = self._shown_in[writer.name] = self._affordable(moved)
        await claims.hold_to_idempotent(writer, self.state)
        await overlaps.check_concurrent_writes(writer, self.state, sources)
        await self._account_for_deaths()

    def _affordable(self, moved: list[Change]) -> list[str]:
        """Where there are dozens of writers, reading every source for each would take minutes."""
        sources = sources_of(moved)
        if self._has_many_writers:
            return sorted(sources, key=lambda source: self.state.sizes.get(source, 0))[:2]
        return sources

    async def _learn_state(self) -> Snapshot:
        snapshot = await self.state.read()
        for source, text in snapshot.items():
            self.run.learn(source, text)
        return snapshot

    def _borrow_reader(self, tool: JsonObject) -> None:
        try:
            campaign = Campaign(self.run, tool)
        except SchemaError:
            return
        self.campaigns[campaign.name] = campaign
        listing = _is_named(campaign, _LISTING)
        self._read_state_with(campaign, plans.widest(campaign.inputs) if listing else None)

    async def _send_huge_strings(self, campaigns: list[Campaign]) -> None:
        """One tool stands for the server at 10 MB, which takes an SDK as long as 300 calls."""
        fields, largest = (3, 5) if self.alone else (1, 1)
        if self.run.options.examples is not None and self.run.options.examples < _SECOND_LOOK:
            return
        for campaign in campaigns:
            started = time.monotonic()
            sent = await campaign.send_huge(_MEGABYTE, fields)
            # Ten times as much would only wait out the timeout.
            if sent and largest and time.monotonic() - started < self.run.driver.timeout / 10:
                with self.run.driver.uncounted():
                    largest -= await campaign.send_huge(10 * _MEGABYTE, 1)

    async def _narrow_repeats(self) -> None:
        """A fault that a new process shows too needs no other tool's calls for its repeat."""
        run = self.run
        wide = [p for p in run.proofs if p.needs is None and p.fault.rule in _REPLAYABLE]
        wide = [p for p in wide if p.value is not UNSET and self.campaigns[p.tool or ""].writes]
        if wide and run.driver.restartable:
            run.driver.spoil()
            for proof in wide:
                campaign = self.campaigns[proof.tool or ""]
                if await campaign.replays.shows_again(proof):
                    proof.needs = run.sources(campaign.name, proof.value)

    async def _account_for_deaths(self, pause: float = 0) -> None:
        driver = self.run.driver
        if pause and (after := await driver.aftermath(pause)) and after.fate == "died":
            driver.unexplained.append(after)
        if not driver.spoilt:
            await driver.client()
        await explain_deaths(self.run, self.campaigns)

    def keep_last_death(self) -> None:
        driver = self.run.driver
        reported = any(proof.fault.rule is rules.CRASH for proof in self.run.proofs)
        if driver.last_death and not reported:
            self.run.proofs.append(unexplained(driver.last_death))

    def conclude(self) -> None:
        ledger, tried = self.run.ledger, [each for each in self.campaigns.values() if each.history]
        for campaign in tried:
            campaign.close()
        answered = any(each.has_replied for each in tried)
        for rule in _ON_EVERY_CALL if tried else ():
            if answered:
                ledger.check(rule.id, "passed")
            else:
                ledger.check(rule.id, "untested", reason=UNANSWERED)
        if tried and not self.state.visible:
            for rule in (rules.READ_ONLY, *(_OF_WRITERS if any(c.writes for c in tried) else ())):
                ledger.check(rule.id, "untested", reason=_NO_STATE)
