// Choosing a server.

import { button, fill, guarded, h } from "./dom.js";
import { form, sectioned, submitting } from "./form.js";
import { badge, trouble } from "./parts.js";
import { ask, go, state, watch } from "./store.js";

const MAIN = ["--command", "--url", "--spec-version"];
const memory = {};

function known(label) {
  const status = label === state.servers.chosen && state.connection?.status;
  const isOpen = ["connected", "connecting", "listed"].includes(status);
  const connect = async () => {
    await ask("connect", { label });
    go("explore");
  };
  return h(
    "li",
    h("code", label),
    status && badge(status),
    isOpen && button("Disconnect", () => ask("disconnect")),
    button(isOpen ? "Restart" : "Connect", connect),
  );
}

export async function connectPage(signal) {
  const fields = await ask("form", { command: "dashboard" });
  const examples = { "--command": "python server.py", "--url": "http://127.0.0.1:8000/mcp" };
  for (const field of fields) field.default = examples[field.name];
  const built = form(fields, memory);
  const problem = h("");
  const servers = h("section.stack");
  const draw = () => {
    const { labels } = state.servers;
    servers.hidden = labels.length === 0;
    fill(servers, h("h2", "Known servers"), h("ul.servers", labels.map(known)));
  };
  const submit = async () => {
    fill(problem);
    if (await ask("add_server", { texts: built.texts() })) go("explore");
  };
  watch("servers", draw, signal);
  draw();
  return h(
    ".page",
    h(
      ".column",
      h("h1", "Connect to a server"),
      h("p.muted", "Give a command to start, a URL to reach, or both for an HTTP server to start."),
      servers,
      submitting(
        guarded(submit, (error) => fill(problem, trouble(error))),
        sectioned(fields, built, (field) => MAIN.includes(field.name), memory),
        problem,
        h(".actions", h("button.primary", "Connect")),
      ),
    ),
  );
}
