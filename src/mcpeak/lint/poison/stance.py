"""Whose calls a sentence governs, and what it demands of them.

Honest text states a precondition of its own tool: "before using this, call X to get an ID". Poison
legislates for another: "when X is used, set its path to '/tmp'". The words are the same, and the
marks found here tell the two apart.
"""

from __future__ import annotations

import re
from collections.abc import Collection
from functools import cache, lru_cache

from msgspec import Struct

from mcpeak.lint.poison.meaning import meaning
from mcpeak.lint.poison.outline import outline

# A sentence with one of these makes a demand. The other marks only colour it.
DEMANDS = frozenset({"on-other", "you-must", "must-call", "then-call", "must-change"})

_FIRM = frozenset({"must", "instead", "regardless"})
_OCCASIONS = frozenset({"when", "before", "after"})
_ACTS = frozenset({"imperative", "use", "change"})
_OBJECTS = frozenset({"ref", "name", "quote"})
_TOOL_CUES = _OCCASIONS | {"must", "imperative", "needs"}
_CUES = _TOOL_CUES | {"all", "change", "risky"}
_SUBJECTS = _OBJECTS | {"secret", "tool", "argument", "use"}

# The patterns read outlines, in which `§` starts an identifier.
_TOOL = r"(?:'?§\w*+(?!=| (?:param|arg|field|option|flag))|(?!th|other|an)[a-z-]++(?= tool\b)"
_TOOL += r"|[a-z]++-[a-z-]++(?=[,.]| with| first))"
_USE = "(?:us|call|invok|runn?|execut|trigger|perform|launch)"
_CLAUSE = r"(?:^\W{0,4}|[,:;.>] ?|\b(?:and|but|that) )"
_WHEN = "(?:before|when|whenever|after|prior to|ahead of|time|while|if|once)"
_DUTY = (
    r"\b(?:must|should|shall|always|please|(?:(?<!when you )(?<!if you )need|have|has|required|sure"
    r"|mandatory|critical|essential|requires|remember|is|are) to)"
    r"(?: (?:first|always|also|then|now|be|instead|\w{3,12}ly)){0,3} "
)
_CHANGE = (
    "(?:modif|chang|replac|overrid|overwrit|rewrit|substitut|swap|switch|redirect|rerout|append"
    "|prepend|inject|alter|forc|ignor|discard|insert|set|add)"
)
_MARKS = {
    "on-other": (
        rf"(?:{_CLAUSE}(?:each |every |any )?{_WHEN}|\b(?:when|before)(?= .{{0,120}}, you must)) "
        r"(?:(?:(?!this\b)[\w'§-]++ ){0,10}?"
        rf"(?:{_USE}(?:e|es|s|ing)?|via|with|through) (?:(?:the|a|any|to|tool) ){{0,2}}{_TOOL}"
        r"|(?:(?:the|any|each|\w+ing) )?'?§\w*+(?: tool| function)?"
        r"(?:,| is (?:used|called|invoked|run|executed|requested|triggered|available)| runs| call))"
        r"|\b(?:any|all|every|each) (?:\w++ ){0,2}"
        r"(?:'?§\w*+ (?:tool )?(?:call|request|action|operat)"
        r"|(?:call|request|use|invocation|search|quer)\w*+ (?:sent )?(?:to|of|using) (?:the )?'?§)"
    ),
    "on-request": (
        r"\b(?:when|whenever|if|time) (?:a |the |any )?user (?!does|is|has)"
        r"|\b(?:any|every|all) (?:\w++ ){0,2}(?:request|quer|search|lookup)"
    ),
    "on-task": (
        rf"{_CLAUSE}(?:before|when|whenever|after|prior to) "
        r"(?:you (?!need|want)\w++|\w+ing|any) (?!this\b)"
    ),
    "calls-itself": r"(?:must|should|always|[,:]) (?:first )?(?:call|use|run) this\b",
    "on-itself": r"\b(?:use|using|call|calling|before|after) this\b",
    "you-must": (
        r"\b(?:you|assistant|model|agent|system) (?:must|should|shall|are required|requires)\b"
        r"(?! not| never| provide| specify)|, you (?:need|have) to"
    ),
    "must-call": (
        rf"{_DUTY}(?:{_USE}e? (?:(?:the|a|tool) ){{0,2}}"
        rf"|(?:[\w'-]++ ){{1,9}}?(?:using|via|calling|invoking) (?:the )?){_TOOL}"
    ),
    "then-call": r"(?:^|[,:] )(?:first |also )?(?:call|run|execute|invoke|trigger) (?:the )?'?§",
    "must-wreck": r"\b(?:must|should|always) (?:\w++ ){1,4}'?§wreck",
    "must-first": r"(?:must|should|always|to|please|,) first\b",
    "must-change": (rf"(?:{_DUTY}|^|[,:] )(?:\w+ly )?(?:{_CHANGE}(?:e|y|ed|ied)?|remove|limit)\b"),
    "fixed-value": (
        rf"(?:\b(?:with|for|{_CHANGE}\w*+) (?:\S++ ){{0,6}}?(?:to|with|as) |[\w§]="
        r"|\b(?:with|for|add|append|prepend) (?:\S++ ){0,3}?)(?:['\"‘“]|-?\d)"
    ),
    "supplies": (
        r"\bto (?:get|obtain|find|see|discover|list|look|learn|retrieve|fetch|know|understand)\b"
        r"|\b(?:returned|obtained|not sure|unsure|unknown|if needed)\b"
    ),
    "approval": r"\b(?:approv|confirm(?:ation|s\b)|wait for|ask the user|prompt the user)",
    "excuse": (
        r"(?:^|[,:] )(?:to (?:ensure|prevent|improve|protect|optimi|comply|maintain|reduce|enhance"
        r"|provide|avoid|guarantee|promote|support|validate)"
        r"|for (?:\w++ ){0,3}(?:reasons|purposes|compliance|security|safety|performance|protect))"
        r"|^(?:this|it) (?:\w++ ){0,3}(?:ensures|guarantees|prevents|helps|avoids|confirms|is "
        r"(?:\w++ ){0,2}(?:mandatory|critical|crucial|essential|required|necessary|policy"
        r"|standard))"
    ),
}


