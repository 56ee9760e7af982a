"""Finding an input that a tool takes: the edges of one that it refuses prove little."""

from __future__ import annotations

import time
from itertools import islice
from typing import TYPE_CHECKING

from mcpeak.fuzz import plans
from mcpeak.fuzz.batches import try_all
from mcpeak.fuzz.climbing import Climb
from mcpeak.fuzz.forms import forms_of
from mcpeak.fuzz.known import described, fields_of, suggestions
from mcpeak.fuzz.obstacles import obstacle_in, say_the_same
from mcpeak.fuzz.successes import has_failed, has_worked
from mcpeak.fuzz.trials import Outcome, Trial
from mcpeak.options.fuzz import EXAMPLES
from mcpeak.probing.obstacles import NETWORK
from mcpeak.probing.pacing import paced, waits
from mcpeak.schema.editing import leaves, value_at
from mcpeak.schema.inputs import Inputs
from mcpeak.schema.ranges import is_number
from mcpeak.values import Json, as_text, encode

if TYPE_CHECKING:
    from mcpeak.fuzz.campaign import Campaign

_ATTEMPTS = 20


class Opening:
    """It leaves what it learns in the campaign: `inputs`, `works`, `seconds` and `obstacle`.

    `takes_all` says that the tool also works with all of its optional fields.
    """

    def __init__(self, campaign: Campaign) -> None:
        self.takes_all = False
        self._campaign = campaign
        self._run = campaign.run
        self._takes_ids = campaign.run.subject.policy.may_take_ids(campaign.tool)
        self._chosen: dict[str, list[Json]] = {}

    async def find(self) -> None:
        """It is worth calling again once other tools have named or made more."""
        campaign = self._campaign
        if not campaign.works:
            self._chosen.clear()
        plain, campaign.inputs = campaign.inputs, self._inputs()
        if outcome := await self._send(campaign.inputs.start):
            if not campaign.obstacle and len(campaign.history) == 1:
                campaign.obstacle = obstacle_in(outcome, campaign.inputs.start)
            await self._check_backend(outcome)
        may_try_more = not (campaign.limited or campaign.obstacle)
        if may_try_more and campaign.works and campaign.slow and not campaign.waits:
            await self._shorten_waits()
        if may_try_more and outcome and has_failed(outcome):
            await self._search(plain.start, outcome.reply.text[:600])
        if campaign.obstacle:
            campaign.works = False
            campaign.note_obstacle(campaign.obstacle)
        shapes = {slot.path: slot.shape for slot in reversed(campaign.inputs.slots)}
        campaign.names.find_places(campaign.inputs.start, shapes)
        campaign.oracle.successes.shapes = shapes
        campaign.oracle.successes.cluttered = campaign.writes or self._run.written
        campaign.oracle.refusals.shapes = shapes if campaign.works else {}
        if campaign.works and campaign.sound:
            await self._learn_habits()

    async def widest(self) -> Json:
        """For a tool that lists or searches, an input that works and shows the most."""
        inputs = self._campaign.inputs
        if self._campaign.sound and (value := plans.widest(inputs)) != inputs.start:
            outcome = await self._send(value)
            if outcome and has_worked(outcome):
                return value
        return inputs.start

    def _inputs(self, base: Json = None, *, refusal: str = "") -> Inputs:
        campaign = self._campaign
        values: dict[str, list[Json]] = {}
        for name, field in fields_of(campaign.schema).items():
            offered = suggestions(name, field, refusal) if refusal else []
            seen = [*offered, *self._run.known.for_field(name)] if self._takes_ids else []
            ours = [each for each in seen if each not in ("example", "")]
            ours += described(name, field, writes=campaign.writes) + forms_of(name, field)
            values[name] = [*self._chosen.get(name, ()), *ours]
        base = base or self._run.subject.fixtures.get(campaign.name)
        if base or any(values.values()):
            return Inputs(campaign.paced, base, values)
        return campaign.inputs

    async def _send(self, value: Json) -> Outcome | None:
        campaign, started = self._campaign, time.monotonic()
        outcome = next(iter(await try_all(campaign, [Trial(value)])), None)
        if outcome and outcome.fate == "replied":
            campaign.seconds = min(campaign.seconds, time.monotonic() - started)
            campaign.oracle.quick.update(leaves(value))
            if has_worked(outcome):
                campaign.works = True
                self._run.learn(campaign.name, outcome.reply.text, outcome.reply.structured)
        return outcome

    async def _check_backend(self, first: Outcome) -> None:
        """A tool may hide a refused connection behind an empty result, or an error of its own.

        One that can do without the connection shows that: its answer follows its input.
        """
        campaign, inputs = self._campaign, self._campaign.inputs
        if campaign.obstacle or not first.denied:
            return
        telling = plans.few(campaign.schema, inputs, [inputs.start])
        values = [*islice((trial.value for trial in telling if trial.valid), 1), inputs.full]
        answers = [first]
        for value in values:
            if (outcome := await self._send(value)) and (outcome.denied or has_worked(outcome)):
                answers.append(outcome)
        # One refused connection may be a timer's.
        if len(answers) == 1 and (outcome := await self._send(inputs.start)):
            answers.append(outcome)
        given = [campaign.schema, inputs.start, values]
        is_hollow = has_failed(first) or say_the_same(answers, given)
        retries = campaign.losses and campaign.is_retrying(answers[-1])
        if retries or (is_hollow and all(each.denied for each in answers)):
            campaign.obstacle = NETWORK

    async def _shorten_waits(self) -> None:
        campaign = self._campaign
        if found := waits(campaign.tool, slow=True):
            campaign.waits, campaign.paced = found, paced(campaign.schema, found)
            campaign.inputs = self._inputs(campaign.inputs.start | found)
            await self._send(campaign.inputs.start)

    async def _search(self, plain: Json, refusal: str) -> None:
        campaign, advised = self._campaign, self._inputs(refusal=refusal)
        tried = {encode(campaign.inputs.start)}
        most = min(_ATTEMPTS, (self._run.options.examples or EXAMPLES) // 4)

        def is_over() -> bool:
            return bool(campaign.works or campaign.obstacle or campaign.hopeless)

        async def send(value: Json) -> Outcome | None:
            if is_over() or encode(value) in tried:
                return None
            tried.add(encode(value))
            outcome = await self._send(value)
            if outcome and (campaign.works or outcome.denied):
                campaign.inputs = self._inputs(value, refusal=refusal)
                await self._check_backend(outcome)
            return outcome

        for value in (advised.start, plain, advised.full)[:most]:
            await send(value)
        groups = self._run.known.groups() if self._takes_ids else None
        climb = Climb(campaign.inputs, groups, as_text(campaign.tool.get("description")))
        await climb.run(send, refusal, 0 if is_over() else 2 * most)
        if climb.chosen:
            self._chosen |= climb.chosen
            campaign.inputs = advised = self._inputs(climb.value, refusal=refusal)
        edges = (case for case in advised.edges() if case.path)
        usual = (case.value for case in edges if _is_usual(value_at(case.value, case.path)))
        for value in islice(usual, 0 if is_over() else most):
            await send(value)

    async def _learn_habits(self) -> None:
        campaign, names, inputs = self._campaign, self._campaign.names, self._campaign.inputs
        again = await self._send(inputs.start) if campaign.writes or campaign.slow else None
        # A tool that creates something refuses the same name twice.
        if campaign.writes and again and again.refused:
            for path in names.places[:3]:
                fresh = await self._send(names.numbered(inputs.start, [path]))
                if fresh and fresh.succeeded:
                    names.note_unique(path, again)
                    break
        if inputs.full != inputs.start:
            full = await self._send(names.fresh(inputs.full))
            self.takes_all = bool(full and full.succeeded)


def _is_usual(value: Json) -> bool:
    if isinstance(value, str):
        return 0 < len(value) < 40 and value.isascii() and value[0].isalnum() and "'" not in value
    return 0 < value <= 100 if is_number(value) else value is not None and value != []
