"""The run of one tool: find an input that works, vary it, and follow up what goes wrong."""

from __future__ import annotations

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Iterator
from functools import partial
from itertools import chain, islice, repeat
from math import inf
from typing import Any

from msgspec.structs import replace

from mcpeak.fuzz import plans, rules, usage
from mcpeak.fuzz.known import described, fields_of, suggestions
from mcpeak.fuzz.obstacles import obstacle_in
from mcpeak.fuzz.oracle import LARGE_NUMBER, Oracle
from mcpeak.fuzz.pacing import paced, waits
from mcpeak.fuzz.refusals import RefusalOracle
from mcpeak.fuzz.replays import Replays
from mcpeak.fuzz.run import Run
from mcpeak.fuzz.signs import outline
from mcpeak.fuzz.successes import SuccessOracle
from mcpeak.fuzz.traits import Blacklist
from mcpeak.fuzz.trials import Outcome, Trial
from mcpeak.options.fuzz import EXAMPLES
from mcpeak.probing.policy import hint
from mcpeak.probing.subject import input_schema
from mcpeak.schema.editing import leaves, replaced, value_at
from mcpeak.schema.inputs import Inputs
from mcpeak.schema.kinds import Kind, words_of
from mcpeak.schema.ranges import is_number
from mcpeak.schema.validation import SchemaError, Validator
from mcpeak.tasks import all_or_none
from mcpeak.values import Json, JsonObject, JsonPath, as_object, encode

Observer = Callable[[Trial, Outcome], Awaitable[None]]

_SHORT_WAIT = 0.002
_SLOW_SECONDS = 0.5
_SLOW_EXAMPLES = 12
_QUICK_SECONDS = 0.1
_SECONDS_IN_VAIN = 8
_PATIENCE_WHEN_HOPELESS = 1.0
_HANDFUL = 4
_OPENINGS = 20
_MOST_LOSSES = 6
_HISTORY = 400
_AMOUNTS = frozenset("count n size length times repeat width height depth rows steps".split())


