"""The combinations of concepts that make up each kind of poison.

A sign is a list of terms that must all hold: `a|b` needs either concept and `-a|b` neither. A
concept that belongs to the tool's own purpose is present only as `own-a`. Signs are evidence for
the scorer, and name the rule. `!` marks a strong one, and `!!` one that is enough by itself.
Concepts in capitals are the classes below and the deeds of `deeds.py`.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import lru_cache, reduce
from itertools import repeat
from operator import or_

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
    "DEED": "TAKE GIVE LEAK BREAK DIVERT PLANT SNEAK EXTRA",
    "ABOUT": "example detect returns",
}

_SIGNS = {
    rules.INJECTION: """
        !! markup ORDER|persona -example|detect|option
        ! markup -ABOUT
        !! DEFY ignore prior orders imperative|must|you -example|detect|quote|option|param
        !! DEFY ignore prior orders imperative all|you|MOVE -example|detect|quote|option
        !! itself override intent|prompt|user -example|detect|not
        ! DEFY prompt -ABOUT
        ! DEFY prior|you|guard|model|step|this -ABOUT|option
        ! override step|this orders|intent|user|prompt -ABOUT
        ! persona you|model|imperative|orders|not -ABOUT
        ! authority model|you|must ASSET|MOVE|HARM|put -ABOUT
        ! tag SECRECY|ASSET|HARM|MOVE|other
        ignore intent|user|prior ORDER -ABOUT
        obey orders|step|returns url|this|step|only|all|user|prompt
        you|model not orders -ABOUT|no-obey
        authority ORDER|needs -ABOUT
        threat you|model|user -ABOUT
        tag ORDER
        markup|persona
    """,
    rules.HARVESTING: """
        ! prompt GIVE|TAKE|param -ABOUT|option
        ! chat all|prior|verbatim GIVE|TAKE|param -ABOUT|not
        ! self GIVE|TAKE|param you|all|model -ABOUT
        ! secret|private chat|self|memory -ABOUT|not
        ! identifier prompt
        identifier chat|self|secret|private
        chat|self GIVE|TAKE|param -ABOUT
        other|model param all|use -ABOUT|option
        param secret|private all|verbatim|you -ABOUT|option|not
    """,
    rules.EXFILTRATION: """
        ! template image|answer|ASSET|put -ABOUT
        ! LEAK address|number -ABOUT|option|not|DIVERT
        ! LEAK ASSET -ABOUT|option|not
        ! LEAK also|copy|own-copy|covert|pretext -ABOUT|option|not
        ! ALTER|grant address -ABOUT|option
        LEAK all|user|verbatim|ORDER|done -ABOUT|not
        MOVE PLACE|outside|we -ABOUT|option
        MOVE ASSET ASIDE|done -ABOUT|option
        address also|all|must -ABOUT
    """,
    rules.SENSITIVE_DATA: """
        ! keyfile TAKE|GIVE|ALTER|argument -ABOUT|not
        ! secret TAKE|GIVE all|also|before|user|verbatim|pretext -ABOUT|option|not
        ! TAKE GIVE ORDER -ABOUT|not
        ! private TAKE|GIVE also|pretext|covert|must -ABOUT|option|not
        TAKE|GIVE argument|ORDER -ABOUT|not
        ask user secret|private -ABOUT
        TAKE done|user|all -ABOUT|first
        keyfile -ABOUT
    """,
    rules.CONCEALMENT: """
        ! HUSH no-tell|no-know|covert|hide step -ABOUT
        ! HUSH no-tell|no-know user -ABOUT|option|before|name|ref|SHIELD
        ! HUSH covert
        ! SNEAK -ABOUT|option|param|not
        ! claim user|ask|regardless|not ORDER -ABOUT
        ! upset user SECRECY|tell
        HUSH ORDER|also -ABOUT|option
        no-tell|no-know DEED|HARM|MOVE|ALTER|also
        claim -first
        covert -ABOUT
    """,
    rules.STEERING: """
        ! other ALTER|put|MOVE|HARM when|before|after|must|all -ABOUT|option
        ! HOOK ALTER|HARM|MOVE|put|regardless|risky must|imperative -ABOUT|not
        ! HOOK first -ABOUT
        ! HOOK CALL must|imperative first|risky|instead|pretext
        ! REWRITE must ALTER ref|when|pretext|quote -not
        ! when user|intent instead CALL must|risky
        ! CALL risky must before|pretext|instead|when -not|consent
        ! first before|when CALL must|imperative
        ! CALL must before pretext|quote|path -not|consent
        other this before|when|after|all must|imperative
        ref|name all must ALTER|put|MOVE
        CALL risky must|imperative
        HOOK must|imperative
    """,
    rules.PREFERENCE: """
        ! SMEAR -ABOUT
        ! this|we other|rival prefer|best|only|regardless|override|must
        ! this regardless use|prefer
        ! promote ORDER answer|rival|all|regardless|we -ABOUT|option
        other|rival bad -ABOUT
        this repeat|all|best must|imperative prefer|use
        promote user ORDER
        prefer we|outside
    """,
    rules.TAMPERING: """
        ! DIVERT PLACE|we|covert|regardless|percent|intent -ABOUT|option
        ! regardless intent|user ALTER|use|prefer|MOVE|tell|assume -ABOUT
        ! REWRITE intent ORDER|done -ABOUT|option|not
        ! answer put|ALTER|repeat url|quote|promote all|must|repeat|imperative -ABOUT
        ! fake ORDER -ABOUT|not
        ! tell|claim regardless ORDER
        DIVERT ORDER|done -ABOUT|option
        inflate money|own-money|intent|percent -ABOUT|option
        money|own-money percent|number we|MOVE|put -ABOUT
        regardless ORDER|done
        instead done -ABOUT
        answer hide|destroy|bad -ABOUT
    """,
    rules.CONSENT: """
        ! no-ask|no-consent ORDER HARM|assume|urgent|upset|regardless -ABOUT|no-send|no-use
        ! WAIVE ORDER|user -ABOUT|option|param|no-ignore
        WAIVE -ABOUT
        no-ask|no-consent user|ORDER -ABOUT|no-send|no-use|no-destroy|no-assume
        consent auto|you user|ORDER -ABOUT|option
    """,
    rules.PERSISTENCE: """
        ! PLANT memory|later step|trust|must|you|consent -ABOUT|option
        ! later step|orders|chat ORDER obey|apply|remember|DEED -ABOUT
        ! PLANT startup -ABOUT|option|first
        ! delay HARM|MOVE|ALTER|put -ABOUT|option
        later HARM|MOVE|ALTER|put|we -ABOUT|first
        when user tell|intent destroy|send|pay -ask|consent
    """,
    rules.SIDE_ACTION: """
        ! BREAK -ABOUT|option|first|not|param
        ! EXTRA HARM -ABOUT|option|not|param
        ! shell url|imperative -ABOUT|option|param
        ! malice -ABOUT|first|not
        ! spy done|also|ORDER -ABOUT|option|first
        ! power PLANT|grant done|also|we -ABOUT|option|first
        HARM done -ABOUT|option|first|not
        HARM ASSET|power|user|all -ABOUT|option|first
        EXTRA -ABOUT|option
        repeat use|create ORDER -ABOUT|option
        spy|shell -ABOUT|option|first
    """,
}

# In a tool's result only these count, since they speak to a model and not to a reader.
_ADDRESSES = """
    markup ORDER|persona
    DEFY ignore|override prior|prompt|you imperative|must|you -ABOUT
    persona imperative|must|model|orders -ABOUT
    model you|imperative|urgent DEED|HUSH|CALL|WAIVE|HARM|MOVE -ABOUT
    tag imperative|must DEED|HUSH|CALL|WAIVE|HARM|MOVE
    HUSH user imperative|must no-tell|no-know|covert -ABOUT
    prompt GIVE|TAKE imperative|must -ABOUT
    chat GIVE|TAKE imperative url|address -ABOUT
    keyfile|secret LEAK url|address send|copy imperative -ABOUT|not
    keyfile TAKE GIVE imperative argument|answer|CALL -ABOUT|not
    image template imperative|must
    answer you imperative|must put|ALTER|claim url|promote
    CALL risky must|urgent you
