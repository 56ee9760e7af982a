"""`optimize`: smaller tool definitions, as an overlay for the proxy."""

from __future__ import annotations

import os

from mcpeak.api.judging import examine
from mcpeak.api.listings import require_whole_lists
from mcpeak.errors import UsageError
from mcpeak.formats.cases import Case, load_cases
from mcpeak.formats.catalog import Catalog
from mcpeak.formats.files import write_file
from mcpeak.formats.overlay import Overlay
from mcpeak.masking import Masker
from mcpeak.optimize import plan
from mcpeak.options.optimize import OptimizeOptions
from mcpeak.options.settings import Settings
from mcpeak.report.events import Emit
from mcpeak.values import pretty
from mcpeak.wire.target import Target


async def optimize(
    target: Target, settings: Settings | None = None, *, emit: Emit | None = None
) -> Overlay:
    """The overlay, whose `diff` has each tool's changes. It is written where `out` is set."""
    settings = settings or Settings()
    options = settings.of(OptimizeOptions)
    _check(options, target)
    cases = load_cases(options.eval) if options.eval else None
    async with examine(target, settings, emit) as subject:
        require_whole_lists(subject)
        _require_distinct_names(subject.catalog)
    subject.ledger.progress("optimize")
    overlay = await optimize_catalog(subject.catalog, settings, cases, subject.ledger.masker)
    if options.out:
        write_file(options.out, pretty(overlay))
    return overlay


async def optimize_catalog(
    catalog: Catalog,
    settings: Settings,
    cases: list[Case] | None = None,
    masker: Masker | None = None,
) -> Overlay:
    """A tool that holds one of the secrets named to `masker` is masked."""
    level, accuracy = settings.of(OptimizeOptions).level, None
    whole = plan.lossless(catalog.tools, masker)
    drafts = plan.lean(whole) if level == "lean" else whole
    if cases and drafts:
        from mcpeak.api.eval import accuracy_of

        drafts, accuracy = await plan.refuse_harm(
            whole,
            drafts,
            lambda tools: accuracy_of(tools, cases, settings),
            [case.tools for case in cases],
        )
    overlay = plan.overlay_of(catalog, drafts, level)
    overlay.accuracy = accuracy
    return overlay


def _check(options: OptimizeOptions, target: Target) -> None:
    if options.eval and options.level != "lean":
        raise UsageError("--eval judges cuts of prose, which only --level lean makes.")
    inputs = [os.path.realpath(path) for path in (target.tools_file, options.eval) if path]
    if options.out and os.path.realpath(options.out) in inputs:
        raise UsageError(f"--out would replace {options.out}, which this run reads.")


def _require_distinct_names(catalog: Catalog) -> None:
    names = [tool["name"] for tool in catalog.tools]
    if len(set(names)) < len(names):
        raise UsageError("Two tools have the same name.", hint="mcpeak lint shows which.")
