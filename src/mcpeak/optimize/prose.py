"""Trimming one description. Text is only ever removed, and the rules know English alone."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Mapping

from mcpeak.optimize.guards import QUOTED, is_guarded
from mcpeak.optimize.sections import SECTIONS, without_section
from mcpeak.values import Json, JsonObject, as_list, compact
from mcpeak.words import stems

_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\be\.g\.)(?<!\bi\.e\.)(?<![ \n]\d\.) +(?=[A-Z])")
_LINK = re.compile(
    r"(?:See|Docs?|Documentation|(?:Read|Learn) more|More info\w*|For (?:more|details))\b"
    r"[\w ,:]{0,60}https?://\S+",
    re.I,
)
_FURTHER_EXAMPLES = re.compile(
    rf"((?:e\.g\.|for example|examples?:)[,:]? {QUOTED})(?:(?:,|,? or) {QUOTED})++(?=[).]|$)",
    re.I,
)
_NUMBER_EXAMPLES = re.compile(r" ?\((?:[a-z ]{1,20}, )?e\.g\.,? \d+(?:, \d+)*\)")
_EXAMPLE = re.compile(r"(?:For example|E\.g\.|Examples?|Good|Bad)(?: [\w ()]{1,25})?[:,] ")
_ON_RESULTS = re.compile(
    r"(?:(?:The )?(?:output|results?|response) (?:is|are|\w+ly|includes?|contains?)"
    r"|Each (?:entry|result|item) (?:includes|contains|has)) .*\.$",
    re.I,
)
_FILLER = re.compile(
    r"^(?:This (?:tool|function|endpoint|method|parameter) (?=[a-z]{2,}s\b)|(?:Please|Note that) "
    r"|(?:This|It) is (?=used )|Whether to |Set to true to |You can )"
    r"|\b(?:in order|you want|you wish) (?=to\b)|(?<=\w )(?:that|which) (?:is|are) (?=\w+ed\b)"
)
_WRAP = re.compile(r"(?<=[\w,])\n(?=[a-z(])(?![\w.-]+(?: \([^()\n]*\))?(?::| - ))")
_LEAD = re.compile(r"^(?:The|An?|Specifies(?: the)?) (?=[a-z]{2}|[A-Z]{2})")
_ARTICLE = re.compile(
    rf"((?<!\w){QUOTED})|(?<=[a-z,] )(?:the|an?) (?!(?:and|or|is|by|to|from|few|little)\b)"
    r"(?:(?:specific|specified|given|provided|particular) )?(?=\w)"
)
_OPTIONAL = re.compile(r"^(?:\(optional\)|\[optional\]|optional\b[:.,]?) +| ?\(optional\)", re.I)
_DEFAULT = re.compile(
    r"(?:^|(?<=\.) +| ?\(|, +)defaults?(?: (?:value )?(?:is|to)|:)? +[`'\"]?([\w./-]*\w)[`'\"]?"
    r"(?:\)|\.(?= |$)|$)",
    re.I,
)
_RANGE = re.compile(r" ?\((?:(\d+) ?(?:-|to) ?|max(?:imum)?:? )(\d+)\)")
# They say that a value is given, and nothing about it.
_EMPTY_WORDS = frozenset(
    stems(
        "name value string text array list object number boolean flag parameter argument input "
        "specific specified given provided current target use used set whether true one containing "
        "contains associated representing identifier id type content data tool new existing "
        "return returned perform optional description detail information what which where"
    )
)


def restates(text: str, known: Collection[str]) -> bool:
    """Whether every word of `text` is empty, or one of the `known` stems, or short for one."""
    return not re.search(r"[^\w\s.,'()/:-]", text) and all(
        word in known
        or word in _EMPTY_WORDS
        or any(word[:size] in known for size in range(3, min(len(word) - 2, 7)))
        for word in stems(text)
    )


class Prose:
    """`rules` names those that have changed `text`."""

    def __init__(self, text: str) -> None:
        self.text = text
        self.rules: list[str] = []
        self.become("layout", text)

    def become(self, rule: str, text: str) -> None:
        if (text := text.strip()) != self.text:
            self.text = text
            if rule not in self.rules:
                self.rules.append(rule)

    def cut_sections(self, described: Mapping[str, str]) -> None:
        """`described` has the schema, as text, of each parameter with a description of its own."""
        for kind in SECTIONS if "\n" in self.text else ():
            self.become(kind, without_section(self.text, kind, described))

    def tidy(self) -> None:
        if "```" not in self.text:
            lines = (" ".join(line.split()) for line in self.text.splitlines())
            text = _WRAP.sub(" ", "\n".join(filter(None, lines)))
            self.become("layout", re.sub(r"(?<!\S)\*\*(\w[\w :]{0,60})\*\*", r"\1", text))
        self.cut_sentences("link", lambda sentence: bool(_LINK.fullmatch(sentence)))
        self.become("examples", _NUMBER_EXAMPLES.sub("", _FURTHER_EXAMPLES.sub(r"\1", self.text)))
        # Where little else is said, an example may be all that tells the form of a value.
        later = set(sentences(self.text)[2:])
        self.cut_sentences("examples", lambda part: part in later and bool(_EXAMPLE.match(part)))

    def cut_results(self) -> None:
        """A model reads the result itself, once it has one."""
        later = set(sentences(self.text)[1:])
        self.cut_sentences("results", lambda part: part in later and bool(_ON_RESULTS.match(part)))

    def cut_sentences(self, rule: str, unwanted: Callable[[str], bool]) -> None:
        self._edit_sentences(rule, lambda part: "" if unwanted(part) else part)

    def _edit_sentences(self, rule: str, edit: Callable[[str], str]) -> None:
        """Guarded sentences, and a text with code in it, stay word for word."""
        lines = []
        for line in self.text.split("\n"):
            parts = _SENTENCE_END.split(line)
            kept = [part if is_guarded(part) else edit(part) for part in parts]
            lines += [line] if kept == parts else [" ".join(filter(None, kept))] * any(kept)
        if "```" not in self.text:
            self.become(rule, "\n".join(lines))

    def cut_restated(self, schema: JsonObject, *, optional: bool) -> None:
        """What the keywords beside the description say already."""
        default: Json = schema.get("default", False if schema.get("type") == "boolean" else None)
        shown = default if type(default) is str else compact(default)

        def without_default(match: re.Match[str]) -> str:
            paired = ("(" in match[0]) == match[0].endswith(")")
            return "" if paired and match[1].lower() == shown.lower() else match[0]

        def without_range(match: re.Match[str]) -> str:
            bounds = [(match[1], "minimum"), (match[2], "maximum")]
            same = all(not said or said == compact(schema.get(key)) for said, key in bounds)
            return "" if same else match[0]

        text = _RANGE.sub(without_range, _DEFAULT.sub(without_default, self.text))
        self.become("restated", _OPTIONAL.sub("", text) if optional else text)
        if choices := stems(" ".join(map(str, as_list(schema.get("enum"))))):
            known = {*choices, *stems("options possible allowed valid values can")}
            self.cut_sentences("restated", lambda sentence: restates(sentence, known))

    def clip(self) -> None:
        """A model reads as well without articles and lead-ins."""

        def clipped(part: str) -> str:
            short = _LEAD.sub("", _FILLER.sub("", part))
            if part[:1].isupper() and re.match(r"[a-z]+\b", short):
                short = short[0].upper() + short[1:]
            return _ARTICLE.sub(r"\1", short)

        self._edit_sentences("filler", clipped)


def sentences(text: str) -> list[str]:
    return [part for line in text.split("\n") for part in _SENTENCE_END.split(line)]
