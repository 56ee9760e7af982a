"""Names that no earlier call has used, for tools that store what they are given."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from msgspec.structs import replace

from mcpeak.fuzz.signs import outline, pattern
from mcpeak.fuzz.trials import Outcome, Trial
from mcpeak.schema.editing import leaves, replaced, value_at
from mcpeak.schema.kinds import Kind
from mcpeak.schema.shapes import Shape
from mcpeak.schema.validation import Validator
from mcpeak.values import Json, JsonPath

_NAMING = (Kind.TEXT, Kind.PATH, Kind.URL, Kind.EMAIL)


class Names:
    """`places` are those in the plain input where a name of ours may stand."""

    def __init__(self, validator: Validator, numbers: Iterator[int]) -> None:
        self.places: list[JsonPath] = []
        self._validator = validator
        self._numbers = numbers
        self._unique: JsonPath | None = None
        self._taken = ""

    def find_places(self, start: Json, shapes: Mapping[JsonPath, Shape]) -> None:
        self.places = [
            path
            for path, leaf in leaves(start)
            if isinstance(leaf, str)
            and (shape := shapes.get(path))
            and shape.enum is None
            and shape.kind in _NAMING
            and self._validator.is_valid(_with_number(start, [path], 1))
        ]

    def numbered(self, value: Json, paths: Iterable[JsonPath]) -> Json:
        """`value` with a new number in each of those places that holds some text."""
        held = dict(leaves(value))
        paths = [path for path in paths if held.get(path) and isinstance(held[path], str)]
        renamed, is_valid = (
            _with_number(value, paths, next(self._numbers)),
            self._validator.is_valid,
        )
        return renamed if is_valid(renamed) == is_valid(value) else value

    def note_unique(self, path: JsonPath, refusal: Outcome) -> None:
        """The tool takes each name in that place once, and then gives this refusal."""
        self._unique, self._taken = path, _gist(refusal)

    def is_taken(self, outcome: Outcome) -> bool:
        return bool(self._unique) and _gist(outcome) == self._taken

    def fresh(self, value: Json) -> Json:
        return self.numbered(value, [self._unique]) if self._unique else value

    def renamed(self, trials: Iterable[Trial]) -> Iterator[Trial]:
        """A name that is stored already would hide a second write of it, or be refused."""
        for trial in trials:
            first_item = [
                path for path in self.places if path[: len(trial.path) + 1] == (*trial.path, 0)
            ]
            if first_item and trial.valid and _is_pair(value_at(trial.value, trial.path)):
                yield replace(trial, value=self.numbered(trial.value, first_item))
            yield (
                trial
                if trial.path == self._unique
                else replace(trial, value=self.fresh(trial.value))
            )


def _is_pair(value: Json) -> bool:
    return isinstance(value, list) and len(value) == 2 and value[0] != value[1]


def _gist(refusal: Outcome) -> str:
    return outline(refusal.reply.text)[:12]


def _with_number(value: Json, paths: Iterable[JsonPath], number: int) -> Json:
    for path in paths:
        text = value_at(value, path)
        # An address keeps its host, and a file its ending.
        kept = None if "://" in text else pattern(r"@.*|\.[a-z]\w{0,6}$").search(text)
        head, tail = (text[: kept.start()], text[kept.start() :]) if kept else (text, "")
        slash = "/" * ("://" in head)
        value = replaced(value, path, f"{head}{slash}{number:04}{tail}")
    return value
