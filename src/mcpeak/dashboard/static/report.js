// A run's result: from the layers of the pyramid down to one finding.

import { button, duration, fill, guarded, h, json, number, sentence, toast } from "./dom.js";
import { checksPage, figuresOf, overlayPage } from "./figures.js";
import { List, search } from "./list.js";
import {
  badge,
  caseRow,
  code,
  emptyState,
  findingBody,
  scrolling,
  split,
  tabbed,
  table,
  toneOf,
  trouble,
} from "./parts.js";
import { begin } from "./run.js";
import { ask } from "./store.js";

export const when = (entry) =>
  new Date(entry.started).toLocaleString("en", {
    dateStyle: "medium",
    timeStyle: "medium",
    hour12: false,
  });

function acceptance(id, index) {
  const reason = h("input.grow", {
    "aria-label": "Reason",
    placeholder: "Why may this fail for now?",
  });
  const onsubmit = guarded(async () => {
    const said = await ask("accept", { id, index, reason: reason.value });
    toast(said);
    node.replaceWith(h("p.callout", said));
  });
  const node = h("form.actions", { onsubmit }, reason, h("button", "Accept as expected"));
  return node;
}

function findingDetail(page, finding) {
  const { id } = page.entry;
  const index = page.report.findings.indexOf(finding);
  const rule = page.rules[finding.ruleId];
  const repeat = button("Repeat", () => begin("repeat", { id, index }));
  return h(
    ".stack.roomy",
    h(
      "header.spread",
      h(".title", badge(finding.severity), h("h2.large", h("code", finding.ruleId))),
      finding.repeat && repeat,
    ),
    h(
      "p.muted",
      [finding.server, finding.location, finding.revisions?.join(", ")].filter(Boolean).join(" · "),
    ),
    findingBody(finding),
    rule.text && h("", h("h3", "The rule"), h("p.muted", rule.text), h("p.faint", rule.source)),
    finding.repeat && code("Repeat it in a terminal", finding.repeat),
    finding.expected == null
      ? acceptance(id, index)
      : h("p.callout", `Expected: ${finding.expected}`),
  );
}

function browser({ label, items, height, row, text, detail, keeps, empty }) {
  const pane = h("section.detail", { "aria-label": "Details" });
  const onPick = (item) => (fill(pane, detail(item)).scrollTop = 0);
  const list = new List({ label, height, row, key: (item) => item, onPick, empty });
  const filter = search(`Filter ${label.toLowerCase()}`, list, () => draw());
  const options = Object.keys(keeps).map((name) => h("option", name));
  const kinds = h("select", { "aria-label": "Show", onchange: () => draw() }, options);
  const draw = () => list.show(filter.keep(items.filter(keeps[kinds.value]), text));
  draw();
  list.pick(0);
  return split([filter.node, kinds], list, pane);
}

const byValue = (items, valueOf) =>
  Object.fromEntries([
    ["all", () => true],
    ...[...new Set(items.map(valueOf))].map((value) => [value, (item) => valueOf(item) === value]),
  ]);

function findingRow(finding) {
  const severity = finding.expected == null ? finding.severity : "expected";
  return h(
    ".two-lines",
    h(".line", badge(severity), h("code", finding.ruleId), h("span.grow.faint.end", finding.tool)),
    h(".line.muted", h("span.grow", finding.message)),
  );
}

function findingsPage(page, findings) {
  if (findings.length === 0) {
    return emptyState(
      "No findings",
      "Nothing was found in what was tested. See Untested for the rest.",
    );
  }
  return browser({
    label: "Findings",
    items: findings,
    height: 54,
    row: findingRow,
    text: (finding) => `${finding.ruleId} ${finding.location} ${finding.message}`,
    detail: (finding) => findingDetail(page, finding),
    keeps: byValue(findings, (finding) => finding.severity),
    empty: "No finding matches.",
  });
}

