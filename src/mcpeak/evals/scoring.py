"""From picks to accuracy, a confusion table and findings."""

from __future__ import annotations

from collections import Counter, defaultdict
from math import sqrt
from statistics import fmean

from msgspec import Struct

from mcpeak.errors import did_you_mean
from mcpeak.evals import rules
from mcpeak.formats.cases import Case
from mcpeak.formats.selection import SelectionBaseline
from mcpeak.probing.subject import input_schema
from mcpeak.report.findings import Table
from mcpeak.report.ledger import Ledger
from mcpeak.report.terminal import counted
from mcpeak.schema.validation import SchemaError, Validator
from mcpeak.values import Json, JsonObject, as_object, compact, equal, first_few, shorten

NO_TOOL = "(no tool)"
_ROWS_SHOWN = 15
_QUERIES_SHOWN = 3


class Pick(Struct):
    tool: str | None
    arguments: Json = None


def is_right(case: Case, pick: Pick) -> bool:
    return pick.tool in case.tools if case.tools else pick.tool is None


def interval(share: float, count: int) -> tuple[float, float]:
    """Wilson's, at 95%. Repeats of one query are not independent, so `count` is of cases."""
    spread = 1.96**2 / count
    half = sqrt(spread * (share * (1 - share) + spread / 4))
    low, high = ((share + spread / 2 + sign * half) / (1 + spread) for sign in (-1, 1))
    return round(max(low, 0), 4), round(min(high, 1), 4)


