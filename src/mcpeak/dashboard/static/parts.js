// Pieces that several screens share.

import { button, fill, h, json, number, toast } from "./dom.js";

const TONES = {
  good: "passed pass answered connected listed read-only",
  bad: "failed FAIL high error lost refused timedOut defect destructive",
  warn: "medium incomplete untested connecting outside",
  note: "low running",
};
const WORDS = { timedOut: "timed out", notRun: "not run", notApplicable: "not applicable" };
const ROWS_A_PAGE = 100;
const MARKED_LENGTH = 30000;

export function toneOf(word) {
  return Object.keys(TONES).find((tone) => TONES[tone].split(" ").includes(word)) ?? "plain";
}

export const badge = (word, text) => h(`span.badge.${toneOf(word)}`, text ?? WORDS[word] ?? word);
export const dot = (word) => h(`span.dot.${toneOf(word)}`, { "aria-hidden": "true" });
export const chip = (text) => h("span.badge.plain", text);
export const tile = (value, label) => h(".tile", h("strong", value), h("span", label));
export const scrolling = (...content) => h(".page", h(".column.wide", content));
export const caseRow = ([, name, status]) =>
  h(".line", dot(status), h("span.grow", name), h("span.faint", status));

export function emptyState(title, text, ...actions) {
  return h(".empty", h("h2", title), h("p", text), actions.length > 0 && h(".actions", actions));
}

export function trouble({ message, hint, stderr }, ...actions) {
  return h(
    ".trouble",
    { role: "alert" },
    h("p.what", message),
    hint && h("p", hint),
    stderr && log("The server's stderr", stderr),
    actions.length > 0 && h(".actions", actions),
  );
}

function colouredJson(text) {
  const pieces = text.split(/("(?:[^"\\\n]|\\.)*":?)/);
  const kind = (piece) => (piece.endsWith(":") ? "key" : "string");
  return pieces.map((piece, index) => (index % 2 ? h(`span.${kind(piece)}`, piece) : piece));
}

function colouredDiff(text) {
  return text.split(/(?<=\n)/).map((line) => {
    const kind = /^(\+|expected:)/.test(line)
      ? "added"
      : /^(-|found:|differs:)/.test(line) && "removed";
    return kind ? h(`span.${kind}`, line) : line;
  });
}

/** Text in a box, with a button that copies it. `kind` is "json", "diff" or "text". */
export function code(label, text, kind = "text") {
  const colour = text.length < MARKED_LENGTH && { json: colouredJson, diff: colouredDiff }[kind];
  const copy = async () => {
    await navigator.clipboard.writeText(text);
    toast("Copied.");
  };
  const copier = button("Copy", copy, "quiet");
  copier.setAttribute("aria-label", `Copy ${label}`);
  const body = h("pre", { tabindex: 0 }, colour ? colour(text) : text);
  return h("figure.code", h("figcaption", h("span", label), copier), body);
}

/** Like `code`, but scrolled to its end. */
export const log = (label, text) => h(".log", code(label, text));

export function findingBody(finding) {
  return [
    h("p.message", finding.message),
    finding.input !== undefined && code("Input", json(finding.input), "json"),
    finding.evidence && code("Found", finding.evidence, "diff"),
    finding.stderr && log("The server's stderr", finding.stderr),
    finding.fix && h(".fix", h("h3", "How to fix it"), h("p", finding.fix)),
  ];
}

/** Findings in brief, each of which opens. */
export function findingNotes(findings, open = false) {
  const shown = findings.slice(0, ROWS_A_PAGE).map((finding) => {
    const title = [badge(finding.severity), h("code", finding.ruleId), h("span", finding.message)];
    return h("details.finding", { open }, h("summary", title), h(".stack", findingBody(finding)));
  });
  const more = findings.length - shown.length;
  return (
    shown.length > 0 && h(".findings", shown, more > 0 && h("p.muted", `${number(more)} more`))
  );
}

/** Buttons of which one is pressed. `choices` are [value, label, count]. */
export function segments(label, choices, chosen, onChoose, kind = "segments") {
  const buttons = choices.map(([value, text, count]) => {
    const choose = async () => {
      await onChoose(value);
      for (const other of buttons) other.setAttribute("aria-pressed", String(other === node));
    };
    const node = button([text, count != null && h("span.count", number(count))], choose);
    node.setAttribute("aria-pressed", String(value === chosen));
    return node;
  });
  return h(`.${kind}`, { role: "group", "aria-label": label }, buttons);
}

/** `pages` are [title, count, build]. Each is built when it is first shown. */
export function tabbed(label, pages) {
  const built = [];
  const panel = h(".panel");
  const show = (index) => fill(panel, (built[index] ??= pages[index][2]()));
  const choices = pages.map(([title, count], index) => [index, title, count]);
  if (pages.length === 0) return [];
  show(0);
  return [segments(label, choices, 0, show, "tabs"), panel];
}

/** `rows` in a table that grows by a page at a time. */
export function paged(rows, body, build) {
  const more = () => {
    const shown = body.children.length;
    body.append(...rows.slice(shown, shown + ROWS_A_PAGE).map(build));
    const left = rows.length - body.children.length;
    next.hidden = left <= 0;
    fill(next, `Show more (${number(left)} left)`);
  };
  const next = button("", more);
  more();
  return next;
}

function plainCell(value) {
  if (value instanceof Node) return value;
  if (typeof value === "number") return number(value);
  return value == null ? "–" : typeof value === "string" ? value : JSON.stringify(value);
}

export function table({ title, columns, rows }) {
  const isFigure = (index) => rows.some((row) => typeof row[index] === "number");
  const figures = columns.map((_, index) => isFigure(index));
  const aligned = (node, index) => (node.classList.toggle("figure", figures[index]), node);
  const head = columns.map((name, index) => aligned(h("th", { scope: "col" }, name), index));
  const body = h("tbody");
  const cells = (row) => row.map((value, index) => aligned(h("td", plainCell(value)), index));
  const more = paged(rows, body, (row) => h("tr", cells(row)));
  const grid = h("table", { "aria-label": title }, h("thead", h("tr", head)), body);
  return h("section.stack", h("h2", title), h(".sheet", grid), more);
}

/** A list beside the details of its picked row. */
export function split(tools, list, detail) {
  return h(".split", h(".pane.master", h(".tools", tools), list.node), detail);
}
