// Tools with one ordinary bug each, in hand-written Node. `--fixed` gives their correct twins.
const { Server, ToolError } = require("./kit.js");

const FIXED = process.argv.includes("--fixed");
const server = new Server("node");
const SMALL = { type: "integer", minimum: -1000, maximum: 1000 };
const optional = (properties) => ({ type: "object", properties });

function guard(wrong, message) {
  if (FIXED && wrong) throw new ToolError(message);
}

function tool(name, schema, run) {
  server.tool(name, schema, (values) => {
    try {
      return run(values);
    } catch (error) {
      throw new ToolError(error.message);
    }
  });
}

tool("group", { key: "string" }, ({ key }) => {
  const groups = FIXED ? Object.create(null) : {};
  (groups[key] ||= []).push(1);
  return "grouped";
});
tool("average", { values: { type: "array", items: SMALL } }, ({ values }) => {
  guard(!values.length, "values must not be empty");
  return `Average: ${values.reduce((a, b) => a + b, 0) / values.length}`;
});
tool("ratio", { a: SMALL, b: SMALL }, ({ a, b }) => {
  guard(!b, "b must not be zero");
  return `Ratio: ${(a || 1) / b}`;
});
tool("welcome", optional({ name: { type: "string" } }), ({ name }) =>
  `Welcome, ${FIXED ? (name ?? "guest") : name}!`);
tool("describe", { item: optional({}) }, ({ item }) => `Item: ${FIXED ? JSON.stringify(item) : item}`);
tool("rule", { width: SMALL }, ({ width }) => "-".repeat(FIXED ? Math.max(0, width) : width));
tool("unescape", { encoded: "string" }, ({ encoded }) =>
  String((FIXED ? unescape : decodeURIComponent)(encoded).length));
tool("preview", { body: "string" }, ({ body }) =>
  FIXED ? [...body.slice(0, 20)].slice(0, 9).join("") : body.slice(0, 9));
tool("first_word", { line: "string" }, ({ line }) => (line.match(/\S+/) ?? (FIXED ? [""] : null))[0].length);
tool("is_slug", { slug: "string" }, ({ slug }) =>
  (FIXED ? /^[a-z]+$/ : /^([a-z]+)+$/).test(slug.slice(0, 100)));

server.tool("notify", { count: SMALL }, ({ count }) => {
  if (count < 0 && !FIXED) setTimeout(() => null.send(), 20);
  return "queued";
});

server.run();
