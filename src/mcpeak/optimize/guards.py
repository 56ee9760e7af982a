"""The words that make a sentence too important to trim."""

from __future__ import annotations

import re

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
QUOTED = r"""(?:'[^'\n]{0,80}'|"[^"\n]{0,80}"|`[^`\n]{0,80}`)"""


def is_guarded(text: str) -> bool:
    return bool(_GUARD.search(text))


def advises(text: str) -> bool:
    return bool(_ADVISES.search(text))


def facts(text: str) -> set[str]:
    """The guarding words, numbers and literals of `text`."""
    return {fact.lower() for fact in _GUARD.findall(text) + re.findall(rf"\d+|{QUOTED}", text)}
