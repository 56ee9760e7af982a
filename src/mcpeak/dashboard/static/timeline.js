// Every message, notification and line of stderr, as it happens.

import { button, fill, h, latest } from "./dom.js";
import { List, search } from "./list.js";
import { code, findingNotes, trouble } from "./parts.js";
import { ask, watch } from "./store.js";

const ROWS_KEPT = 2000;
const SIGNS = { sent: "→", received: "←", notification: "◆", stderr: "›", note: "!" };
const FILTERS = {
  Everything: () => true,
  Messages: (row) => row.kind === "sent" || row.kind === "received",
  Notifications: (row) => row.kind === "notification",
  stderr: (row) => row.kind === "stderr",
  Violations: (row) => row.violations,
};

function line(row) {
  return h(
    `.line.message.${row.kind}.${row.violations ? "violates" : ""}`,
    h("span.time", row.seconds.toFixed(2)),
    h("span.sign", { role: "img", "aria-label": row.kind }, SIGNS[row.kind]),
    row.violations && h("span.badge.bad", "violation"),
    row.title && h("span.method", row.title),
    h("span.grow.muted", row.preview),
  );
}

export function timelinePane() {
  const rows = new Map();
  const detail = h(".peek", { hidden: true });
  const close = () => {
    detail.hidden = true;
    list.unpick();
  };
  const peek = (...content) => {
    detail.hidden = false;
    fill(detail, h("header.spread", h("h2", "Message"), button("Close", close, "quiet")), content);
    list.reveal();
  };
  const open = latest(
    (row) => ask("message", { number: row.number }),
    ({ text, findings }, row) =>
      peek(findingNotes(findings, true), code(row.title || row.kind, text, "json")),
    (error) => peek(trouble(error)),
  );
  const list = new List({
    label: "Messages",
    height: 26,
    row: line,
    key: (row) => row.number,
    onPick: open,
    empty: "No messages to show.",
    follows: true,
  });
  const filter = search("Filter messages", list, () => draw());
  const options = Object.keys(FILTERS).map((name) => h("option", name));
  const kinds = h("select", { "aria-label": "Show", onchange: () => draw() }, options);
  const violations = h("span", { role: "status" });

  function draw() {
    const all = [...rows.values()];
    const count = all.filter(FILTERS.Violations).length;
    const text = count ? `${count} violating` : "";
    if (violations.textContent !== text) fill(violations, count && h("span.badge.bad", text));
    list.show(
      filter.keep(all.filter(FILTERS[kinds.value]), (row) => `${row.title} ${row.preview}`),
    );
  }

  function clear() {
    rows.clear();
    close();
    draw();
  }

  watch("session", clear);
  watch("timeline", (fresh) => {
    for (const row of fresh) rows.set(row.number, row);
    for (const number of rows.keys()) if (rows.size > ROWS_KEPT) rows.delete(number);
    draw();
  });
  return h(
    "section.pane.timeline",
    { "aria-label": "Timeline", onkeydown: (event) => event.key === "Escape" && close() },
    h(
      "header.spread",
      h(".actions", h("h2", "Timeline"), violations),
      button("Clear", clear, "quiet"),
    ),
    h(".tools", filter.node, kinds),
    list.node,
    detail,
  );
}
