// Generated cases, before they are written.

import { button, counted, fill, h, latest, toast } from "./dom.js";
import { List, search } from "./list.js";
import { badge, caseRow, code, scrolling, split, tabbed, table, trouble } from "./parts.js";
import { begin } from "./run.js";
import { ask, go } from "./store.js";

const DECISIONS = { defect: "Mark as a defect of the server", skip: "Skip", remove: "Remove" };

function caseDetail([id, name, status], sheet, decide) {
  const editor = h("textarea.editor", { "aria-label": "Input as JSON", spellcheck: "false" });
  editor.value = sheet.input;
  const offered = Object.keys(DECISIONS).filter((each) => each !== "defect" || sheet.suggestion);
  const choice = (each) =>
    button([DECISIONS[each], each === sheet.suggestion && " (suggested)"], () => decide(id, each));
  return h(
    ".stack.roomy",
    h(".title", badge(status), h("h2.large", name)),
    sheet.skip && h("p.callout", sheet.skip),
    sheet.problems.map((problem) => h("p.message", problem)),
    sheet.response && code("Returned", sheet.response),
    h(".actions", offered.map(choice)),
    h("h2", "Input"),
    editor,
    h(
      ".actions",
      button("Try with this input", () => begin("correct", { id, text: editor.value })),
    ),
    code("The case", sheet.case, "json"),
  );
}

export async function reviewPage() {
  let draft = await ask("draft");
  const pane = h("section.detail", { "aria-label": "Details" });
  const tally = h("p", { role: "status" });
  const decide = async (id, decision) => {
    const at = list.items.findIndex(([other]) => other === id);
    await ask("decide", { id, decision });
    draft = await ask("draft");
    draw();
    fill(pane);
    list.pick(Math.min(at, list.items.length - 1));
    list.box.focus();
  };
  const list = new List({
    label: "Generated cases",
    height: 32,
    row: caseRow,
    key: ([id]) => id,
    onPick: latest(
      ([id]) => ask("draft_case", { id }),
      (sheet, row) => fill(pane, caseDetail(row, sheet, decide)),
      (error) => fill(pane, trouble(error)),
    ),
    empty: "No case matches.",
  });
  const filter = search("Filter cases", list, () => draw());
  const draw = () => {
    const groups = Map.groupBy(draft.cases, (row) => row[2]);
    const counts = [...groups].map(([status, rows]) => `${rows.length} ${status}`).join(", ");
    fill(tally, `${counted(draft.cases.length, "case")}: ${counts}.`);
    const failedFirst = [
      ...(groups.get("failed") ?? []),
      ...draft.cases.filter((row) => row[2] !== "failed"),
    ];
    list.show(filter.keep(failedFirst, (row) => row.join(" ")));
  };
  const approve = async () => {
    toast(await ask("approve"));
    go("run", "test");
  };
  draw();
  list.pick(0);
  const pages = [
    ["Cases", null, () => split(filter.node, list, pane)],
    [
      "Coverage",
      null,
      () =>
        scrolling(
          table(draft.coverage),
          draft.notes.map((note) => h("p", note)),
        ),
    ],
  ];
  const about = h(
    "p.faint",
    "Approving writes ",
    h("code", draft.path),
    ". A failure that you leave takes its suggestion.",
  );
  return h(
    ".report",
    h(
      "header.summary.spread",
      h(".stack", h("h1", "Review generated cases"), tally, about),
      button("Approve and save", approve, "primary"),
    ),
    h(".tabbed", tabbed("Parts of the draft", pages)),
  );
}
