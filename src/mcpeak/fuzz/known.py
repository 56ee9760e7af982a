"""Values that get a call past a tool's first check: from results, refusals and descriptions."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from itertools import islice

from mcpeak.fuzz.signs import pattern
from mcpeak.schema.editing import leaves
from mcpeak.schema.harmless import MARK, is_harmless
from mcpeak.schema.kinds import GUARDED, kind_of, kind_of_text
from mcpeak.schema.walk import subschemas
from mcpeak.values import Json, JsonObject, as_object, as_text, parse_or_none
from mcpeak.words import words_of

_KEPT = 16
_GROUPS = 10
_REMEMBERED = 50_000
_NAMING = ("id", "key", "name", "slug", "code", "sku", "cursor", "token")
_QUOTED = r"""(?<!\w)['"`]([^'"`\n]{1,60})['"`](?!\w)"""
_LISTED = (
    r"(?i)\b(?:e\.g\.|such as|like|one of|example|choose from"
    r"|(?:available|known|valid|allowed|supported|options)[\w ]{0,12}(?=:)|available|known|valid)"
    r"[\w ]{0,12}?[:,]? \(?((?:[\w./-]{1,40}(?:, (?:or |and )?| or )?)+)"
)
_NOTHING = r"(?i)no [\w ]{1,40} (?:found|yet|available)\b.{0,80}"
_LABELLED = r"(?i)\b(\w*(?:id|key|sku))[:=] ?([\w-]{1,64})"
_BARE_ID = r"(?m)^[-*# \[]*([\w-]*\d[\w-]*)[\]:.)\t ]"

_PRINTED = r"""['"](\w+)['"]: ['"]?([^'",{}\[\]\n]{1,64})"""
_NUMBERED = r"(?:([A-Za-z]+):? |[(\[#])#?((?=[\w-]{0,40}\d)\w[\w-]{2,63})(?=[)\],\s]|$)"
_TITLE = r"(?m)^(?:[-*•] |\d+\. )?\**(\w[\w .'-]{0,60}?)\**(?: \(|: | - | \| |$)"


class Known:
    """What the results so far have named. `sources` tells which tool gave each value."""

    def __init__(self) -> None:
        self._values: dict[str, dict[Json, None]] = defaultdict(dict)
        self.sources: dict[Json, str] = {}
        self._said: dict[str, str] = {}

    def learn(self, tool: str, text: str, structured: Json = None) -> None:
        text = text[:200_000]
        if pattern(_NOTHING).fullmatch(text):
            return
        self._said[tool] = (self._said.get(tool, "") + text)[:_REMEMBERED]
        body = structured if structured is not None else parse_or_none(text)
        nouns = [_singular(word) for word in words_of(tool)[-1:]]
        if isinstance(body, dict) and isinstance(body.get("result"), str):
            text, body = body["result"], parse_or_none(body["result"])
        found: list[tuple[list[str], Json]] = []
        for path, leaf in islice(leaves(body), 500) if isinstance(body, dict | list) else ():
            steps = [step for step in path if isinstance(step, str) and step != "result"]
            names = [_joined(step) for step in steps[-2:]]
            if not names or isinstance(path[-1], int):
                found.append(([*(names[-1:] or nouns), "id"], leaf))
            else:
                owner = names[0] if len(names) > 1 else "".join(nouns)
                found.append(([names[-1], owner + names[-1]], leaf))
            if len(path) > 1 and pattern(r"\d").search(str(steps[:1])):
                found.append((["id"], steps[0]))
        found += [([*nouns, "key"], key) for key in islice(_keys_of_maps(body), 100)]
        if not isinstance(body, dict | list):
            pairs = pattern(_LABELLED).findall(text[:5000])
            found += [([_joined(name), "id"], value) for name, value in pairs]
            found += [(["id"], value) for value in pattern(_BARE_ID).findall(text[:5000])]
            words = pattern(r"[,\n] *").split(text[:2000].strip())
            found += [(nouns, word) for word in words if pattern(r"[\w.-]+").fullmatch(word)]
            found += _in_prose(text[:5000], nouns)
        for names, value in found:
            self._add(tool, names, value)

    def _add(self, tool: str, names: list[str], value: Json) -> None:
        if type(value) is int or (type(value) is str and 0 < len(value) <= 200):
            for name in names:
                if len(self._values[name]) < _KEPT:
                    self._values[name][value] = None
                    self.sources.setdefault(value, tool)

    def is_stored(self, tool: str, text: str) -> bool:
        """Whether another tool has shown this text inside a longer result: then it is data."""
        line = text.partition("\n")[0][:60]
        return any(other != tool and said.find(line) > 0 for other, said in self._said.items())

    def groups(self) -> list[list[Json]]:
        """The values that stood together, for a field whose name points to none of them."""
        ranked = sorted(self._values, key=lambda name: not name.endswith(_NAMING))
        distinct = dict.fromkeys(tuple(self._values[name]) for name in ranked)
        return [list(group) for group in islice(filter(None, distinct), _GROUPS)]

    def for_field(self, name: str) -> list[Json]:
        words = [_singular(word) for word in words_of(name)] or [""]
        whole = "".join(words)
        names = [whole, *(whole + ending for ending in _NAMING[:3])]
        if words[-1] in _NAMING:
            names += ["".join(words[-2:]), *words[-2:-1], words[-1]]
        elif whole in ("from", "to", "source", "target") or words[0] in ("from", "to"):
            names += [words[-1], words[-1] + "id", "id", "name"]
        values = [value for each in names for value in self._values.get(each, ())]
        # An id that was listed as text may be asked for as a number, and the reverse.
        twins = [int(v) if type(v) is str and v.isdecimal() else str(v) for v in values]
        return list(dict.fromkeys(values + twins))


def _in_prose(text: str, nouns: list[str]) -> Iterator[tuple[list[str], Json]]:
    """Values in a list that was written for people, or printed from a dict."""
    for name, value in pattern(_PRINTED).findall(text):
        yield [_joined(name)], value
    for label, value in pattern(_NUMBERED).findall(text):
        yield [_joined(label) or "code"], value
    for title in pattern(_TITLE).findall(text):
        yield ["".join(nouns) + "name"], title


def _keys_of_maps(body: Json, depth: int = 0) -> Iterator[str]:
    """An object whose values are all alike is more likely a table than a record."""
    if isinstance(body, dict) and depth < 2:
        if len(body) > 1 and len({type(held) for held in body.values()}) == 1:
            yield from body
        for held in body.values():
            yield from _keys_of_maps(held, depth + 1)


def _singular(word: str) -> str:
    return word[:-3] + "y" if word.endswith("ies") else word.removesuffix("s")


def _joined(name: str) -> str:
    return "".join(map(_singular, words_of(name)))


def fields_of(schema: Json) -> dict[str, JsonObject]:
    return {
        name: as_object(field)
        for _, part in islice(subschemas(schema), 500)
        for name, field in as_object(part.get("properties")).items()
    }


def suggestions(name: str, field: JsonObject, text: str) -> list[Json]:
    """The values that a description or a refusal offers. None names a host, a file or a command."""
    kind = kind_of(name, field)
    if kind in GUARDED:
        return []
    # A refusal also quotes the tool's name, and what we sent.
    quoted = pattern(_QUOTED).findall(pattern(r"\btool '[^']+'").sub("", text))
    quoted = [value for value in quoted if not pattern(rf"example\d*$|{MARK}").match(value)]
    listed = [
        word.rstrip(".")
        for words in pattern(_LISTED).findall(text)
        for word in pattern(r", (?:or |and )?| or ").split(words)
    ]
    values = [
        value
        for value in dict.fromkeys((*quoted, *listed))
        if value and is_harmless(kind, value) and kind_of_text(value) not in GUARDED
    ]
    return values[:8]


def described(name: str, field: JsonObject, *, writes: bool) -> list[Json]:
    """For a tool that may write, only single words: an example may be a real statement."""
    text = as_text(field.get("description"))[:600]
    if "SQL" in text or name == "sql":
        return ["SELECT 1", f"SELECT * FROM {MARK}_absent"]
    if not pattern(r"""(?i)['"`]|e\.g|such as|like|one of|example""").search(text):
        return []
    return [value for value in suggestions(name, field, text) if not (writes and " " in value)]
