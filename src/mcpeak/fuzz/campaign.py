"""The run of one tool: find an input that works, vary it, and follow up what goes wrong."""

from __future__ import annotations

import time
from collections.abc import Awaitable, Callable
from itertools import islice
from math import inf

from mcpeak.fuzz import plans, rules
from mcpeak.fuzz.batches import try_all
from mcpeak.fuzz.forms import forms_of
from mcpeak.fuzz.known import described, fields_of, suggestions
from mcpeak.fuzz.names import Names
from mcpeak.fuzz.obstacles import obstacle_in
from mcpeak.fuzz.openings import Climb
from mcpeak.fuzz.oracle import Oracle
from mcpeak.fuzz.pacing import paced, waits
from mcpeak.fuzz.refusals import RefusalOracle
from mcpeak.fuzz.replays import Replays
from mcpeak.fuzz.run import Run
from mcpeak.fuzz.successes import SuccessOracle
from mcpeak.fuzz.traits import Blacklist
from mcpeak.fuzz.trials import Outcome, Trial, bare
from mcpeak.options.fuzz import EXAMPLES
from mcpeak.probing.policy import hint
from mcpeak.probing.subject import input_schema
from mcpeak.schema.editing import leaves, value_at
from mcpeak.schema.inputs import Inputs
from mcpeak.schema.ranges import is_number
from mcpeak.schema.validation import SchemaError, Validator
from mcpeak.values import Json, JsonObject, as_text, encode

Observer = Callable[[Trial, Outcome], Awaitable[None]]

