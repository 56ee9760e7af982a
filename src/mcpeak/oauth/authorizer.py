"""Access tokens for our HTTP transports. Each goes only to the origin that it was issued for."""

from __future__ import annotations

import asyncio
import os
import ssl
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import httpx2
from mcp.client import oauth
from yarl import URL

from mcpeak.errors import Unauthorized
from mcpeak.masking import Masker
from mcpeak.wire.exchange import Exchange
from mcpeak.wire.target import SignIn, Target


def token_folder() -> Path:
    base = os.environ.get("XDG_STATE_HOME") or os.environ.get("LOCALAPPDATA") or "~/.local/state"
    return Path(base).expanduser() / "mcpeak" / "oauth"


@contextmanager
def _our_errors() -> Iterator[None]:
    try:
        yield
    except (oauth.OAuthError, OSError) as error:
        raise Unauthorized(f"Signing in failed: {error}", 401) from error


class OAuthAuthorizer:
    def __init__(
        self, target: Target, masker: Masker, show_link: Callable[[str], Awaitable[None]]
    ) -> None:
        assert target.sign_in
        self._sign_in: SignIn = target.sign_in
        self._ca_cert = target.ca_cert
        self._masker = masker
        self._show_link = show_link
        self._logins: dict[URL, oauth.UserAuth] = {}
        self._tokens: dict[URL, str] = {}
        self._signing_in = asyncio.Lock()

    async def prepare(self, url: str) -> None:
        if (origin := URL(url).origin()) not in self._logins:
            with _our_errors():
                self._logins[origin] = self._login(url)
            await self._renew(origin, None, None)

    async def headers(self, url: str) -> dict[str, str]:
        token = self._tokens.get(URL(url).origin())
        return {"Authorization": f"Bearer {token}"} if token else {}

    async def recover(self, refused: Exchange) -> bool:
        origin = URL(refused.url).origin()
        said = {
            "WWW-Authenticate": refused.headers.get("www-authenticate", "")
            .encode(errors="replace")
            .decode()
        }
        response = httpx2.Response(refused.status, headers=said)
        login = self._logins.get(origin)
        if not (login and (challenge := oauth.Challenge.from_response(response, login.server_url))):
            return False
        rejected = refused.request_headers.get("Authorization", "").removeprefix("Bearer ")
        await self._renew(origin, rejected, challenge)
        return True

    async def _renew(
        self, origin: URL, rejected: str | None, challenge: oauth.Challenge | None
    ) -> None:
        login = self._logins[origin]
        async with self._signing_in:
            if self._tokens.get(origin) not in (None, rejected):
                return
            with _our_errors():
                token = None
                with suppress(oauth.AuthorizationRequiredError):
                    token = await login.get_access_token(
                        rejected_token=rejected, challenge=challenge
                    )
                if token is None and self._sign_in.client_secret:
                    token = (await login.refresh()).access_token
                elif token is None:
                    await oauth.authorize_in_browser(login, challenge, open_url=self._show_link)
                    token = await login.get_access_token()
            self._masker.hide([token])
            self._tokens[origin] = token

    def _login(self, url: str) -> oauth.UserAuth:
        given = self._sign_in
        client = None
        if given.client_id and given.issuer:
            client = oauth.RegisteredClient(
                issuer=given.issuer, client_id=given.client_id, client_secret=given.client_secret
            )
        settings = oauth.ServerSettings(
            client=client,
            issuer=given.issuer,
            grant=oauth.client_credentials if given.client_secret else None,
            scopes=given.scopes if given.scopes or given.client_secret else None,
        )
        store: oauth.OAuthStore = oauth.InMemoryOAuthStore()
        if not given.client_secret:
            token_folder().mkdir(mode=0o700, parents=True, exist_ok=True)
            store = oauth.FileOAuthStore(token_folder(), encryption_key=None)
        trust = ssl.create_default_context(cafile=self._ca_cert) if self._ca_cert else None
        app = oauth.OAuthApp(
            "mcpeak",
            store=store,
            server_settings={url: settings},
            http_client_factory=partial(httpx2.AsyncClient, verify=trust) if trust else None,
        )
        return app.auth(url, user_id="local")
