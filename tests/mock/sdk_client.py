"""Uses the shop mock through the official Python SDK, once for each [mode, target] given."""

import asyncio
import json
import sys
from contextlib import asynccontextmanager

import mcp
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client


@asynccontextmanager
async def connect(mode, target, *args):
    if target.startswith("http"):
        transport = (sse_client if target.endswith("/sse") else streamable_http_client)(target)
    else:
        transport = stdio_client(mcp.StdioServerParameters(command=target, args=list(args)))
    if mode == "1.x":
        async with transport as streams, mcp.ClientSession(*streams[:2]) as session:
            yield session, (await session.initialize()).protocolVersion
    else:
        async with mcp.Client(transport, mode=mode) as client:
            yield client, client.protocol_version


async def use(mode, target):
    steps = []

    async def on_progress(done, total, message):
        steps.append(done)

    async with connect(mode, *target) as (client, revision):
        tools = await client.list_tools()
        price = await client.call_tool("price", {"item": "tea", "aisle": 7})
        await client.call_tool("restock", {}, progress_callback=on_progress)
        hours = await client.read_resource("shop://hours")
        prompt = await client.get_prompt("greet", {"who": "Ada"})
        return [
            revision,
            tools.tools[0].name,
            price.model_dump(by_alias=True)["structuredContent"],
            bool(steps),
            hours.contents[0].text,
            prompt.messages[0].content.text,
        ]


if __name__ == "__main__":
    for mode, target in json.loads(sys.argv[1]):
        print(json.dumps(asyncio.run(use(mode, target))))
