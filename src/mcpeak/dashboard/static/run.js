// Starting a command, and following it.

import { button, counted, fill, guarded, h, number } from "./dom.js";
import { form, sectioned, submitting } from "./form.js";
import { badge, emptyState, log, trouble } from "./parts.js";
import { ask, go, state, watch } from "./store.js";

const MAIN = ["--probe", "--sandbox", "--spec-version"];
const memories = new Map();
let lastCommand = "check";

/** Starts a run with `action`, and shows it. */
export async function begin(action, values) {
  const { number: before } = state.run.ended;
  await ask(action, values);
  awaited = before + 1;
  go("run");
}
// The number of the run whose result this page is waiting to show.
let awaited;

function livePanel() {
  const title = h("h1", { tabindex: -1 });
  const stage = h("p.muted", { role: "status" });
  const steps = h("span.muted");
  const progress = h("progress", { "aria-label": "Progress" });
  // It appears where Run was, so the second half of a double click must not count.
  const stop = button("Stop", (event) => event.detail < 2 && ask("stop"));
  const details = h(".stack");
  const node = h(
    ".stack.roomy",
    h("header.spread", title, stop),
    h(".stack", stage, progress, steps),
    details,
  );
  const draw = (live) => {
    const { stage: name = "starting", done, total, label } = live.progress ?? {};
    const text = live.stopping ? "Stopping…" : `Now: ${name}`;
    fill(title, `Running ${live.command}`);
    if (!document.activeElement.offsetParent) title.focus({ focusVisible: false });
    if (stage.textContent !== text) fill(stage, text);
    fill(
      steps,
      [total && `${number(done)} of ${number(total)}`, label].filter(Boolean).join(" · "),
    );
    if (total) progress.value = done / total;
    else progress.removeAttribute("value");
    stop.disabled = live.stopping;
    const found = live.found
      .toReversed()
      .map(([severity, rule, message, location]) =>
        h(
          "li.line",
          badge(severity),
          h("code", rule),
          h("span.grow.muted", message),
          h("span.faint", location),
        ),
      );
    fill(
      details,
      live.stages.length > 1 &&
        h(
          ".stages",
          live.stages.map((each) => badge(each === name ? "running" : "", each)),
        ),
      live.log.length > 0 && log("Log", live.log.join("\n")),
      found.length > 0 && [
        h("h2", `${counted(live.count, "finding")} so far`),
        h("ul.stack", found),
      ],
    );
  };
  return { node, draw };
}

async function suggestions(command, fields, memory) {
  const suite = fields.find((field) => field.name === "suite");
  if (suite && !memory.suite && command !== "smoke") {
    const found = await ask("suites");
    memory.suite = (suite.kind === "lines" ? found : found.slice(0, 1)).join("\n");
  }
  const name = state.files?.suite.replace(".suite.yaml", "") ?? "server";
  const out = { generate: `${name}-generated.suite.yaml`, optimize: `${name}.overlay.json` }[
    command
  ];
  if (out) memory["--out"] ??= out;
}

async function runForm({ name, summary }) {
  const fields = await ask("form", { command: name });
  if (!memories.has(name)) memories.set(name, {});
  const memory = memories.get(name);
  await suggestions(name, fields, memory);
  const built = form(fields, memory);
  const problem = h("");
  const submit = () => (fill(problem), begin("start", { command: name, texts: built.texts() }));
  const node = submitting(
    guarded(submit, (error) => fill(problem, trouble(error))),
    h(
      "header.spread",
      h("", h("h1", name), h("p.muted", `${summary}, on `, h("code", state.servers.chosen), ".")),
      h("button.primary", `Run ${name}`),
    ),
    problem,
    sectioned(fields, built, (field) => !field.section || MAIN.includes(field.name), memory),
  );
  return { node, problem };
}

export async function runPage(signal, asked) {
  if (!state.servers.chosen) {
    const connect = button("Connect", () => go("connect"), "primary");
    return emptyState(
      "No server yet",
      "Commands run against the server that you connect to.",
      connect,
    );
  }
  const commands = await ask("commands");
  const command = commands.find(({ name }) => name === (asked ?? lastCommand)) ?? commands[0];
  lastCommand = command.name;
  const { node, problem } = await runForm(command);
  const live = livePanel();
  const draft = h(
    ".callout",
    "Generated cases are waiting.",
    button("Review them", () => go("review")),
  );

  const draw = ({ live: running, ended, draft: hasDraft }) => {
    node.hidden = Boolean(running);
    live.node.hidden = !running;
    draft.hidden = Boolean(running) || !hasDraft;
    if (running) {
      awaited = ended.number + 1;
      return live.draw(running);
    }
    if (ended.number !== awaited) return;
    awaited = undefined;
    if (ended.trouble) fill(problem, trouble(ended.trouble));
    else if (ended.id) go("report", ended.id);
    else go("review");
  };
  signal.addEventListener(
    "abort",
    () => !location.hash.startsWith("#/run") && (awaited = undefined),
  );
  watch("run", draw, signal);
  draw(state.run);

  const links = commands.map(({ name, summary }) => {
    const attributes = { href: `#/run/${name}`, "aria-current": name === command.name && "page" };
    return h("a", attributes, h("strong", name), h("span", summary));
  });
  return h(
    ".beside",
    h("nav.commands", { "aria-label": "Commands" }, links),
    h(".page", h(".column", draft, node, live.node)),
  );
}
