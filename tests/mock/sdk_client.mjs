// Uses the shop mock through the official TypeScript SDK, once for each [mode, target] given.
async function connect(mode, [target, ...args]) {
  const from = (old, current) =>
    import(`@modelcontextprotocol/${mode === "1.x" ? `sdk/client/${old}.js` : `client${current}`}`);
  const { Client } = await from("index", "");
  const options = mode === "1.x" ? {} : { versionNegotiation: { mode } };
  const client = new Client({ name: "test", version: "1" }, options);
  let transport;
  if (!target.startsWith("http")) {
    transport = new (await from("stdio", "/stdio")).StdioClientTransport({ command: target, args });
  } else if (target.endsWith("/sse")) {
    transport = new (await from("sse", "")).SSEClientTransport(new URL(target));
  } else {
    transport = new (await from("streamableHttp", "")).StreamableHTTPClientTransport(new URL(target));
  }
  await client.connect(transport);
  return client;
}

for (const [mode, target] of JSON.parse(process.argv[2])) {
  const client = await connect(mode, target);
  const { tools } = await client.listTools();
  const price = await client.callTool({ name: "price", arguments: { item: "tea", aisle: 7 } });
  let progressed = false;
  const options = [...(mode === "1.x" ? [undefined] : []), { onprogress: () => (progressed = true) }];
  await client.callTool({ name: "restock", arguments: {} }, ...options);
  const hours = await client.readResource({ uri: "shop://hours" });
  const prompt = await client.getPrompt({ name: "greet", arguments: { who: "Ada" } });
  const seen = [
    client.getNegotiatedProtocolVersion?.() ?? "2025-11-25",
    tools[0].name,
    price.structuredContent,
    progressed,
    hours.contents[0].text,
    prompt.messages[0].content.text,
  ];
  console.log(JSON.stringify(seen));
  await client.close();
}
