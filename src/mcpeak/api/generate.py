"""`generate`: a suite from the schemas, in steps that a front end can put questions between."""

from __future__ import annotations

from msgspec import Struct
from msgspec.structs import replace

from mcpeak.api.judging import examine
from mcpeak.api.listings import require_whole_lists
from mcpeak.errors import UsageError
from mcpeak.formats.files import refuse_to_overwrite
from mcpeak.formats.suite.loading import Suite, suite_from_value
from mcpeak.formats.suite.writing import check_suite_path, id_for, write_suite
from mcpeak.formats.targets import masker_for
from mcpeak.generate.draft import Draft
from mcpeak.generate.proposals import Proposal, question_for, read_proposals
from mcpeak.models.interface import Question
from mcpeak.models.opening import open_model
from mcpeak.options.generate import GenerateOptions
from mcpeak.options.model import ModelOptions
from mcpeak.options.settings import Settings
from mcpeak.options.test import TestOptions
from mcpeak.probing.obstacles import is_throttling, lacking
from mcpeak.report.events import Emit
from mcpeak.suite.results import FAILED, CaseResult
from mcpeak.wire.messages import INTERNAL_ERROR
from mcpeak.wire.revisions import preferred_revision
from mcpeak.wire.target import Target

NEEDS_FIXTURE = "The server refused our made-up input. Give a real one in mcpeak.fixtures.json."
THROTTLED = "The server's rate limit refused it. Lift the limit for a test, and remove this line."


class Failure(Struct):
    """A case that failed its trial, and whether its input is the likelier cause."""

    result: CaseResult
    blames_input: bool


class Trial(Struct):
    results: list[CaseResult] = []
    failures: list[Failure] = []


def output_path(settings: Settings) -> str:
    """Refuses what `save` would, so that no review is wasted."""
    options = settings.of(GenerateOptions)
    if not options.out:
        raise UsageError("generate needs --out PATH.", hint="For example: --out notes.suite.yaml")
    check_suite_path(options.out)
    if not options.force:
        refuse_to_overwrite(options.out)
    return options.out


async def draft_suite(target: Target, settings: Settings, *, emit: Emit | None = None) -> Draft:
    """Calls no tool."""
    options = settings.of(GenerateOptions)
    suite_id = options.suite_id or id_for(options.out or "suite")
    async with examine(target, settings, emit) as subject:
        require_whole_lists(subject)
        tools = subject.tools
    draft = Draft(suite_id, options.name or suite_id, tools, subject.fixtures, subject.policy)
    if not draft.cases:
        raise UsageError("The server lists no tools, so there is nothing to generate.")
    return draft


def question_about(draft: Draft, target: Target, wish: str = "") -> Question:
    """What a model would be sent, free of secrets. `wish` is the user's own request."""
    return question_for(draft, masker_for(target), wish)


async def propose(
    draft: Draft, question: Question, settings: Settings
) -> tuple[list[Proposal], int]:
    """The model's usable proposals, and how many others it made. None is applied."""
    async with open_model(settings.of(ModelOptions)) as model:
        return read_proposals(await model.ask(question), draft)


async def try_draft(
    draft: Draft, target: Target, settings: Settings, *, emit: Emit | None = None
) -> Trial:
    """Run the undecided cases on a fresh server, and mark those that pass."""
    from mcpeak.api.test import test

    if not (cases := draft.untried()):
        return Trial()
    options = TestOptions(keep_going=True, reset_cmd=settings.of(TestOptions).reset_cmd)
    # In one revision only: the policy's allowance is for one call of each case.
    revision = preferred_revision(settings.spec_version)
    settings = replace(settings.including(options), spec_version=(revision,) if revision else ())
    results = (
        await test(target, [suite_from_value(draft.suite(cases))], settings, emit=emit)
    ).cases
    draft.statuses |= {result.id: "passed" for result in results if result.status == "passed"}
    failures = [
        Failure(result, draft.blames_input(result.id, _refusal(result)))
        for result in results
        if result.status in FAILED
    ]
    return Trial(results, failures)


def _refusal(result: CaseResult) -> str | None:
    """In either form. An internal error is none, unless it says what the tool lacks."""
    said = result.response
    if said.startswith(f"JSON-RPC error {INTERNAL_ERROR}"):
        return said if lacking(said) or is_throttling(said) else None
    is_error = any(each.code == "IS_ERROR_MISMATCH" for each in result.diagnostics)
    return said if is_error or said.startswith("JSON-RPC error") else None


def decide(draft: Draft, failure: Failure, *, blames_input: bool) -> None:
    if blames_input:
        reason = THROTTLED if is_throttling(failure.result.response) else NEEDS_FIXTURE
        draft.skip(failure.result.id, reason)
    else:
        draft.statuses[failure.result.id] = "serverDefect"


def save(draft: Draft, settings: Settings) -> Suite:
    overwrite = settings.of(GenerateOptions).force
    return write_suite(output_path(settings), draft.suite(), overwrite=overwrite)
