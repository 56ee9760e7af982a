"""What the tool definitions cost in tokens, and whether that is within the limits."""

from __future__ import annotations

from collections.abc import Iterator

from msgspec import Struct

from mcpeak.errors import MissingExtra
from mcpeak.lint import rules
from mcpeak.models import tokens
from mcpeak.options.lint import LintOptions
from mcpeak.report.findings import Finding, Rule, Table
from mcpeak.report.terminal import counted
from mcpeak.values import JsonObject

_COSTLIEST = 5
# The estimate is far closer than this for English, but not for every script.
_NEAR = 2


class Costs(Struct):
    tools: list[tuple[str, int]]
    exact: bool

    @property
    def total(self) -> int:
        return sum(cost for _, cost in self.tools)

    def amount(self, cost: int) -> str:
        return f"{cost:,} tokens" if self.exact else f"an estimated {cost:,} tokens"

    def summary(self) -> JsonObject:
        each = [{"name": name, "tokens": cost} for name, cost in self.tools]
        return {"total": self.total, "exact": self.exact, "encoding": "o200k_base", "tools": each}

    def table(self) -> Table:
        total = self.total
        costliest = sorted(self.tools, key=lambda tool: -tool[1])[:_COSTLIEST]
        return Table(
            f"Costliest of {counted(len(self.tools), 'tool')} ({self.amount(total)} in all)",
            ["tool", "tokens", "%"],
            [[name, cost, round(100 * cost / total)] for name, cost in costliest],
        )


def costs_of(tools: list[JsonObject], options: LintOptions) -> Costs:
    """Loading the tokenizer takes longer than all of lint, so it waits until a verdict needs it."""
    if options.exact_tokens and not tokens.exact():
        raise MissingExtra("Exact counting", "tokens")
    names = [tool["name"] for tool in tools]
    texts = [tokens.definition_text(tool) for tool in tools]
    costs = [tokens.estimate_tokens(text) for text in texts]
    close = _near(sum(costs), options.max_tokens) or any(
        _near(cost, options.max_tool_tokens) for cost in costs
    )
    exact = (options.exact_tokens or close) and tokens.exact()
    if exact:
        costs = [tokens.count_tokens(text) for text in texts]
    return Costs(list(zip(names, costs, strict=True)), exact)


def _near(cost: int, limit: int | None) -> bool:
    return limit is not None and limit / _NEAR <= cost <= limit * _NEAR


def budget_findings(costs: Costs, options: LintOptions) -> Iterator[Finding]:
    def over(rule: Rule, tool: str | None, cost: int, own: int | None, usual: int) -> list[Finding]:
        if cost <= (own or usual):
            return []
        what = "The tool list" if tool is None else "The definition"
        message = f"{what} costs {costs.amount(cost)}, over the budget of {own or usual:,}."
        return [rule.finding(message, tool=tool, severity="medium" if own else rule.severity)]

    for name, cost in costs.tools:
        yield from over(rules.TOOL_BUDGET, name, cost, options.max_tool_tokens, rules.TOOL_TOKENS)
    yield from over(rules.LIST_BUDGET, None, costs.total, options.max_tokens, rules.LIST_TOKENS)
