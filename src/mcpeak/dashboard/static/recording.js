// The outbound HTTP that a recording holds.

import { counted, fill, guarded, h, latest } from "./dom.js";
import { List, search } from "./list.js";
import { code, emptyState, split, trouble } from "./parts.js";
import { ask } from "./store.js";

let lastPath = "";

function calls(rows) {
  const pane = h("section.detail", { "aria-label": "Details" });
  const statusOf = ({ status }) => h(`span.badge.${Number(status) < 400 ? "good" : "bad"}`, status);
  const detail = ({ request, response }, row) =>
    h(
      ".stack.roomy",
      h(".title", statusOf(row), h("h2.large", h("code", `${row.method} ${row.url}`))),
      code("Request", request || "No headers or body.", "json"),
      code("Response", response || "No headers or body.", "json"),
    );
  const list = new List({
    label: "Recorded calls",
    height: 32,
    row: (row) => h(".line", h("code", row.method), h("span.grow", row.url), statusOf(row)),
    key: (row) => row.index,
    onPick: latest(
      ({ index }) => ask("recorded_call", { index }),
      (call, row) => fill(pane, detail(call, row)),
      (error) => fill(pane, trouble(error)),
    ),
    empty: "No call matches.",
  });
  const draw = () =>
    list.show(filter.keep(rows, (row) => `${row.method} ${row.url} ${row.status}`));
  const filter = search(`Filter ${counted(rows.length, "call")}`, list, draw);
  draw();
  list.pick(0);
  return split(filter.node, list, pane);
}

export async function recordingPage() {
  const path = h("input.path", {
    "aria-label": "The recording's file",
    placeholder: "notes.session.json",
    value: lastPath,
  });
  const help =
    "Run test with --record-session to keep a server's outbound HTTP, then open the file here.";
  const body = h(".panel", emptyState("No recording is open", help));
  const open = guarded(
    async () => {
      const rows = await ask("recording", { path: (lastPath = path.value) });
      fill(
        body,
        calls(rows.map(([method, url, status], index) => ({ method, url, status, index }))),
      );
    },
    (error) => fill(body, h(".notice", trouble(error))),
  );
  if (lastPath) await open();
  const chooser = h("form.actions", { onsubmit: open }, path, h("button.primary", "Open"));
  return h(".report", h("header.summary.spread.ruled", h("h1", "Recordings"), chooser), body);
}
