"""What a run records or replays, and what the report says of it."""

from __future__ import annotations

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from mcpeak import limits
from mcpeak.errors import UsageError
from mcpeak.formats.files import refuse_to_overwrite, require_writable
from mcpeak.formats.recording.files import load_recording, save_recording
from mcpeak.formats.targets import stated_secrets
from mcpeak.options.record import Fault, RecordOptions
from mcpeak.record import rules
from mcpeak.record.gateway import Mode
from mcpeak.record.replay import Player
from mcpeak.record.scrubbing import Scrubber
from mcpeak.record.traffic import Transfer
from mcpeak.report.findings import Rule
from mcpeak.report.ledger import Ledger
from mcpeak.report.terminal import counted
from mcpeak.values import shorten
from mcpeak.wire.target import Target

# Stored text is larger than the bodies in it, and must stay within what we can read.
_RECORDED_BYTES = limits.FILE_BYTES // 3
_MISSES_REPORTED = 50
_MODES = {
    "namespace": "in a network namespace",
    "proxy": "through proxy variables, so a client that ignores them reaches the real network",
}
_being_recorded: set[str] = set()


class Tape:
    """What one run records or replays, over all the copies of the server that it starts."""

    def __init__(self, target: Target, options: RecordOptions, ledger: Ledger) -> None:
        self.options = options
        self.transfers: list[Transfer] = []
        self.player: Player | None = None
        self.calls = 0
        self._target = target
        self._ledger = ledger
        self._misses: set[str] = set()
        self._secrets = stated_secrets(target)
        if options.session and not options.record_session:
            self.player = Player(load_recording(options.session), target.env, self._secrets)

    def begin(self) -> None:
        path = self.options.record_session
        if path is None:
            return
        if os.path.realpath(path) in _being_recorded:
            raise UsageError("A recording is for one server.", hint="Choose it with --server.")
        require_writable(path)
        if not self.options.overwrite_session:
            refuse_to_overwrite(path, "Add --overwrite-session to replace it.")
        _being_recorded.add(os.path.realpath(path))

    def see(self, transfer: Transfer, fault: Fault | None) -> None:
        self.calls += 1
        if self.options.record_session and not fault:
            self.transfers.append(transfer)

    def complain(self, rule: Rule, what: str, details: str) -> None:
        location = f"outbound/{shorten(what, 300)}"
        if self.player:
            self._misses.add(location)
            if len(self._misses) <= _MISSES_REPORTED:
                message = f"The recording has no answer to {shorten(what, 300)}."
                self._ledger.add(rules.MISS.finding(message, location=location, evidence=details))
        elif self.options.record_session:
            message = f"A call to {what} did not get into the recording whole: {details}."
            self._ledger.add(rule.finding(message, location=location))
        elif rule is rules.UNRECORDABLE:
            self._ledger.notes.append(f"Calls to {what} were not seen: {details}.")

    def save(self, *, ran: bool) -> None:
        """A server that never came up does not cost the old recording."""
        if (path := self.options.record_session) is None:
            return
        _being_recorded.discard(os.path.realpath(path))
        kept, size = [], 0
        for transfer in self.transfers:
            size += len(transfer.body) + len(transfer.answer.body if transfer.answer else b"")
            if size > _RECORDED_BYTES:
                limit = f"the recording is over {_RECORDED_BYTES // limits.MIB} MiB"
                self.complain(rules.UNRECORDABLE, transfer.url.split("/")[2], limit)
                break
            kept.append(transfer)
        if kept or ran:
            calls = Scrubber(self._target.env, self._secrets).calls(kept)
            save_recording(path, calls, overwrite=self.options.overwrite_session)

    def report(self, mode: Mode) -> None:
        options, ledger = self.options, self._ledger
        action, path = (
            ("replay", options.session) if self.player else ("record", options.record_session)
        )
        ledger.summary["outbound"] = {
            "action": action if path else "observe",
            "mode": mode,
            "calls": self.calls,
        }
        count = counted(self.calls, "outbound call")
        where = f" and {'answered from' if self.player else 'kept in'} {path}" if path else ""
        ledger.notes.append(f"Caught {count} {_MODES[mode]}{',' * bool(path)}{where}.")
        if path:
            for rule in [rules.MISS] if self.player else [rules.UNRECORDABLE, rules.UNREACHABLE]:
                ledger.check(rule.id, "passed")


_tapes: dict[Ledger, Tape] = {}


@asynccontextmanager
async def tape_for(
    target: Target, options: RecordOptions, ledger: Ledger, mode: Mode
) -> AsyncIterator[Tape]:
    if ledger in _tapes:
        yield _tapes[ledger]
        return
    tape = Tape(target, options, ledger)
    tape.begin()
    _tapes[ledger], ran = tape, False
    try:
        yield tape
        ran = True
    finally:
        del _tapes[ledger]
        tape.save(ran=ran)
        tape.report(mode)
