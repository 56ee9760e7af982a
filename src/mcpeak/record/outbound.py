"""A server's outbound HTTP for the length of a run: the recording, the replay and their report."""

from __future__ import annotations

import os
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from errno import ENOENT

from msgspec.structs import replace

from mcpeak import limits
from mcpeak.errors import UsageError
from mcpeak.formats.files import os_error, refuse_to_overwrite, require_writable
from mcpeak.formats.recording.files import load_recording, save_recording
from mcpeak.formats.targets import stated_secrets
from mcpeak.options.record import Fault, RecordOptions
from mcpeak.record import rules
from mcpeak.record.faults import Faults
from mcpeak.record.gateway import Gateway, Mode, gateway_for
from mcpeak.record.interception import Interceptor
from mcpeak.record.replay import Player
from mcpeak.record.scrubbing import Scrubber
from mcpeak.record.traffic import Transfer
from mcpeak.report.findings import Rule
from mcpeak.report.ledger import Ledger
from mcpeak.report.terminal import counted
from mcpeak.values import shorten
from mcpeak.wire.server import Server
from mcpeak.wire.spawn import Launch, launch_error
from mcpeak.wire.target import Target

# Stored text is larger than the bodies in it, and must stay within what we can read.
_RECORDED_BYTES = limits.FILE_BYTES // 3
_MISSES_REPORTED = 50
_MODES = {
    "namespace": "in a network namespace",
    "proxy": "through proxy variables, so a client that ignores them reaches the real network",
}
_UNTRUSTED = "the client did not trust the run's certificate authority"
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


class Outbound:
    """What surrounds one server."""

    def __init__(self, server: Server, gateway: Gateway, tape: Tape, ledger: Ledger) -> None:
        self.tape = tape
        self.interceptor = Interceptor(gateway, server.target, tape.player)
        self.faults = Faults(self.interceptor, ledger, tape.options.fault)
        self._inner = server.wrap
        self.interceptor.on_transfer.append(tape.see)
        self.interceptor.on_trouble = tape.complain
        gateway.intercept = self.interceptor.take
        server.wrap = self._wrap
        server.on_client.append(self.faults.watch)

    def prepare_for_timing(self) -> None:
        """Let calls be repeated, and pay for our own start before the clock runs."""
        if self.tape.player:
            self.tape.player.looping = True
        else:
            _ = self.interceptor.origins.session

    async def _wrap(self, launch: Launch) -> Launch:
        if self._inner is None and _lacks_program(launch):
            # Inside the namespace it would look like a server that exits.
            raise launch_error(launch, os_error(ENOENT))
        self.faults.let_start()
        if self.tape.player:
            self.tape.player.rewind_finished()
        launch = replace(launch, env=self.interceptor.authority.trusted_in(launch.env))
        return await self.interceptor.gateway.wrap(
            await self._inner(launch) if self._inner else launch
        )


def _lacks_program(launch: Launch) -> bool:
    program = launch.argv[0]
    if os.path.dirname(program):
        return not os.path.exists(os.path.join(launch.cwd or "", program))
    return not shutil.which(program, path=launch.env.get("PATH"))


_tapes: dict[Ledger, Tape] = {}


@asynccontextmanager
async def _tape_for(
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


@asynccontextmanager
async def intercepting(
    server: Server, options: RecordOptions, ledger: Ledger
) -> AsyncIterator[Outbound]:
    async with (
        gateway_for(server, "proxy" if options.outbound_proxy else None) as gateway,
        _tape_for(server.target, options, ledger, gateway.mode) as tape,
    ):
        outbound = Outbound(server, gateway, tape, ledger)
        try:
            yield outbound
        finally:
            await gateway.close()
            await outbound.interceptor.origins.close()
            for address, trusted in outbound.interceptor.handshakes.items():
                if not trusted:
                    tape.complain(rules.UNRECORDABLE, address, _UNTRUSTED)
