"""The changes between two snapshots, before anyone grades them."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from mcpeak.formats.snapshot import IDENTIFIERS, Change, ChangeKind, Snapshot
from mcpeak.probing.policy import hint
from mcpeak.schema.walk import rewrite, subschemas
from mcpeak.values import (
    Json,
    JsonObject,
    JsonPath,
    as_list,
    as_object,
    as_text,
    compact,
    equal,
    format_path,
    shorten,
)

# A change's kind, its detail and, for wording, the texts before and after.
Difference = tuple[ChangeKind, *tuple[str, ...]]

_PROSE = ("title", "description")
_SCHEMAS = ("inputSchema", "outputSchema")
# The value with which each hint promises something; leaving it out promises nothing.
_PROMISES = {
    "readOnlyHint": True,
    "destructiveHint": False,
    "idempotentHint": True,
    "openWorldHint": False,
}
_JUDGED_APART = {*_PROSE, *_SCHEMAS, "annotations", "arguments"}
# These follow a resource's content, which is no part of the contract.
_VOLATILE = {"size"}


def compare(old: Snapshot, new: Snapshot) -> list[Change]:
    """Only `old` may be hashed."""
    changes = []
    if old.instructions is not None and new.instructions is not None:
        for kind, *texts in _reworded("the instructions", old.instructions, new.instructions):
            changes.append(Change(kind, "instructions", "", *texts))
    for area, key in IDENTIFIERS.items():
        if area not in old.lists or area not in new.lists:
            continue
        before, after = _by_name(old.lists[area], key), _by_name(new.lists[area], key)
        for name in before | after:
            found = _of_namesakes(before.get(name, []), after.get(name, []), area, old.hashed)
            changes += [Change(kind, area, name, *texts) for kind, *texts in found]
    return changes


def _by_name(entries: list[JsonObject], key: str) -> dict[str, list[JsonObject]]:
    found = defaultdict(list)
    for entry in entries:
        found[as_text(entry.get(key))].append(entry)
    return found


def _of_namesakes(
    before: list[JsonObject], after: list[JsonObject], area: str, hashed: bool
) -> Iterator[Difference]:
    """A second entry under an approved name is held against the approved one."""
    if not after:
        yield "removed", "it is gone"
    elif not before:
        yield "added", "it is new", "", as_text(after[0].get("description"))
    for at, new in enumerate(after if before else ()):
        old = before[min(at, len(before) - 1)]
        if hashed:
            yield from _of_digests(old, new)
        elif not equal(old, new):
            yield from _of_entry(old, new, area)


def _of_entry(old: JsonObject, new: JsonObject, area: str) -> Iterator[Difference]:
    for field in _PROSE:
        yield from _reworded(f"the {field}", old.get(field), new.get(field))
    if area == "tools":
        yield from _of_hints(old, new)
        for field in _SCHEMAS:
            yield from _of_schema(field, old.get(field), new.get(field))
    elif area == "prompts":
        yield from _of_schema("arguments", _arguments(old), _arguments(new))
    for field in old | new:
        before, after = old.get(field), new.get(field)
        if field not in _JUDGED_APART | _VOLATILE and not equal(before, after):
            needs_task = field == "execution" and as_object(after).get("taskSupport") == "required"
            yield "breaking" if needs_task else "other", f"its {_became(field, before, after)}"


def _became(field: str, old: Json, new: Json) -> str:
    before, after = ("unsaid" if v is None else shorten(compact(v), 100) for v in (old, new))
    return f"{shorten(field, 80)} was {before}, now {after}"


def _prose(value: Json) -> str:
    """Wrapping lines anew changes nothing."""
    return "" if value is None else " ".join((as_text(value) or compact(value).strip('"')).split())


def _reworded(what: str, old: Json, new: Json) -> Iterator[Difference]:
    if _prose(old) != _prose(new):
        yield "wording", what, _prose(old), _prose(new)


def _of_hints(old: JsonObject, new: JsonObject) -> Iterator[Difference]:
    before, after = as_object(old.get("annotations")), as_object(new.get("annotations"))
    yield from _reworded("the title in annotations", before.get("title"), after.get("title"))
    for name in before | after:
        if name != "title" and not equal(before.get(name), after.get(name)):
            # A tool that only reads is neither destructive nor harmed by a second call.
            moot = hint(new, "readOnlyHint") and name in ("destructiveHint", "idempotentHint")
            loosened = name in _PROMISES and hint(old, name) is _PROMISES[name] and not moot
            kind: ChangeKind = "loosened" if loosened else "other"
            yield kind, f"its {_became(name, before.get(name), after.get(name))}"


def _arguments(prompt: JsonObject) -> JsonObject:
    """A prompt's arguments as the schema that they amount to."""
    given = {as_text(a.get("name")): a for a in map(as_object, as_list(prompt.get("arguments")))}
    return {
        "type": "object",
        "properties": {name: {key: a.get(key) for key in _PROSE} for name, a in given.items()},
        "required": [name for name, argument in given.items() if argument.get("required") is True],
    }


