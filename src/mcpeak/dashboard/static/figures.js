// A report's numbers: the revision matrix, token cost, latency and the optimiser's changes.

import { h, json, number } from "./dom.js";
import { badge, chip, paged, table, tile, toneOf } from "./parts.js";

const WEIGHT = ["failed", "untested", "passed", "notApplicable"];
const DRAWN_FROM_SUMMARY = /^(Costliest|Confusion|Layers)/;
const MOST_DOTS = 300;
const percent = (share) => `${(100 * share).toFixed(1)}%`;

export function checksPage(checks, findings) {
  const messages = new Map(findings.map((finding) => [finding.ruleId, finding.message]));
  const revisions = [...new Set(checks.map((check) => check.revision ?? ""))].sort();
  const rules = [...Map.groupBy(checks, (check) => check.ruleId)];
  const worst = ([, own]) => Math.min(...own.map((check) => WEIGHT.indexOf(check.status)));
  const rows = rules
    .sort((one, other) => worst(one) - worst(other))
    .map(([rule, own]) => [
      h("code.whole", rule),
      ...revisions.map((revision) => {
        const check = own.find((each) => (each.revision ?? "") === revision);
        return check && badge(check.status);
      }),
      h("span.muted", messages.get(rule) ?? own.find((check) => check.reason)?.reason),
    ]);
  const columns = ["rule", ...revisions.map((revision) => revision || "any revision"), "why"];
  return table({ title: "Rules by revision", columns, rows });
}

function plot(title, note, items, row) {
  const body = h(".plot", { role: "list" });
  const build = (item) => h(".plotted", { role: "listitem" }, row(item));
  return h(
    "section.stack",
    h("h2", title),
    note && h("p.muted", note),
    body,
    paged(items, body, build),
  );
}

function tokenPlot({ tools, total, exact }) {
  const sorted = tools.toSorted((one, other) => other.tokens - one.tokens);
  const note = `${exact ? "" : "About "}${number(total)} tokens go with every request to a model.`;
  return plot("Token cost by tool", note, sorted, ({ name, tokens }) => [
    h("code.grow", name),
    h(".track", h(".fill", { style: { width: percent(tokens / sorted[0].tokens) } })),
    h("span.figure", number(tokens)),
  ]);
}

function latencyPlot(cases) {
  const slowest = (each) => each.samples.reduce((most, sample) => Math.max(most, sample.total), 0);
  const end = cases.reduce((most, each) => Math.max(most, slowest(each)), 0) || 1;
  const at = (milliseconds) => ({ style: { left: percent(milliseconds / end) } });
  const note = `Each dot is a call, and the mark is the median. The scale runs from 0 to ${number(end)} ms.`;
  return plot("Latency by case", note, cases, ({ id, samples, p50 }) => {
    const stride = Math.ceil(samples.length / MOST_DOTS);
    const totals = samples.map((sample) => sample.total).sort((one, other) => other - one);
    const dots = totals
      .filter((_, index) => index % stride === 0)
      .map((total) => h(".sample", at(total)));
    return [
      h("code.grow", id),
      h(".track.scale", dots, h(".median", at(p50))),
      h("span.figure", `${number(p50)} ms`),
    ];
  });
}

function wordCell(value) {
  const isVerdict = typeof value === "string" && toneOf(value) !== "plain";
  return isVerdict ? badge(value) : value;
}

export function shownTable({ title, columns, rows }) {
  return table({
    title,
    columns,
    rows: rows.map(([first, ...rest]) => [first, ...rest.map(wordCell)]),
  });
}

function confusionTable(rows) {
  return table({
    title: "Confusion",
    columns: Object.keys(rows[0]),
    rows: rows.map(Object.values),
  });
}

export function figuresOf({ summary, tables }) {
  const plotsTokens = summary.tokens?.tools?.length > 0;
  const { accuracy, accuracyInterval: interval, queries } = summary;
  return [
    interval &&
      h(
        ".tiles",
        tile(percent(accuracy), "Picked the right tool"),
        tile(interval.map((share) => `${Math.round(100 * share)}%`).join(" – "), "95% interval"),
        tile(number(queries), "Cases"),
      ),
    summary.cases?.[0]?.samples && latencyPlot(summary.cases),
    plotsTokens && tokenPlot(summary.tokens),
    summary.confusion?.length > 0 && confusionTable(summary.confusion),
    ...tables.filter(({ title }) => !DRAWN_FROM_SUMMARY.test(title)).map(shownTable),
  ].filter(Boolean);
}

function change({ path, rules = [], before, after }) {
  const side = (kind, sign, value) =>
    value != null &&
    h(`span.${kind}`, `${sign} ${typeof value === "string" ? value : json(value)}\n`);
  const caption = h("figcaption", h("span", path), h("span", rules.join(", ")));
  return h(
    "figure.code",
    caption,
    h("pre", side("removed", "−", before), side("added", "+", after)),
  );
}

export function overlayPage({ level, tokens, accuracy, diff }) {
  const changed = diff.filter((tool) => tool.changes?.length || tool.kept);
  const body = h(".stack.roomy");
  const section = (tool) =>
    h(
      "section.stack",
      h(
        ".title",
        h("h2.large", h("code", tool.name)),
        chip(`${number(tool.before)} → ${number(tool.after)} tokens`),
      ),
      tool.kept && h("p.muted", `Kept: ${tool.kept}`),
      tool.changes?.map(change),
    );
  return [
    h(
      ".tiles",
      tile(number(tokens.before), "Tokens before"),
      tile(number(tokens.after), `Tokens after, ${level}`),
      tile(percent(1 - tokens.after / (tokens.before || 1)), "Saved"),
      accuracy &&
        tile(`${percent(accuracy.before)} → ${percent(accuracy.after)}`, "Picked the right tool"),
    ),
    changed.length === 0 && h("p.muted", "No definition was changed."),
    body,
    paged(changed, body, section),
  ];
}
