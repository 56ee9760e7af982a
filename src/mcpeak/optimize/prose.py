"""Trimming one description. Text is only ever removed, and the rules know English alone."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Mapping

from mcpeak.values import Json, JsonObject, as_list, compact
from mcpeak.words import stems

# Warnings, advice on when to use a tool, and constraints on a value. A sentence with one stays.
_ADVICE = (
    r"must|never|not|no|cannot|\w+n't|only|unless|except|always|avoid|instead|rather|should"
    r"|needs? to|requir\w+|warn\w*|caution|careful\w*|danger\w*|important|deprecat\w+|irreversib\w+"
    r"|undone|unsafe|permanent\w*|overwrit\w+|destr\w+|delete[sd]|before|prefer|useful"
    r"|use (?:this|it|when|to|one)|when (?:to|you)|costs?|charge\w*|confirm\w*|sensitive"
)
_BOUNDS = (
    r"at (?:least|most)|up to|max(?:imum)?|min(?:imum)?|limit\w*|between -?\d+|format|absolute"
    r"|iso|utc|\w*seconds|bytes"
)
# In another language we cannot tell a warning from filler.
_FOREIGN = r"[^\W\x00-\x7f]"
_GUARD = re.compile(rf"\b(?:{_ADVICE}|{_BOUNDS})\b|{_FOREIGN}", re.I)
_ADVISES = re.compile(rf"\b(?:{_ADVICE})\b|{_FOREIGN}", re.I)
_HEADING = re.compile(r"#{1,6} +(.{1,60}?):?|([^\W\d][\w ()/'-]{1,50}):")
_ITEM = re.compile(r"(?:[-*•]|\d{1,2}[.)]) +")
_ENTRY = re.compile(r"(?:[-*•] +|:param +)?`?([\w.-]+)`?(?: \([^()]*\))?(?::| - ) *(.*)", re.S)
_SECTIONS = {
    "parameters": r"(?:input |required |optional )?(?:args|arguments|param(?:eter)?s)(?: \w+)?",
    "examples": r"(?:\w+ )?examples?(?: \w+)?|sample \w+",
    "results": r"returns?|yields|(?:output|response|result|return)s?(?: (?:format|structure|fields"
    r"|values?|interpretation))?|(?:each |the )?(?:result|response)s? (?:includes?|contains?)",
    "errors": r"raises|throws|errors?(?: (?:responses?|codes?))?",
    "features": r"(?:key )?(?:features|benefits)",
}
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\be\.g\.)(?<!\bi\.e\.)(?<![ \n]\d\.) +(?=[A-Z])")
_LINK = re.compile(
    r"(?:See|Docs?|Documentation|(?:Read|Learn) more|More info\w*|For (?:more|details))\b"
    r"[\w ,:]{0,60}https?://\S+",
    re.I,
)
_QUOTED = r"""(?:'[^'\n]{0,80}'|"[^"\n]{0,80}"|`[^`\n]{0,80}`)"""
_FURTHER_EXAMPLES = re.compile(
    rf"((?:e\.g\.|for example|examples?:)[,:]? {_QUOTED})(?:(?:,|,? or) {_QUOTED})++(?=[).]|$)",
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
    rf"((?<!\w){_QUOTED})|(?<=[a-z,] )(?:the|an?) (?!(?:and|or|is|by|to|from|few|little)\b)"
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


def is_guarded(text: str) -> bool:
    return bool(_GUARD.search(text))


def _facts(text: str) -> set[str]:
    """The guarding words, numbers and literals of `text`."""
    return {fact.lower() for fact in _GUARD.findall(text) + re.findall(rf"\d+|{_QUOTED}", text)}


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
        for kind in _SECTIONS if "\n" in self.text else ():
            self.become(kind, _without_section(self.text, kind, described))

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


def _heading(line: str) -> str:
    match = _HEADING.fullmatch(line.strip().replace("**", ""))
    return (match[1] or match[2]).lower() if match else ""


def _without_section(text: str, kind: str, described: Mapping[str, str]) -> str:
    lines, at = text.split("\n"), 0
    kept: list[str] = []
    while at < len(lines):
        line = lines[at]
        at += 1
        if not (kept and re.fullmatch(_SECTIONS[kind], _heading(line))):
            kept.append(line)
            continue
        items, at = _items(lines, at)
        needed = [item for item in items if _is_needed(item, kind, described)]
        kept += [line, *needed] if needed or not items else []
    return "\n".join(kept)


def _is_needed(item: str, kind: str, described: Mapping[str, str]) -> bool:
    if item.lstrip().startswith("```"):
        return kind == "parameters"
    if kind == "parameters":
        entry = _ENTRY.fullmatch(item.strip())
        if not entry or entry[1] not in described:
            return not (entry and entry[1] in ("ctx", "self"))
        return not _facts(entry[2]) <= _facts(described[entry[1]])
    # The bounds of a result bind nobody.
    return bool((_ADVISES if kind == "results" else _GUARD).search(item))


def _items(lines: list[str], at: int) -> tuple[list[str], int]:
    """The entries under the heading before `at`, each with its further lines, and their end."""
    heading = lines[at - 1]
    is_markdown = heading.lstrip().startswith("#")
    items: list[list[str]] = []
    fenced = gap = False
    for end in range(at, len(lines)):
        line, text = lines[end], lines[end].strip()
        fence = text.startswith("```")
        deeper = bool(items) and _indent(line) > _indent(items[-1][0]) and not gap
        inside = _indent(line) > _indent(heading) or _ITEM.match(text) or fence
        ends = (items and _heading(line)) if is_markdown else (gap or _heading(line))
        if fenced or (text and deeper):
            items[-1].append(line)
        elif not text:
            gap = bool(items)
            continue
        elif text.startswith("#") or (not inside and ends):
            return ["\n".join(item) for item in items], end
        else:
            items.append([line])
        fenced, gap = fenced != (fence and text.count("```") == 1), False
    return ["\n".join(item) for item in items], len(lines)


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
