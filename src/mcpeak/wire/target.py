"""How to reach a server."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from msgspec import Struct

from mcpeak import limits
from mcpeak.errors import UsageError

if TYPE_CHECKING:
    from mcpeak.wire.transport import Transport

PORT_PLACEHOLDER = "{port}"


class SignIn(Struct, frozen=True, kw_only=True):
    """OAuth: by client credentials where there is a secret, and otherwise in a browser."""

    issuer: str | None = None
    client_id: str | None = None
    client_secret: str | None = None
    scopes: tuple[str, ...] = ()


class Target(Struct, frozen=True, kw_only=True):
    """A command is a stdio server, URLs are an HTTP one, and both are an HTTP one that we start.

    `{port}` in the command, its variables and its URL stands for a free port, one for each of
    the `instances`. `env` is added to a fixed list of our own variables. `flags` are the
    arguments that name this target on a command line, free of credentials. `unusable` says why
    a configured server must not be started, such as a placeholder without a value. `transport`
    reaches a server in this process.
    """

    command: tuple[str, ...] = ()
    urls: tuple[str, ...] = ()
    name: str | None = None
    env: dict[str, str] = {}
    cwd: str | None = None
    headers: dict[str, str] = {}
    ca_cert: str | None = None
    client_cert: str | None = None
    sign_in: SignIn | None = None
    instances: int = 1
    startup_timeout: float = limits.STARTUP_SECONDS
    tools_file: str | None = None
    flags: tuple[str, ...] = ()
    unusable: str = ""
    transport: Callable[[], Transport] | None = None

    @property
    def is_stdio(self) -> bool:
        return bool(self.command) and not self.urls and not self.unusable

    def __repr__(self) -> str:
        # `env` and `headers` hold credentials, and pytest prints the arguments of failing calls.
        return f"Target({self.name or self.tools_file or self.command[:1]!r})"


def port_of(url: str) -> int:
    from urllib.parse import urlsplit

    try:
        address = urlsplit(url)
        return address.port or (443 if address.scheme == "https" else 80)
    except ValueError as error:
        raise UsageError(f"The server's URL is not valid: {error}.") from error