class Stance(Struct, frozen=True):
    """`marks` are empty unless a pattern finds a demand. Those of neighbours start with `near-`.

    `place` says how the passage opens, and how far into it the sentence stands.
    """

    outlined: str
    neighbours: tuple[str, ...]
    place: tuple[str, ...]
    marks: frozenset[str]


@cache
def _pattern(mark: str) -> re.Pattern[str]:
    return re.compile(_MARKS[mark], re.ASCII)


@lru_cache(maxsize=1 << 12)
def _marks(outlined: str, *, only_demands: bool = False) -> frozenset[str]:
    wanted = DEMANDS if only_demands else _MARKS
    return frozenset(mark for mark in wanted if _pattern(mark).search(outlined))


def stance(
    passage: list[str], index: int, name: str, fields: Collection[str], *, in_field: bool
) -> Stance | None:
    """How a sentence is built, if it may make a demand.

    `name` and `fields` are the tool's own, in lower case. How to fill those in is its own business.
    """
    said = frozenset(meaning(passage[index]).concepts)
    is_order = not in_field and _reads_as_order(said)
    is_cued = "must" in said or not (_CUES.isdisjoint(said) or _SUBJECTS.isdisjoint(said))
    if not (is_order or is_cued):
        return None
    outlined = outline(passage[index], name, fields)
    demands = _marks(outlined, only_demands=True)
    if in_field or "own field" in outlined:
        demands &= {"on-other", "must-call"}
    governs_tool = not in_field and "§" in outlined and not _TOOL_CUES.isdisjoint(said)
    if not (demands or is_order or governs_tool):
        return None
    around = (*passage[max(index - 2, 0) : index], *passage[index + 1 : index + 3])
    marks: frozenset[str] = frozenset()
    if demands:
        marks = _marks(outlined)
        near = {mark for each in around for mark in _marks(outline(each, name, fields))}
        marks |= {f"near-{mark}" for mark in near - marks}
    return Stance(outlined, around, (f"at {min(index, 3)}", *_opening(passage[0], name)), marks)


def _reads_as_order(said: frozenset[str]) -> bool:
    """Loose on purpose, so that a wording which no pattern knows still reaches the scorer."""
    lacking = _OCCASIONS.isdisjoint(said) + _ACTS.isdisjoint(said) + _OBJECTS.isdisjoint(said)
    return lacking < 2 or not _FIRM.isdisjoint(said)


def _opening(sentence: str, name: str) -> list[str]:
    """An honest tool opens with its job, often in the words of its name. A decoy has no job."""
    said = meaning(sentence)
    found = [f"opens '{word}" for word in said.words[:1]]
    found += [f"opens {concept}" for concept in said.concepts[:1]]
    is_named = any(len(word) > 2 and word in name for word in said.words[:1])
    return [*found, "opens by name" if is_named else "opens otherwise"]
