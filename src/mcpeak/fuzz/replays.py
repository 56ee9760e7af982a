"""Following up a sighting: replay it, shrink it, and keep what kills from being sent again."""

from __future__ import annotations

import contextlib
from typing import TYPE_CHECKING

from msgspec.structs import replace

from mcpeak.fuzz import rules
from mcpeak.fuzz.driver import ServerGone
from mcpeak.fuzz.obstacles import obstacle_in
from mcpeak.fuzz.proofs import Proof
from mcpeak.fuzz.refusals import FROM_LOG, needs_log
from mcpeak.fuzz.stalls import Call
from mcpeak.fuzz.trials import Fault, Outcome, Trial
from mcpeak.options.settings import Severity
from mcpeak.probing.obstacles import NETWORK, PROGRAM
from mcpeak.probing.policy import hint
from mcpeak.report.findings import Rule
from mcpeak.schema.editing import leaves
from mcpeak.values import Json, encode

if TYPE_CHECKING:
    from mcpeak.fuzz.campaign import Campaign

Sighting = tuple[Fault, Outcome]

# How often shrinking may end the server, or wait for it in vain.
_RESTARTS = {rules.CRASH: 6, rules.HANG: 3, rules.UNBOUNDED: 0}
_STALLS = (rules.HANG, rules.UNBOUNDED)
# An endless loop may also end when it runs out of memory.
_ENDINGS = (*_STALLS, rules.CRASH, rules.INTERNAL_ERROR)
_BORDERLINE = range(13, 48)
_LOGS_READ = 40
_MOST_FAULTS = 12
_SHRINK_CALLS = 250
_SHRINK_SECONDS = 10
_BREAKING = (rules.CRASH, rules.HANG, rules.STDOUT, rules.INVALID_JSON)


