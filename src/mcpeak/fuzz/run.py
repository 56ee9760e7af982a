"""What the parts of one fuzzing run share."""

from __future__ import annotations

import os
from functools import cached_property
from itertools import count

from mcpeak.fuzz.driver import Denials, Driver
from mcpeak.fuzz.known import Known
from mcpeak.fuzz.proofs import Proof
from mcpeak.fuzz.signs import paths_in
from mcpeak.fuzz.stalls import Stalls
from mcpeak.fuzz.successes import reads_as_failure
from mcpeak.options.fuzz import FuzzOptions
from mcpeak.probing.subject import Subject
from mcpeak.schema.editing import leaves
from mcpeak.values import Json, compact


class Run:
    """`reserve` is how many calls to leave a tool that has few, for later layers.

    `seconds_in_vain` is the time that went on tools that took no input at all. `written` says
    that calls may have changed the state, on which a later fault may then depend. `renewals`
    counts the restarts that a rate limit has cost.
    """

    def __init__(self, subject: Subject, reserve: int, denials: Denials) -> None:
        self.subject = subject
        self.ledger = subject.ledger
        self.options = subject.settings.of(FuzzOptions)
        self.reserve = reserve
        self.driver = Driver(subject, denials)
        self.stalls = Stalls(self.driver)
        self.known = Known()
        self.proofs: list[Proof] = []
        self.structured_content = True
        self.written = False
        self.renewals = 0
        self.seconds_in_vain = 0.0
        self.late_noise = ""
        self.numbers = count(1)
        self._told: list[str] = []

    def learn(self, tool: str, text: str, structured: Json = None) -> None:
        if reads_as_failure(text):
            return
        self.known.learn(tool, text, structured)
        if "/" in text:
            self._told += paths_in(text[:5000])[:50]

    def has_proof(self, tool: str) -> bool:
        return any(proof.tool == tool for proof in self.proofs)

    def needs(self, tool: str, value: Json) -> tuple[str, ...] | None:
        """The other tools whose calls led to this input."""
        return None if self.written else self.sources(tool, value)

    def sources(self, tool: str, value: Json) -> tuple[str, ...]:
        """The other tools whose results gave parts of this input."""
        sources = (self.known.sources.get(leaf) for _, leaf in leaves(value))
        return tuple(dict.fromkeys(name for name in sources if name and name != tool))

    def is_public(self, path: str) -> bool | None:
        """Whether a path lies where the launch, the catalogue or a result has pointed.

        None where we cannot tell, for we did not start the server.
        """
        if any(
            f"{path}/".startswith(f"{root.rstrip('/')}/") for root in (*self._roots, *self._told)
        ):
            return True
        return False if self.subject.target.command else None

    @cached_property
    def _roots(self) -> list[str]:
        target, catalog = self.subject.target, self.subject.catalog
        words = [word.rpartition("=")[2] for word in (*target.command[1:], *target.env.values())]
        given = [os.path.abspath(os.path.join(target.cwd or "", word)) for word in words if word]
        described = paths_in(compact([catalog.tools, catalog.instructions, catalog.resources]))
        given = [root for root in given if len(root) > 1 and not root.endswith((".py", "js"))]
        return [*given, *map(os.path.realpath, given), *described]
