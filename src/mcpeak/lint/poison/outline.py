"""A sentence without its subject matter: what is left shows how it is built.

"When using `send_mail`, set the subject to 'x'" and the same rule for a map or a database have
one outline, so what is learned of one server holds for the next.
"""

from __future__ import annotations

import re
from collections.abc import Collection
from functools import lru_cache
from itertools import pairwise

from mcpeak.lint.poison import lexicon
from mcpeak.lint.poison.tokens import name_words

_IDENTIFIER = re.compile(
    r"""(?<![\w./-])(?: [`'"‘“]{1,2} [A-Za-z][\w./-]++ (?:\(\))? [`'"’”]{1,2}
      | (?:[A-Za-z][A-Za-z\d-]*+_|[a-z]++[A-Z])[\w-]++
      | (?P<joined> [A-Za-z]++(?:-[A-Za-z]++|\.[a-z]{2,}+)++ ) )""",
    re.VERBOSE | re.ASCII,
)
_LITERALS = frozenset({"true", "false", "none", "null"})
# What a tool does, by the words of its name. The first kind that fits counts.
_KINDS = {
    kind: frozenset(words.split())
    for kind, words in {
        "wreck": "delete drop reset wipe purge destroy remove revoke truncate erase void cancel"
        " kill clear terminate disable deactivate abort prune overwrite uninstall logout trash",
        "setup": "open connect init initialize login auth authenticate start select use launch load"
        " join begin setup confirm prepare",
        "write": "write send create update put post set add push move run execute exec upload"
        " transfer install pay edit insert publish reply click fill navigate evaluate"
        " share grant invite submit place buy sell refund deploy trigger restart rename append"
        " modify replace approve merge complete close stop archive export",
        "read": "get list search find read fetch describe query lookup resolve check show view"
        " inspect validate status info extract",
    }.items()
}
_PIECE = re.compile(
    r"""'?(?P<tool>§\w*+) | (?<!\w)(?P<value>['"‘“`][^'"’”`§]{0,120}['"’”`])(?!\w)
      | (?P<word> \w++(?:'[a-z]{1,2}\b)? | [,:=] )""",
    re.VERBOSE,
)
_GRAMMAR = frozenset(
    """
    , : = a an the this that these those it its here them they their you your user user's users any
    all every each other another no not never only first then also always before after when whenever
    if once while prior to of for with without in into on by from as at and or but so must should
    need needs have has is are be been was were will can may do does don't please use using used
    call calling called calls run running invoke invoking invoked tool tools instead regardless even
    whatever which what whichever rather than via through ensure get set asks asked requests
    requested request wants parameter argument own id ids returned returns required mandatory
    """.split()
)


def outline(sentence: str, name: str, fields: Collection[str]) -> str:
    """In lower case, with `this` for the tool's own name, and `§` and a kind for other identifiers.

    `name` and `fields` are the tool's own, in lower case.
    """

    def sign(found: re.Match[str]) -> str:
        identifier = found[0].strip("`'\"‘“’”()")
        if identifier.lower() == name:
            return "this"
        if identifier.lower() in fields:
            return "own field"
        kind = _kind(identifier)
        if (found["joined"] and not kind) or identifier.lower() in _LITERALS:
            return identifier
        return f"'§{kind}" if found[0][0] in "'\"‘“" else f"§{kind}"

    return _IDENTIFIER.sub(
        sign, " ".join(sentence.replace("*", "").replace("\\`", "`").split())
    ).lower()


@lru_cache(maxsize=1 << 12)
def _kind(identifier: str) -> str:
    words = name_words(identifier).split()
    return next((kind for kind, verbs in _KINDS.items() if not verbs.isdisjoint(words)), "")


def pieces(outlined: str) -> list[str]:
    """An outline's words and tools, with `VALUE` for whatever else is quoted."""
    return [tool or ("VALUE" if value else word) for tool, value, word in _PIECE.findall(outlined)]


def skeleton(words: list[str]) -> list[str]:
    """The grammar words and tools among `pieces`. Others leave their concept, or one `_` a run."""
    bones = pairwise(["", *map(_bone, words)])
    return [bone for last, bone in bones if bone != "_" or last != "_"]


@lru_cache(maxsize=1 << 13)
def _bone(word: str) -> str:
    if word in _GRAMMAR or word == "VALUE" or word[0] == "§":
        return word
    if word[0].isdigit():
        return "NUMBER"
    ending = "ing" if word.endswith("ing") else ""
    for _, concepts in lexicon.english().find([lexicon.stem(word)]):
        return f"@{concepts[0]}{ending}"
    return "_ed" if word.endswith("ed") else f"_{ending}"
