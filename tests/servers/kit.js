// A correct stdio MCP server in a few lines of plain Node, for tests to bend. See kit.py.
//
//   const server = new Server("notes");
//   server.tool("echo", { text: "string" }, ({ text }) => text);   // may be async
//   server.on("ping", (request, usual) => NO_REPLY);
//   server.run();
"use strict";
const readline = require("node:readline");
const { isDeepStrictEqual } = require("node:util");

const LEGACY = ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25"];
const MODERN = "2026-07-28";
const META = "io.modelcontextprotocol/";
const READ_ONLY = { readOnlyHint: true, openWorldHint: false };
const WRITES = { readOnlyHint: false, destructiveHint: false, openWorldHint: false };
const DESTRUCTIVE = { ...WRITES, destructiveHint: true };
const NO_REPLY = Symbol("no reply");
const LISTS = new Map([
  ["tools/list", "tools"],
  ["resources/list", "resources"],
  ["resources/templates/list", "resourceTemplates"],
  ["prompts/list", "prompts"],
]);
const CACHEABLE = ["server/discover", "resources/read", ...LISTS.keys()];

class RpcError extends Error {
  constructor(code, message, data) {
    super(message);
    this.body = { code, message, data };
  }
}

/** Answers with `isError`. Any other exception ends the process. */
class ToolError extends Error {}

/** A tool's result, sent as it stands. */
class Result {
  constructor(fields) {
    Object.assign(this, fields);
  }
}

const text = (value, fields) => new Result({ content: [{ type: "text", text: value }], ...fields });
const typeOf = (value) => (value === null ? "null" : Array.isArray(value) ? "array" : typeof value);
const isObject = (value) => typeOf(value) === "object";
const failure = (id, error) => ({ jsonrpc: "2.0", id: id ?? null, error: error.body });
const unsupported = (requested) =>
  new RpcError(-32022, `Unsupported protocol version; use ${MODERN}`, {
    supported: [MODERN],
    requested,
  });

const KEYWORDS = {
  type: (rule, value) =>
    [rule].flat().some((name) => name === typeOf(value) || (name === "integer" && Number.isInteger(value))),
  const: isDeepStrictEqual,
  enum: (rule, value) => rule.some((option) => isDeepStrictEqual(option, value)),
  anyOf: (rule, value) => rule.some((option) => !firstFault(option, value)),
  required: (rule, value) => !isObject(value) || rule.every((name) => Object.hasOwn(value, name)),
  minLength: (rule, value) => typeof value !== "string" || [...value].length >= rule,
  maxLength: (rule, value) => typeof value !== "string" || [...value].length <= rule,
  pattern: (rule, value) => typeof value !== "string" || new RegExp(rule, "u").test(value),
  minItems: (rule, value) => !Array.isArray(value) || value.length >= rule,
  maxItems: (rule, value) => !Array.isArray(value) || value.length <= rule,
  minimum: (rule, value) => typeof value !== "number" || value >= rule,
  maximum: (rule, value) => typeof value !== "number" || value <= rule,
};

function firstFault(schema, value, path = "arguments") {
  if (typeof schema === "boolean") return schema ? null : `${path} is not allowed`;
  for (const [keyword, rule] of Object.entries(schema)) {
    if (KEYWORDS[keyword]?.(rule, value) === false) {
      return `${path} must satisfy ${keyword} ${JSON.stringify(rule)}`;
    }
  }
  if (value === null || typeof value !== "object") return null;
  for (const [key, item] of Object.entries(value)) {
    const known = Object.hasOwn(schema.properties ?? {}, key);
    const member = known ? schema.properties[key] : schema.additionalProperties;
    const rule = Array.isArray(value) ? schema.items : member;
    const fault = firstFault(rule ?? true, item, `${path}.${key}`);
    if (fault) return fault;
  }
  return null;
}

function objectSchema(schema) {
  if (schema.type === "object") return schema;
  const expand = ([name, rule]) => [
    name,
    typeof rule === "string" ? { type: rule, description: `The ${name} to use.` } : rule,
  ];
  const properties = Object.fromEntries(Object.entries(schema).map(expand));
  return { type: "object", properties, required: Object.keys(schema), additionalProperties: false };
}

class Server {
  #functions = new Map();
  #hooks = new Map();
  #running = new Set();

  constructor(name = "kit", { version = "1.0.0", revisions = [...LEGACY, MODERN] } = {}) {
    this.info = { name, version };
    this.revisions = revisions;
    this.negotiated = null;
    this.capabilities = {};
    this.listed = { tools: [], resources: [], resourceTemplates: [], prompts: [] };
  }

  /** `fields` (annotations, description, outputSchema...) go into the definition. */
  tool(name, schema, run, { validate = true, ...fields } = {}) {
    const definition = { name, inputSchema: objectSchema(schema), annotations: READ_ONLY };
    this.#register("tools", name, { ...definition, ...fields }, run, validate);
  }

  resource(name, uri, run, fields) {
    this.#register("resources", uri, { name, uri, mimeType: "text/plain", ...fields }, run);
  }

  prompt(name, required, run, fields) {
    const declared = required.map((argument) => ({ name: argument, required: true }));
    this.#register("prompts", name, { name, arguments: declared, ...fields }, run);
  }

  on(method, hook) {
    this.#hooks.set(method, hook);
  }

  write(data) {
    process.stdout.write(data);
  }

  send(message) {
    this.write(`${JSON.stringify(message)}\n`);
  }

  notify(method, params) {
    this.send({ jsonrpc: "2.0", method, params });
  }

  run() {
    readline.createInterface({ input: process.stdin }).on("line", (line) => this.receive(line));
  }

