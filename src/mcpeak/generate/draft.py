"""A generated suite under review: its cases, and what has been decided about them."""

from __future__ import annotations

import re
from collections import Counter
from typing import Literal

from mcpeak.errors import UsageError
from mcpeak.formats.fixtures import Fixtures
from mcpeak.formats.suite.writing import approved, new_suite
from mcpeak.generate.cases import PROPOSED, Generated, Ids, cases_for, listed_case, needs_task, slug
from mcpeak.probing.obstacles import is_throttling
from mcpeak.probing.policy import Policy, hint
from mcpeak.probing.subject import input_schema
from mcpeak.report.findings import Table
from mcpeak.schema.validation import SchemaError, Validator
from mcpeak.values import JsonObject

Status = Literal["passed", "serverDefect"]

_TIMEOUT_MS = 10_000
# The input names nothing real, or the refusal quotes the word that we put in free text.
_MADE_UP = (
    r"not (?:be )?found|no such|unknown|not exist|n't exist|there is no|ENOENT|denied"
    r"|[\"'`]example"
)


class Draft:
    """`statuses` holds the verdict on each case that was tried or marked, by id."""

    def __init__(
        self, suite_id: str, name: str, tools: list[JsonObject], fixtures: Fixtures, policy: Policy
    ) -> None:
        self.id, self.name = suite_id, name
        self.tools = {tool["name"]: tool for tool in tools if tool["name"].strip()}
        self.policy = policy
        self.statuses: dict[str, Status] = {}
        self.notes: dict[str, str] = {}
        self.cases: dict[str, Generated] = {}
        self._bases = dict(fixtures)
        self._stems = Ids()
        self._stem_of = {name: self._stems.take(slug(name, "tool")) for name in self.tools}
        for tool_name in self.tools:
            self._generate(tool_name)

    def _generate(self, name: str) -> None:
        tool, stem, base = self.tools[name], self._stem_of[name], self._bases.get(name)
        self.notes.pop(name, None)
        try:
            generated = cases_for(tool, stem, base) or [listed_case(tool, stem)]
        except SchemaError as error:
            generated = [listed_case(tool, stem)]
            self.notes[name] = f"{name} only gets a case that it is listed. {error.message}"
        sent = generated[0].case["operation"].get("input", {})
        if name not in self.notes and not (base or {}).items() <= sent.items():
            self.notes[name] = f"The fixtures of {name} break its schema, and were not used."
        for each in generated:
            if each.axis != "listed" and (reason := self._why_not_called(tool)):
                each.case["skip"] = reason
            self.add(each)

    def _why_not_called(self, tool: JsonObject) -> str | None:
        if needs_task(tool):
            return "It must be called as a task."
        if not self.policy.allowance(tool):
            cause = self.policy.reason(tool).partition(";")[0]
            return f"Not permitted: {cause}. Remove this line to run it."
        return None

    def add(self, generated: Generated) -> None:
        # One tool's slug can be the start of another's.
        while generated.case["id"] in self.cases:
            generated.case["id"] = self._stems.take(generated.case["id"])
        if self.policy.isolated and generated.axis != "listed":
            hints = (
                hint(self.tools[generated.tool], f"{of}Hint") for of in ("readOnly", "openWorld")
            )
            if tuple(hints) != (True, False):
                generated.case["sandboxed"] = True
        self.cases[generated.case["id"]] = generated

    def untried(self) -> list[JsonObject]:
        """The cases to try next, within what the policy still allows. This spends those calls."""
        chosen = []
        # A tool with few calls should spend them on both successes and refusals.
        turns: Counter[tuple[str, bool]] = Counter()
        ranked = []
        for each in self.cases.values():
            if "skip" not in each.case and each.case["id"] not in self.statuses:
                turns[each.tool, each.valid] += 1
                ranked.append((turns[each.tool, each.valid], each))
        for _, each in sorted(ranked, key=lambda pair: pair[0]):
            if each.axis == "listed" or self.policy.remaining(self.tools[each.tool]) >= 1:
                if each.axis != "listed":
                    self.policy.spend(self.tools[each.tool])
                chosen.append(each.case["id"])
        wanted = set(chosen)
        return [each.case for name, each in self.cases.items() if name in wanted]

    def correct(self, case_id: str, fields: JsonObject) -> None:
        """Change fields of a case's input. All of a tool's cases follow its success case."""
        each = self.cases[case_id]
        corrected = each.case["operation"].get("input", {}) | fields
        violations = Validator(input_schema(self.tools[each.tool])).violations(corrected, 1)
        if each.valid and violations:
            raise UsageError(f"That input breaks the tool's schema. {violations[0]}.")
        if each.axis != "success":
            each.case["operation"]["input"] = corrected
            self.statuses.pop(case_id, None)
            return
        self.rebase(each.tool, corrected)

    def rebase(self, tool: str, base: JsonObject) -> None:
        """Rebuild a tool's generated cases on another input."""
        for name, each in list(self.cases.items()):
            if each.tool == tool and each.axis != PROPOSED:
                self.remove(name)
        self._bases[tool] = base
        self._generate(tool)

    def success_case(self, tool: str) -> Generated | None:
        return self.cases.get(f"{self._stem_of.get(tool)}-success")

    def skip(self, case_id: str, reason: str) -> None:
        self.cases[case_id].case["skip"] = reason

    def remove(self, case_id: str) -> None:
        del self.cases[case_id]
        self.statuses.pop(case_id, None)

    def blames_input(self, case_id: str, refusal: str | None) -> bool:
        """Whether a failure is likelier to be our made-up input than the server's fault.

        `refusal` is the text of the refusal, where the case failed by getting one.
        """
        each = self.cases[case_id]
        if refusal is None or not each.valid:
            return False
        works = self.statuses.get(f"{self._stem_of[each.tool]}-success") == "passed"
        return not works or is_throttling(refusal) or bool(re.search(_MADE_UP, refusal, re.I))

    def suite(self, cases: list[JsonObject] | None = None, *, approve: bool = True) -> JsonObject:
        """With its fingerprint. `cases` stand in for all of them."""
        order = {name: index for index, name in enumerate(self.tools)}
        ordered = sorted(self.cases.values(), key=lambda each: order[each.tool])
        suite = new_suite(self.id, cases or [each.case for each in ordered], self.name)
        ids = [case["id"] for case in suite["cases"]]
        statuses = {name: self.statuses[name] for name in ids if name in self.statuses}
        suite = approved(suite | {"defaultTimeoutMs": _TIMEOUT_MS}, statuses or None)
        if not approve:
            # The marks are kept, under a fingerprint that no suite has.
            suite["approval"]["fingerprint"] = "0" * 64
        return suite

    def coverage(self) -> Table:
        counts = Counter((each.valid, each.axis) for each in self.cases.values())
        tools = Counter(
            key for key, _ in {((e.valid, e.axis), e.tool) for e in self.cases.values()}
        )
        rows = [
            [axis, "success" if valid else "refusal", counts[valid, axis], tools[valid, axis]]
            for valid, axis in sorted(counts, key=lambda key: not key[0])
        ]
        return Table("Axes covered", ["axis", "expects", "cases", "tools"], rows)
