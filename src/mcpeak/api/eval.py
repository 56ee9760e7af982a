"""`eval`: whether a model picks the right tool."""

from __future__ import annotations

import asyncio
import os
from collections.abc import Sequence
from importlib.util import find_spec

from mcpeak.api.judging import examine, judge
from mcpeak.errors import MissingExtra, UsageError
from mcpeak.evals.asking import Asker
from mcpeak.evals.scoring import Pick, Selection
from mcpeak.formats.cases import Case, load_cases, write_cases
from mcpeak.formats.files import refuse_to_overwrite, write_file
from mcpeak.formats.selection import load_baseline
from mcpeak.masking import Masker
from mcpeak.models.opening import open_model
from mcpeak.options.eval import EvalOptions
from mcpeak.options.model import ModelOptions
from mcpeak.options.settings import Settings
from mcpeak.probing.repeat import option_flags
from mcpeak.probing.subject import Subject
from mcpeak.report.events import Emit
from mcpeak.report.findings import Report
from mcpeak.report.ledger import Ledger
from mcpeak.values import JsonObject, pretty
from mcpeak.wire.target import Target

_PROXY_NOTE = (
    "This ran offline, on similarity of meaning: a proxy for a model's choice. "
    "--provider asks a real model."
)


async def eval(
    target: Target, settings: Settings | None = None, *, emit: Emit | None = None
) -> Report:
    """The cases are those of `EvalOptions`."""
    settings = settings or Settings()
    # Mistakes should show before a server is started.
    load_cases(_cases_path(settings))
    if settings.of(ModelOptions).provider is None:
        _require_extra()
    return await judge("eval", target, settings, emit, eval_layer)


async def eval_layer(subject: Subject) -> None:
    settings, ledger, tools = subject.settings, subject.ledger, subject.catalog.tools
    options, path = settings.of(EvalOptions), _cases_path(settings)
    cases = [
        case
        for case in load_cases(path)
        if not settings.tool or set(case.tools) & set(settings.tool)
    ]
    if not (tools and cases):
        raise UsageError(
            "There are no tools to pick from." if cases else "No case is for that tool."
        )
    saved = options.baseline
    baseline = (
        load_baseline(saved)
        if saved and os.path.exists(saved) and not options.update_baseline
        else None
    )
    if options.update_baseline and not saved:
        raise UsageError("--update-baseline needs --baseline FILE.")
    if baseline and baseline.method != _method(settings):
        raise UsageError(
            f"{saved} was made with {baseline.method}, and this run uses {_method(settings)}.",
            hint="Use the same one, or add --update-baseline.",
        )
    selection = await _select(tools, cases, ledger, f"{os.path.splitext(path)[0]}.answers.json")
    selection.record(ledger, options.min_accuracy)
    if settings.of(ModelOptions).provider:
        selection.judge_arguments(ledger)
    else:
        ledger.notes.append(_PROXY_NOTE)
    if baseline:
        selection.compare(ledger, baseline)
    elif saved:
        write_file(saved, pretty(selection.baseline()))
        ledger.notes.append(f"Saved this run as the baseline {saved}.")
    repeat = subject.repeat(
        "eval",
        path,
        *option_flags(options, but=["cases"]),
        *option_flags(settings.of(ModelOptions)),
    )
    for finding in ledger.findings.values():
        if finding.rule_id.startswith("eval/"):
            finding.repeat = repeat


async def accuracy_of(
    tools: list[JsonObject], cases: Sequence[Case], settings: Settings
) -> list[bool]:
    """For each case, whether the right one of `tools` is picked. It is made to be called often."""
    selection = await _select(tools, list(cases), Ledger(settings, Masker()), remembers=True)
    return [score > 0.5 for score in selection.scores]


async def draft_cases(
    target: Target, settings: Settings, *, emit: Emit | None = None
) -> list[Case]:
    """Have the provider write the file of cases, which must not exist yet."""
    path = _cases_path(settings)
    refuse_to_overwrite(path, hint="Draft into a new file.")
    async with (
        open_model(settings.of(ModelOptions)) as model,
        examine(target, settings, emit) as subject,
    ):
        asker = Asker(model, subject.catalog.tools, subject.ledger)
        cases = await asker.draft(subject.tools, settings.of(EvalOptions).draft or 1)
    write_cases(path, cases)
    return cases


async def _select(
    tools: list[JsonObject],
    cases: list[Case],
    ledger: Ledger,
    cache: str | None = None,
    *,
    remembers: bool = False,
) -> Selection:
    """`cache` is a file for a provider's answers, and `remembers` is for the offline model."""
    settings = ledger.settings
    options, method = settings.of(EvalOptions), _method(settings)
    tools = list({tool["name"]: tool for tool in tools}.values())
    if settings.of(ModelOptions).provider is None:
        if options.lure:
            raise UsageError("--lure needs a language model.", hint="Add --provider and --model.")
        return Selection(method, tools, cases, await _rank(tools, cases, ledger, remembers))
    async with open_model(settings.of(ModelOptions), cache) as model:
        asker = Asker(model, tools, ledger)
        selection = Selection(method, tools, cases, await asker.picks(cases, options.repeat))
        if options.lure:
            await asker.try_lures(selection.outcomes)
    return selection


async def _rank(
    tools: list[JsonObject], cases: list[Case], ledger: Ledger, remembers: bool
) -> list[list[Pick]]:
    _require_extra()
    from mcpeak.evals.similarity import Ranker
    from mcpeak.models.embedding import load_embedder

    ledger.progress("eval", label="loading the model")
    embedder = load_embedder(ledger.settings.of(EvalOptions).embeddings, remembers=remembers)
    picks = []
    for pick in (await asyncio.to_thread(Ranker, embedder, tools)).picks(cases):
        picks.append([pick])
        ledger.progress("eval", len(picks), len(cases))
        await asyncio.sleep(0)
    return picks


def _require_extra() -> None:
    if not all(map(find_spec, ("onnxruntime", "tokenizers", "huggingface_hub"))):
        raise MissingExtra("The offline selection eval", "eval")


def _cases_path(settings: Settings) -> str:
    if not (path := settings.of(EvalOptions).cases):
        hint = "Name the file, or set [eval] cases in mcpeak.toml."
        raise UsageError("No cases were given.", hint=hint)
    return path


def _method(settings: Settings) -> str:
    model = settings.of(ModelOptions)
    if model.provider:
        return f"{model.provider} {model.model or ''}".strip()
    return f"offline {os.path.basename(os.path.normpath(settings.of(EvalOptions).embeddings))}"
