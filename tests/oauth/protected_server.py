"""A protected server and its authorization server in one, both from the official SDK."""

import secrets
import sys
import time

from mcp.server import MCPServer
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import (
    AccessToken,
    AuthorizationCode,
    RefreshToken,
    construct_redirect_uri,
)
from mcp.server.auth.settings import AuthSettings, ClientRegistrationOptions
from mcp.shared.auth import OAuthToken
from starlette.responses import JSONResponse
from starlette.routing import Route

ORIGIN = f"http://127.0.0.1:{sys.argv[1]}"


class Provider:
    """Approves every sign-in at once. The SDK's handlers check PKCE and the redirect."""

    def __init__(self):
        self.clients, self.codes, self.access, self.refresh = {}, {}, {}, {}
        self.sign_ins = 0

    async def get_client(self, client_id):
        return self.clients.get(client_id)

    async def register_client(self, client):
        self.clients[client.client_id] = client

    async def authorize(self, client, params):
        self.sign_ins += 1
        code = AuthorizationCode(
            code=secrets.token_hex(),
            client_id=client.client_id,
            expires_at=time.time() + 300,
            **params.model_dump(exclude={"state"}) | {"scopes": []},
        )
        self.codes[code.code] = code
        return construct_redirect_uri(str(params.redirect_uri), code=code.code, state=params.state)

    async def load_authorization_code(self, client, code):
        return self.codes.pop(code, None)

    async def load_refresh_token(self, client, token):
        return self.refresh.pop(token, None)

    async def load_access_token(self, token):
        return self.access.get(token)

    async def exchange_authorization_code(self, client, code):
        return self.issue(client.client_id)

    async def exchange_refresh_token(self, client, token, scopes):
        return self.issue(client.client_id)

    def issue(self, client_id):
        access, refresh = secrets.token_hex(), secrets.token_hex()
        owner = {"client_id": client_id, "scopes": []}
        self.access[access] = AccessToken(token=access, resource=f"{ORIGIN}/mcp", **owner)
        self.refresh[refresh] = RefreshToken(token=refresh, **owner)
        return OAuthToken(access_token=access, refresh_token=refresh, expires_in=3600)


provider = Provider()
auth = AuthSettings(
    issuer_url=ORIGIN,
    resource_server_url=f"{ORIGIN}/mcp",
    client_registration_options=ClientRegistrationOptions(enabled=True),
)
server = MCPServer("protected", auth_server_provider=provider, auth=auth)


@server.tool()
def whoami() -> str:
    token = get_access_token()
    return f"{provider.sign_ins} sign-ins, machine={token.client_id == 'ci'}, holding {token.token}"


@server.tool()
def expire() -> str:
    provider.access.clear()
    return "expired"


def with_client_credentials(app):
    """The SDK's token endpoint has no such grant, so it is added in front."""
    usual = next(route for route in app.routes if getattr(route, "path", "") == "/token").app

    class Endpoint:
        async def __call__(self, scope, receive, send):
            # "ci:open-sesame"
            if (b"authorization", b"Basic Y2k6b3Blbi1zZXNhbWU=") not in scope["headers"]:
                return await usual(scope, receive, send)
            issued = provider.issue("ci").model_dump(exclude={"refresh_token"}, exclude_none=True)
            return await JSONResponse(issued)(scope, receive, send)

    app.routes.insert(0, Route("/token", Endpoint(), methods=["POST"]))
    return app


if __name__ == "__main__":
    import uvicorn

    app = with_client_credentials(server.streamable_http_app())
    uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]), log_level="warning")
