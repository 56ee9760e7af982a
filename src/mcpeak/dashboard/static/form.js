// A form for fields that mcpeak describes. What is typed goes back as text, by position.

import { button, h, newId, sentence } from "./dom.js";

function control(field, id) {
  const common = { id, "aria-describedby": `${id}-about`, "aria-required": String(field.required) };
  const typed = { ...common, spellcheck: "false", autocomplete: "off", placeholder: field.default };
  if (field.kind === "flag") return h("input", { ...common, type: "checkbox" });
  if (field.kind === "secret") return h("input", { ...typed, type: "password" });
  if (field.kind === "number") return h("input.narrow", { ...typed, inputmode: "decimal" });
  if (field.kind !== "choice") {
    const oneLine = field.kind === "text" && field.section !== undefined;
    return oneLine ? h("input", typed) : h("textarea", { ...typed, rows: 1 });
  }
  const unset = field.default
    ? `default (${field.default})`
    : field.required
      ? "choose…"
      : "not set";
  const options = field.choices.map(([label, value]) => h("option", { value }, label));
  return h("select", common, h("option", { value: "" }, unset), options);
}

function row(field, index, memory) {
  const id = newId();
  const input = control(field, id);
  const isFlag = field.kind === "flag";
  input[isFlag ? "checked" : "value"] = memory[field.name] ?? "";
  input.addEventListener("input", () => {
    memory[field.name] = isFlag ? (input.checked ? "on" : "") : input.value;
  });
  const form = { json: "JSON", lines: "one a line" }[field.kind];
  const about = field.section === undefined ? field.description : sentence(field.description);
  const label = h("label", { for: id }, field.name);
  const notes = [field.type, form].filter(Boolean).join(", ");
  const insert = () => {
    input.value = field.example;
    input.dispatchEvent(new Event("input"));
    input.focus();
  };
  const example = field.example && button("Insert an example", insert, "quiet");
  if (example) {
    const offer = () => (example.hidden = input.value !== "");
    input.addEventListener("input", offer);
    offer();
  }
  const node = h(
    `.field.${field.kind}`,
    h(".name", label, field.required && h("span.required", "required"), h("span.type", notes)),
    h(".control", input, h(".spread", h("p.about", { id: `${id}-about` }, about), example)),
  );
  return { node, field, index };
}

/** `memory` keeps what is typed, by name, for when the form is built again. */
export function form(fields, memory) {
  const rows = fields.map((field, index) => row(field, index, memory));
  return {
    rows: (keep = () => true) => rows.filter((each) => keep(each.field)).map((each) => each.node),
    texts: () =>
      Object.fromEntries(fields.map((field, index) => [index, memory[field.name] ?? ""])),
  };
}

/** Those that `isMain` keeps, then the others under their sections' titles. */
export function sectioned(fields, built, isMain, memory) {
  const others = fields.filter((field) => !isMain(field));
  return [
    h(".fields", built.rows(isMain)),
    [...new Set(others.map((field) => field.section))].map((section) => {
      const belongs = (field) => !isMain(field) && field.section === section;
      const open = fields.some((field) => belongs(field) && memory[field.name]);
      const title = h("summary", sentence(section || "more options"));
      return h("details.section", { open }, title, h(".fields", built.rows(belongs)));
    }),
  ];
}

/** A form that Ctrl+Enter submits from anywhere in it. */
export function submitting(onsubmit, ...children) {
  const onkeydown = (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) onsubmit(event);
  };
  return h("form", { onsubmit, onkeydown }, children);
}

export function labelled(label, input) {
  return h("label.inline", input.type === "checkbox" ? [input, label] : [h("span", label), input]);
}