_SHORT_WAIT = 0.002
_SLOW_SECONDS = 0.5
_SLOW_EXAMPLES = 12
_SECONDS_IN_VAIN = 8
_PATIENCE_WHEN_HOPELESS = 1.0
_HANDFUL = 4
_OPENINGS = 20
_MOST_LOSSES = 6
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
        self.waits = waits(tool, _SHORT_WAIT)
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
        self._chosen: dict[str, list[Json]] = {}
        self.inputs = self._inputs(known=False)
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
        self.trusts_input = False
        self.observer: Observer | None = None
        self._together = False

    def _output_validator(self) -> Validator | None:
        if "outputSchema" not in self.tool or not self.run.structured_content:
            return None
        try:
            return Validator(self.tool["outputSchema"])
        except SchemaError as error:
            self.run.ledger.skip(f"its results went unchecked. {error.message}", tool=self.name)
            return None

    def _inputs(self, base: Json = None, *, known: bool = True, refusal: str = "") -> Inputs:
        values: dict[str, list[Json]] = {}
        takes_ids = self.run.subject.policy.may_take_ids(self.tool)
        for name, field in fields_of(self.schema).items() if known else ():
            offered = suggestions(name, field, refusal) if refusal else []
            seen = [*offered, *self.run.known.for_field(name)] if takes_ids else []
            ours = [each for each in seen if each not in ("example", "")]
            ours += described(name, field, writes=self.writes) + forms_of(name, field)
            values[name] = [*self._chosen.get(name, ()), *ours]
        base = base or self.run.subject.fixtures.get(self.name)
        if not known or base or any(values.values()):
            return Inputs(self.paced, base, values)
        return self.inputs

    @property
    def patience(self) -> float:
        """How long to wait before a call counts as stalled, and gets the whole timeout once."""
        isolated = self.run.subject.policy.isolated
        if self.limited or (self.seconds == inf and not self.replays.troubles):
            return _PATIENCE_WHEN_HOPELESS if self.hopeless and isolated else inf
        return max(1.0, 10 * self.seconds) if self.seconds < inf else 1.0

    @property
    def slow(self) -> bool:
        return _SLOW_SECONDS < self.seconds < inf

    @property
    def may_call(self) -> bool:
        spare = self.run.reserve if self.limited else 0
        return self.run.subject.policy.remaining(self.tool) > spare

    @property
    def sound(self) -> bool:
        """Whether the plain input may be sent again and again."""
        barred = self.blacklist.barred and self.blacklist.bars(self.inputs.start)
        return not (self.limited or barred or self.obstacle or self.exhausted)

    async def open(self) -> None:
        """Look for an input that the tool takes: the edges of one that it refuses prove little."""
        plain, self.inputs = self.inputs, self._inputs()
        outcome = await self._open_with(self.inputs.start)
        if outcome and not self.obstacle and len(self.history) == 1:
            self.obstacle = obstacle_in(outcome, self.inputs.start)
        if self.works and self.slow and not (self.waits or self.limited):
            await self._shorten_waits()
        if self.obstacle:
            self.works = False
            self.note_obstacle(self.obstacle)
        elif outcome and outcome.refused and not self.limited:
            await self._search(plain.start, outcome.reply.text[:600])
        shapes = {slot.path: slot.shape for slot in reversed(self.inputs.slots)}
        self.names.find_places(self.inputs.start, shapes)
        self.oracle.successes.shapes = shapes
        self.oracle.successes.cluttered = self.writes or self.run.written
        self.oracle.refusals.shapes = shapes if self.works else {}
        if self.works and self.sound:
            await self._learn_habits()

    async def _shorten_waits(self) -> None:
        if found := waits(self.tool, _SHORT_WAIT, slow=True):
            self.waits, self.paced = found, paced(self.schema, found)
            self.inputs = self._inputs(self.inputs.start | found)
            await self._open_with(self.inputs.start)

    async def _search(self, plain: Json, refusal: str) -> None:
        advised = self._inputs(refusal=refusal)
        tried = {encode(self.inputs.start)}
        most = min(_OPENINGS, (self.run.options.examples or EXAMPLES) // 4)

        async def send(value: Json) -> Outcome | None:
            if self.works or self.hopeless or encode(value) in tried:
                return None
            tried.add(encode(value))
            outcome = await self._open_with(value)
            if self.works:
                self.inputs = self._inputs(value, refusal=refusal)
            return outcome

        for value in (advised.start, plain, advised.full)[:most]:
            await send(value)
        groups = self.run.known.groups() if self.run.subject.policy.may_take_ids(self.tool) else []
        climb = Climb(self.inputs, groups, as_text(self.tool.get("description")))
        await climb.run(send, refusal, 2 * most)
        if climb.chosen:
            self._chosen |= climb.chosen
            self.inputs = advised = self._inputs(climb.value, refusal=refusal)
        edges = (case for case in advised.edges() if case.path)
        usual = (case.value for case in edges if _is_usual(value_at(case.value, case.path)))
        for value in islice(usual, 0 if self.works else most):
            await send(value)

    def note_obstacle(self, obstacle: str) -> None:
        if not self.works:
            self.obstacle = self.obstacle or obstacle
        way = "; --allow-host, --env and --sandbox-mount give it more"
        reason = f"it needs {self.obstacle or obstacle}" + way * self.run.subject.policy.isolated
        self.run.ledger.skip(reason, tool=self.name)

    @property
    def exhausted(self) -> bool:
        return self.losses >= _MOST_LOSSES

    @property
    def hopeless(self) -> bool:
        """Tools that take no input share a time budget, as there may be dozens of slow ones."""
        return not self.works and self.run.seconds_in_vain > _SECONDS_IN_VAIN

    async def widest(self) -> Json:
        """For a tool that lists or searches, an input that works and shows the most."""
        value = plans.widest(self.inputs)
        if self.sound and value != self.inputs.start:
            outcome = await self._open_with(value)
            if outcome and outcome.succeeded:
                return value
        return self.inputs.start

    async def _open_with(self, value: Json) -> Outcome | None:
        started = time.monotonic()
        outcomes = await try_all(self, [Trial(value)])
        if outcomes and outcomes[0].fate == "replied":
            self.seconds = min(self.seconds, time.monotonic() - started)
            self.oracle.quick.update(leaves(value))
            self.works = self.works or outcomes[0].succeeded
            if outcomes[0].succeeded:
                reply = outcomes[0].reply
                self.run.learn(self.name, reply.text, reply.structured)
        return outcomes[0] if outcomes else None

    async def _learn_habits(self) -> None:
        if self.writes or self.seconds > _SLOW_SECONDS:
            again = await self._open_with(self.inputs.start)
            # A tool that creates something refuses the same name twice.
            for path in self.names.places[:3] if self.writes and again and again.refused else ():
                assert again
                fresh = await self._open_with(self.names.numbered(self.inputs.start, [path]))
                if fresh and fresh.succeeded:
                    self.names.note_unique(path, again)
                    break
        if self.inputs.full != self.inputs.start:
            full = await self._open_with(self.names.fresh(self.inputs.full))
            self._together = bool(full and full.succeeded)

    async def explore(self, examples: int | None) -> None:
        sent = [trial.value for trial, _ in self.history[-_OPENINGS:]]
        if self.hopeless or (self.obstacle and (self.losses or self.slow)):
            return
        if self.limited or self.obstacle:
            await try_all(self, islice(plans.few(self.schema, self.inputs, sent), _HANDFUL))
            return
        if self.slow and examples is None:
            examples = _SLOW_EXAMPLES
            reason = f"it is slow, so it got only {examples} inputs; set --examples"
            self.run.ledger.skip(reason, tool=self.name)
        if not self.works:
            examples = examples or EXAMPLES
        seed = f"{self.run.options.seed}/{self.name}"
        trials = plans.plan(self.schema, self.inputs, examples, sent, seed, self._together)
        trials = plans.once_each(trials, sent) if self.slow else trials
        trials = self.names.renamed(trials) if self.writes else trials
        # Calls that may write go one at a time, or they would race.
        await try_all(self, trials, at_once=not self.writes)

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
        if self.observer:
            await self.observer(batch[0], outcomes[0])
        for trial, outcome in zip(batch, outcomes, strict=True):
            faults = faults_of(trial, outcome)
            if faults or outcome.fate != "replied":
                await self.replays.follow(trial, outcome, faults, batch)

    def close(self) -> None:
        ledger = self.run.ledger
        if self.exhausted:
            ledger.skip(
                "so many inputs ended or stalled the server that the rest were left out",
                tool=self.name,
            )
        elif not self.obstacle and all(outcome.refused for _, outcome in self.history):
            reason = "it refused every input; put one that works in mcpeak.fixtures.json"
            ledger.skip(reason, tool=self.name)
        if "outputSchema" in self.tool and self.works:
            ledger.check(rules.OUTPUT_SCHEMA.id, "passed")
        if any(not trial.valid for trial, _ in self.history):
            ledger.check(rules.ACCEPTS_INVALID.id, "passed")
            ledger.check(rules.COERCION.id, "passed")


def _is_usual(value: Json) -> bool:
    if isinstance(value, str):
        return 0 < len(value) < 40 and value.isascii() and value[0].isalnum() and "'" not in value
    return 0 < value <= 100 if is_number(value) else value is not None and value != []