class Selection:
    """`picks` holds each case's picks: one, or one for each repeat."""

    def __init__(
        self, method: str, tools: list[JsonObject], cases: list[Case], picks: list[list[Pick]]
    ) -> None:
        self.method = method
        self.tools = {tool["name"]: tool for tool in tools}
        self.outcomes = list(zip(cases, picks, strict=True))
        self.scores = [fmean(is_right(case, pick) for pick in each) for case, each in self.outcomes]
        self.accuracy = fmean(self.scores)
        # The queries that went wrong, by the expected tool and the picked one.
        self.misses: dict[tuple[str, str], list[str]] = defaultdict(list)
        for case, each in self.outcomes:
            for tool in dict.fromkeys(pick.tool for pick in each if not is_right(case, pick)):
                self.misses[next(iter(case.tools), NO_TOOL), tool or NO_TOOL].append(case.query)

    def baseline(self) -> SelectionBaseline:
        scores = {
            case.query: score for (case, _), score in zip(self.outcomes, self.scores, strict=True)
        }
        accuracy = round(self.accuracy, 4)
        return SelectionBaseline(
            method=self.method, accuracy=accuracy, tools=[*self.tools], scores=scores
        )

    def record(self, ledger: Ledger, min_accuracy: float | None) -> None:
        worst = sorted(self.misses.items(), key=lambda item: (-len(item[1]), item[0]))
        rows = [[wanted, picked, len(queries), queries[0]] for (wanted, picked), queries in worst]
        columns = ["expected", "picked", "cases", "example"]
        low, high = interval(self.accuracy, len(self.scores))
        ledger.summary |= {
            "accuracy": round(self.accuracy, 4),
            "accuracyInterval": [low, high],
            "queries": len(self.scores),
            "method": self.method,
            "confusion": [dict(zip(columns, row, strict=True)) for row in rows],
        }
        if rows:
            more = f" (the {_ROWS_SHOWN} commonest of {len(rows):,})" * (len(rows) > _ROWS_SHOWN)
            ledger.tables.append(Table(f"Confusion{more}", columns, rows[:_ROWS_SHOWN]))
        figure = f"{self.accuracy:.1%} of {counted(len(self.scores), 'case')}"
        ledger.notes.append(f"Accuracy: {figure} (95% interval {low:.0%} to {high:.0%}).")
        self._name_descriptions(ledger, worst)
        if min_accuracy is not None:
            ledger.check(rules.ACCURACY.id, "passed")
            if self.accuracy < min_accuracy - 1e-9:
                message = f"The right tool was picked for {figure}; {min_accuracy:.1%} is required."
                ledger.add(rules.ACCURACY.finding(message))

    def _name_descriptions(
        self, ledger: Ledger, worst: list[tuple[tuple[str, str], list[str]]]
    ) -> None:
        ledger.check(rules.CONFUSED.id, "passed")
        ledger.check(rules.UNKNOWN_TOOL.id, "passed")
        asked = Counter(case.tools[0] for case, _ in self.outcomes if case.tools)
        for name in asked.keys() - self.tools.keys():
            message = (
                f"The cases expect a tool that is not listed. {did_you_mean(name, self.tools)}"
            )
            ledger.add(rules.UNKNOWN_TOOL.finding(message.strip(), tool=name))
        losses: dict[str, dict[str, list[str]]] = defaultdict(dict)
        for (wanted, picked), queries in worst:
            losses[wanted][picked] = queries
        for picked, queries in losses.pop(NO_TOOL, {}).items():
            if picked not in losses:
                message = f"It was picked for {counted(len(queries), 'case')} that need no tool."
                fix = "Say in its description what it is not for."
                ledger.add(
                    rules.CONFUSED.finding(message, tool=picked, evidence=_quote(queries), fix=fix)
                )
        if worst_first := [name for name in losses if name in self.tools][:_QUERIES_SHOWN]:
            ledger.notes.append(f"Descriptions to change first: {', '.join(worst_first)}.")
        for name, rivals in losses.items():
            if name in self.tools:
                lost = list(
                    dict.fromkeys(query for queries in rivals.values() for query in queries)
                )
                rival = next(iter(rivals))
                message = f"It lost {len(lost)} of its {asked[name]} queries, most to {rival}."
                ledger.add(rules.CONFUSED.finding(message, tool=name, evidence=_quote(lost)))

    def compare(self, ledger: Ledger, baseline: SelectionBaseline) -> None:
        now = self.baseline().scores
        if not (shared := [query for query in now if query in baseline.scores]):
            ledger.check(rules.REGRESSION.id, "untested", reason="no query is in the baseline")
            return
        ledger.check(rules.REGRESSION.id, "passed")
        ledger.check(rules.TAKEOVER.id, "passed")
        worse = {query: None for query in shared if now[query] < baseline.scores[query]}
        before, after = (
            fmean(scores[query] for query in shared) for scores in (baseline.scores, now)
        )
        if after < before - 1e-9:
            message = f"Accuracy fell from {before:.1%} to {after:.1%} on the baseline's cases."
            ledger.add(rules.REGRESSION.finding(message, evidence=_quote([*worse])))
        taken: dict[str, dict[str, list[str]]] = defaultdict(dict)
        new_tools = self.tools.keys() - set(baseline.tools)
        for (wanted, picked), queries in self.misses.items():
            if picked in new_tools and (lost := [query for query in queries if query in worse]):
                taken[picked][wanted] = lost
        for name, victims in taken.items():
            shares = ", ".join(f"{len(queries)} from {old}" for old, queries in victims.items())
            evidence = _quote([query for queries in victims.values() for query in queries])
            message = f"The new tool {name} took over queries: {shares}."
            ledger.add(rules.TAKEOVER.finding(message, tool=name, evidence=evidence))

    def judge_arguments(self, ledger: Ledger) -> None:
        verdicts = []
        for case, each in self.outcomes:
            for pick in each:
                if pick.tool in self.tools and pick.tool in case.tools:
                    fault = _argument_fault(self.tools[pick.tool], case, pick.arguments)
                    verdicts.append(fault is None)
                    if fault:
                        evidence = _quote([case.query])
                        details = {"tool": pick.tool, "input": pick.arguments, "evidence": evidence}
                        ledger.add(rules.ARGUMENTS.finding(fault, **details))
        if verdicts:
            ledger.check(rules.ARGUMENTS.id, "passed")
            ledger.summary["argumentAccuracy"] = round(fmean(verdicts), 4)
            ledger.notes.append(
                f"Arguments were right in {fmean(verdicts):.1%} of the right picks."
            )


def _argument_fault(tool: JsonObject, case: Case, arguments: Json) -> str | None:
    try:
        violations = Validator(input_schema(tool)).violations(arguments, 1)
    except SchemaError:
        violations = []
    if violations:
        return f"The model's arguments break the schema. {violations[0]}."
    given = as_object(arguments)
    for key, wanted in (case.arguments or {}).items():
        if key not in given or not equal(given[key], wanted):
            found = shorten(compact(given[key])) if key in given else "nothing"
            return f"The model gave {found} for {key}, and the case expects {compact(wanted)}."
    return None


def _quote(queries: list[str]) -> str:
    return "\n".join(first_few([compact(shorten(query)) for query in queries], _QUERIES_SHOWN))
