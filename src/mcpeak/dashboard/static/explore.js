// Explore: what the server offers, the picked item, and the timeline.

import { button, counted, fill, h, latest, number } from "./dom.js";
import { forgetInput, itemView } from "./item.js";
import { List, search } from "./list.js";
import { chip, code, emptyState, findingNotes, segments, tile, toneOf, trouble } from "./parts.js";
import { ask, go, state, watch } from "./store.js";
import { timelinePane } from "./timeline.js";

const GROUPS = { Tools: ["tool"], Resources: ["resource", "template"], Prompts: ["prompt"] };
const ANY_REQUEST = "request:Any request";
const inGroup = (group) => state.items.filter((item) => GROUPS[group].includes(item.kind));

function itemRow(item) {
  const findings = h(
    `span.badge.${toneOf(item.severity)}`,
    `${item.findings}`,
    h("span.hidden", " findings"),
  );
  return h(
    ".two-lines",
    h(
      ".line",
      h("code.grow", item.name),
      item.findings && findings,
      item.tokens && h("span.faint", `${number(item.tokens)} tok`),
    ),
    h(".line.muted", h("span.grow", item.description || "No description")),
  );
}

function overview() {
  const server = state.connection;
  if (!server) return emptyState("No server yet", "Connect to one to see what it offers.");
  if (server.status === "connecting" && !server.name) {
    return emptyState("Connecting…", "The timeline shows what the server says as it starts.");
  }
  if (state.items.length === 0) return null;
  const tokens =
    server.tokens === null ? "…" : `${server.tokensExact ? "" : "~"}${number(server.tokens)}`;
  return h(
    ".stack.roomy",
    h(
      "header.title",
      h("h1", server.name || state.servers.chosen),
      [server.version, server.revision, server.transport].filter(Boolean).map(chip),
    ),
    h(
      ".tiles",
      Object.keys(GROUPS).map((group) => tile(number(inGroup(group).length), group)),
      tile(tokens, "Tokens of tools"),
    ),
    h("p.muted", "Pick something on the left to try it. A reply that you save becomes a test."),
    server.capabilities.length > 0 &&
      h("section.stack", h("h2", "Capabilities"), h(".actions", server.capabilities.map(chip))),
    server.findings.length > 0 &&
      h(
        "section.stack",
        h("h2", counted(server.findings.length, "finding")),
        findingNotes(server.findings),
      ),
    server.instructions && code("Instructions", server.instructions),
  );
}

function signInNotice(address) {
  // The authorization server chose this address, so it is shown whole, and opens only on request.
  const open = () => window.open(address, "_blank", "noopener,noreferrer");
  const opener = /^https?:\/\//.test(address) && button("Open the sign-in page", open, "primary");
  return h(
    ".stack",
    h(".callout", { role: "alert" }, "The server wants you to sign in.", opener),
    code("Address", address),
  );
}

function connectionNotice() {
  const { status, signIn, trouble: why } = state.connection ?? {};
  if (signIn) return signInNotice(signIn);
  if (status !== "lost" && status !== "closed") return null;
  const again = button(
    "Reconnect",
    () => ask("connect", { label: state.servers.chosen }),
    "primary",
  );
  const other = button("Change server", () => go("connect"));
  return trouble(why ?? { message: "The server is disconnected." }, again, other);
}

export function explorePage() {
  let group = "Tools";
  let shown = null;
  let showing = new AbortController();
  const notice = h(".notice");
  const detail = h("");
  const groups = h("");

  const present = (sheet, key) => {
    const isSame = JSON.stringify(sheet?.fields) === JSON.stringify(shown?.sheet.fields);
    if (key && shown?.key === key && isSame) return shown.view.update(sheet);
    showing.abort();
    showing = new AbortController();
    shown = key ? { key, sheet, view: itemView(sheet, showing.signal) } : null;
    fill(detail, shown?.view.node ?? overview());
  };
  const open = latest(
    (key) => key && ask("sheet", { key }),
    present,
    (error) => {
      shown = null;
      fill(detail, trouble(error));
    },
  );
  const list = new List({
    label: "What the server offers",
    height: 50,
    row: itemRow,
    key: (item) => item.key,
    onPick: (item) => open(item.key),
    empty: "Nothing here.",
  });
  const filter = search("Filter  ( / )", list, () => drawList());
  const drawList = () =>
    list.show(filter.keep(inGroup(group), (item) => `${item.name} ${item.description}`));
  const leave = (key) => {
    list.unpick();
    open(key);
  };
  const drawItems = () => {
    const choices = Object.keys(GROUPS).map((name) => [name, name, inGroup(name).length]);
    const signature = JSON.stringify(choices);
    if (groups.dataset.signature !== signature) {
      groups.dataset.signature = signature;
      fill(
        groups,
        segments("Kind", choices, group, (name) => ((group = name), drawList()), "tabs"),
      );
    }
    drawList();
    open(list.picked ?? shown?.key);
  };

  watch("session", () => {
    forgetInput();
    group = "Tools";
    filter.node.value = groups.dataset.signature = "";
    shown = null;
    leave(null);
  });
  watch("items", drawItems);
  watch("connection", () => {
    fill(notice, connectionNotice());
    if (!shown && !list.picked) open(null);
  });
  drawItems();

  const foot = h(
    ".foot",
    button("Overview", () => leave(null), "quiet"),
    button("Any request", () => leave(ANY_REQUEST), "quiet"),
  );
  return h(
    ".explore",
    h(
      "section.pane.catalog",
      { "aria-label": "Catalogue" },
      groups,
      h(".tools", filter.node),
      list.node,
      foot,
    ),
    h("section.detail", { "aria-label": "Details" }, notice, detail),
    timelinePane(),
  );
}
