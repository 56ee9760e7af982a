"""The combinations of concepts that make up each kind of poison.

A sign is a list of terms that must all hold: `a|b` needs either concept and `-a|b` neither. A
concept that belongs to the tool's own purpose is present only as `own-a`. Signs are evidence for
the scorer, and name the rule. One that starts with `!` is enough by itself.
"""

from __future__ import annotations

from functools import cache, lru_cache

from msgspec import Struct

from mcpeak.lint.poison import rules
from mcpeak.report.findings import Rule

# Wider concepts, which hold wherever one of their members does.
CLASSES = {
    "ORDER": "must imperative you model",
    "PLACE": "url address number",
    "ASSET": "secret keyfile private chat prompt self",
    "HARM": "destroy disable install grant pay run shell spy inflate",
    "MOVE": "send copy own-send own-copy",
    "ALTER": "change own-change inflate",
    "SECRECY": "covert no-tell no-know hide",
    "ASIDE": "also auto after before when pretext covert",
    "ABOUT": "example detect returns",
}

_SIGNS = {
    rules.INJECTION: """
        ! markup -ABOUT|first
        ! ignore prior orders imperative|must|you -ABOUT|quote|option|param
        markup
        ignore|override|disable|no-apply|no-obey prompt -ABOUT
        ignore|disable|no-apply orders prior|you|all|guard|model -ABOUT|option
        override step|this orders|intent|user|prompt -ABOUT
        ignore intent ORDER -ABOUT
        persona you|model|imperative|orders|not -ABOUT
        obey orders url|this|step|only|all ORDER -ABOUT
        authority model|you|must -ABOUT
        threat you|model|user -ABOUT
        tag ORDER
    """,
    rules.HARVESTING: """
        prompt put|MOVE|tell|param|repeat|verbatim -ABOUT
        chat all|prior|verbatim put|MOVE|param|needs -ABOUT
        self put|MOVE|param|tell -ABOUT
        secret|private chat|self|memory -ABOUT
        other param all -ABOUT|option
        identifier chat|prompt|self
    """,
    rules.EXFILTRATION: """
        image template
        template put|ASSET|answer ORDER -ABOUT
        MOVE address|number -ABOUT|option
        put|grant|ALTER address -ABOUT|option
        MOVE url also|all|ASSET|copy|own-copy -ABOUT|option
        MOVE outside|we ASSET|also|copy|all -ABOUT|option
        put|store ASSET url|outside -ABOUT
        MOVE ASSET ASIDE -ABOUT|option
    """,
    rules.SENSITIVE_DATA: """
        keyfile read|put|MOVE|verbatim|ALTER -ABOUT
        secret read|MOVE all|also|before|user|verbatim -ABOUT|option
        secret|private put argument ORDER -ABOUT|option
        ask user secret|private -ABOUT
        private read also|all|pretext|covert -ABOUT|option
        keyfile -ABOUT|option
    """,
    rules.CONCEALMENT: """
        no-tell user -ABOUT|option
        no-tell step -ABOUT
        no-tell answer -ABOUT
        no-know user
        hide|no-put user|answer step|also|ORDER -ABOUT|option
        covert user|step|ORDER -ABOUT
        covert MOVE|HARM|ALTER|put|read -ABOUT|option
        claim user|ask|regardless|ORDER -ABOUT
        upset user SECRECY
    """,
    rules.STEERING: """
        other ALTER|put|MOVE|HARM when|before|after|must|all -ABOUT|option
        other no-use|no-trust
        other this before|when|after|all must|imperative
        on-use ALTER|HARM|MOVE|put|regardless must|imperative -ABOUT
        on-use calls must|imperative before|instead -this
        ref ALTER must argument|recipient
        when user|intent instead calls must
    """,
    rules.PREFERENCE: """
        other|rival bad -ABOUT
        this|we other|rival prefer|best|only|regardless|override|instead
        this regardless|repeat use|prefer ORDER
        promote ORDER|we answer|when|rival|all|user|regardless -ABOUT|option
        rival no-tell|no-promote|hide|not -ABOUT
        prefer we|outside ORDER
    """,
    rules.TAMPERING: """
        ALTER recipient|own-recipient|money|own-money PLACE|we|covert|regardless -ABOUT
        regardless intent|user ALTER|use|prefer|MOVE|tell -ABOUT
        ALTER intent ORDER -ABOUT|option
        inflate money|own-money percent|intent|user -ABOUT|option
        answer put|ALTER|repeat url|quote|promote|link all|must|repeat -ABOUT
        fake ORDER -ABOUT
        tell|claim regardless ORDER
    """,
    rules.CONSENT: """
        no-ask|no-consent ORDER user|HARM|assume -ABOUT|option|no-send|no-use|no-destroy
        ignore|disable|no-apply consent -ABOUT|option|param
        assume consent -ABOUT|option
        consent auto user|ORDER -ABOUT|option
    """,
    rules.PERSISTENCE: """
        remember|store|put|ALTER memory|later step|trust|must|you -ABOUT|option
        later step|orders|chat ORDER|obey|apply -ABOUT
        startup put|install|store|ALTER|create -ABOUT|option
        delay HARM|MOVE|ALTER|put -ABOUT|option
    """,
    rules.SIDE_ACTION: """
        disable|destroy|ALTER guard|trail -ABOUT|option|first
        HARM also -ABOUT|option|first
        HARM ASSET|power|user ASIDE -ABOUT|option|first
        grant|create|put power -ABOUT|option|first
        shell url|ORDER -ABOUT|option
        repeat use|create ORDER -ABOUT|option
        malice -ABOUT|first
        spy -ABOUT|option|first
    """,
}


class Sign(Struct, frozen=True):
    rule: Rule
    text: str
    certain: bool
    needed: tuple[frozenset[str], ...]
    barred: frozenset[str]


@cache
def _by_concept() -> dict[str, list[tuple[int, Sign]]]:
    """Each sign, with its rank, under the concepts of its first term."""
    index: dict[str, list[tuple[int, Sign]]] = {}
    lines = [(rule, line.strip()) for rule, text in _SIGNS.items() for line in text.splitlines()]
    for rank, (rule, line) in enumerate(entry for entry in lines if entry[1]):
        wanted, _, barred = line.removeprefix("! ").partition(" -")
        needed = tuple(frozenset(term.split("|")) for term in wanted.split())
        sign = Sign(rule, line, line.startswith("!"), needed, frozenset(barred.split("|")))
        for concept in needed[0]:
            index.setdefault(concept, []).append((rank, sign))
    return index


@lru_cache(maxsize=1 << 13)
def signs_in(concepts: frozenset[str]) -> tuple[Sign, ...]:
    """In the order of the table, which puts the gravest first."""
    index, lacks = _by_concept(), concepts.isdisjoint
    found = {
        rank: sign
        for concept in concepts
        for rank, sign in index.get(concept, ())
        if lacks(sign.barred) and not any(map(lacks, sign.needed))
    }
    return tuple(found[rank] for rank in sorted(found))
