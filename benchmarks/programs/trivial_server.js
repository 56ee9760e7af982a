// The cheapest useful MCP server, so that a benchmark times the tester.
"use strict";
const REVISIONS = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"];
const annotations = { readOnlyHint: true, openWorldHint: false };
const takes = (name, rule) => ({ type: "object", properties: { [name]: rule }, required: [name] });
const tools = [
  {
    name: "echo",
    description: "Return the given text unchanged.",
    inputSchema: takes("text", { type: "string", description: "The text to send back." }),
    annotations,
  },
  {
    name: "wait",
    description: "Answer after a short delay.",
    inputSchema: takes("ms", { type: "integer", minimum: 0, maximum: 20, description: "Milliseconds." }),
    annotations,
  },
];

const send = (id, body) => process.stdout.write(`${JSON.stringify({ jsonrpc: "2.0", id, ...body })}\n`);
const say = (id, text, isError) => send(id, { result: { content: [{ type: "text", text }], isError } });

function call(id, name, { text, ms }) {
  if (name === "echo" && typeof text === "string") say(id, text);
  else if (name === "wait" && Number.isInteger(ms) && ms >= 0 && ms <= 20) setTimeout(say, ms, id, "done");
  else if (name === "echo" || name === "wait") say(id, "Invalid input.", true);
  else send(id, { error: { code: -32602, message: "Unknown tool" } });
}

function answer({ id, method, params }) {
  if (id === undefined) return;
  if (method === "tools/call") call(id, params?.name, params?.arguments ?? {});
  else if (method === "tools/list") send(id, { result: { tools } });
  else if (method === "ping") send(id, { result: {} });
  else if (method === "initialize") {
    const protocolVersion = REVISIONS.find((r) => r === params?.protocolVersion) ?? REVISIONS.at(-1);
    const serverInfo = { name: "trivial", version: "1.0.0" };
    send(id, { result: { protocolVersion, capabilities: { tools: {} }, serverInfo } });
  } else send(id, { error: { code: -32601, message: "Method not found" } });
}

let rest = "";
process.stdin.setEncoding("utf8").on("data", (chunk) => {
  if (!chunk.includes("\n")) return void (rest += chunk);
  const lines = (rest + chunk).split("\n");
  rest = lines.pop();
  for (const line of lines) {
    try {
      answer(JSON.parse(line));
    } catch {
      send(null, { error: { code: -32700, message: "Parse error" } });
    }
  }
});
