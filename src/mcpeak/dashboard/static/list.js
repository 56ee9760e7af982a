// A list box that holds only its visible rows in the page, however many there are.

import { fill, h, newId } from "./dom.js";

const SPARE_ROWS = 8;

export class List {
  /** With `follows`, it stays at its end as rows come, until the reader scrolls away. */
  constructor({ label, height, row, key, onPick, empty, follows = false }) {
    Object.assign(this, { height, row, key, onPick, follows, items: [], id: newId() });
    this.atEnd = follows;
    this.rows = h(".rows", { role: "presentation" });
    this.box = h(".box", { role: "listbox", tabindex: 0, "aria-label": label }, this.rows);
    this.empty = h("p.nothing", { hidden: true }, empty);
    this.node = h(".list", this.box, this.empty);
    this.box.addEventListener("scroll", () => this.scrolled());
    this.box.addEventListener("keydown", (event) => this.pressed(event));
    // Rows are replaced as the list changes, so a press and its release may hit different ones.
    this.box.addEventListener("mousedown", (event) => {
      const row = event.target.closest("[role=option]");
      if (row) this.pick(row.getAttribute("aria-posinset") - 1);
    });
    new ResizeObserver(() => this.show(this.items)).observe(this.box);
  }

  show(items) {
    this.items = items;
    this.empty.hidden = items.length > 0;
    this.rows.style.height = `${items.length * this.height}px`;
    if (this.atEnd) this.box.scrollTop = this.box.scrollHeight;
    this.top = this.box.scrollTop;
    this.draw();
  }

  scrolled() {
    const { scrollTop, clientHeight, scrollHeight } = this.box;
    if (this.follows && scrollTop !== this.top) {
      this.atEnd = scrollHeight - scrollTop - clientHeight < this.height;
    }
    this.top = scrollTop;
    this.draw();
  }

  draw() {
    const first = Math.max(Math.floor(this.box.scrollTop / this.height) - SPARE_ROWS, 0);
    const count = Math.ceil(this.box.clientHeight / this.height) + 2 * SPARE_ROWS;
    this.box.removeAttribute("aria-activedescendant");
    const rows = this.items.slice(first, first + count).map((item, offset) => {
      const index = first + offset;
      const isPicked = this.key(item) === this.picked;
      const attributes = {
        id: `${this.id}-${index}`,
        role: "option",
        "aria-selected": String(isPicked),
        "aria-posinset": index + 1,
        "aria-setsize": this.items.length,
        style: { top: `${index * this.height}px`, height: `${this.height}px` },
      };
      if (isPicked) this.box.setAttribute("aria-activedescendant", attributes.id);
      return h(".row", attributes, this.row(item));
    });
    fill(this.rows, rows);
  }

  pick(index) {
    const item = this.items[index];
    if (item === undefined) return;
    this.picked = this.key(item);
    this.atEnd = false;
    this.reveal(index);
    this.onPick(item);
  }

  reveal(index = this.items.findIndex((item) => this.key(item) === this.picked)) {
    const top = index * this.height;
    const lowest = top + this.height - (this.box.clientHeight || Infinity);
    this.box.scrollTop = Math.min(Math.max(this.box.scrollTop, lowest), top);
    this.top = this.box.scrollTop;
    this.draw();
  }

  unpick() {
    this.picked = undefined;
    this.atEnd = this.follows;
    this.show(this.items);
  }

  pressed(event) {
    const at = this.items.findIndex((item) => this.key(item) === this.picked);
    const page = Math.floor(this.box.clientHeight / this.height);
    const steps = { ArrowDown: 1, ArrowUp: -1, PageDown: page, PageUp: -page };
    const step = { ...steps, Home: -Infinity, End: Infinity }[event.key];
    if (step === undefined) return;
    event.preventDefault();
    this.pick(Math.min(Math.max(at + step, 0), this.items.length - 1));
  }
}

/** A search field. Down moves into `list`, and Enter picks its first row. */
export function search(label, list, onChange) {
  const onkeydown = (event) => {
    if (event.key !== "ArrowDown" && event.key !== "Enter") return;
    event.preventDefault();
    list.box.focus();
    list.pick(0);
  };
  const attributes = { type: "search", placeholder: label, "aria-label": label };
  const node = h("input", { ...attributes, oninput: onChange, onkeydown });
  const keep = (items, textOf) => {
    const wanted = node.value.trim().toLowerCase();
    return wanted ? items.filter((item) => textOf(item).toLowerCase().includes(wanted)) : items;
  };
  return { node, keep };
}
