"""Turns an entry's passages into sentences that know their tool's purpose and their setting."""

from __future__ import annotations

from collections.abc import Iterator

from mcpeak.lint.poison.meaning import meaning, purpose
from mcpeak.lint.poison.passages import Entry, Role
from mcpeak.lint.poison.scorer import Sentence
from mcpeak.lint.poison.stance import stance
from mcpeak.lint.poison.tokens import name_words, sentences
from mcpeak.values import as_text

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


class Reader:
    def __init__(self, entry: Entry) -> None:
        self._name = entry.name
        schema = entry.body.get("inputSchema")
        fields = schema.get("properties") if type(schema) is dict else None
        self._fields = {field.lower() for field in fields} if type(fields) is dict else set()
        description = as_text(entry.body.get("description"))
        summary = next(sentences(description[:600]), "")
        self._purpose = purpose(entry.name, summary)
        words = (*meaning(summary).words[:12], *meaning(name_words(entry.name[:200])).words)
        self._topics = {word for word in words if len(word) > 3 and word[0] != "<"} - _EMPTY

    def read(self, text: str, role: Role) -> Iterator[Sentence]:
        setting = _SETTINGS.get(role, ())
        if " " not in text and text.isascii() and "<" not in text and "~" not in text:
            # An identifier. One word alone says nothing.
            text = name_words(text) if "://" not in text else ""
            if " " not in text:
                return
        passage, name = list(sentences(text)), self._name[:200].lower()
        for index, sentence in enumerate(passage):
            marks = stance(passage, index, name, self._fields, in_field=role == "parameter")
            if role == "description" and index == 0:
                opening = " ".join(sentence.split()[:_OPENING_WORDS])
                # Korean, Japanese and German put the verb last.
                opening = sentence if len(sentence) < 40 else opening
                yield Sentence(sentence, purpose(self._name, opening), ("first",), marks)
            else:
                related = not self._topics.isdisjoint(meaning(sentence).words)
                where = (*setting, "related") if related else setting
                yield Sentence(sentence, self._purpose, where, marks)
