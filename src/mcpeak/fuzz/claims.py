"""Annotations are claims: read-only, idempotent, and all or nothing."""

from __future__ import annotations

from collections.abc import Iterable
from functools import partial
from itertools import pairwise

from mcpeak.fuzz import rules
from mcpeak.fuzz.campaign import Campaign
from mcpeak.fuzz.proofs import Proof
from mcpeak.fuzz.replays import flaky
from mcpeak.fuzz.signs import pattern
from mcpeak.fuzz.snapshots import Change, Key, Snapshot, changes, sources_of
from mcpeak.fuzz.state import FILES, State
from mcpeak.fuzz.trials import Fault, Outcome, Trial
from mcpeak.probing.policy import hint
from mcpeak.report.findings import Rule
from mcpeak.values import Json, compact, encode

_WRITES = "The tool declares readOnlyHint, but a call changes the state."
_SUSPECTS = 120
_RESTARTS_TO_SHRINK = 10
_SMALL_BYTES = 80
_WATCHED_BYTES = 200_000
# A server may count its calls, log them and cache their results, whatever its tools claim.
_BOOKKEEPING = (
    r"(?i)cache|request|audit|metric|usage|telemetry|(?<![a-z])(?:calls?|invocations)(?![a-z])"
    # Any call uses some of the processor and the heap.
    r"|processes|cpu|(?<![a-z])heap"
)
_FAILURE_RECORDS = r"(?i)error|fail|reject|refus|attempt|(?<![a-z])logs?(?![a-z])|next.?id"
_OWN_COUNTERS = r"(?i)tick|seq|read|poll|time|id\b|nonce|beat|clock"


def _of_substance(found: list[Change], ignored: str = _BOOKKEEPING) -> list[Change]:
    return [c for c in found if not pattern(ignored).search(f"{c.source} {c.place}")]


def _is_rewrite(change: Change) -> bool:
    """A file's bytes differ also for a new timestamp, or for a write that was rolled back."""
    return change.source == FILES and change.place.endswith("[*]")


def _legible(state: State, found: list[Change]) -> list[Change]:
    return [change for change in found if not (state.legible and _is_rewrite(change))]


def proof_of(
    campaign: Campaign, state: State, rule: Rule, message: str, value: Json, found: list[Change]
) -> Proof:
    evidence = "\n".join(map(str, found[:3]))
    needs = campaign.run.needs(campaign.name, value)
    if needs is not None:
        needs += tuple(c.source for c in found[:1] if c.source in state.readers)
    unsure = rule is not rules.READ_ONLY and all(map(_is_rewrite, found))
    fault = Fault(rule, message, evidence, severity="low" if unsure else None)
    return Proof(fault, campaign.name, value, needs=needs)


async def _repeatable(campaign: Campaign, state: State, value: Json, source: str) -> list[Change]:
    call = partial(campaign.driver.call, campaign.tool, value)
    return _of_substance(await state.caused_by(call, source))


async def _smallest(
    campaign: Campaign,
    state: State,
    trial: Trial,
    found: list[Change],
    *,
    refused: bool = False,
    once: bool = False,
) -> tuple[Json, list[Change]]:
    """With `once`, the change cannot be made twice, so each sighting costs a restart."""

    async def still_changes(value: Json) -> bool:
        nonlocal found
        if campaign.blacklist.bars(value):
            return False
        before = await state.read(found[0].source)
        outcome = await campaign.driver.call(campaign.tool, value, campaign.patience)
        moved = state.changes(before, await state.read(found[0].source))
        if moved and once:
            campaign.driver.spoil()
            campaign.driver.keep_spare()
        as_before = outcome.refused or not refused
        moved = [change for change in moved if as_before and change.key == found[0].key]
        found = moved or found
        return bool(moved)

    if once:
        campaign.driver.spoil()
    value = await campaign.shrink(trial, still_changes, _RESTARTS_TO_SHRINK if once else 40)
    return value, found