  async receive(line) {
    if (!line.trim()) return;
    let message;
    try {
      message = JSON.parse(line);
    } catch {
      return this.send(failure(null, new RpcError(-32700, "Parse error")));
    }
    const batch = Array.isArray(message) && message.length && this.negotiated === "2025-03-26";
    const parts = batch ? message : [message];
    const replies = (await Promise.all(parts.map((part) => this.#reply(part)))).filter(Boolean);
    if (replies.length) this.send(batch ? replies : replies[0]);
  }

  #register(kind, key, fields, run, validate) {
    const definition = { description: `Run the ${fields.name} example.`, ...fields };
    this.capabilities[kind] ??= {};
    this.listed[kind].push(definition);
    this.#functions.set(`${kind} ${key}`, { definition, run, validate });
  }

  async #reply(message) {
    const { jsonrpc, id, method, params = {}, result, error } = isObject(message) ? message : {};
    if (method === undefined && (result || error)) return null;
    if (id !== undefined && typeof id !== "string" && !Number.isInteger(id)) {
      return failure(null, new RpcError(-32600, "Invalid request id"));
    }
    if (jsonrpc !== "2.0" || typeof method !== "string" || !isObject(params)) {
      return failure(id, new RpcError(-32600, "Invalid request"));
    }
    const hook = this.#hooks.get(method) ?? this.#hooks.get("*");
    const usual = () => this.#usual(id, method, params);
    let reply;
    this.#running.add(id);
    try {
      reply = { jsonrpc, id, result: await (hook ? hook(message, usual) : usual()) };
    } catch (thrown) {
      if (!(thrown instanceof RpcError)) throw thrown;
      reply = failure(id, thrown);
    }
    const wanted = this.#running.delete(id) && id !== undefined;
    return wanted && reply.result !== NO_REPLY ? reply : null;
  }

  async #usual(id, method, params) {
    if (id === undefined) {
      if (method === "notifications/cancelled") this.#running.delete(params.requestId);
      return NO_REPLY;
    }
    const modern = this.revisions.includes(MODERN);
    const offered = LEGACY.filter((revision) => this.revisions.includes(revision));
    const version = params._meta?.[`${META}protocolVersion`];
    if (method === "initialize" && !(version && modern)) return this.#initialize(params, offered);
    if (this.negotiated || !modern || (method === "ping" && !version && offered.length)) {
      return method === "ping" ? {} : this.#feature(method, params);
    }
    if (typeof version !== "string" || !isObject(params._meta[`${META}clientCapabilities`])) {
      throw new RpcError(-32602, "_meta needs protocolVersion and clientCapabilities");
    }
    if (version !== MODERN) throw unsupported(version);
    const discovery = { supportedVersions: [MODERN], capabilities: this.capabilities };
    return {
      resultType: "complete",
      _meta: { [`${META}serverInfo`]: this.info },
      ...(CACHEABLE.includes(method) && { ttlMs: 0, cacheScope: "public" }),
      ...(method === "server/discover" ? discovery : await this.#feature(method, params)),
    };
  }

  #initialize({ protocolVersion: requested }, offered) {
    if (typeof requested !== "string") throw new RpcError(-32602, "protocolVersion must be a string");
    if (!offered.length) throw unsupported(requested);
    this.negotiated = offered.includes(requested) ? requested : offered.at(-1);
    return { protocolVersion: this.negotiated, capabilities: this.capabilities, serverInfo: this.info };
  }

  #feature(method, params) {
    if (Object.hasOwn(this.capabilities, method.split("/")[0])) {
      if (LISTS.has(method)) {
        if (params.cursor !== undefined) throw new RpcError(-32602, "Invalid cursor");
        return { [LISTS.get(method)]: this.listed[LISTS.get(method)] };
      }
      if (method === "tools/call") return this.#call(this.#find("tools", params.name, params));
      if (method === "prompts/get") return this.#get(this.#find("prompts", params.name, params));
      if (method === "resources/read") return this.#read(this.#find("resources", params.uri, params));
    }
    throw new RpcError(-32601, "Method not found");
  }

  #find(kind, key, { arguments: input = {} }) {
    if (typeof key !== "string" || !isObject(input)) throw new RpcError(-32602, "Invalid params");
    const found = this.#functions.get(`${kind} ${key}`);
    const missing = kind === "resources" && this.negotiated ? -32002 : -32602;
    if (!found) throw new RpcError(missing, `Not among the ${kind}`);
    return { ...found, input };
  }

  async #call({ definition, run, validate, input }) {
    const fault = validate && firstFault(definition.inputSchema, input);
    if (fault) return text(`Invalid input: ${fault}`, { isError: true });
    try {
      const value = await run(input);
      if (value instanceof Result) return value;
      if (typeof value === "string") return text(value);
      return text(JSON.stringify(value), definition.outputSchema && { structuredContent: value });
    } catch (thrown) {
      if (thrown instanceof ToolError) return text(thrown.message, { isError: true });
      throw thrown;
    }
  }

  async #read({ definition: { uri, mimeType }, run }) {
    return { contents: [{ uri, mimeType, text: await run() }] };
  }

  async #get({ definition, run, input }) {
    const required = definition.arguments.map(({ name }) => name);
    const fault = firstFault({ required, additionalProperties: { type: "string" } }, input);
    if (fault) throw new RpcError(-32602, fault);
    return { messages: [{ role: "user", content: { type: "text", text: await run(input) } }] };
  }
}

module.exports = {
  Server, RpcError, ToolError, Result, text,
  LEGACY, MODERN, META, READ_ONLY, WRITES, DESTRUCTIVE, NO_REPLY,
};
