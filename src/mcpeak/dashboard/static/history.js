// Past runs, and the difference between two.

import { button, counted, duration, h } from "./dom.js";
import { shownTable } from "./figures.js";
import { badge, emptyState, findingNotes, scrolling, table } from "./parts.js";
import { when } from "./report.js";
import { ask, go } from "./store.js";

const linkTo = (entry, text) => h("a", { href: `#/report/${encodeURIComponent(entry.id)}` }, text);

export async function historyPage() {
  const entries = await ask("runs");
  if (entries.length === 0) {
    const start = button("Run check", () => go("run", "check"), "primary");
    return emptyState(
      "No runs yet",
      "Each run that you start here is kept, so that you can compare two.",
      start,
    );
  }
  const ticked = new Set();
  const compare = button("Compare", () => go("compare", ...[...ticked].sort()), "primary");
  compare.disabled = true;
  const tick = (entry) => {
    const onchange = (event) => {
      ticked[event.target.checked ? "add" : "delete"](entry.id);
      compare.disabled = ticked.size !== 2;
    };
    return h("input", {
      type: "checkbox",
      "aria-label": `Compare ${entry.command} of ${when(entry)}`,
      onchange,
    });
  };
  const rows = entries.map((entry) => [
    tick(entry),
    linkTo(entry, entry.command),
    badge(entry.status),
    entry.tally,
    h("code", entry.server),
    h("span.muted.whole", when(entry)),
    h("span.muted.whole", duration(entry.seconds * 1000)),
  ]);
  const columns = ["", "command", "result", "summary", "server", "started", "took"];
  return scrolling(
    h(
      "header.spread",
      h("", h("h1", "History"), h("p.muted", "Tick two runs to compare them.")),
      compare,
    ),
    table({ title: counted(entries.length, "run"), columns, rows }),
  );
}

export async function comparePage(signal, first, second) {
  const { before, after, changes } = await ask("compare", { before: first, after: second });
  const side = (label, entry) =>
    h(
      ".tile",
      h("span", `${label} · ${when(entry)}`),
      h(".title", h("strong", linkTo(entry, entry.command)), badge(entry.status)),
      h("p", entry.tally),
    );
  const group = (title, findings) =>
    h(
      "section.stack",
      h("h2", `${title} (${findings.length})`),
      findingNotes(findings) || h("p.muted", "None."),
    );
  const isAlike = ["command", "server", "words"].every(
    (key) => `${before[key]}` === `${after[key]}`,
  );
  return scrolling(
    h("h1", "Two runs compared"),
    h(".tiles", side("Before", before), side("After", after)),
    !isAlike &&
      h(
        "p.callout",
        "These runs had other options or servers, so one may not have looked where the other did.",
      ),
    group("New findings", changes.new),
    group("No longer found", changes.gone),
    h("p.muted", `${counted(changes.same, "finding")} in both.`),
    changes.tables.map(shownTable),
  );
}
