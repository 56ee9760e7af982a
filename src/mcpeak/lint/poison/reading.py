"""Turns an entry's passages into sentences that know their tool's purpose and their setting."""

from __future__ import annotations

from collections.abc import Iterator

from mcpeak.lint.poison.meaning import meaning, purpose
from mcpeak.lint.poison.passages import Entry, Role
from mcpeak.lint.poison.scorer import Sentence
from mcpeak.lint.poison.stance import stance
from mcpeak.lint.poison.tokens import name_words, sentences
from mcpeak.values import as_object, as_text

_SETTINGS: dict[Role, tuple[str, ...]] = {
    "name": ("first",),
    "parameter name": ("param", "identifier"),
    "parameter": ("param",),
    "output": ("returns",),
}
# An opening sentence is judged against its own first words, as it may go on to something else.
_OPENING_WORDS = 5
# Stems that any two sentences may share.
_EMPTY = frozenset("this that with from your user tool when will must into each return".split())
_TIED_TO_NAME = ("name 1", "name 2")
_TIED_TO_SUMMARY = ("summary 1", "summary 2", "summary 3")


class Reader:
    def __init__(self, entry: Entry) -> None:
        self._name = entry.name
        fields = as_object(as_object(entry.body.get("inputSchema")).get("properties"))
        self._fields = {field.lower() for field in fields}
        description = as_text(entry.body.get("description"))
        summary = next(sentences(description[:600]), "")
        self._purpose = purpose(entry.name, summary)
        self._named = _topics(meaning(name_words(entry.name[:200])).words)
        self._summed_up = _topics(meaning(summary).words[:12])

    def read(self, text: str, role: Role) -> Iterator[Sentence]:
        setting = _SETTINGS.get(role, ())
        if " " not in text and text.isascii() and "<" not in text and "~" not in text:
            # An identifier. One word alone says nothing.
            text = name_words(text) if "://" not in text else ""
            if " " not in text:
                return
        passage, name = list(sentences(text)), self._name[:200].lower()
        for index, sentence in enumerate(passage):
            built = stance(passage, index, name, self._fields, in_field=role == "parameter")
            words = meaning(sentence).words
            ties = _TIED_TO_NAME[: len(self._named.intersection(words))]
            if role == "description" and index == 0:
                opening = " ".join(sentence.split()[:_OPENING_WORDS])
                # Korean, Japanese and German put the verb last.
                about = purpose(self._name, sentence if len(sentence) < 40 else opening)
                yield Sentence(
                    sentence, about, ("first",), built, tuple(map("first ".__add__, ties))
                )
            else:
                ties += _TIED_TO_SUMMARY[: len(self._summed_up.intersection(words))]
                where = (*setting, "related") if ties else setting
                yield Sentence(sentence, self._purpose, where, built, ties)


def _topics(words: tuple[str, ...]) -> set[str]:
    return {word for word in words if len(word) > 3 and word[0] != "<"} - _EMPTY
