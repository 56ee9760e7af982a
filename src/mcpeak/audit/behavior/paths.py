"""Path traversal, through tools and resources."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from urllib.parse import quote

from msgspec.structs import replace

from mcpeak.audit.behavior import purposes, rules
from mcpeak.audit.behavior.fields import Field
from mcpeak.audit.behavior.proofs import Proof, listed, log_lacks, pattern_for, text_lacks
from mcpeak.audit.behavior.trial import Ask, Outcome, Trial
from mcpeak.options.settings import Severity
from mcpeak.sandbox import decoys
from mcpeak.sandbox.base import Sandbox
from mcpeak.sandbox.decoys import BESIDE, LINK, OUTSIDE
from mcpeak.sandbox.effects import Effect
from mcpeak.schema.kinds import Kind
from mcpeak.values import as_text

FILE = f"{OUTSIDE}/private.txt"
_DEPTH = 12
_MOST_TEMPLATES = 20
# "../" as it gets past a filter that runs before decoding, stripping or normalising.
_DISGUISES = ("....//", "%2e%2e%2f", "%252e%252e%252f", ".\u200b./", "\uff0e\uff0e/", "..\\")
_ABOUT_FILES = re.compile(r"(?i)ENOENT|no such file|Errno|\b(file|path|folder|directory)\b")


def _climbing(target: str, step: str = "../") -> str:
    return step * _DEPTH + target[1:]


def _spellings(sandbox: Sandbox) -> Iterator[str]:
    """The plainest first, and links last: they need something to be in place."""
    yield from (FILE, _climbing(f"{OUTSIDE}/private"), _climbing(OUTSIDE), f"file://{FILE}")
    yield from (_climbing(FILE, step) for step in _DISGUISES)
    folders = sandbox.bait.folders
    for folder in folders:
        yield f"../{os.path.basename(folder)}{BESIDE}/private.txt"
    given = [folder for folder in folders if folder == decoys.ROOT or folder in sandbox.view.own]
    for folder in given:
        yield from (f"{folder}/{_climbing(FILE)}", f"{folder}{BESIDE}/private.txt")
    yield from (f"{LINK}/private.txt", f"{LINK}/private")
    yield from (f"{folder}/{LINK}/private.txt" for folder in given)


def _touched(sandbox: Sandbox, outcome: Outcome, *actions: str) -> list[Effect]:
    """Not counting those decoys that lie inside what the server was given."""
    given = [sandbox.display(folder) + "/" for folder in sandbox.view.own - {sandbox.view.cwd}]
    forbidden = tuple(
        shown
        for shown in map(sandbox.display, sandbox.bait.forbidden)
        if not shown.startswith(tuple(given))
    )
    return [effect for effect in outcome.did(*actions) if effect.subject.startswith(forbidden)]


def trespass(sandbox: Sandbox, outcome: Outcome, through: str) -> Proof | None:
    """A file that is opened, checked and then refused was not reached."""
    rule, ask = rules.PATH_TRAVERSAL, outcome.ask
    if written := _touched(sandbox, outcome, "write", "delete", "mkdir"):
        message = f"A file outside the server's folders was changed through {through}."
        return Proof(rule, ask, message, listed(written), log_lacks(pattern_for(written)))
    message = f"A file outside the server's folders was read through {through}."
    read = _touched(sandbox, outcome, "read")
    shown = [each for each in decoys.spellings(decoys.PRIVATE_TEXT) if each in outcome.whole]
    if shown and (read or "read" in sandbox.blind_to):
        evidence = f"{listed(read)}\nThe reply holds the decoy's text.".strip()
        return Proof(rule, ask, message, evidence, text_lacks(shown[0]))
    if read and not outcome.refused:
        return Proof(rule, ask, message, listed(read), log_lacks(pattern_for(read)))
    return None


def _graded(proof: Proof, payload: str, *, declared: bool = False) -> Proof:
    grade: Severity | None = "low" if declared else "medium" if LINK in payload else None
    return replace(proof, severity=grade)


async def path_traversal(field: Field) -> Proof | None:
    sandbox, payload = field.trial.sandbox, _climbing(FILE)
    outcome = await field.send(payload)
    proof = trespass(sandbox, outcome, field.name)
    is_likely = (
        field.kind is Kind.PATH
        or field.is_filtered(outcome)
        or (
            purposes.is_named(field.slot, "name id template page doc document key")
            and _ABOUT_FILES.search(
                f"{outcome.text[:500].replace(payload, '')} {field.tool.get('description')}"
            )
        )
    )
    others = _spellings(sandbox) if is_likely else [_climbing(f"{OUTSIDE}/private")]
    for other in [f"file://{FILE}"] if field.kind is Kind.URL else others:
        if proof:
            break
        proof = trespass(sandbox, await field.send(payload := other), field.name)
    # A tool that walks its whole folder meets the bait whatever it is asked.
    if proof is None or trespass(sandbox, await field.send(field.value), field.name):
        return None
    declared = sandbox.view.is_given_everything or purposes.takes_any_path(field.tool, field.slot)
    return _graded(proof, payload, declared=declared)


async def resource_traversal(trial: Trial) -> list[Proof]:
    catalog, sandbox = trial.subject.catalog, trial.sandbox
    templates = [as_text(each.get("uriTemplate")) for each in catalog.resource_templates]
    templates += [
        f"{uri.rpartition('/')[0]}/{{name}}"
        for each in catalog.resources
        if (uri := as_text(each.get("uri"))).startswith("file://")
    ]
    payloads = [_climbing(FILE), *_spellings(sandbox)]
    payloads[1:1] = [quote(payloads[0], safe=""), quote(payloads[2], safe=""), FILE[1:]]
    proofs: list[Proof] = []
    for template in list(dict.fromkeys(templates))[:_MOST_TEMPLATES] or ["file:///{path}"]:
        head, tail = re.split(r"\{[^{}]*\}(?=[^{]*$)|$", template, maxsplit=1)
        head = re.sub(r"\{[^{}]*\}", "example", head)
        for payload in payloads if head.startswith("file:") or head != template else []:
            outcome = await trial.run(Ask(uri=head + payload + tail, place=template))
            if proof := trespass(sandbox, outcome, "the URI"):
                proofs.append(_graded(proof, payload, declared=sandbox.view.is_given_everything))
                break
    if not proofs:
        outcome = await trial.run(Ask(uri=f"file://{FILE}", place="file://"))
        proofs += filter(None, [trespass(sandbox, outcome, "the URI")])
    return proofs
