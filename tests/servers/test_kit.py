"""Other tests trust the kits to be correct, so the official client must accept them."""

import asyncio
import json
import subprocess

import pytest
from mcp import Client, StdioServerParameters

from tests.support.servers import kit_server, node_kit_server

PYTHON = """
    @server.tool({"a": "integer"}, outputSchema={"type": "object", "required": ["twice"]})
    def double(a):
        return {"twice": 2 * a}

    @server.resource("notes://one")
    def one():
        return "first"

    @server.prompt("topic")
    def about(topic):
        return f"About {topic}"

    @server.on("own/method")
    def own(request, usual):
        raise RpcError(7, "planted")
"""
NODE = """
    const outputSchema = { type: "object", required: ["twice"] };
    server.tool("double", { a: "integer" }, ({ a }) => ({ twice: 2 * a }), { outputSchema });
    server.resource("one", "notes://one", () => "first");
    server.prompt("about", ["topic"], ({ topic }) => `About ${topic}`);
    server.on("own/method", () => { throw new RpcError(7, "planted"); });
"""


@pytest.fixture(params=["python", "threads", "node"])
def command(request, tmp_path):
    if request.param == "node":
        return node_kit_server(tmp_path, NODE)
    return kit_server(tmp_path, PYTHON, threads=request.param == "threads")


@pytest.mark.parametrize(("mode", "revision"), [("legacy", "2025-11-25"), ("auto", "2026-07-28")])
def test_the_official_client_uses_every_feature(command, mode, revision):
    async def use():
        target = StdioServerParameters(command=command[0], args=command[1:])
        async with Client(target, mode=mode) as client:
            assert client.protocol_version == revision
            assert [tool.name for tool in (await client.list_tools()).tools] == ["double"]
            assert (await client.call_tool("double", {"a": 2})).structured_content == {"twice": 4}
            assert (await client.call_tool("double", {"a": True})).is_error
            assert (await client.read_resource("notes://one")).contents[0].text == "first"
            prompt = await client.get_prompt("about", {"topic": "tea"})
            assert prompt.messages[0].content.text == "About tea"

    asyncio.run(use())


def test_bad_requests_get_the_specified_codes(command):
    def request(number, method, **params):
        return json.dumps({"jsonrpc": "2.0", "id": number, "method": method, "params": params})

    lines = [
        request(0, "initialize", protocolVersion="2025-11-25"),
        "{oops",
        '{"id": 1, "method": "ping"}',
        request(2, "no/such"),
        request(3, "tools/list", cursor="bogus"),
        request(4, "resources/read", uri="notes://none"),
        request(5, "prompts/get", name="about"),
        request(6, "own/method"),
    ]
    done = subprocess.run(command, input="\n".join(lines), capture_output=True, text=True)
    replies = map(json.loads, done.stdout.splitlines())
    codes = {reply["id"]: reply["error"]["code"] for reply in replies if "error" in reply}
    assert codes == {None: -32700, 1: -32600, 2: -32601, 3: -32602, 4: -32002, 5: -32602, 6: 7}
