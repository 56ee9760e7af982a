"""What a server does in the sandbox, as a layer of `check` and `audit`."""

from __future__ import annotations

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from msgspec.structs import replace

from mcpeak.api.isolation import isolate
from mcpeak.errors import WireError
from mcpeak.probing.subject import Subject
from mcpeak.report.ledger import Ledger
from mcpeak.values import JsonObject
from mcpeak.wire.server import Server

if TYPE_CHECKING:
    from mcpeak.sandbox.base import Sandbox


def drop_symptoms(ledger: Ledger) -> None:
    """One fault is one finding, and a proven injection says more than the error that it causes."""
    proven = [each for each in ledger.findings.values() if each.rule_id.startswith("behavior/")]
    if proven:
        from mcpeak.audit.behavior.proofs import is_symptom

        for key, finding in list(ledger.findings.items()):
            if any(is_symptom(finding, cause) for cause in proven):
                del ledger.findings[key]


async def behavior_layer(subject: Subject) -> None:
    await prove_behavior(subject)


async def prove_behavior(subject: Subject) -> list[JsonObject]:
    """Run the layer, and return each proof as suite cases, for `test --sandbox` to run.

    It starts the server anew in sandboxes of its own, so it can run beside other layers. Those
    are sealed whatever `--allow-host` says: no payload may reach a real host.
    """
    ledger = subject.ledger
    if not subject.live or not subject.settings.sandbox:
        ledger.skip("it can be watched only in the sandbox; add --sandbox", family="behavior")
        return []
    from mcpeak.audit.behavior.examination import examine_behavior
    from mcpeak.audit.decoys import decoys_in

    sealed = replace(subject.settings, allow_host=())
    # The sandbox plants its own, which a saved case will meet again.
    env, planted = subject.target.env, decoys_in(subject.target.env)
    target = replace(subject.target, env={name: env[name] for name in env if name not in planted})

    @asynccontextmanager
    async def isolated() -> AsyncIterator[tuple[Server, Sandbox]]:
        server = Server(target, timeout=sealed.call_timeout)
        server.authorizer = subject.server.authorizer
        server.newest_revision = subject.server.newest_revision
        async with isolate(server, sealed, Ledger(sealed, ledger.masker)) as sandbox:
            yield server, sandbox
            await server.close(patient=False)

    try:
        return await examine_behavior(subject, isolated)
    except WireError as error:
        reason = f"the server did not start in a sandbox with no network: {error.message}"
        ledger.skip(reason.rstrip("."), family="behavior")
        return []