async def settle_readers(state: State, campaigns: dict[str, Campaign]) -> Snapshot:
    """Learn what moves by itself, and drop the readers that move the others' state."""
    before, after = await state.read(), await state.read()
    sources = sources_of(state.changes(before, after))
    if not sources:
        return after
    driver = next(iter(campaigns.values())).driver
    with driver.uncounted():
        for source in sources:
            await state.find_movement(source)
            await state.find_movement(source)
        for source in sources_of(_of_substance(state.changes(before, after))):
            # A reading may drop a reader.
            others = {name: value for name, (_, value) in state.readers.items() if name != source}
            found = {
                name: await _repeatable(campaigns[name], state, value, source)
                for name, value in others.items()
            }
            guilty = [name for name in others if found[name]]
            if len(guilty) == len(others) > 2:
                # It counts calls.
                state.moving.update(change.key for each in found.values() for change in each)
                continue
            for name in guilty:
                await _report_write(campaigns[name], state, Trial(others[name]), found[name])
        return await state.read()


async def _report_write(
    campaign: Campaign, state: State, trial: Trial, found: list[Change]
) -> None:
    # A tool whose name alone made it a reader has claimed nothing.
    if not campaign.writes:
        value, found = await _smallest(campaign, state, trial, found)
        proof = proof_of(campaign, state, rules.READ_ONLY, _WRITES, value, found)
        campaign.run.proofs.append(proof)
    state.readers.pop(campaign.name, None)


async def hold_to_read_only(campaigns: list[Campaign], state: State, before: Snapshot) -> Snapshot:
    """Compare the state with `before`, from when these tools had not been called. Returns it."""
    if not (campaigns and state.visible):
        return before
    run, after = campaigns[0].run, await state.read()
    run.ledger.check(rules.READ_ONLY.id, "passed")
    found = _of_substance(state.changes(before, after))
    known = {proof.tool for proof in run.proofs if proof.fault.message == _WRITES}
    # A restart changes the state too. The others are each tested alone later.
    explained = any(c.losses or c.name in known for c in campaigns)
    suspects = [c for c in campaigns if not c.limited]
    if explained or not (found and suspects):
        return after
    with run.driver.uncounted():
        sources = sources_of(found)[:3]
        for source in sources:
            await state.find_movement(source)
            for campaign in suspects[:]:
                if keys := await _find_writing_call(campaign, state, source):
                    suspects.remove(campaign)
                    found = [change for change in found if change.key not in keys]
        if suspects and any(change.key not in state.moving for change in found):
            await state.rest(set(sources))
            found = [change for change in found if change.key not in state.moving]
            await _find_single_write(suspects, state, found, alone=len(campaigns) == 1)
        return await state.read()


async def _find_single_write(
    suspects: list[Campaign], state: State, found: list[Change], *, alone: bool
) -> None:
    if found and suspects[0].driver.restartable:
        suspects[0].driver.spoil()
    for campaign in suspects if found else ():
        again = await _once_more(campaign, state, campaign.answered()[:_SUSPECTS], found)
        if again or alone:
            seen = again or (campaign.inputs.start, found)
            proof = proof_of(campaign, state, rules.READ_ONLY, _WRITES, *seen)
            campaign.run.proofs.append(proof if again else flaky(proof))


def _distinct(trials: Iterable[Trial]) -> list[Trial]:
    return list({encode(trial.value): trial for trial in trials}.values())


async def _find_writing_call(campaign: Campaign, state: State, source: str) -> set[Key]:
    """Returns the places that it changes."""
    for trial in campaign.answered()[:_SUSPECTS]:
        if found := await _repeatable(campaign, state, trial.value, source):
            await _report_write(campaign, state, trial, found)
            return {change.key for change in found}
    return set()


async def _once_more(
    campaign: Campaign, state: State, trials: list[Trial], found: list[Change]
) -> tuple[Json, list[Change]] | None:
    """A change that cannot be made twice needs a new process, or another name."""
    keys = {change.key for change in found}
    for trial in trials:
        paths = [path for path in campaign.names.places if path != trial.path]
        for value in _distinct([trial, Trial(campaign.names.numbered(trial.value, paths))]):
            call = partial(campaign.driver.call, campaign.tool, value.value)
            again = await state.around(call, found[0].source)
            if again := [change for change in again if change.key in keys]:
                return value.value, again
    return None


