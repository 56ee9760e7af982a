"""What the mock's tests share."""

import asyncio
import contextlib
import json
from pathlib import Path

from mcpeak.api.targets import as_target
from mcpeak.wire.server import Server
from mcpeak.wire.target import Target
from tests.support.cli import mcpeak

SHOP = Path(__file__).with_name("shop.mock.yaml")
NEWEST = "2026-07-28"
META = {
    "io.modelcontextprotocol/protocolVersion": NEWEST,
    "io.modelcontextprotocol/clientCapabilities": {},
}


def one_tool(*responses, **top):
    """A definition of the tool `t`, with these responses."""
    tools = [{"name": "t", "inputSchema": {"type": "object"}}]
    given = [{"tool": "t", **response} for response in responses]
    return {"mockVersion": 1, "tools": tools, "responses": given, **top}


def saved(definition, name="mock.json"):
    Path(name).write_text(json.dumps(definition, indent=2))
    return name


def request(request_id, method, **params):
    """A stateless request."""
    params = {"_meta": META, **params}
    return {"jsonrpc": "2.0", "id": request_id, "method": method, "params": params}


def initialize(revision):
    params = {"protocolVersion": revision, "capabilities": {}, "clientInfo": {}}
    return {"jsonrpc": "2.0", "id": "hello", "method": "initialize", "params": params}


def lines(*messages):
    frames = (m if isinstance(m, bytes) else json.dumps(m).encode() for m in messages)
    return b"".join(frame + b"\n" for frame in frames)


def talk(definition, *messages, flags=()):
    """What the mock's process writes in answer to `messages`, by the end of its input."""
    run = mcpeak("mock", definition, *flags, stdin=lines(*messages))
    assert (run.status, run.stderr) == (0, "")
    return [json.loads(line) for line in run.stdout.splitlines()]


@contextlib.asynccontextmanager
async def connected(mock, front="memory", revision=None):
    async with contextlib.AsyncExitStack() as stack:
        server = Server(as_target(mock))
        if front != "memory":
            url = await stack.enter_async_context(mock.http())
            server = Server(Target(urls=(url.replace("/mcp", "/sse") if front == "sse" else url,)))
        await stack.enter_async_context(server)
        yield await server.connect(revision)


def using(mock, work, front="memory", revision=None):
    """The result of `await work(client)`."""

    async def run():
        async with connected(mock, front, revision) as client:
            return await work(client)

    return asyncio.run(run())


def call(mock, tool, arguments=None, **where):
    return using(mock, lambda client: client.call_tool(tool, arguments or {}), **where)