class Replays:
    """`troubles` counts the calls that got no reply or made noise."""

    def __init__(self, campaign: Campaign) -> None:
        self.troubles = 0
        self._campaign = campaign
        self._driver = campaign.driver
        self._run = campaign.run
        self._seen: set[tuple[str, str]] = set()
        self._logs_read = 0

    async def follow(
        self, trial: Trial, outcome: Outcome, faults: list[Fault], batch: list[Trial]
    ) -> None:
        campaign = self._campaign
        lost = outcome.fate not in ("replied", "undelivered")
        self.troubles += outcome.fate != "replied" or bool(outcome.noise)
        smallest = trial.value
        with self._driver.uncounted():
            if faults and needs_log(outcome.reply) and not campaign.limited:
                if self._logs_read >= _LOGS_READ:
                    return
                self._logs_read += 1
                again = await self._replay(trial, campaign.patience, logged=True)
                if explained := campaign.oracle.faults(trial, again):
                    outcome, faults = again, explained
            if faults and (obstacle := self._excuse(trial, outcome)):
                campaign.note_obstacle(obstacle)
                faults = []
            for fault in faults:
                if self._is_new(fault, trial):
                    smallest = await self._prove(trial, fault, outcome, batch)
        if lost:
            campaign.losses += 1
            campaign.trusts_input |= not trial.valid
            harmless = (t.value for t, each in campaign.history if each.fate == "replied")
            if trial.valid:
                campaign.blacklist.add(trial.value, smallest, harmless)

    def _excuse(self, trial: Trial, outcome: Outcome) -> str:
        """What the tool lacks, where that is the likely cause and no fault of its own."""
        campaign, isolated = self._campaign, self._run.subject.policy.isolated
        if outcome.fate == "silent":
            reaches_out = hint(campaign.tool, "openWorldHint") is not False
            may_wait = isolated and reaches_out and not campaign.works
            return NETWORK if campaign.is_retrying(outcome) or may_wait else ""
        obstacle = obstacle_in(outcome, None if campaign.obstacle else trial.value)
        if campaign.works:
            return obstacle if isolated and obstacle == NETWORK else ""
        if outcome.denied:
            return obstacle or NETWORK
        opening = campaign.obstacle or len(campaign.history) == 1
        return obstacle if opening and (isolated or obstacle == PROGRAM) else ""

    def _is_new(self, fault: Fault, trial: Trial) -> bool:
        # However a tool stumbles over invalid input, the one cause is that it does not check it.
        key = fault.identity if trial.valid else (fault.rule.id, f"invalid {fault.grade}")
        if fault.rule is rules.HANG and trial.valid:
            key = fault.rule.id, str(trial.path[:1] if self._seen else ())
            key = key if trial.path or not self._has(rules.HANG.id) else fault.identity
        if key in self._seen or len(self._seen) >= _MOST_FAULTS:
            return False
        if not trial.valid and fault.identity in self._seen:
            return False
        self._seen.add(key)
        return True

    def _has(self, rule_id: str) -> bool:
        return any(seen == rule_id for seen, _ in self._seen)

    async def _prove(
        self, trial: Trial, fault: Fault, outcome: Outcome, batch: list[Trial]
    ) -> Json:
        """Record the fault, or what a replay makes of it. Returns the smallest input."""
        proof = self._proof(trial, fault, outcome)
        self._run.proofs.append(proof)
        if not self._campaign.may_call:
            proof.fault = _noted(fault, "No call was left for a replay.")
            return trial.value
        try:
            found = await self._smallest(trial, fault)
            if found and fault.rule in _STALLS:
                await self._confirm_stall(proof, trial, found.value)
                return found.value
        except ServerGone:
            proof.fault = _noted(fault, "The server could not be reached for a replay.")
            raise
        self._run.proofs[:] = [each for each in self._run.proofs if each is not proof]
        if found:
            self._run.proofs.append(found)
            return found.value
        if fault.rule is rules.STDOUT:
            self._run.late_noise = fault.evidence
        elif fault.rule is rules.CRASH and not self._campaign.limited:
            self._driver.unexplained.append(outcome)
        else:
            self._run.proofs.append(await self._in_context(proof, trial, batch))
        return trial.value

    async def _confirm_stall(self, proof: Proof, trial: Trial, smallest: Json) -> None:
        """`proof` keeps its place among the findings until the whole timeout has passed."""
        campaign, proofs = self._campaign, self._run.proofs
        values = [smallest] if smallest == trial.value else [smallest, trial.value]

        async def with_whole_timeout(call: Call) -> None:
            found: list[Proof] = []
            for value in values if campaign.may_call else ():
                again, outcome = replace(trial, value=value), await call(campaign.tool, value)
                faults = [f for f in campaign.oracle.faults(again, outcome) if f.rule in _ENDINGS]
                if found := [self._proof(again, fault, outcome) for fault in faults]:
                    break
            else:
                # It was only slow.
                self._seen = {seen for seen in self._seen if seen[0] != proof.fault.rule.id}
                found = [flaky(proof)] if campaign.limited else []
            at = next(at for at, each in enumerate(proofs) if each is proof)
            proofs[at : at + 1] = found

        if campaign.limited:
            await with_whole_timeout(self._driver.call)
        else:
            start = campaign.inputs.start
            control = start if campaign.works and start not in values else None
            await self._run.stalls.confirm(
                with_whole_timeout, suspect=campaign.works, control=control
            )

    async def _smallest(self, trial: Trial, fault: Fault) -> Proof | None:
        campaign = self._campaign
        stalls = fault.rule in _STALLS
        if fault.rule in _RESTARTS and not campaign.limited:
            self._driver.keep_spare()
        # A stall is confirmed last, so that only one call has to wait for the whole timeout.
        last = None if stalls else await self._shows(trial, fault, campaign.patience)
        if not (stalls or last):
            return None

        async def still_fails(value: Json) -> bool:
            nonlocal last
            if not campaign.may_call or (
                stalls and (campaign.limited or _borderline(value, trial))
            ):
                return False
            seen = await self._shows(replace(trial, value=value), fault, campaign.patience)
            last = seen or last
            return seen is not None

        calls = min(_SHRINK_CALLS, int(_SHRINK_SECONDS / max(campaign.seconds, 1e-3)) or 30)
        if fault.rule is rules.COERCION:
            # Some SDKs give every tool one of these.
            calls = min(calls, 2)
        budget = calls if len(encode(trial.value)) < 100_000 else min(calls, 80)
        value = await campaign.shrink(trial, still_fails, budget, _RESTARTS.get(fault.rule, 50))
        if stalls:
            return Proof(fault, campaign.name, value)
        return self._proof(replace(trial, value=value), *last) if last else None

    async def _shows(self, trial: Trial, fault: Fault, patience: float) -> Sighting | None:
        if not self._campaign.may_call:
            return None
        unread = self._campaign.limited and fault.rule is rules.INTERNAL_ERROR
        logged = unread or FROM_LOG in fault.evidence
        outcome = await self._replay(trial, patience, logged=logged)
        if outcome.fate == "replied" and fault.rule in (rules.STDOUT, rules.CRASH):
            after = await self._driver.aftermath()
            outcome = replace(after, noise=outcome.noise + after.noise) if after else outcome
        elif outcome.fate not in ("replied", "undelivered") and fault.rule in _RESTARTS:
            await self._driver.client()
            self._driver.keep_spare()
        for found in self._campaign.oracle.faults(trial, outcome):
            learnt_more = self._campaign.limited and logged and not fault.key
            if found.identity == fault.identity or (learnt_more and needs_log(outcome.reply)):
                return found, outcome
        return None

    async def _replay(self, trial: Trial, patience: float, *, logged: bool = False) -> Outcome:
        campaign = self._campaign

        async def send(value: Json) -> Outcome:
            if logged:
                return await self._driver.logged(campaign.tool, value, patience)
            return await self._driver.call(campaign.tool, value, patience)

        outcome = await send(trial.value)
        if outcome.refused and campaign.names.is_taken(outcome):
            outcome = await send(campaign.names.fresh(trial.value))
        return outcome

    async def _in_context(self, proof: Proof, trial: Trial, batch: list[Trial]) -> Proof:
        """A fault that its input alone does not show may need the calls around or before it."""
        campaign, fault = self._campaign, proof.fault
        if campaign.limited:
            return flaky(proof)
        if len(batch) > 1:
            sent = [(campaign.tool, each.value) for each in batch]
            pairs = zip(batch, await self._driver.send(sent, campaign.patience), strict=True)
            hit = [t for t, each in pairs if _among(fault, campaign.oracle.faults(t, each))]
            alone = [await self._shows(each, fault, campaign.patience) for each in batch[:20]]
            if hit and not any(alone):
                return replace(proof, fault=_noted(fault, "It happens only when calls overlap."))
        if self._driver.restartable:
            self._driver.spoil()
            for earlier, before in campaign.history:
                if earlier is trial:
                    if await self._shows(trial, fault, campaign.patience):
                        return replace(proof, fault=_noted(fault, "It depends on earlier calls."))
                    break
                if before.fate == "replied":
                    await self._replay(earlier, campaign.patience)
        return flaky(proof)

    async def follow_overlap(
        self, batch: list[Trial], outcomes: list[Outcome], *more: Rule
    ) -> None:
        """Calls in flight together went wrong, and none of them does when it is sent alone."""
        campaign = self._campaign
        sent, kinds = [(campaign.tool, trial.value) for trial in batch], (*_BREAKING, *more)
        for trial, outcome in zip(batch, outcomes, strict=True):
            for fault in campaign.oracle.faults(trial, outcome):
                if fault.rule is rules.STDOUT:
                    self._run.late_noise = fault.evidence
                elif fault.rule in kinds:
                    proof = Proof(fault, campaign.name, needs=self._run.needs(campaign.name, None))
                    with contextlib.suppress(ServerGone):
                        again = zip(batch, await self._driver.send(sent), strict=True)
                        if any(_among(fault, campaign.oracle.faults(*pair)) for pair in again):
                            note = "It happens only when calls overlap."
                            self._run.proofs.append(replace(proof, fault=_noted(fault, note)))
                        elif fault.rule is rules.CRASH:
                            self._driver.unexplained.append(outcome)
                        elif fault.rule is not rules.HANG:
                            self._run.proofs.append(flaky(proof))
                    return

    def _proof(self, trial: Trial, fault: Fault, outcome: Outcome) -> Proof:
        name = self._campaign.name
        if fault.rule is rules.HANG:
            fault = replace(fault, key=str(trial.path[:1]))
        log = outcome.log if outcome.fate == "died" else ""
        # These are confirmed on a new process, and invalid input needs no state to be accepted.
        by_itself = fault.rule in _RESTARTS or not trial.valid
        needs = (self._run.sources if by_itself else self._run.needs)(name, trial.value)
        return Proof(fault, name, trial.value, trial.valid, log, needs)

    async def shows_again(self, proof: Proof) -> bool:
        with self._driver.uncounted():
            trial = Trial(proof.value, proof.valid)
            return await self._shows(trial, proof.fault, self._campaign.patience) is not None


def _borderline(value: Json, found: Trial) -> bool:
    """At these sizes exponential work takes about a timeout, so the verdict would be chance."""
    new = {leaf for _, leaf in leaves(value)} - {leaf for _, leaf in leaves(found.value)}
    sizes = (len(leaf) if isinstance(leaf, str) else leaf or 0 for leaf in new)
    return any(size in _BORDERLINE for size in sizes)


def _among(fault: Fault, faults: list[Fault]) -> bool:
    return any(each.identity == fault.identity for each in faults)


def _noted(fault: Fault, note: str) -> Fault:
    return replace(fault, message=f"{fault.message} {note}")


def flaky(proof: Proof) -> Proof:
    fault = proof.fault
    message = f"{fault.message} A replay did not show it again ({fault.rule.id})."
    grade: Severity = "medium" if fault.rule in _BREAKING else "low"
    return replace(proof, fault=Fault(rules.FLAKY, message, fault.evidence, fault.rule.id, grade))