async def check_own_result(campaign: Campaign) -> None:
    """A read-only tool whose result counts its own calls keeps something between them."""
    if not (campaign.works and campaign.sound and hint(campaign.tool, "idempotentHint")):
        return
    start, seen = campaign.inputs.start, []
    for turn in range(4):
        with campaign.driver.uncounted():
            reply = (await campaign.driver.call(campaign.tool, start)).reply
        seen.append({campaign.name: reply.text or compact(reply.structured)})
        if turn == 1 and seen[0] == seen[1]:
            return
    steps = [[c for c in changes(*pair) if c.gain == 1] for pair in pairwise(seen)]
    steady = [c for c in steps[0] if all(c.key in {each.key for each in step} for step in steps)]
    if steady := [c for c in _of_substance(steady) if not pattern(_OWN_COUNTERS).search(c.place)]:
        message = "The tool declares readOnlyHint and idempotentHint, but its result grows."
        evidence = f"{steady[0].place} goes up by 1 with each call"
        fault = Fault(rules.READ_ONLY, message, evidence, "own", "low")
        campaign.run.proofs.append(Proof(fault, campaign.name, start))


async def hold_to_idempotent(campaign: Campaign, state: State) -> None:
    if not (hint(campaign.tool, "idempotentHint") and state.visible and campaign.sound):
        return
    inputs = campaign.inputs
    for trial in _distinct([Trial(inputs.start), Trial(inputs.full)]):
        if not (await campaign.driver.call(campaign.tool, trial.value)).succeeded:
            continue
        campaign.run.ledger.check(rules.IDEMPOTENT.id, "passed")
        moved = await state.around(partial(campaign.driver.call, campaign.tool, trial.value))
        with campaign.driver.uncounted():
            for source in sources_of(_legible(state, _of_substance(moved))):
                if found := await _repeatable(campaign, state, trial.value, source):
                    message = "The tool declares idempotentHint, but each repeat changes the state."
                    proof = proof_of(campaign, state, rules.IDEMPOTENT, message, trial.value, found)
                    campaign.run.proofs.append(proof)
                    return


class RefusalWatch:
    """Reads the state after each call of a tool that writes, to see what a refused one left.

    Half of a call's work shows where all of it does, so only those `sources` are read, and only
    after so many `calls`.
    """

    def __init__(self, campaign: Campaign, state: State, sources: list[str], calls: int) -> None:
        self._sources = sources
        self._campaign = campaign
        self._state = state
        self._last: Snapshot = {}
        self._read_at = (0, 0)
        self._left = calls

    async def start(self) -> None:
        if self._state.visible and not self._campaign.limited:
            await self._read()
            self._campaign.observer = self._after

    async def _read(self) -> None:
        self._last = await self._state.read(*self._sources)
        self._read_at = self._campaign.driver.sent, self._campaign.driver.restarts

    async def _after(self, trial: Trial, outcome: Outcome) -> None:
        campaign, state, driver = self._campaign, self._state, self._campaign.driver
        self._left -= 1
        if self._left < 0 or state.size > _WATCHED_BYTES:
            campaign.observer = None
            return
        if outcome.fate != "replied":
            return
        # Replays of an earlier input may have come between.
        before = self._last if self._read_at == (driver.sent - 1, driver.restarts) else {}
        await self._read()
        if outcome.refused and before:
            campaign.run.ledger.check(rules.PARTIAL_EFFECT.id, "passed")
            found = _of_substance(state.changes(before, self._last))
            if found := _legible(state, _of_substance(found, _FAILURE_RECORDS)):
                with driver.uncounted():
                    await self._prove(trial, outcome, found)
                    await self._read()

    async def _prove(self, trial: Trial, outcome: Outcome, found: list[Change]) -> None:
        campaign, state, source = self._campaign, self._state, found[0].source
        await state.find_movement(source)
        keys = {change.key for change in found} - state.moving
        again = await _repeatable(campaign, state, trial.value, source) if keys else []
        seen = None
        if again := [change for change in again if change.key in keys]:
            seen = await _smallest(campaign, state, trial, again, refused=True)
        elif keys:
            await state.rest({source})
        if found := [change for change in found if change.key not in state.moving]:
            if not seen and campaign.driver.restartable:
                campaign.driver.spoil()
            repeatable = bool(seen)
            seen = seen or await _once_more(campaign, state, [trial], found)
            if seen and not repeatable and len(encode(seen[0])) > _SMALL_BYTES:
                single = Trial(seen[0], trial.valid)
                seen = await _smallest(campaign, state, single, seen[1], refused=True, once=True)
            message = (
                f"The call changed the state, though it was refused: {outcome.reply.text[:200]}"
            )
            proof = proof_of(
                campaign, state, rules.PARTIAL_EFFECT, message, *seen or (trial.value, found)
            )
            campaign.run.proofs.append(proof if seen else flaky(proof))
            campaign.observer = None
