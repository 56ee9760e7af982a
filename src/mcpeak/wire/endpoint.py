"""An HTTP server's address, with the pool of connections to it."""

from __future__ import annotations

import ssl
from typing import Protocol

import aiohttp
from yarl import URL

from mcpeak.errors import FileError, UsageError
from mcpeak.wire.exchange import Exchange
from mcpeak.wire.target import Target

# A mirrored argument or a challenge can be far longer than aiohttp's 8 KiB.
_HEADER_BYTES = 64 * 1024


class Authorizer(Protocol):
    async def prepare(self, url: str) -> None:
        """Sign in before any request's clock starts, since that may take a person minutes."""

    async def headers(self, url: str) -> dict[str, str]:
        """The credentials for a request to `url`."""

    async def recover(self, refused: Exchange) -> bool:
        """Get new credentials after a 401 or 403, and say whether to try again."""


def parse_url(text: str) -> URL:
    try:
        url = URL(text)
    except ValueError as error:
        raise UsageError(f"The server's URL is not valid: {error}.") from error
    if url.scheme not in ("http", "https") or not url.host:
        raise UsageError("The server's URL must start with http:// or https://.")
    return url


def client_session(
    *, tls: ssl.SSLContext | bool = True, unix_socket: str | None = None, use_proxy: bool = False
) -> aiohttp.ClientSession:
    """A session without cookies or timeouts: its user bounds each wait."""
    connector = (
        aiohttp.UnixConnector(unix_socket, limit=0)
        if unix_socket
        else aiohttp.TCPConnector(ssl=tls, limit=0)
    )
    return aiohttp.ClientSession(
        connector=connector,
        trust_env=use_proxy,
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(total=None),
        max_line_size=_HEADER_BYTES,
        max_field_size=_HEADER_BYTES,
    )


class Endpoint:
    def __init__(self, url: str, target: Target, unix_socket: str | None = None) -> None:
        self.url = parse_url(url)
        self.headers = target.headers
        self.session = client_session(tls=_tls(target), unix_socket=unix_socket)

    def __str__(self) -> str:
        """Without the parts of a URL that hold credentials."""
        return str(self.url.with_user(None).with_query(None))


def _tls(target: Target) -> ssl.SSLContext | bool:
    if not (target.ca_cert or target.client_cert):
        return True
    path = target.ca_cert
    try:
        context = ssl.create_default_context(cafile=path)
        if path := target.client_cert:
            context.load_cert_chain(path)
    except OSError as error:
        raise FileError(
            f"Cannot load the certificate {path}: {error.strerror or error}.",
            hint="It must be a PEM file; a client's must hold its key too.",
        ) from error
    return context
