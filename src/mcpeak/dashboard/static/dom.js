// Building the page. Strings only ever become text nodes, so a server's text is never markup.

export function h(spec, attributes, ...children) {
  const [tag, ...classes] = spec.split(".");
  const node = document.createElement(tag || "div");
  node.classList.add(...classes.filter(Boolean));
  if (attributes?.constructor !== Object) return fill(node, attributes, children);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (name === "style") Object.assign(node.style, value);
    else if (value === true) node.setAttribute(name, "");
    else if (value !== false && value != null) node.setAttribute(name, value);
  }
  return fill(node, children);
}

export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter(Boolean));
  return node;
}

let lastId = 0;
export const newId = () => `n${++lastId}`;

export const number = (value) => value.toLocaleString("en", { maximumFractionDigits: 3 });
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const json = (value) => JSON.stringify(value, null, 2);
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export function duration(milliseconds) {
  if (milliseconds >= 1000) return `${(milliseconds / 1000).toFixed(1)} s`;
  return `${milliseconds.toFixed(milliseconds < 10 ? 1 : 0)} ms`;
}

let toastTimer;
export function toast(text, tone = "good") {
  const region = document.getElementById("toast");
  fill(region, h(`p.${tone}`, text));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => fill(region), tone === "good" ? 5000 : 10000);
}

/** A handler whose failure is shown by `show`, or else as a toast. */
export function guarded(work, show) {
  return async (event) => {
    event?.preventDefault?.();
    try {
      await work(event);
    } catch (error) {
      if (show) show(error);
      else toast([error.message, error.hint].filter(Boolean).join(" "), "bad");
    }
  };
}

export function button(label, work, kind = "") {
  return h(`button.${kind}`, { type: "button", onclick: guarded(work) }, label);
}

/** Of overlapping loads, only the newest shows its result. */
export function latest(load, show, fail) {
  let turn = 0;
  return async (...values) => {
    const own = ++turn;
    try {
      const loaded = await load(...values);
      if (own === turn) show(loaded, ...values);
    } catch (error) {
      if (own === turn) fail(error);
    }
  };
}