function casesPage(page) {
  const findings = new Map(page.report.findings.map((finding) => [finding.location, finding]));
  const detail = ([location, name, status, operation]) =>
    findings.has(location)
      ? findingDetail(page, findings.get(location))
      : h(
          ".stack",
          h(".title", badge(status), h("h2.large", name)),
          h("p.muted", location),
          code("Operation", operation, "json"),
        );
  return browser({
    label: "Cases",
    items: page.cases,
    height: 32,
    row: caseRow,
    text: ([location, name]) => `${location} ${name}`,
    detail,
    keeps: byValue(page.cases, (row) => row[2]),
    empty: "No case matches.",
  });
}

function untestedPage({ untested }) {
  const rows = untested.map(([reason, names]) => [reason, names.join(", ")]);
  return scrolling(table({ title: "Not exercised", columns: ["why", "what"], rows }));
}

function pagesOf(page, layer) {
  const { report, cases, output, log, untested } = page;
  const inLayer = (each) => !layer || page.rules[each.ruleId].layer === layer;
  const findings = report?.findings.filter(inLayer) ?? [];
  const checks = report?.checks.filter(inLayer) ?? [];
  const figures = report ? figuresOf(report) : [];
  const notes = [...(report?.notes ?? []), ...log];
  const printed = () =>
    typeof output === "string" ? code("Output", output) : code("Output", json(output), "json");
  const found = report && ["Findings", findings.length, () => findingsPage(page, findings)];
  const others = [
    cases.length > 0 && ["Cases", cases.length, () => casesPage(page)],
    figures.length > 0 && ["Figures", null, () => scrolling(figures)],
    output?.diff && ["Changes", null, () => scrolling(overlayPage(output))],
    output && ["Output", null, () => scrolling(printed())],
  ];
  const measures = ["perf", "eval"].includes(page.entry.command) && report?.status !== "failed";
  const findingsLead = !measures && (findings.length > 0 || cases.length === 0);
  return [
    ...(findingsLead ? [found, ...others] : [...others, found]),
    checks.length > 0 && ["Checks", checks.length, () => scrolling(checksPage(checks, findings))],
    untested.length > 0 && ["Untested", untested.length, () => untestedPage(page)],
    notes.length > 0 && ["Notes", notes.length, () => scrolling(code("Notes", notes.join("\n")))],
  ].filter(Boolean);
}

function pyramid(page, onChoose) {
  const results = page.report.summary.layers;
  const names = page.layers.filter((name) => name in results).reverse();
  const steps = names.map((name, index) => {
    const { result, detail } = results[name];
    const count = page.report.findings.filter(
      ({ ruleId }) => page.rules[ruleId].layer === name,
    ).length;
    const choose = () => {
      const wasChosen = step.ariaPressed === "true";
      for (const other of steps) other.ariaPressed = String(other === step && !wasChosen);
      onChoose(wasChosen ? null : name);
    };
    const width = `${40 + (60 * (index + 1)) / names.length}%`;
    const step = button(
      [
        h(
          ".slot",
          h(
            `span.step.${toneOf(result)}`,
            { style: { width } },
            name,
            count && ` · ${number(count)}`,
          ),
        ),
        h("span.result", result),
        h("span.grow.muted", { title: detail }, detail),
      ],
      choose,
    );
    step.ariaPressed = "false";
    return step;
  });
  return h(".pyramid", { role: "group", "aria-label": "Layers" }, steps);
}

export async function reportPage(signal, id) {
  const page = await ask("run", { id });
  const { entry, report, error } = page;
  const body = h(".tabbed");
  const show = (layer) => fill(body, tabbed("Parts of the result", pagesOf(page, layer)));
  show(null);
  const facts = [entry.server, when(entry), duration(entry.seconds * 1000), ...entry.words];
  const summary = h(
    ".stack",
    h(
      ".title",
      h("h1", entry.command),
      badge(entry.status),
      button("Run again", () => begin("again", { id }), "again"),
    ),
    !error && h("p", sentence(entry.tally)),
    h("p.faint", facts.join(" · ")),
  );
  return h(
    ".report",
    h("header.summary", summary, report?.summary.layers && pyramid(page, show)),
    error && h(".notice", trouble(error)),
    entry.status === "stopped" &&
      !report &&
      emptyState("Stopped early", "The run had no result yet."),
    body,
  );
}
