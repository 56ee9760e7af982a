// The frame: which screen is shown, and the bar above it.

import { connectPage } from "./connect.js";
import { fill, h, toast } from "./dom.js";
import { explorePage } from "./explore.js";
import { comparePage, historyPage } from "./history.js";
import { dot, trouble } from "./parts.js";
import { questionDialog } from "./questions.js";
import { recordingPage } from "./recording.js";
import { reportPage } from "./report.js";
import { reviewPage } from "./review.js";
import { runPage } from "./run.js";
import { follow, state, watch } from "./store.js";

// Each screen, with the section of the bar that it belongs to.
const SCREENS = new Map([
  ["connect", [connectPage, "explore"]],
  ["run", [runPage, "run"]],
  ["review", [reviewPage, "run"]],
  ["report", [reportPage, "history"]],
  ["history", [historyPage, "history"]],
  ["compare", [comparePage, "history"]],
  ["recording", [recordingPage, "recording"]],
]);
const byId = (id) => document.getElementById(id);
// Explore stays in the page, so that it keeps its place and its input.
const explore = explorePage();
const screen = h(".screen");
let visit = new AbortController();

async function route() {
  const [, asked, ...steps] = location.hash.split("/");
  const name = SCREENS.has(asked) ? asked : state.servers.chosen ? "explore" : "connect";
  const [build, section = "explore"] = SCREENS.get(name) ?? [];
  visit.abort();
  const { signal } = (visit = new AbortController());
  for (const link of document.querySelectorAll(".bar nav a")) {
    link.ariaCurrent = link.hash === `#/${section}` ? "page" : null;
  }
  explore.hidden = Boolean(build);
  screen.hidden = !build;
  fill(screen, build && h("p.loading", "Loading…"));
  if (!build) return;
  const page = await build(signal, ...steps).catch((error) =>
    h(".page", h(".column", trouble(error))),
  );
  if (!signal.aborted) fill(screen, page);
}

function drawServer() {
  const { status, name, revision } = state.connection ?? {};
  const label = name || state.servers.chosen || "No server";
  const detail = status === "connected" ? revision : status;
  fill(byId("server"), dot(status), h("span.grow", label), detail && h("span.muted", detail));
  document.title = status ? `${label} · mcpeak` : "mcpeak";
}

function setUpTheme() {
  const isDark = () => getComputedStyle(document.documentElement).colorScheme === "dark";
  const apply = (theme) => {
    document.documentElement.dataset.theme = theme;
    fill(byId("theme"), isDark() ? "Light" : "Dark").ariaLabel =
      `Use the ${isDark() ? "light" : "dark"} theme`;
  };
  const system = matchMedia("(prefers-color-scheme: dark)");
  const restore = () => apply(localStorage.theme ?? (system.matches ? "dark" : "light"));
  system.addEventListener("change", restore);
  byId("theme").onclick = () => apply((localStorage.theme = isDark() ? "light" : "dark"));
  restore();
}

let lastRun;
watch("run", ({ live, ended }) => {
  fill(byId("running"), live && [dot("running"), `${live.command} is running`]).hidden = !live;
  const isNews = lastRun !== undefined && ended.number !== lastRun;
  if (isNews && !location.hash.startsWith("#/run")) toast(`${ended.command} has ended.`);
  lastRun = ended.number;
});
watch("servers", drawServer);
watch("session", () => lastRun !== undefined && location.hash === "#/explore" && route());
addEventListener("hashchange", route);
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target.matches("input, textarea, select")) return;
  event.preventDefault();
  [...document.querySelectorAll("[type=search]")].find((field) => field.offsetParent)?.focus();
});

setUpTheme();
explore.hidden = true;
document.querySelector("main").append(explore, screen, questionDialog());
await follow();
route();
