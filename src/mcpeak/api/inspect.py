"""`inspect`: one question to a server, and its answer as it came."""

from __future__ import annotations

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from mcpeak.api.servers import open_server
from mcpeak.formats.targets import masker_for
from mcpeak.options.settings import Settings
from mcpeak.report.ledger import Ledger
from mcpeak.values import JsonObject
from mcpeak.wire.answers import Answers
from mcpeak.wire.client import Client
from mcpeak.wire.connection import Tap
from mcpeak.wire.revisions import preferred_revision
from mcpeak.wire.target import Target


@asynccontextmanager
async def connect(
    target: Target,
    settings: Settings | None = None,
    *,
    answers: Answers | None = None,
    tap: Tap | None = None,
    ledger: Ledger | None = None,
) -> AsyncIterator[Client]:
    """A client for the length of the block. What it sees the server do wrong goes to `ledger`."""
    settings = settings or Settings()
    ledger = ledger or Ledger(settings, masker_for(target))
    async with open_server(target, settings, ledger) as server:
        if tap:
            server.taps.append(tap)
        yield await server.connect(preferred_revision(settings.spec_version), answers=answers)


def describe(client: Client) -> JsonObject:
    return {
        "serverInfo": client.info,
        "protocolVersion": client.revision,
        "transport": client.transport.kind,
        "capabilities": client.capabilities,
        "instructions": client.instructions,
    }
