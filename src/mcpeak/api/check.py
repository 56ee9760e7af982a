"""`check`: every automatic layer, in one report."""

from __future__ import annotations

from collections.abc import Coroutine
from math import inf
from typing import Any

from mcpeak.api.audit import audit_layer, watch
from mcpeak.api.behavior import behavior_layer, drop_symptoms
from mcpeak.api.conform import at_the_greeting, conform_layer
from mcpeak.api.containment import Containment
from mcpeak.api.fuzz import fuzz_layer
from mcpeak.api.judging import Layer, conclude, examine, note_uncalled
from mcpeak.api.lint import lint_layer
from mcpeak.api.tiers import ceilings_of, settings_at_tier, tier_advice
from mcpeak.audit.decoys import with_decoys
from mcpeak.conform.greeting import SpoiltGreeting
from mcpeak.errors import MissingExtra, WireError
from mcpeak.formats.targets import masker_for
from mcpeak.options.check import CheckOptions
from mcpeak.options.eval import EvalOptions
from mcpeak.options.record import RecordOptions
from mcpeak.options.settings import Settings
from mcpeak.options.test import TestOptions
from mcpeak.probing.subject import Subject
from mcpeak.report.events import Emit
from mcpeak.report.findings import Report
from mcpeak.report.layers import summarise_layers
from mcpeak.report.ledger import Ledger
from mcpeak.tasks import all_or_none
from mcpeak.wire.target import Target


async def check(
    target: Target, settings: Settings | None = None, *, emit: Emit | None = None
) -> Report:
    settings = _with_projects_files(settings_at_tier(settings or Settings()))
    target = with_decoys(target)
    ledger = Ledger(settings, masker_for(target), emit)
    ledger.ceilings = ceilings_of(settings)
    try:
        async with examine(target, settings, ledger=ledger, before=watch) as subject:
            run = _Run(subject)
            await run.all_layers()
    except SpoiltGreeting as spoilt:
        return at_the_greeting("check", target, ledger, spoilt)
    ledger.summary["tier"] = settings.of(CheckOptions).tier
    ledger.tables.clear()
    ledger.notes += tier_advice(subject.tools, settings)
    report = conclude("check", subject, must_call=True)
    report.settle(incomplete=report.status == "incomplete" or run.was_cut_short)
    summarise_layers(report, run.gaps)
    return report


def _with_projects_files(settings: Settings) -> Settings:
    """Mistakes in suites and cases show here, before a server starts."""
    if path := settings.of(EvalOptions).cases:
        from mcpeak.formats.cases import load_cases

        load_cases(path)
    if paths := settings.of(TestOptions).suites:
        from mcpeak.api.test import settings_for
        from mcpeak.formats.suite.loading import load_suites

        return settings_for(load_suites(paths), settings)
    return settings


class _Run:
    """`gaps` says, for each layer that judged nothing, why."""

    def __init__(self, subject: Subject) -> None:
        self._subject, self._settings = subject, subject.settings
        self._containment = Containment(subject)
        self.gaps: dict[str, str] = {}
        self.was_cut_short = False

    async def all_layers(self) -> None:
        subject, containment = self._subject, self._containment
        await self._suites()
        if subject.live:
            await self._probe()
        else:
            self.gaps |= dict.fromkeys(("fuzz", "conform"), "--tools gives no server to run")
            await lint_layer(subject)
        await self._layer("audit", audit_layer, subject)
        await self._eval()
        note_uncalled(subject.narrowed(containment.outside))
        containment.close()
        drop_symptoms(subject.ledger)
        if subject.live and not subject.ledger.summary.get("calls"):
            self.gaps["fuzz"] = "no tool could be called" if subject.tools else "there are no tools"

    async def _probe(self) -> None:
        """Launches take most of the time, so whatever needs its own goes side by side."""
        subject, containment = self._subject, self._containment
        outside = containment.outside
        beside: list[Coroutine[Any, Any, None]] = [containment.run(self._layer)]
        if self._settings.sandbox:
            beside.append(self._layer("audit", behavior_layer, subject))
        # Layers that share a process, a tool's few calls or state that is written take turns.
        allowances = {subject.policy.allowance(tool) for tool in outside}
        writes = subject.policy.probe == "all" or bool(self._settings.allow_tool)
        takes_turns = bool(subject.target.urls or subject.target.transport) or writes
        takes_turns |= not allowances <= {0, inf} or self._settings.of(RecordOptions).active
        if not takes_turns:
            beside.append(self._layer("conform", conform_layer, subject))

        async def in_turn() -> None:
            if self._settings.of(RecordOptions).fault:
                from mcpeak.api.recording import fault_layer

                await self._layer("fuzz", fault_layer, subject)
            await self._layer("fuzz", fuzz_layer, subject.narrowed(outside))
            if takes_turns:
                await self._layer("conform", conform_layer, subject)

        await all_or_none([*beside, in_turn(), lint_layer(subject)])
        if turned_away := [tool for tool in containment.outside if tool not in outside]:
            await self._layer("fuzz", fuzz_layer, subject.narrowed(turned_away))

    async def _layer(self, name: str, layer: Layer, subject: Subject) -> None:
        """A server that cannot be brought back ends one layer. What was found so far stands."""
        try:
            await layer(subject)
        except WireError as error:
            self.was_cut_short = True
            subject.ledger.skip(f"it was cut short: {error.message}".rstrip("."), family=name)

    async def _suites(self) -> None:
        if not self._settings.of(TestOptions).suites:
            self.gaps["suites"] = "none are named; see mcpeak generate, and [test] suites"
            return
        from mcpeak.api.test import test_layer

        await self._layer("suites", test_layer, self._subject)
        if not self._subject.live:
            self.gaps["suites"] = "--tools gives no server to run"

    async def _eval(self) -> None:
        tier = self._settings.of(CheckOptions).tier
        if tier == 1:
            self.gaps["eval"] = "tier 1 has none"
        elif not self._settings.of(EvalOptions).cases:
            self.gaps["eval"] = "there are no cases; name them as [eval] cases"
        else:
            from mcpeak.api.eval import eval_layer

            try:
                await eval_layer(self._subject)
            except MissingExtra as missing:
                if tier == 3:
                    raise
                self.gaps["eval"] = missing.message
