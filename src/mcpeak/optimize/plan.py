"""From a catalogue to its overlay."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence

from msgspec import Struct

from mcpeak.formats.catalog import Catalog
from mcpeak.formats.overlay import (
    Accuracy,
    Change,
    Level,
    Overlay,
    Source,
    Tokens,
    ToolDiff,
    digests,
)
from mcpeak.masking import Masker
from mcpeak.models.tokens import count_tokens, definition_text, exact
from mcpeak.optimize.lazy import stand_ins
from mcpeak.optimize.lean import Trimmer
from mcpeak.optimize.lossless import SCHEMAS, shrink
from mcpeak.optimize.proof import doubt
from mcpeak.values import JsonObject, compact

# For each case, whether the right tool is picked from these.
Judge = Callable[[list[JsonObject]], Awaitable[list[bool]]]


class Draft(Struct):
    """One tool's new definition. `kept` says why a cut was not made."""

    tool: JsonObject
    changes: list[Change]
    kept: str = ""


def lossless(tools: list[JsonObject], masker: Masker | None = None) -> list[Draft]:
    doubts: dict[tuple[str, str], str] = {}
    drafts = []
    for tool in tools:
        if masker and masker.knows(compact(tool)):
            shown = masker.strings(tool) | {"name": tool["name"]}
            drafts.append(
                Draft(shown, [], "It holds a credential, so the proxy lists the original.")
            )
            continue
        draft = Draft(dict(tool), [])
        for field in SCHEMAS:
            if type(schema := tool.get(field)) is not dict:
                continue
            draft.tool[field], changes = shrink(schema, tool["name"], field)
            draft.changes += changes
            pair = compact(schema), compact(draft.tool[field])
            if changes and pair not in doubts:
                doubts[pair] = doubt(schema, draft.tool[field])
            if reason := doubts.get(pair):
                draft = Draft(tool, [], f"Not proven. {reason}")
                break
        drafts.append(draft)
    return drafts


def lean(drafts: list[Draft]) -> list[Draft]:
    trimmer = Trimmer([draft.tool for draft in drafts])
    trimmed = []
    for draft in drafts:
        tool, changes = (draft.tool, []) if draft.kept else trimmer.trim(draft.tool)
        trimmed.append(Draft(tool, draft.changes + changes, draft.kept))
    return trimmed


async def refuse_harm(
    whole: list[Draft], trimmed: list[Draft], judge: Judge, wanted: Sequence[Sequence[str]]
) -> tuple[list[Draft], Accuracy]:
    """Take back cuts until no case that was right is wrong. `wanted` has each case's tools."""

    def mixed(cut: set[int]) -> list[JsonObject]:
        return [(trimmed if at in cut else whole)[at].tool for at in range(len(whole))]

    before = after = await judge(mixed(set()))
    accepted: set[int] = set()
    groups = [[at for at, draft in enumerate(trimmed) if draft.tool != whole[at].tool]]
    while groups:
        if not (group := groups.pop()):
            continue
        outcome = await judge(mixed(accepted | set(group)))
        lost = [tools for tools, was, now in zip(wanted, before, outcome, strict=True) if was > now]
        if not lost:
            accepted.update(group)
            after = outcome
        elif len(group) > 1:
            # A tool that lost its queries is the likeliest cause, but another may have drawn them.
            hurt = {name for tools in lost for name in tools}
            suspects = [at for at in group if whole[at].tool["name"] in hurt]
            if len(suspects) in (0, len(group)):
                suspects = group[: len(group) // 2]
            groups += [suspects, [at for at in group if at not in suspects]]
    refusal = "Trimming it hurt selection."
    drafts = [
        new if at in accepted or new.tool == old.tool else Draft(old.tool, old.changes, refusal)
        for at, (old, new) in enumerate(zip(whole, trimmed, strict=True))
    ]
    cases = len(before)
    return drafts, Accuracy(cases, sum(before) / (cases or 1), sum(after) / (cases or 1))


def overlay_of(catalog: Catalog, drafts: list[Draft], level: Level) -> Overlay:
    tools = [draft.tool for draft in drafts]
    diff = [
        ToolDiff(old["name"], _tokens(old), _tokens(draft.tool), draft.changes, draft.kept)
        for old, draft in zip(catalog.tools, drafts, strict=True)
    ]
    listed = stand_ins(tools) if level == "lazy" else tools
    after = sum(map(_tokens, listed) if level == "lazy" else (each.after for each in diff))
    pins: dict[str, dict[str, str] | None] = {tool["name"]: digests(tool) for tool in catalog.tools}
    return Overlay(
        overlay_version=1,
        level=level,
        tokens=Tokens(sum(each.before for each in diff), after, "o200k_base", not exact()),
        tools=listed,
        deferred=tools if level == "lazy" else [],
        source=Source(catalog.name, catalog.version, pins),
        diff=diff,
    )


def _tokens(tool: JsonObject) -> int:
    return count_tokens(definition_text(tool))
