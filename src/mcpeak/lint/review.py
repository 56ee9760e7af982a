"""All of lint, for the catalogues that one host would load together."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from itertools import chain

from msgspec import Struct

from mcpeak.formats.catalog import Catalog
from mcpeak.lint import routing, rules
from mcpeak.lint.budget import budget_findings, costs_of
from mcpeak.lint.hints import hint_findings
from mcpeak.lint.poison.scan import poison_findings
from mcpeak.lint.portability import Portability
from mcpeak.lint.quality import quality_findings
from mcpeak.options.lint import LintOptions
from mcpeak.report.findings import Finding, Rule
from mcpeak.report.ledger import Ledger


class Reviewed(Struct):
    """`key` is the server's name in a configuration, and `repeat` gives a finding's command.

    The rules in `judged_elsewhere` are left to another layer of the run.
    """

    catalog: Catalog
    ledger: Ledger
    key: str = ""
    repeat: Callable[[Finding], str] | None = None
    judged_elsewhere: Collection[str] = ()

    def record(self, ran: Iterable[Rule], findings: Iterable[Finding]) -> None:
        selected = self.ledger.settings.tool
        known = {rule.id for rule in ran}.difference(self.judged_elsewhere)
        for rule_id in known:
            self.ledger.check(rule_id, "passed")
        for finding in findings:
            if finding.rule_id in known and (not selected or finding.tool in selected):
                finding.repeat = self.repeat(finding) if self.repeat else ""
                self.ledger.add(finding)


def review(servers: Sequence[Reviewed]) -> None:
    review_security(servers)
    _across(servers, routing.near_duplicates, [rules.NEAR_DUPLICATE])
    _across(servers, routing.name_clashes, [rules.DUPLICATE_NAME])
    for server in servers:
        _review_definitions(server)


def review_security(servers: Sequence[Reviewed]) -> None:
    """The part that `audit` shares."""
    for server in servers:
        others = {t["name"] for s in servers if s is not server for t in s.catalog.tools}
        catalog = server.catalog
        found = chain(poison_findings(catalog, others), hint_findings(catalog.tools))
        server.record(rules.SECURITY, found)
    if len(servers) > 1:
        _across(servers, routing.name_clashes, [rules.SHADOWED_NAME])


def _across(
    servers: Sequence[Reviewed],
    search: Callable[[Sequence[routing.Entry]], Iterable[tuple[str, Finding]]],
    ran: Sequence[Rule],
) -> None:
    entries = [routing.Entry(each.key, tool) for each in servers for tool in each.catalog.tools]
    found = defaultdict(list)
    for key, finding in search(entries):
        found[key].append(finding)
    for server in servers:
        server.record(ran, found[server.key])


def _review_definitions(server: Reviewed) -> None:
    ledger, tools = server.ledger, server.catalog.tools
    options = ledger.settings.of(LintOptions)
    server.record(rules.QUALITY, chain.from_iterable(map(quality_findings, tools)))

    prefix = server.key or server.catalog.name
    portability = Portability(options.client, prefix)
    server.record(
        [*rules.PORTABILITY, *[rules.GEMINI_SHAPE] * ("gemini" in options.client)],
        chain(portability.of_list(tools), *map(portability.of_tool, tools)),
    )

    costs = costs_of(tools, options)
    server.record(rules.BUDGETS, budget_findings(costs, options))
    ledger.summary["tokens"] = costs.summary()
    if tools:
        ledger.tables.append(costs.table())
