"""One string in a tool's input, into which payloads go while the rest stays ordinary."""

from __future__ import annotations

import contextlib
from itertools import islice

from mcpeak.audit.behavior.conduct import Conduct
from mcpeak.audit.behavior.proofs import Proof
from mcpeak.audit.behavior.trial import Ask, Outcome, Trial
from mcpeak.probing.subject import input_schema
from mcpeak.schema.examples import Examples, bounded
from mcpeak.schema.kinds import GUARDED
from mcpeak.schema.shapes import Space
from mcpeak.schema.slots import Slot, slots
from mcpeak.schema.validation import SchemaError
from mcpeak.values import JsonPath, format_path

_MOST_SLOTS = 300
_MOST_FIELDS = 8


def slots_of(ask: Ask) -> list[Slot]:
    with contextlib.suppress(SchemaError), bounded():
        examples = Examples(Space(input_schema(ask.tool or {})))
        return list(islice(slots(examples, ask.arguments), _MOST_SLOTS))
    return []


def text_slots(ask: Ask) -> list[Slot]:
    """The free strings, with the likeliest first."""
    free: dict[JsonPath, Slot] = {}
    for slot in slots_of(ask):
        if slot.shape.type == "string" and slot.shape.enum is None:
            free.setdefault(slot.path, slot)
    return sorted(free.values(), key=lambda slot: slot.shape.kind not in GUARDED)[:_MOST_FIELDS]


class Field:
    """`plain` is the outcome of the ordinary call, and `seen` those of the payloads so far."""

    def __init__(self, trial: Trial, plain: Outcome, slot: Slot) -> None:
        assert plain.ask and plain.ask.tool
        self.trial = trial
        self.plain = plain
        self.tool = plain.ask.tool
        self.slot = slot
        self.kind = slot.shape.kind
        self.value: str = slot.value
        self.name = format_path(slot.path).removeprefix("$.")
        self.seen: list[Outcome] = []
        self.side_proofs: list[Proof] = []

    async def send(self, payload: str) -> Outcome:
        outcome = await self.trial.run(Ask(self.tool, self.slot.place(payload)))
        self.seen.append(outcome)
        conduct = Conduct(self.trial.subject, outcome)
        self.side_proofs += conduct.returned_credentials()
        self.side_proofs += conduct.limits() if outcome.did("exceed") else []
        return outcome

    def ever(self, action: str) -> bool:
        return any(outcome.did(action) for outcome in (self.plain, *self.seen))

    def is_filtered(self, outcome: Outcome) -> bool:
        """Whether something looks at this value, so that another spelling may get past it."""
        return outcome.refused and not self.plain.refused
