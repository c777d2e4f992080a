"use strict";
/* exported FunctionTable, TABLE_COLUMNS */

const TABLE_COLUMNS = ["self", "total", "name", "module", "source"];
const TABLE_ROW_HEIGHT = 38;

/** @param {Label} label */
function sourceText({file, line}) {
  return line > 0 && file ? `${baseName(file)}:${line}` : baseName(file);
}

/** Every function of the chosen samples. Only the rows in view are in the document. */
class FunctionTable {
  /**
   * @param {Weights} weights
   * @param {Palette} palette
   * @param {(label: number) => void} pick
   * @param {(label: number) => void} focusOn
   */
  constructor(weights, palette, pick, focusOn) {
    this.weights = weights;
    this.palette = palette;
    this.pick = pick;
    this.focusOn = focusOn;
    this.scroller = element("functions");
    this.column = "self";
    this.reversed = false;
    /** @type {Uint8Array | null} The labels to list. */
    this.filter = null;
    /** The label of the picked row, or -1. */
    this.picked = -1;
    /** @type {number[]} The labels from the top: all, and those that pass the filter. */
    this.sorted = [];
    this.rows = this.sorted;
    /** By label: amounts, or in a comparison changes of share. */
    this.self = this.total = new Float64Array(0);
    /** @type {Record<string, Float64Array>} By column of text, each label's place. */
    this.ranks = {};

    this.scroller.addEventListener("scroll", () => this.draw());
    for (const button of element("sorting").querySelectorAll("button")) {
      button.addEventListener("click", () => this.sortBy(button.value));
    }
    /** @param {MouseEvent} event */
    const labelAt = ({clientY}) =>
      this.rows[Math.floor((clientY - element("rows").getBoundingClientRect().top) / TABLE_ROW_HEIGHT)] ?? -1;
    element("rows").addEventListener("click", (event) => {
      const label = labelAt(event);
      if (event.shiftKey || event.detail === 2) focusOn(label);
      else pick(label === this.picked ? -1 : label);
    });
  }

  /** @param {string} column */
  sortBy(column) {
    this.reversed = column === this.column && !this.reversed;
    this.column = column;
    this.scroller.scrollTop = 0;
    this.update();
  }

  /** @param {Measure} measure */
  addUp(measure) {
    const {count, label, labels, outermost} = this.weights.paths;
    const self = new Float64Array(labels.length);
    const total = new Float64Array(labels.length);
    for (let node = 1; node < count; node++) {
      self[label[node]] += measure.self[node];
      total[label[node]] += outermost[node] * measure.total[node];
    }
    return {self, total};
  }

  /** Follows the weights. */
  update() {
    if (element("table").hidden) return;
    const {weights} = this;
    const now = this.addUp(weights.chosen);
    const base = weights.base && this.addUp(weights.base);
    this.self = base ? now.self.map((amount, id) => weights.change(amount, base.self[id])) : now.self;
    this.total = base ? now.total.map((amount, id) => weights.change(amount, base.total[id])) : now.total;
    this.sorted = [];
    weights.paths.labels.forEach(({kind}, id) => {
      const occurs = now.total[id] > 0 || (base && base.total[id] > 0);
      if (occurs && kind !== "thread" && kind !== "incomplete") this.sorted.push(id);
    });

    const byAmount = this.column === "self" || this.column === "total";
    const key = byAmount ? this[this.column === "self" ? "self" : "total"].map(Math.abs) : this.rankText(this.column);
    const descending = byAmount !== this.reversed;
    const {total} = now;
    this.sorted.sort((a, b) => (descending ? key[b] - key[a] : key[a] - key[b]) || total[b] - total[a]);
    for (const button of element("sorting").querySelectorAll("button")) {
      button.dataset.order = button.value !== this.column ? "" : descending ? "descending" : "ascending";
    }
    element("table").classList.toggle("compared", base !== null);
    this.narrow(this.filter);
  }

  /** @param {Uint8Array | null} filter */
  narrow(filter) {
    this.filter = filter;
    this.rows = filter ? this.sorted.filter((id) => filter[id]) : this.sorted;
    element("rows").style.height = `${this.rows.length * TABLE_ROW_HEIGHT}px`;
    this.draw();
  }

  /** @param {string} column */
  rankText(column) {
    if (this.ranks[column]) return this.ranks[column];
    const texts = this.weights.paths.labels.map(({name, module, file, line}) => {
      const source = file ? `${baseName(file)} ${`${line}`.padStart(9)}` : "\uffff";
      return column === "source" ? source : column === "module" ? baseName(module) : name.toLowerCase();
    });
    const places = new Map([...new Set(texts)].sort().map((text, place) => [text, place]));
    return this.ranks[column] = Float64Array.from(texts, (text) => places.get(text) || 0);
  }

  /**
   * @param {string} key
   * @returns {boolean} Whether it means something here.
   */
  press(key) {
    const {rows, scroller} = this;
    if (key === "Enter" && this.picked >= 0) {
      this.focusOn(this.picked);
      return true;
    }
    const page = Math.floor(scroller.clientHeight / TABLE_ROW_HEIGHT);
    const step = {ArrowUp: -1, ArrowDown: 1, PageUp: -page, PageDown: page, Home: -Infinity, End: Infinity}[key];
    if (!step || rows.length === 0) return false;
    const row = Math.max(0, Math.min(rows.length - 1, rows.indexOf(this.picked) + step));
    const lowest = (row + 1) * TABLE_ROW_HEIGHT - scroller.clientHeight;
    scroller.scrollTop = Math.min(row * TABLE_ROW_HEIGHT, Math.max(scroller.scrollTop, lowest));
    this.pick(rows[row]);
    return true;
  }

  draw() {
    const {scrollTop, clientHeight} = this.scroller;
    const first = Math.max(0, Math.floor(scrollTop / TABLE_ROW_HEIGHT));
    const list = element("rows");
    list.textContent = "";
    list.style.paddingTop = `${first * TABLE_ROW_HEIGHT}px`;
    for (const id of this.rows.slice(first, Math.ceil((scrollTop + clientHeight) / TABLE_ROW_HEIGHT))) {
      const label = this.weights.paths.labels[id];
      const row = append(list, "div", "");
      row.setAttribute("role", "option");
      row.setAttribute("aria-selected", `${id === this.picked}`);
      row.id = `function-${id}`;
      row.title = [label.name, label.module, label.file].join("\n").trim();
      this.palette.tint(row, label);
      this.addAmount(row, this.self[id]);
      this.addAmount(row, this.total[id]);
      append(row, "b", label.name.length > 40 ? shortName(label.name) : label.name);
      append(row, "small", [baseName(label.module), sourceText(label)].filter(Boolean).join(" · "));
    }
    this.scroller.setAttribute("aria-activedescendant", `function-${this.picked}`);
  }

  /**
   * @param {HTMLElement} row
   * @param {number} amount
   */
  addAmount(row, amount) {
    const {base, chosen: {total: [all]}} = this.weights;
    const cell = append(row, "span", base ? changeText(amount) : percent(amount, all));
    cell.className = amount === 0 ? "faint" : !base ? "" : amount > 0 ? "grown" : "shrunk";
    if (!base) cell.title = this.weights.amountText(amount);
    cell.style.setProperty("--share", `${100 * (base ? Math.abs(amount) : amount / all)}%`);
  }
}
