"""The run of one tool: vary its input, follow up what goes wrong, and know when to stop."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterator
from itertools import islice
from math import inf

from mcpeak.fuzz import plans, rules
from mcpeak.fuzz.batches import try_all
from mcpeak.fuzz.names import Names
from mcpeak.fuzz.openings import Opening
from mcpeak.fuzz.oracle import Oracle
from mcpeak.fuzz.refusals import RefusalOracle
from mcpeak.fuzz.replays import Replays
from mcpeak.fuzz.run import Run
from mcpeak.fuzz.successes import SuccessOracle
from mcpeak.fuzz.traits import Blacklist
from mcpeak.fuzz.trials import Outcome, Trial, bare
from mcpeak.options.fuzz import EXAMPLES
from mcpeak.probing.obstacles import NETWORK, RENEWALS, THROTTLED
from mcpeak.probing.pacing import paced, waits
from mcpeak.probing.policy import hint
from mcpeak.probing.subject import input_schema
from mcpeak.schema.inputs import Inputs
from mcpeak.schema.shrinking import shrink
from mcpeak.schema.validation import SchemaError, Validator
from mcpeak.values import Json, JsonObject, encode

Observer = Callable[[Trial, Outcome], Awaitable[None]]

_SLOW_SECONDS = 0.5
_SLOW_EXAMPLES = 12
_SECONDS_IN_VAIN = 8
_PATIENCE_WHEN_HOPELESS = 1.0
_HANDFUL = 4
# What comes before a connection can still be tested, and all of a server's tools share this many.
_CALLS_WHEN_CUT_OFF = 200
_RECENT = 20
_MOST_LOSSES = 6
_ACCIDENTS = 3
_STALLS_AT_FIRST = 2
_HISTORY = 400


class Campaign:
    """The constructor raises SchemaError. `history` holds the first inputs and their fates."""

    def __init__(self, run: Run, tool: JsonObject) -> None:
        self.run = run
        self.driver = run.driver
        self.tool = tool
        self.name: str = tool["name"]
        self.writes = not hint(tool, "readOnlyHint")
        self.limited = run.subject.policy.allowance(tool) < inf
        self.schema = input_schema(tool)
        self.waits = waits(tool)
        self.paced = paced(self.schema, self.waits)
        self.validator = Validator(self.schema)
        self.oracle = Oracle(
            SuccessOracle(
                tool,
                self.validator,
                self._output_validator(),
                run.options.max_result_tokens,
                run.known,
            ),
            RefusalOracle(tool, run.is_public),
        )
        self.inputs = Inputs(self.paced, run.subject.fixtures.get(self.name))
        self.opening = Opening(self)
        self.blacklist = Blacklist(
            name for name in self.inputs.full if name not in self.inputs.start
        )
        self.replays = Replays(self)
        self.names = Names(self.validator, run.numbers)
        self.history: list[tuple[Trial, Outcome]] = []
        self.works = False
        self.obstacle = ""
        self.seconds = inf
        self.losses = 0
        self.denials = 0
        self.shrugs_off_denials = False
        self.throttled = False
        self.trusts_input = False
        self.observer: Observer | None = None
        self._renewed = False

    def _output_validator(self) -> Validator | None:
        if "outputSchema" not in self.tool or not self.run.structured_content:
            return None
        try:
            return Validator(self.tool["outputSchema"])
        except SchemaError as error:
            self.run.ledger.skip(f"its results went unchecked. {error.message}", tool=self.name)
            return None

    @property
    def patience(self) -> float:
        """How long to wait before a call counts as stalled, and gets the whole timeout once."""
        isolated = self.run.subject.policy.isolated
        if self.limited or (self.seconds == inf and not self.replays.troubles):
            return _PATIENCE_WHEN_HOPELESS if self.hopeless and isolated else inf
        return max(1.0, 10 * self.seconds) if self.seconds < inf else 1.0

    @property
    def slow(self) -> bool:
        return _SLOW_SECONDS < self.seconds < inf or self.drags

    @property
    def drags(self) -> bool:
        """Then it gets no test that takes many calls."""
        return self.driver.waiting.drags(self.name)

    @property
    def may_call(self) -> bool:
        spare = self.run.reserve if self.limited else 0
        return self.run.subject.policy.remaining(self.tool) > spare

    @property
    def sound(self) -> bool:
        """Whether the plain input may be sent again and again."""
        barred = self.blacklist.barred and self.blacklist.bars(self.inputs.start)
        return not (self.limited or barred or self.obstacle or self.exhausted)

    def is_retrying(self, stalled: Outcome) -> bool:
        """A denied connection explains a stall, unless the tool has answered promptly after one."""
        return stalled.denied and not self.shrugs_off_denials

    def note_obstacle(self, obstacle: str) -> None:
        if not self.works:
            self.obstacle = self.obstacle or obstacle
        way = "; --allow-host, --env and --sandbox-mount give it more"
        reason = f"it needs {self.obstacle or obstacle}" + way * self.run.subject.policy.isolated
        self.run.ledger.skip(reason, tool=self.name)

    @property
    def exhausted(self) -> bool:
        return self.losses >= _MOST_LOSSES or self.throttled

    def meet_rate_limit(self) -> None:
        """A new process has a new allowance. A limit that guards a real service is left alone."""
        guards_nothing = (
            self.run.subject.policy.isolated or hint(self.tool, "openWorldHint") is False
        )
        may_renew = guards_nothing and self.driver.restartable and self.run.renewals < RENEWALS
        if may_renew and not self._renewed:
            self._renewed = True
            self.run.renewals += 1
            self.driver.spoil()
        else:
            self.throttled = True
            self.run.ledger.skip(THROTTLED, tool=self.name)

    @property
    def has_replied(self) -> bool:
        return any(outcome.fate == "replied" for _, outcome in self.history)

    @property
    def hopeless(self) -> bool:
        """Tools that take no input share a time budget, as there may be dozens of slow ones."""
        if self.works:
            return False
        if self.losses and (self.obstacle or self._only_stalls):
            return True
        return self.denials > self._share + _HANDFUL or self.run.seconds_in_vain > _SECONDS_IN_VAIN

    @property
    def _share(self) -> int:
        """How many inputs it gets, if the sandbox cuts it off from its backend."""
        share = _CALLS_WHEN_CUT_OFF // max(1, len(self.run.subject.tools))
        return max(_HANDFUL, min(share, self.run.options.examples or EXAMPLES))

    @property
    def _only_stalls(self) -> bool:
        stalled = (outcome.fate in ("silent", "working") for _, outcome in self.history)
        return len(self.history) >= _STALLS_AT_FIRST and all(stalled)

    def answered(self) -> list[Trial]:
        """Each input that got a reply, once."""
        replied = (trial for trial, outcome in self.history if outcome.fate == "replied")
        distinct = list({encode(trial.value): trial for trial in replied}.values())
        return distinct[:_SLOW_EXAMPLES] if self.drags else distinct

    async def shrink(
        self,
        trial: Trial,
        still: Callable[[Json], Awaitable[bool]],
        budget: int,
        failures: int = 300,
    ) -> Json:
        """The smallest input for which `still` holds, as valid or invalid as the trial's."""
        driver, accidents = self.driver, 0

        async def still_fails(value: Json) -> bool:
            """Smaller input may meet another fault, and then each try costs a new process."""
            nonlocal accidents
            if accidents >= _ACCIDENTS:
                return False
            ended = driver.restarts + driver.spoilt
            fails = await still(value)
            accidents += not fails and driver.restarts + driver.spoilt > ended
            return fails

        schema = self.paced if trial.valid else self.schema
        return await shrink(
            schema, trial.value, still_fails, valid=trial.valid, budget=budget, failures=failures
        )

    async def explore(self, examples: int | None) -> None:
        sent = [trial.value for trial, _ in self.history[-_RECENT:]]
        if self.hopeless or (self.obstacle and self.slow):
            return
        if self.limited or self.obstacle:
            cut_off = self.obstacle == NETWORK and self.run.subject.policy.isolated
            most = self._share if cut_off else _HANDFUL
            await try_all(self, islice(plans.few(self.schema, self.inputs, sent), most))
            return
        if self.slow and examples is None:
            examples = _SLOW_EXAMPLES
            self._note_slowness()
        if not self.works:
            examples = examples or EXAMPLES
        seed = f"{self.run.options.seed}/{self.name}"
        trials = plans.plan(self.schema, self.inputs, examples, sent, seed, self.opening.takes_all)
        trials = plans.once_each(trials, sent) if self.slow else trials
        trials = self.names.renamed(trials) if self.writes else trials
        trials = self._while_there_is_time(trials)
        # Calls that may write go one at a time, or they would race.
        await try_all(self, trials, at_once=not self.writes)

    def _while_there_is_time(self, trials: Iterator[Trial]) -> Iterator[Trial]:
        for sent, trial in enumerate(trials):
            if sent >= _SLOW_EXAMPLES and self.drags:
                self._note_slowness()
                return
            yield trial

    def _note_slowness(self) -> None:
        self.run.ledger.skip(
            "it is slow, so it got only a few inputs; set --examples", tool=self.name
        )

    async def send_huge(self, size: int, fields: int) -> bool:
        """Returns whether the tool has a field for a string of that size, and took it well."""
        cases = islice(self.inputs.huge(size), fields if self.sound and not self.slow else 0)
        trials = [Trial(case.value, True, case.path) for case in cases]
        losses = self.losses
        await try_all(self, trials, patient=True)
        return bool(trials) and losses == self.losses

    async def judge(self, batch: list[Trial], outcomes: list[Outcome]) -> None:
        faults_of, room = self.oracle.faults, _HISTORY - len(self.history)
        self.history += islice(zip(batch, map(bare, outcomes), strict=True), max(0, room))
        self.denials += sum(outcome.denied for outcome in outcomes)
        if self.observer:
            await self.observer(batch[0], outcomes[0])
        for trial, outcome in zip(batch, outcomes, strict=True):
            faults = faults_of(trial, outcome)
            if faults or outcome.fate != "replied":
                await self.replays.follow(trial, outcome, faults, batch)

    def close(self) -> None:
        ledger = self.run.ledger
        if self.denials > 1 and not (self.works or self.obstacle):
            self.note_obstacle(NETWORK)
        is_explained = self.obstacle or self.throttled
        if not (self.has_replied or is_explained or self.run.has_proof(self.name)):
            ledger.skip("no call of it ended in time; raise --timeout", tool=self.name)
        elif self.losses >= _MOST_LOSSES:
            ledger.skip(
                "so many inputs ended or stalled the server that the rest were left out",
                tool=self.name,
            )
        elif not is_explained and all(outcome.refused for _, outcome in self.history):
            reason = "it refused every input; put one that works in mcpeak.fixtures.json"
            ledger.skip(reason, tool=self.name)
        if "outputSchema" in self.tool and self.works:
            ledger.check(rules.OUTPUT_SCHEMA.id, "passed")
        if any(not trial.valid for trial, _ in self.history):
            ledger.check(rules.ACCEPTS_INVALID.id, "passed")
            ledger.check(rules.COERCION.id, "passed")
