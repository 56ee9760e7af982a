"""Broken frames. What each should be answered with is a matter of conformance; here, the server
only has to survive."""

from __future__ import annotations

from mcpeak.fuzz import rules
from mcpeak.fuzz.logs import exception_logged
from mcpeak.fuzz.proofs import Proof
from mcpeak.fuzz.run import Run
from mcpeak.fuzz.trials import Fault, Outcome
from mcpeak.values import parse_or_none

_HEAD = b'{"jsonrpc":"2.0","id":"mcpeak-frame",'
# None names a tool, so none can call one.
_FRAMES = {
    "truncated JSON": _HEAD + b'"method":"tools/li',
    "a request without an id": b'{"jsonrpc":"2.0","method":"tools/list"}',
    "an unknown method": _HEAD + b'"method":"mcpeak/unknown"}',
    "a batch": b"[" + _HEAD + b'"method":"tools/list"}]',
    "an empty batch": b"[]",
    "JSON that is no object": b"null",
    "a request without a method": _HEAD + b'"params":{}}',
    "a method that is no string": _HEAD + b'"method":7}',
    "a call without params": _HEAD + b'"method":"tools/call"}',
    "params that are no object": _HEAD + b'"method":"tools/call","params":"x"}',
    "a cancellation without params": b'{"jsonrpc":"2.0","method":"notifications/cancelled"}',
    "an empty line": b"",
}
_MOST_DEATHS = 4


async def check_frames(run: Run) -> None:
    run.ledger.check(rules.FRAME.id, "passed")
    frames = _FRAMES
    if any(proof.fault.rule is rules.CANCEL for proof in run.proofs):
        frames = {name: frame for name, frame in frames.items() if b"cancelled" not in frame}
    if not (first := await _trouble(run, *frames.values())):
        return
    proofs: list[Proof] = []
    for name, frame in frames.items():
        if len(proofs) < _MOST_DEATHS and (trouble := await _trouble(run, frame)):
            logged = exception_logged(trouble.log)
            fault = Fault(
                rules.FRAME,
                f"After {name}: {trouble.detail}",
                "\n".join([frame.decode(), logged.text if logged else ""]).strip(),
                # Whatever cannot be parsed is one fault, and whatever is no request another.
                "unchecked" if parse_or_none(b"[" + frame + b"]") else "unparsed",
            )
            proofs.append(Proof(fault, None, log=trouble.log))
    if proofs or await _trouble(run, *frames.values()):
        fault = Fault(rules.FRAME, "The server stopped after a series of broken frames.")
        run.proofs += proofs or [Proof(fault, None)]
    elif first.fate == "died":
        run.driver.unexplained.append(first)


async def _trouble(run: Run, *frames: bytes) -> Outcome | None:
    client = await run.driver.client()
    for frame in frames:
        client.post(parse_or_none(frame), raw=frame or b" ")
    trouble = await run.driver.aftermath() or await run.driver.aftermath()
    return trouble if trouble and trouble.fate in ("died", "silent") else None