class Campaign:
    """The constructor raises SchemaError. `history` holds the first inputs and their outcomes."""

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
                tool, self.validator, self._output_validator(), run.options.max_result_tokens
            ),
            RefusalOracle(tool, run.is_public),
        )
        self.inputs = self._inputs(known=False)
        self.blacklist = Blacklist(
            name for name in self.inputs.full if name not in self.inputs.start
        )
        self.replays = Replays(self)
        self.history: list[tuple[Trial, Outcome]] = []
        self.works = False
        self.obstacle = ""
        self.seconds = inf
        self.losses = 0
        self.trusts_input = False
        self.observer: Observer | None = None
        self._together = False
        self._unique: JsonPath | None = None
        self._taken = ""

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
            values[name] = [*ours, *described(name, field, writes=self.writes)]
        base = base or self.run.subject.fixtures.get(self.name)
        if not known or base or any(values.values()):
            return Inputs(self.paced, base, values)
        return self.inputs

    @property
    def patience(self) -> float:
        """How long to wait before a call counts as stalled, and gets the whole timeout once."""
        isolated = self.run.subject.policy.isolated
        if self.limited or (self.seconds == inf and not self.replays.troubles):
            return _PATIENCE_WHEN_HOPELESS if self._is_hopeless() and isolated else inf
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
        return not (self.limited or barred or self.obstacle) and self.losses < _MOST_LOSSES

    async def open(self) -> None:
        """Look for an input that the tool takes: the edges of one that it refuses prove little."""
        plain, self.inputs = self.inputs, self._inputs()
        outcome = await self._open_with(self.inputs.start)
        if outcome and not self.obstacle and len(self.history) == 1:
            self.obstacle = obstacle_in(outcome, self.inputs.start)
        if self.obstacle:
            self.works = False
            self.note_obstacle(self.obstacle)
        elif outcome and outcome.refused and not self.limited:
            advised = self._inputs(refusal=outcome.reply.text[:600])
            edges = (case for case in advised.edges() if case.path)
            usual = (c.value for c in edges if _is_usual(value_at(c.value, c.path)))
            others = chain([advised.start, plain.start, advised.full], usual)
            tried = {encode(self.inputs.start)}
            for value in islice(others, min(_OPENINGS, (self.run.options.examples or 100) // 4)):
                if encode(value) not in tried and not self._is_hopeless():
                    tried.add(encode(value))
                    await self._open_with(value)
                    if self.works:
                        self.inputs = self._inputs(value, refusal=outcome.reply.text[:600])
                        break
        shapes = {slot.path: slot.shape for slot in reversed(self.inputs.slots)}
        self.oracle.successes.shapes = shapes
        self.oracle.successes.cluttered = self.writes or self.run.written
        self.oracle.refusals.shapes = shapes if self.works else {}
        if self.works and self.sound:
            await self._learn_habits()

    def note_obstacle(self, obstacle: str) -> None:
        if not self.works:
            self.obstacle = self.obstacle or obstacle
        way = "; --allow-host, --env and --sandbox-mount give it more"
        reason = f"it needs {self.obstacle or obstacle}" + way * self.run.subject.policy.isolated
        self.run.ledger.skip(reason, tool=self.name)

    def _is_hopeless(self) -> bool:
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
        outcomes = await self.try_all([Trial(value)])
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
            for path in self.free_text()[:3] if self.writes and again and again.refused else ():
                assert again
                fresh = await self._open_with(self.numbered(self.inputs.start, [path]))
                if fresh and fresh.succeeded:
                    self._unique, self._taken = path, outline(again.reply.text)[:12]
                    break
        if self.inputs.full != self.inputs.start:
            full = await self._open_with(self.fresh(self.inputs.full))
            self._together = bool(full and full.succeeded)

    def free_text(self) -> list[JsonPath]:
        """The places in the plain input where a name of ours may stand."""
        shapes = self.oracle.successes.shapes
        return [
            path
            for path, leaf in leaves(self.inputs.start)
            if isinstance(leaf, str)
            and (shape := shapes.get(path))
            and shape.enum is None
            and shape.kind in (Kind.TEXT, Kind.PATH, Kind.URL, Kind.EMAIL)
            and self.validator.is_valid(self.numbered(self.inputs.start, [path], 1))
        ]

    def numbered(self, value: Json, paths: Iterable[JsonPath], number: int = 0) -> Json:
        """`value` with a number that no earlier call has had in each of those strings."""
        number = number or next(self.run.numbers)
        for path in paths:
            head, at, host = value_at(value, path).partition("@")
            slash = "/" * ("://" in head)
            value = replaced(value, path, f"{head}{slash}{number:04}{at}{host}")
        return value

    def fresh(self, value: Json) -> Json:
        """`value` under a new name, where the tool takes each name once."""
        if self._unique and isinstance(dict(leaves(value)).get(self._unique), str):
            renamed = self.numbered(value, [self._unique])
            return (
                renamed
                if self.validator.is_valid(renamed) == self.validator.is_valid(value)
                else value
            )
        return value

    def is_taken(self, outcome: Outcome) -> bool:
        return bool(self._unique) and outline(outcome.reply.text)[:12] == self._taken

    async def explore(self, examples: int | None) -> None:
        sent = [trial.value for trial, _ in self.history[-_OPENINGS:]]
        if self._is_hopeless() or (self.obstacle and (self.losses or self.slow)):
            return
        if self.limited or self.obstacle:
            await self.try_all(islice(plans.few(self.schema, self.inputs, sent), _HANDFUL))
            return
        if self.slow and not self.waits and examples is None:
            examples = _SLOW_EXAMPLES
            reason = f"it is slow, so it got only {examples} inputs; set --examples"
            self.run.ledger.skip(reason, tool=self.name)
        if not self.works:
            examples = examples or EXAMPLES
        seed = f"{self.run.options.seed}/{self.name}"
        trials = plans.plan(self.schema, self.inputs, examples, sent, seed, self._together)
        if self._unique:
            trials = (
                t if t.path == self._unique else replace(t, value=self.fresh(t.value))
                for t in trials
            )
        # Calls that may write go one at a time, or they would race.
        await self.try_all(trials, at_once=not self.writes)

    async def send_huge(self, size: int, fields: int) -> bool:
        """Returns whether the tool has a field for a string of that size, and took it well."""
        cases = islice(self.inputs.huge(size), fields if self.sound and not self.slow else 0)
        trials = [Trial(case.value, True, case.path) for case in cases]
        losses = self.losses
        await self.try_all(trials, patient=True)
        return bool(trials) and losses == self.losses

    async def try_all(
        self, trials: Iterable[Trial], *, at_once: bool = False, patient: bool = False
    ) -> list[Outcome]:
        """Returns the last outcomes."""
        waiting: deque[Trial] = deque()
        source = iter(trials)
        widths = self._widths() if at_once else repeat(1)
        width = next(widths)
        outcomes: list[Outcome] = []
        overlap: tuple[list[Trial], list[Outcome]] | None = None
        troubles, isolated = self.replays.troubles, self.run.subject.policy.isolated
        while self.may_call and self.losses < _MOST_LOSSES:
            size = 1 if overlap or self.losses else width
            if self.history and self._is_hopeless():
                break
            started = time.monotonic()
            if not (batch := list(islice(self._permitted(_drained(waiting, source)), size))):
                break
            sent = [(self.tool, trial.value) for trial in batch]
            sending = self.driver.send(sent, inf if patient else self.patience)
            if size > 1:
                width = next(widths)
                outcomes = await _meanwhile(sending, partial(waiting.extend, islice(source, width)))
            else:
                outcomes = await sending
            waited = time.monotonic() - started
            # Outside the sandbox, a call without a reply is a finding and no waste.
            in_vain = outcomes[0].refused or (isolated and not outcomes[0].succeeded)
            if not self.works and waited > _QUICK_SECONDS and in_vain:
                self.run.seconds_in_vain += waited
            if len(batch) > 1 and any(each.fate != "replied" or each.noise for each in outcomes):
                # Any of them may be the cause. Which were answered is chance, so none counts.
                overlap = batch, outcomes
                waiting.extendleft(reversed(batch))
                if self.driver.spoilt:
                    self.driver.keep_spare()
                continue
            self.driver.count(len(batch))
            await self._judge(batch, outcomes)
        if overlap and troubles == self.replays.troubles:
            await self.replays.follow_overlap(*overlap)
        return outcomes

    def _widths(self) -> Iterator[int]:
        """How many calls go at once. The first are few, so that the server starts work soon."""
        if jobs := self.run.subject.settings.jobs:
            return repeat(jobs)
        if not self.run.subject.target.is_stdio or self.seconds > _SLOW_SECONDS / 5:
            # Python's own HTTP server drops a sixth connection that waits.
            return repeat(4)
        return chain((16, 96, 256), repeat(512))

    def _permitted(self, trials: Iterator[Trial]) -> Iterator[Trial]:
        if self.trusts_input:
            trials = (trial for trial in trials if trial.valid)
        if self.blacklist.barred:
            trials = (trial for trial in trials if not self.blacklist.bars(trial.value))
        if not (self.driver.restartable and usage.VISIBLE):
            # Nobody would notice the memory that such a call takes, or could end it.
            trials = (trial for trial in trials if not _asks_for_much(trial.value))
        return trials

    async def _judge(self, batch: list[Trial], outcomes: list[Outcome]) -> None:
        faults_of, room = self.oracle.faults, _HISTORY - len(self.history)
        self.history += islice(zip(batch, outcomes, strict=True), max(0, room))
        if self.observer:
            await self.observer(batch[0], outcomes[0])
        for trial, outcome in zip(batch, outcomes, strict=True):
            faults = faults_of(trial, outcome)
            if faults or outcome.fate != "replied":
                await self.replays.follow(trial, outcome, faults, batch)

    def close(self) -> None:
        ledger = self.run.ledger
        if self.losses >= _MOST_LOSSES:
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


async def _meanwhile(
    sending: Coroutine[Any, Any, list[Outcome]], work: Callable[[], None]
) -> list[Outcome]:
    """Do our own `work` while the server does its part."""

    async def once_sent() -> list[Outcome]:
        await asyncio.sleep(0)
        work()
        return []

    return (await all_or_none([sending, once_sent()]))[0]


def _drained(waiting: deque[Trial], source: Iterator[Trial]) -> Iterator[Trial]:
    while waiting:
        yield waiting.popleft()
    # Unlike `yield from`, this leaves the source open when the batch is full.
    for trial in source:  # noqa: UP028
        yield trial


def _is_usual(value: Json) -> bool:
    if isinstance(value, str):
        return 0 < len(value) < 40 and value.isascii() and value[0].isalnum() and "'" not in value
    return 0 < value <= 100 if is_number(value) else value is not None and value != []


def _asks_for_much(value: Json) -> bool:
    return any(
        is_number(leaf) and leaf >= LARGE_NUMBER and not _AMOUNTS.isdisjoint(words_of(str(path)))
        for path, leaf in leaves(as_object(value))
    )
