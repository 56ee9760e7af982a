// One tool, resource or prompt, with its form.

import { button, fill, guarded, h, number, toast } from "./dom.js";
import { form, submitting } from "./form.js";
import { outcomeView } from "./outcome.js";
import { badge, chip, code, findingNotes, segments, trouble } from "./parts.js";
import { ask, state, watch } from "./store.js";

const VERBS = { tool: "Call", resource: "Read", template: "Read", prompt: "Get", request: "Send" };
// What was typed for each item, which outlasts the server's death.
const inputs = new Map();

export const forgetInput = () => inputs.clear();

function heading({ summary, hints, description, findings, definition }) {
  return [
    h(
      "header.title",
      h("h1", h("code", summary.name)),
      hints.map((hint) => badge(hint)),
      summary.tokens && chip(`${number(summary.tokens)} tokens`),
    ),
    description && h("p.description", description),
    findingNotes(findings),
    definition &&
      h("details.section", h("summary", "Definition"), code("As listed", definition, "json")),
  ];
}

function subscription(key, signal) {
  const isOn = () => state.connection.subscribed.includes(key);
  const node = button("", async () => {
    const on = !isOn();
    await ask("subscribe", { key, on });
    toast(on ? "Subscribed. Updates show on the timeline." : "Unsubscribed.");
  });
  const draw = () => fill(node, isOn() ? "Unsubscribe" : "Subscribe");
  watch("connection", draw, signal);
  draw();
  return node;
}

export function itemView(sheet, signal) {
  const { key, kind } = sheet.summary;
  if (!inputs.has(key)) inputs.set(key, { texts: Object.create(null), asJson: !sheet.fields });
  const input = inputs.get(key);
  const built = form(sheet.fields ?? [], input.texts);
  const editor = h("textarea.editor", { "aria-label": "Arguments as JSON", spellcheck: "false" });
  editor.value = input.json ?? sheet.example;
  editor.addEventListener("input", () => (input.json = editor.value));
  const body = h("");
  const problem = h("");
  const outcome = outcomeView(sheet.summary, signal);

  const draw = () => {
    const rows = built.rows();
    const nothing = kind === "tool" && h("p.muted", "It takes no arguments.");
    fill(body, input.asJson ? editor : rows.length ? h(".fields", rows) : nothing);
  };
  const switchTo = async (asJson) => {
    const texts = built.texts();
    // JSON that was edited by hand gives way only to a form that has changed since.
    if (asJson && input.copiedFrom !== JSON.stringify(texts)) {
      const isBlank = !Object.values(texts).some(Boolean);
      editor.value = input.json = isBlank ? sheet.example : await ask("as_json", { key, texts });
      input.copiedFrom = JSON.stringify(texts);
    }
    input.asJson = asJson;
    draw();
  };
  const send = async () => {
    fill(problem);
    outcome.show(await ask("call", { key, given: input.asJson ? editor.value : built.texts() }));
  };
  draw();

  const modes = [
    [false, "Form"],
    [true, "JSON"],
  ];
  const head = h(".stack", heading(sheet));
  const node = h(
    ".stack.roomy",
    head,
    submitting(
      guarded(send, (error) => fill(problem, trouble(error))),
      kind !== "resource" &&
        h(
          "header.spread",
          h("h2", "Input"),
          kind === "tool" && sheet.fields && segments("Input as", modes, input.asJson, switchTo),
        ),
      body,
      problem,
      h(
        ".actions",
        h("button.primary", VERBS[kind]),
        kind === "resource" && state.connection.subscribable && subscription(key, signal),
        h("kbd.faint", "Ctrl+Enter"),
      ),
    ),
    outcome.node,
  );
  return { node, update: (changed) => fill(head, heading(changed)) };
}
