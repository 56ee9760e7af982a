"""Putting the gateway, the tape and the faults around a server for the length of a run."""

from __future__ import annotations

import os
import shutil
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from errno import ENOENT

from msgspec.structs import replace

from mcpeak.formats.files import os_error
from mcpeak.options.record import RecordOptions
from mcpeak.record import rules
from mcpeak.record.faults import Faults
from mcpeak.record.gateway import Gateway, gateway_for
from mcpeak.record.interception import Interceptor
from mcpeak.record.tape import Tape, tape_for
from mcpeak.report.ledger import Ledger
from mcpeak.wire.server import Server
from mcpeak.wire.spawn import Launch, launch_error

_UNTRUSTED = "the client did not trust the run's certificate authority"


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


@asynccontextmanager
async def intercepting(
    server: Server, options: RecordOptions, ledger: Ledger
) -> AsyncIterator[Outbound]:
    async with (
        gateway_for(server, "proxy" if options.outbound_proxy else None) as gateway,
        tape_for(server.target, options, ledger, gateway.mode) as tape,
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
