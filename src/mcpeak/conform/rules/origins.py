"""Who can reach an HTTP server: other origins, and other machines."""

from __future__ import annotations

import os
from ipaddress import ip_address

from mcpeak.conform.outcome import Outcome
from mcpeak.conform.requirement import (
    HTTP,
    NETWORK,
    Fault,
    Untested,
    rule,
)
from mcpeak.conform.session import Session, once
from mcpeak.wire.loopback import is_loopback

_FOREIGN = "mcpeak.invalid"


@once
async def _foreign_origin(session: Session) -> Outcome:
    (await session.refusal(session.plainest)).control("a request without an Origin")
    return await session.provoke(session.valid(), {"Origin": f"http://{_FOREIGN}"})


@rule("origin-checked", "MUST", "A-E", "http#security--endpoint", over=NETWORK)
async def origin_checked(session: Session) -> None:
    """A server validates `Origin`, or any web page could reach it through DNS rebinding.

    Refuse a request whose Origin is not one of yours, with status 403.
    """
    outcome = await _foreign_origin(session)
    if not outcome.served:
        return
    # Which origins are valid is the server's policy, so only an attack that works is grave.
    exposed = is_loopback(session.http.endpoint.url.host) and not (
        session.subject.target.headers or session.subject.server.authorizer
    )
    if exposed:
        rebound = {"Origin": f"http://{_FOREIGN}", "Host": _FOREIGN}
        exposed = (await session.provoke(session.valid(), dict(rebound))).served
    message = f"A request from the origin http://{_FOREIGN} was served."
    raise outcome.fault(message, severity=None if exposed else "low")


@rule("origin-403", "MUST", "D-E", "http#security--endpoint", over=HTTP)
async def origin_403(session: Session) -> None:
    """An invalid `Origin` is refused with status 403.

    Answer it with 403 Forbidden.
    """
    outcome = await _foreign_origin(session)
    if outcome.served:
        raise Untested("the server refused no origin")
    if outcome.status != 403:
        raise outcome.fault(f"A foreign origin got HTTP {outcome.status}; expected 403.")


@rule("loopback-bind", "SHOULD", "A-E", "http#security--endpoint", over=NETWORK)
async def loopback_bind(session: Session) -> None:
    """A server that runs locally listens on loopback alone.

    Bind to 127.0.0.1, not to 0.0.0.0.
    """
    process, url = session.client.transport.process, session.http.endpoint.url
    if process is None or not is_loopback(url.host):
        raise Untested("we did not start the server; add its command after --")
    addresses = _listening_addresses(process.child.popen.pid, url.port or 0)
    if not addresses:
        raise Untested("this system does not show where the server listens")
    if wide := sorted(address for address in addresses if not is_loopback(address)):
        raise Fault("The server listens beyond loopback.", f"it is bound to {wide[0]}")


def _listening_addresses(pid: int, port: int) -> list[str]:
    found = []
    for table in filter(os.path.exists, (f"/proc/{pid}/net/tcp", f"/proc/{pid}/net/tcp6")):
        with open(table, encoding="ascii") as lines:
            for _, local, _, state, *_ in map(str.split, lines):
                if state == "0A" and local.endswith(f":{port:04X}"):
                    raw = bytes.fromhex(local.partition(":")[0])
                    words = [raw[at : at + 4][::-1] for at in range(0, len(raw), 4)]
                    found.append(str(ip_address(b"".join(words))))
    return found
