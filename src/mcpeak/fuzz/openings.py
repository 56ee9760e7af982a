"""Getting past a tool's checks one by one, where the plain input is refused."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterator, Mapping
from itertools import islice

from mcpeak.fuzz.forms import forms_in
from mcpeak.fuzz.signs import outline
from mcpeak.fuzz.trials import Outcome
from mcpeak.schema.editing import leaves, replaced
from mcpeak.schema.inputs import Inputs
from mcpeak.schema.shapes import Shape
from mcpeak.values import Json, JsonPath

Send = Callable[[Json], Awaitable[Outcome | None]]
Step = dict[JsonPath, list[Json]]

_PLACES = 4


class Climb:
    """A refusal in other words shows that one check has been passed, so that value is kept.

    `groups` are the lists of values that results have named. `value` is the input that got
    furthest, and `chosen` holds the group that each of its fields was taken from.
    """

    def __init__(self, inputs: Inputs, groups: list[list[Json]], about: str) -> None:
        self.value = inputs.start
        self.chosen: dict[str, list[Json]] = {}
        self._inputs, self._groups, self._about = inputs, groups, about
        shapes = {slot.path: slot.shape for slot in reversed(inputs.slots)}
        places = ((path, shapes.get(path)) for path, _ in leaves(inputs.start))
        free = ((path, shape) for path, shape in places if shape and shape.enum is None)
        self._open: dict[JsonPath, Shape] = dict(islice(free, _PLACES))

    async def run(self, send: Send, refusal: str, calls: int) -> None:
        """`send` returns None for an input that it has sent before, or may not send."""
        steps = self._steps(refusal)
        while calls and (step := next(steps, None)):
            value = self._taking(step)
            valid = self._inputs.space.validator.is_valid(value)
            if not (outcome := await send(value) if valid else None):
                continue
            calls -= 1
            said = outcome.reply.text[:600]
            if outcome.succeeded or (
                outcome.refused and _gist(said, value) != _gist(refusal, self.value)
            ):
                self.value, refusal = value, said
                for path, group in step.items():
                    self.chosen[self._open.pop(path).node.name] = group
                steps = iter(()) if outcome.succeeded else self._steps(refusal)

    def _steps(self, refusal: str) -> Iterator[Step]:
        """The field that the refusal names comes first."""
        places = sorted(self._open.items(), key=lambda place: place[1].node.name not in refusal)
        forms = [*forms_in(refusal), *forms_in(self._about)]
        steps: list[Step] = []
        for group in (*forms, *self._groups):
            step = {
                path: usable
                for path, shape in places
                if not (shape.guarded and group in forms)
                and (usable := self._inputs.usable(shape, group))
            }
            steps += [{path: usable} for path, usable in step.items()]
            # Some servers refuse in the same words whatever was wrong.
            steps += [step] * (len(step) > 1)
        return iter(steps)

    def _taking(self, step: Mapping[JsonPath, list[Json]]) -> Json:
        value = self.value
        for path, group in step.items():
            held = [leaf for _, leaf in leaves(value)]
            value = replaced(value, path, next((v for v in group if v not in held), group[0]))
        return value


def _gist(refusal: str, sent: Json) -> str:
    """A refusal without what it quotes of the input."""
    for _, leaf in leaves(sent):
        refusal = refusal.replace(leaf, "") if isinstance(leaf, str) and leaf[1:] else refusal
    return outline(refusal).replace("_", "")