def _of_schema(field: str, old: Json, new: Json) -> Iterator[Difference]:
    is_output = field == "outputSchema"
    if is_output and (old is None) != (new is None):
        yield ("breaking", f"{field} is gone") if new is None else ("compatible", f"{field} is new")
        return
    yield from _schema_wording(field, old, new)
    old, new = (rewrite(as_object(schema), _bare) for schema in (old, new))
    if equal(old, new):
        return
    from mcpeak.diff.schemas import differences

    if not is_output:
        old, new = old | {"type": "object"}, new | {"type": "object"}
    breaking = differences(old, new, narrowed=not is_output)
    rest = differences(old, new, narrowed=is_output, additions=True)
    rest += _changed_defaults(old, new)
    label = {"inputSchema": "input", "outputSchema": "output"}.get(field, field)
    broken = {text.partition(" ")[0] for text in breaking}
    yield from (("breaking", f"{label} {text}") for text in breaking)
    for text in rest if rest or breaking else ["is written differently"]:
        if text.partition(" ")[0] not in broken:
            yield "compatible", f"{label} {text}"


def _bare(_: JsonPath, schema: JsonObject) -> JsonObject:
    """Without wording, and with its sets in one order."""
    for keyword in _PROSE:
        schema.pop(keyword, None)
    for keyword in ("required", "enum", "type"):
        if type(schema.get(keyword)) is list:
            schema[keyword] = sorted(schema[keyword], key=compact)
    return schema


def _shared(old: Json, new: Json) -> Iterator[tuple[str, JsonObject, JsonObject]]:
    """The subschemas that stand in the same place in both."""
    after = dict(subschemas(new))
    for path, before in subschemas(old):
        if path in after:
            place = format_path(step for step in path if step != "properties")
            yield shorten(place), before, after[path]


def _changed_defaults(old: Json, new: Json) -> Iterator[str]:
    for place, before, after in _shared(old, new):
        if not equal(before.get("default"), after.get("default")):
            yield f"{place} {_became('default', before.get('default'), after.get('default'))}"


def _schema_wording(field: str, old: Json, new: Json) -> Iterator[Difference]:
    """Text that only moved, as into a definition, is not new."""
    known, kept = (
        {_prose(sub.get(key)) for _, sub in subschemas(schema) for key in _PROSE}
        for schema in (old, new)
    )
    for place, before, after in _shared(old, new):
        for key in _PROSE:
            was, now = _prose(before.get(key)), _prose(after.get(key))
            if (was and now) or (now and now not in known) or (was and was not in kept):
                yield from _reworded(f"the {key} of {place} in {field}", was, now)


def _of_digests(old: JsonObject, new: JsonObject) -> Iterator[Difference]:
    from mcpeak.formats.snapshot_hashes import digests_of

    whole, fields = digests_of(new)
    if whole == old.get("hash"):
        return
    known = as_object(old.get("fields"))
    changed = [field for field, digest in fields.items() if known.get(field, digest) != digest]
    if not changed:
        yield "wording", "the definition", "", as_text(new.get("description"))
    for field in changed:
        if field in _PROSE:
            yield "wording", f"the {field}", "", _prose(new.get(field))
        elif field in _SCHEMAS:
            yield "breaking", f"{field} differs; the baseline holds only its hash"
        else:
            hints = _of_hints({"annotations": known.get("hints")}, new)
            loosened = [difference for difference in hints if difference[0] == "loosened"]
            yield from loosened or [("other", "the annotations differ")]
