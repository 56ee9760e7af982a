"""Getting past a tool's checks one by one, where the plain input is refused."""

from __future__ import annotations

import re
from collections.abc import Awaitable, Callable, Iterator, Mapping
from itertools import islice

from mcpeak.fuzz.forms import file_names_in, forms_in
from mcpeak.fuzz.known import suggestions
from mcpeak.fuzz.signs import outline
from mcpeak.fuzz.successes import has_failed, has_worked
from mcpeak.fuzz.trials import Outcome
from mcpeak.schema.editing import leaves, replaced, value_at
from mcpeak.schema.harmless import MARK
from mcpeak.schema.inputs import Inputs
from mcpeak.schema.kinds import Kind
from mcpeak.schema.shapes import Shape
from mcpeak.values import Json, JsonPath

Send = Callable[[Json], Awaitable[Outcome | None]]
Step = dict[JsonPath, list[Json]]

_PLACES = 4


class Climb:
    """A refusal in other words shows that one check has been passed, so that value is kept.

    `groups` are the lists of values that results have named, or None where the server's own
    values may not be sent. `value` is the input that got furthest, and `chosen` holds the group
    that each of its fields was taken from.
    """

    def __init__(self, inputs: Inputs, groups: list[list[Json]] | None, about: str) -> None:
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
            if has_worked(outcome) or (
                has_failed(outcome) and _gist(said, value) != _gist(refusal, self.value)
            ):
                self.value, refusal = value, said
                for path, group in step.items():
                    self.chosen[self._open[path].node.name] = group
                    # The next refusal may ask for another ending.
                    if self._open[path].kind is not Kind.PATH:
                        del self._open[path]
                steps = iter(()) if has_worked(outcome) else self._steps(refusal)

    def _steps(self, refusal: str) -> Iterator[Step]:
        """The field that the refusal names comes first. One whose value it quotes stands alone."""
        places = sorted(self._open.items(), key=lambda place: place[1].node.name not in refusal)
        quoted = [place for place in places if _quotes(refusal, value_at(self.value, place[0]))]
        places = quoted if len(quoted) == 1 else places
        forms = [*forms_in(refusal), *forms_in(self._about)]
        if self._groups is not None:
            forms.insert(0, suggestions("", {}, refusal))
        files = file_names_in(refusal) or file_names_in(self._about)
        steps: list[Step] = [
            {path: usable}
            for path, shape in places
            if shape.kind is Kind.PATH and (usable := self._inputs.usable(shape, files[:1]))
        ]
        for group in (*forms, *(self._groups or ())):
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


def _quotes(refusal: str, leaf: Json) -> bool:
    """A quotation may be chance, unless the value is a word of our own."""
    is_ours = isinstance(leaf, str) and leaf.startswith(("example", MARK))
    return is_ours and bool(re.search(rf"(?<![\w-]){re.escape(leaf)}(?![\w-])", refusal))


def _gist(refusal: str, sent: Json) -> str:
    """A refusal without what it quotes of the input."""
    for _, leaf in leaves(sent):
        refusal = refusal.replace(leaf, "") if isinstance(leaf, str) and leaf[1:] else refusal
    return outline(refusal).replace("_", "")
