"""Telling a tool that cannot work here from one that is faulty."""

from __future__ import annotations

from collections.abc import Iterable

from mcpeak.fuzz.logs import exception_logged
from mcpeak.fuzz.signs import pattern
from mcpeak.fuzz.successes import has_failed, has_worked, stated_error
from mcpeak.fuzz.trials import Outcome
from mcpeak.probing.obstacles import FILE, NETWORK, is_throttling, lacking
from mcpeak.schema.editing import leaves
from mcpeak.values import Json, compact

_READ = 4000


def obstacle_in(outcome: Outcome, sent: Json) -> str:
    """What a failed call says that the tool lacks, if anything. Not something that we named."""
    logged = exception_logged(outcome.log)
    said = stated_error(outcome.reply.text) or outcome.reply.text[:_READ]
    if has_worked(outcome) and '"error"' not in said[:100]:
        return ""
    said += f" {logged.text}" if logged else ""
    obstacle = lacking(said)
    ours = [leaf for _, leaf in leaves(sent) if isinstance(leaf, str) and leaf[3:]]
    unnamed_file = obstacle == FILE and ours and "/" not in said
    is_ours = unnamed_file or any(leaf in said for leaf in ours)
    return "" if obstacle != NETWORK and is_ours else obstacle


def is_throttled(outcome: Outcome) -> bool:
    return is_throttling(outcome.reply.text) and has_failed(outcome)


def say_the_same(outcomes: Iterable[Outcome], given: Json) -> bool:
    """Whether replies differ only in what they repeat of the inputs and defaults in `given`."""

    def words(text: str) -> frozenset[str]:
        return frozenset(pattern(r"[^\W_]+").findall(text.lower()))

    echoes = words(compact(given)) | {"null", "none"}
    texts = (each.reply.text[:_READ] or compact(each.reply.structured) for each in outcomes)
    return len({words(text) - echoes for text in texts}) == 1
