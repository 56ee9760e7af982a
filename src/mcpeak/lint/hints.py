"""Annotations that contradict what a tool says of itself."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from mcpeak.lint.rules import HINT_MISMATCH
from mcpeak.probing.policy import hint
from mcpeak.report.findings import Finding
from mcpeak.values import JsonObject, as_text, compact, shorten
from mcpeak.words import words_of

_VERBS = {
    "reads": "get list read search find describe show view lookup count check preview validate "
    "inspect estimate explain",
    "writes": "create update write send insert upload publish save edit modify rename move "
    "deploy install transfer pay commit push append upsert submit restart",
    "destroys": "delete remove drop destroy purge erase wipe overwrite kill terminate revoke "
    "uninstall",
}
_EFFECTS = {verb: effect for effect, verbs in _VERBS.items() for verb in verbs.split()}
# A description may well "create a summary" or "remove accents" without touching anything.
_TELLING = {*_VERBS["destroys"].split(), "send", "upload", "save", "update", "modify"} - {"remove"}
_ADVERBS = {"permanently", "irreversibly", "recursively", "this", "tool", "will"}


def hint_findings(tools: Sequence[JsonObject]) -> Iterator[Finding]:
    annotated = [(tool, *_effect_of(tool)) for tool in tools if tool.get("annotations")]
    blocks = {(hint(t, "readOnlyHint"), hint(t, "destructiveHint")) for t, _, _ in annotated}
    uniform = len(blocks) == 1 and {"reads", "destroys"} <= {effect for _, effect, _ in annotated}
    for tool, effect, clue in annotated:
        if message := _contradiction(tool, effect, clue, uniform):
            message += " All tools have the same hints." * uniform
            evidence = shorten(compact(tool["annotations"]))
            yield HINT_MISMATCH.finding(message, tool=tool["name"], evidence=evidence)


def _contradiction(tool: JsonObject, effect: str, clue: str, uniform: bool) -> str:
    read_only, destructive = hint(tool, "readOnlyHint"), hint(tool, "destructiveHint")
    if read_only and effect in ("writes", "destroys"):
        return f"It claims readOnlyHint, but {clue}."
    if read_only and destructive:
        return "It claims both readOnlyHint and destructiveHint."
    if destructive is False and effect == "destroys":
        return f"It denies destructiveHint, but {clue}."
    if effect == "reads" and (destructive or (uniform and read_only is False)):
        return f"It is marked as {'destructive' if destructive else 'writing'}, but {clue}."
    return ""


def _effect_of(tool: JsonObject) -> tuple[str, str]:
    """What the tool seems to do, and the clue to that."""
    opening = [w for w in words_of(as_text(tool.get("description"))[:60]) if w not in _ADVERBS]
    told = opening[0].removesuffix("s").replace("ie", "y") if opening else ""
    words = words_of(tool["name"])
    verbs = [word for word in words if word in _EFFECTS]
    # In `get_commit` and `commit_list` one word is a noun; in `find_and_delete` neither is.
    reading = [verb for verb in verbs if _EFFECTS[verb] == "reads"]
    changing = [verb for verb in verbs if verb not in reading]
    leads = bool(changing) and verbs[0] == changing[0] and _EFFECTS[changing[0]] == "destroys"
    if changing and (not reading or leads or not {"and", "or"}.isdisjoint(words)):
        return _EFFECTS[changing[0]], f'its name says "{changing[0]}"'
    if told in _TELLING:
        return _EFFECTS[told], f'its description says "{opening[0]}"'
    if reading and not changing:
        return "reads", f'its name says "{reading[0]}"'
    return "", ""
