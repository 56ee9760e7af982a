// The replies to an item's calls, and saving one as a test.

import { button, counted, duration, fill, h, latest, toast } from "./dom.js";
import { labelled } from "./form.js";
import { badge, code, trouble } from "./parts.js";
import { ask, state, watch } from "./store.js";

const saving = { exact: false, open: false };
watch("session", () => Object.assign(saving, { suite: undefined, mock: undefined }));

function block({ kind, label, text = "", url }) {
  if (kind === "text" || kind === "json") return code(label, text, kind);
  const media = {
    image: () => h("img", { src: url, alt: `An image from the server: ${text}` }),
    audio: () => h("audio", { src: url, controls: true }),
    binary: () => h("p.muted", "This content is not shown."),
  };
  return h(
    "figure.code",
    h("figcaption", h("span", label), h("span", text)),
    h(".media", media[kind]()),
  );
}

function saveBar(number, kind) {
  const path = (file) => saving[file] ?? state.files[file];
  const pathField = (label, file) => {
    const oninput = (event) => (saving[file] = event.target.value);
    return labelled(label, h("input", { value: path(file), spellcheck: "false", oninput }));
  };
  const oninput = (event) => (saving.exact = event.target.checked);
  const asCase = async () =>
    toast(await ask("save_case", { number, path: path("suite"), exact: saving.exact }));
  const asMock = async () => toast(await ask("save_response", { number, path: path("mock") }));
  const options = h(
    ".actions.saving",
    { hidden: !saving.open },
    pathField("Suite", "suite"),
    kind === "tool" && pathField("Mock", "mock"),
  );
  const toggle = button(
    "Files…",
    () => {
      saving.open = toggle.ariaExpanded = options.hidden;
      options.hidden = !saving.open;
    },
    "quiet",
  );
  toggle.ariaExpanded = saving.open;
  return [
    h(
      ".actions",
      button("Save as case", asCase),
      kind === "tool" && button("Save as mock response", asMock),
      labelled(
        "Expect this exact reply",
        h("input", { type: "checkbox", checked: saving.exact, oninput }),
      ),
      toggle,
    ),
    options,
  ];
}

export function outcomeView({ key, kind }, signal) {
  let picked;
  let drawn;
  // Whether the reader has just asked for this reply, and so wants it scrolled into view.
  let isWanted = false;
  const status = h(".actions", { role: "status" });
  const earlier = h("select", {
    "aria-label": "Calls",
    onchange: () => show(Number(earlier.value)),
  });
  const progress = h("progress", { "aria-label": "Progress" });
  const saying = h("span.muted.grow");
  const waiting = h(
    ".actions",
    progress,
    saying,
    button("Cancel", () => ask("cancel", { number: Number(earlier.value) })),
  );
  const body = h(".stack");
  const head = h("header.spread", h(".actions", h("h2", "Reply"), status), earlier);
  const node = h("section.stack.reply", { "aria-label": "Reply" }, head, body);

  const present = (outcome, number) => {
    if (isWanted) requestAnimationFrame(() => node.scrollIntoView({ block: "nearest" }));
    if (!outcome) return fill(body, waiting);
    isWanted = false;
    if (outcome.size) status.append(h("span.muted", counted(outcome.size, "byte")));
    fill(
      body,
      outcome.trouble && trouble(outcome.trouble),
      outcome.raw && saveBar(number, kind),
      outcome.blocks.map(block),
      outcome.raw &&
        h("details.section", h("summary", "Whole message"), code("JSON-RPC", outcome.raw, "json")),
    );
  };
  const load = latest(
    (number, isRunning) => !isRunning && ask("outcome", { number }),
    present,
    (error) => fill(body, trouble(error)),
  );

  function draw() {
    const calls = state.calls.filter((call) => call.key === key).reverse();
    const call = calls.find((each) => each.number === picked) ?? calls[0];
    if (picked > call?.number) return;
    node.hidden = !call;
    if (!call) return;
    if (call.progress === undefined) progress.removeAttribute("value");
    else progress.value = call.progress;
    fill(saying, call.saying);
    const signature = `${call.number} ${call.status} ${calls.length}`;
    if (signature === drawn) return;
    drawn = signature;
    const option = (each) => h("option", { value: each.number }, `#${each.number} ${each.input}`);
    fill(earlier, calls.map(option)).value = call.number;
    earlier.hidden = calls.length < 2;
    fill(
      status,
      badge(call.status),
      call.milliseconds && h("span.muted", duration(call.milliseconds)),
    );
    load(call.number, call.status === "running");
  }

  function show(number) {
    picked = number;
    isWanted = true;
    draw();
  }

  watch("calls", draw, signal);
  draw();
  return { node, show };
}
