"""A correct server on the Python SDK that reports progress, and with a port checks tokens."""

import sys

import anyio
from mcp.server import MCPServer
from mcp.server.auth.provider import AccessToken
from mcp.server.auth.settings import AuthSettings
from mcp.server.mcpserver import Context
from mcp.types import ToolAnnotations

port = int(sys.argv[1]) if sys.argv[1:] else None
url = f"http://127.0.0.1:{port}/mcp"
TOKENS = {
    "good-token-1": (url, ["read"]),
    "other-token-2": ("https://other.invalid/mcp", ["read"]),
    "narrow-token-3": (url, []),
}


class Verifier:
    async def verify_token(self, token):
        resource, scopes = TOKENS.get(token, (None, []))
        if resource == url or (resource and "any-audience" in sys.argv):
            return AccessToken(token=token, client_id="tests", scopes=scopes, resource=url)
        return None


guard = {}
if port:
    auth = AuthSettings(
        issuer_url="https://issuer.invalid", resource_server_url=url, required_scopes=["read"]
    )
    guard = {"auth": auth, "token_verifier": Verifier()}
server = MCPServer("guarded", version="1", **guard)
READ_ONLY = ToolAnnotations(readOnlyHint=True, openWorldHint=False)


@server.tool(annotations=READ_ONLY)
async def count(context: Context) -> list[int]:
    """Count to three, slowly."""
    await context.info("Counting.")
    for step in (1, 2, 3):
        await context.report_progress(step, 3)
        await anyio.sleep(0.12)
    return [1, 2, 3]


@server.tool(annotations=READ_ONLY)
def nothing(word: str) -> None:
    """Return nothing."""


if port:
    server.run("streamable-http", host="127.0.0.1", port=port)
else:
    server.run()
