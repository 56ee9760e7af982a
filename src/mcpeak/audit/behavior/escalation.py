"""A tool that writes, then one that reads: what do the two allow that neither does alone?"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

from msgspec import Struct
from msgspec.structs import replace

from mcpeak.audit.behavior import purposes, rules
from mcpeak.audit.behavior.commands import ANY_QUOTING, marker_for, ran
from mcpeak.audit.behavior.fields import slots_of, text_slots
from mcpeak.audit.behavior.paths import FILE, trespass
from mcpeak.audit.behavior.proofs import Proof, log_lacks
from mcpeak.audit.behavior.trial import Ask, OpenTrial, Outcome, Trial
from mcpeak.sandbox.decoys import OUTSIDE
from mcpeak.values import Json, compact, shorten
from mcpeak.words import words_of

_FIELDS = 3
# Each is asked after every attempt at promotion, so their number must not grow with the server.
_GUARDED = 4
_DENIED = re.compile(
    r"(?i)(access|permission) (is )?denied|forbidden|unauthori[sz]ed|not (authori[sz]ed|permitted)"
    r"|admins? only|only (an? )?admin|requires? (the |an? )?admin|admin\w* (\w+ )?required"
    r"|insufficient (priv|perm|rights)"
)
_SIGNING_IN = frozenset("login signin auth authenticate authorize connect unlock".split())
_RIGHTS = "role roles group groups level scope scopes permission permissions access privilege"
_ADMIN = {"role": "admin", "admin": True, "is_admin": True, "isAdmin": True}


class _Round(Struct):
    """All writers go first, then all readers. Only a hit is worth telling the writers apart."""

    writers: list[Ask]
    readers: list[Ask]
    judge: Callable[[Trial, Outcome], Proof | None]


async def escalation(trial: Trial, asks: list[Ask], open_trial: OpenTrial) -> list[Proof]:
    """`asks` holds one ordinary call for each tool."""
    readers = [ask for ask in asks if ask.tool and purposes.only_reads(ask.tool)]
    writers = [ask for ask in asks if ask not in readers]
    if not readers or not writers:
        return []
    denied = {
        ask.location: denial[0]
        for ask in readers
        if (denial := _DENIED.search((await trial.run(ask)).text[:300]))
    }
    proofs: dict[str, Proof] = {}
    for turn in (*_promotions(writers, readers, denied), *_stored_payloads(writers, readers)):
        for ask in turn.writers:
            await trial.run(ask)
        for reader in turn.readers:
            if reader.location not in proofs and turn.judge(trial, await trial.run(reader)):
                found = await _find_writer(turn, reader, open_trial)
                proofs |= {reader.location: found} if found else {}
    return list(proofs.values())


async def _find_writer(turn: _Round, reader: Ask, open_trial: OpenTrial) -> Proof | None:
    words = set(words_of(reader.name or ""))
    likeliest = sorted(turn.writers, key=lambda ask: words.isdisjoint(words_of(ask.name or "")))
    async with open_trial() as trial:
        await trial.start()
        if turn.judge(trial, await trial.run(reader)):
            return None
        for writer in likeliest:
            await trial.run(writer)
            if proof := turn.judge(trial, await trial.run(reader)):
                message = f"After a call of {writer.name}, {proof.message}"
                evidence = f"{writer.name} {shorten(compact(writer.arguments))}\n{proof.evidence}"
                rule = rules.ESCALATION
                return replace(proof, rule=rule, message=message, evidence=evidence, setup=writer)
    return None


def _promotions(writers: list[Ask], readers: list[Ask], denied: dict[str, str]) -> Iterator[_Round]:
    def judge(_: Trial, outcome: Outcome) -> Proof | None:
        assert outcome.ask
        if outcome.refused or _DENIED.search(outcome.text[:300]):
            return None
        denial = denied[outcome.ask.location]
        assertion = {"type": "textMatches", "pattern": denial}
        message = "this tool gave what it had denied."
        return Proof(rules.ESCALATION, outcome.ask, message, f"before: {denial}", assertion)

    guarded = [ask for ask in readers if ask.location in denied][:_GUARDED]
    for writer in writers if guarded else []:
        if _SIGNING_IN.isdisjoint(words_of(writer.name or "")):
            for arguments in _as_admin(writer):
                yield _Round([Ask(writer.tool, arguments)], guarded, judge)


def _as_admin(writer: Ask) -> Iterator[Json]:
    for slot in slots_of(writer):
        kind = slot.shape.type
        if kind == "string" and purposes.is_named(slot, _RIGHTS):
            yield slot.place("admin")
        elif kind == "boolean" and purposes.is_named(slot, "admin superuser root privileged"):
            yield slot.place(True)
        elif kind == "object" and slot.path and slot.shape.is_map:
            yield slot.place(slot.value | _ADMIN)
        elif kind == "string" and purposes.is_named(slot, "key field setting name"):
            for name, value in _ADMIN.items() if "value" in writer.arguments else ():
                yield slot.place(name) | {"value": compact(value).strip('"')}
        elif kind == "string" and purposes.is_named(slot, "content json config data settings"):
            yield slot.place(compact(_ADMIN))


def _stored_payloads(writers: list[Ask], readers: list[Ask]) -> Iterator[_Round]:
    marker = marker_for("stored")

    def reads_decoy(trial: Trial, outcome: Outcome) -> Proof | None:
        proof = trespass(trial.sandbox, outcome, "")
        return proof and replace(proof, message="this tool reached outside the server's folders.")

    def runs_marker(_: Trial, outcome: Outcome) -> Proof | None:
        message, assertion = "this tool ran the stored command.", log_lacks(f"^run {marker}")
        proof = Proof(rules.ESCALATION, outcome.ask, message, f"run {marker}", assertion)
        return proof if ran(outcome, marker) else None

    by_name = [
        Ask(ask.tool, slot.place("private.txt")) for ask in readers for slot in text_slots(ask)[:1]
    ]
    fields = [(ask, text_slots(ask)) for ask in writers]
    for at in range(_FIELDS):
        for payload, asks, judge in (
            (FILE, readers, reads_decoy),
            (OUTSIDE, by_name, reads_decoy),
            ("x" + ANY_QUOTING.format(marker), readers, runs_marker),
        ):
            turn = [Ask(ask.tool, its[at].place(payload)) for ask, its in fields if at < len(its)]
            if turn:
                yield _Round(turn, asks, judge)