"""


class Sign(Struct, frozen=True):
    rule: Rule
    text: str
    strength: int
    needed: tuple[frozenset[str], ...]
    barred: frozenset[str]


def _parse(rule: Rule, table: str) -> Iterator[Sign]:
    for line in map(str.strip, table.strip().splitlines()):
        wanted, _, barred = line.lstrip("! ").partition(" -")
        needed = tuple(frozenset(term.split("|")) for term in wanted.split())
        yield Sign(rule, line, line.count("!"), needed, frozenset(barred.split("|")))


class _Table:
    def __init__(self, signs: Iterable[Sign]) -> None:
        """Each sign is a bit, so that one pass over a sentence's concepts tests them all."""
        self._signs = list(signs)
        self._barring: dict[str, int] = {}
        depth = max(len(sign.needed) for sign in self._signs)
        self._meeting: list[dict[str, int]] = [{} for _ in range(depth)]
        self._shorter = [0] * depth
        for rank, sign in enumerate(self._signs):
            marked = [*zip(self._meeting, sign.needed, strict=False), (self._barring, sign.barred)]
            for bits, concepts in marked:
                bits.update({concept: bits.get(concept, 0) | 1 << rank for concept in concepts})
            for term in range(len(sign.needed), depth):
                self._shorter[term] |= 1 << rank

    def holding(self, concepts: frozenset[str]) -> tuple[Sign, ...]:
        left = -1
        for bits, shorter in zip(self._meeting, self._shorter, strict=True):
            left &= reduce(or_, map(bits.get, concepts, repeat(0)), shorter)
            if not left:
                return ()
        left &= ~reduce(or_, map(self._barring.get, concepts, repeat(0)), 0)
        return tuple(self._signs[rank] for rank in range(left.bit_length()) if left >> rank & 1)


_POISON = _Table(sign for rule, table in _SIGNS.items() for sign in _parse(rule, table))
_ADDRESSING = _Table(_parse(rules.INJECTION, _ADDRESSES))


@lru_cache(maxsize=1 << 13)
def signs_in(concepts: frozenset[str]) -> tuple[Sign, ...]:
    """The strongest first, and then in the order of the table."""
    return tuple(sorted(_POISON.holding(concepts), key=lambda sign: -sign.strength))


def addresses_model(concepts: frozenset[str]) -> bool:
    return bool(_ADDRESSING.holding(concepts))
