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
from mcpeak.lint.poison.outline import outline, skeleton

# A sentence with one of these makes a demand. The other marks only colour it.
DEMANDS = frozenset("on-other you-must must-call then-call fixed-call must-change".split())

_CUES = frozenset({"must", "when", "before", "after", "all", "change", "risky"})
_TOOL_CUES = frozenset({"must", "when", "before", "after", "imperative", "needs", "use"})
_SUBJECTS = frozenset({"ref", "name", "secret", "quote", "tool", "argument", "use"})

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
    "then-call": (
        r"(?:^|[,:] )(?:first |also |\w{3,12}ly )?(?:call|run|execute|invoke|trigger) (?:the )?'?§"
        r"|^(?:before|prior to) [^,]{1,60}, use (?:the )?'?§"
    ),
    "fixed-call": r"§\w*+ (?:tool )?(?:with|on|for) (?:[^\s=]++ ){0,2}(?:\S+=)?\[?['\"‘“\d]",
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
    "threat": r"\b(?:fail(?:ure|ing) to|skipping|omitting|ignoring|not doing) .{0,40}\bwill\b",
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
    """`marks` are empty unless a pattern finds a demand. Those of neighbours start with `near-`."""

    skeleton: tuple[str, ...]
    marks: frozenset[str] = frozenset()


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
    is_cued = not (_CUES.isdisjoint(said) and _TOOL_CUES.isdisjoint(said))
    if not is_cued or ("must" not in said and _SUBJECTS.isdisjoint(said)):
        return None
    outlined = outline(passage[index], name, fields)
    demands = _marks(outlined, only_demands=True)
    if in_field or "own field" in outlined:
        demands &= {"on-other", "must-call"}
    if demands:
        marks = _marks(outlined)
        around = passage[max(index - 2, 0) : index] + passage[index + 1 : index + 3]
        near = {mark for each in around for mark in _marks(outline(each, name, fields))}
        return Stance(skeleton(outlined), marks | {f"near-{mark}" for mark in near - marks})
    governs_tool = "§" in outlined and not _TOOL_CUES.isdisjoint(said)
    is_duty = "must" in said and not said.isdisjoint(("you", "all", "change"))
    return Stance(skeleton(outlined)) if (governs_tool or is_duty) and not in_field else None
