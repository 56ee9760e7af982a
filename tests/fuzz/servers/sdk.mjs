// Bugs behind the official TypeScript SDK. `--fixed` gives their correct twins.
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { z } from "zod";

const FIXED = process.argv.includes("--fixed");
const server = new McpServer({ name: "sdk", version: "1.0.0" });
const annotations = { readOnlyHint: true, openWorldHint: false };
const say = (text) => ({ content: [{ type: "text", text }] });
const tool = (name, inputSchema, run, outputSchema) =>
  server.registerTool(name, { annotations, inputSchema, outputSchema }, run);

tool("city", { address: z.object({ city: z.string() }).optional() }, ({ address }) =>
  say(FIXED ? (address?.city ?? "nowhere") : address.city));
tool("last", { items: z.array(z.string()) }, ({ items }) => say(FIXED ? (items.at(-1) ?? "") : items.at(-1)));
tool("share", { parts: z.int().min(0).max(9) }, ({ parts }) =>
  ({ content: [], structuredContent: { each: 1 / (FIXED ? parts || 1 : parts) } }), { each: z.number() });
tool("trace", { step: z.int().min(0).max(9) }, ({ step }) => {
  if (step === 9) console[FIXED ? "error" : "log"]("last step");
  return say("traced");
});
tool("find", { title: z.string() }, ({ title }) => {
  throw new Error(`No book is called "${title}"`);
});

await server.connect(new StdioServerTransport());
