// A server's request for elicitation or sampling.

import { button, fill, guarded, h } from "./dom.js";
import { form, submitting } from "./form.js";
import { trouble } from "./parts.js";
import { ask, watch } from "./store.js";

const TITLES = { elicitation: "The server asks you", sampling: "The server asks a model" };

/** It is not modal, so that a server which asks without end cannot lock the page. */
export function questionDialog() {
  const dialog = h("dialog.question", { "aria-labelledby": "question-title" });
  let shown;

  function show({ number, kind, message, fields }) {
    const built = form(fields, Object.create(null));
    const problem = h("");
    const answer = (action) => ask("answer", { number, action, texts: built.texts() });
    dialog.onkeydown = (event) => {
      if (event.key === "Escape") guarded(() => answer("cancel"))();
    };
    fill(
      dialog,
      submitting(
        guarded(
          () => answer("accept"),
          (error) => fill(problem, trouble(error)),
        ),
        h("h1", { id: "question-title" }, TITLES[kind]),
        h("p.description", message),
        h(".fields", built.rows()),
        problem,
        h(
          ".actions",
          h("button.primary", "Answer"),
          button("Decline", () => answer("decline")),
          kind === "elicitation" && button("Dismiss", () => answer("cancel")),
        ),
      ),
    );
    dialog.show();
  }

  watch("session", () => {
    shown = undefined;
    dialog.close();
  });
  watch("questions", ([first]) => {
    if (first?.number === shown) return;
    shown = first?.number;
    dialog.close();
    if (first) show(first);
  });
  return dialog;
}
