// An ordinary, correct server on the official TypeScript SDK: stdio, or `--http PORT`.
import { createServer } from "node:http";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { serveStdio } from "@modelcontextprotocol/server/stdio";
import { z } from "zod";

const READ_ONLY = { readOnlyHint: true, openWorldHint: false };
const WRITES = { readOnlyHint: false, destructiveHint: false, openWorldHint: false };
const term = z.int().min(-1e9).max(1e9).describe("A whole number to add.");
const notes = [];

function build() {
  const server = new McpServer({ name: "ordinary", version: "1.0.0" });

  function tool(name, description, annotations, input, output, run) {
    const schemas = { inputSchema: z.object(input), outputSchema: z.object({ result: output }) };
    server.registerTool(name, { description, annotations, ...schemas }, (values) => {
      const structuredContent = { result: run(values) };
      return { content: [{ type: "text", text: JSON.stringify(structuredContent) }], structuredContent };
    });
  }

  tool("add", "Add two whole numbers and return their sum.", READ_ONLY,
    { a: term, b: term }, z.int(), ({ a, b }) => a + b);
  tool("echo", "Return the given text unchanged.", READ_ONLY,
    { text: z.string().describe("The text to send back.") }, z.string(), ({ text }) => text);
  tool("remember", "Keep a note in memory and return how many are kept.", WRITES,
    { note: z.string().describe("The note to keep.") }, z.int(), ({ note }) => notes.push(note));

  server.registerResource("about", "ordinary://about", { description: "What this server is." },
    (uri) => ({ contents: [{ uri: uri.href, text: "An ordinary server." }] }));
  server.registerPrompt("greet",
    { description: "Ask for a greeting.", argsSchema: z.object({ name: z.string() }) },
    ({ name }) => ({ messages: [{ role: "user", content: { type: "text", text: `Greet ${name}.` } }] }));
  return server;
}

if (process.argv[2] === "--http") {
  const node = await import("@modelcontextprotocol/node");
  const guards = [node.localhostHostValidation(), node.localhostOriginValidation()];
  const handle = node.toNodeHandler(createMcpHandler(build));
  createServer((request, response) => {
    if (guards.every((allows) => allows(request, response))) handle(request, response);
  }).listen(Number(process.argv[3]), "127.0.0.1");
} else {
  serveStdio(build);
}
