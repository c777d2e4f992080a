"use strict";
/* exported FunctionTable, TABLE_COLUMNS */

const TABLE_COLUMNS = ["self", "total", "name", "module", "source"];
const TABLE_ROW_HEIGHT = 40;

/** @param {Label} label */
function sourceText({file, line}) {
  return line > 0 && file ? `${baseName(file)}:${line}` : baseName(file);
}

/**
 * @typedef {object} Listing The functions of one box.
 * @property {Box} box
 * @property {Totals} now
 * @property {Totals | null} before In the base.
 * @property {number[]} labels From the top.
 * @property {string} sort How they are sorted.
 */

/** Every function in the zoomed box. Only the rows in view are in the document. */
class FunctionTable {
  /**
   * @param {CallTree} tree
   * @param {Palette} palette
   * @param {LinesPanel} lines
   * @param {Go} go
   */
  constructor(tree, palette, lines, go) {
    this.tree = tree;
    this.weights = tree.weights;
    this.palette = palette;
    this.lines = lines;
    this.go = go;
    this.scroller = element("functions");
    /** @type {Listing | null} */
    this.listing = null;
    /** @type {Listing | null} That of all the chosen samples, which takes longest to make. */
    this.whole = null;
    /** @type {Uint8Array | null} The labels to list. */
    this.filter = null;
    this.highlight = -1;
    /** @type {number[]} The labels that pass the filter, from the top. */
    this.rows = [];
    /** @type {Record<string, Float64Array>} By column of text, each label's place. */
    this.ranks = {};

    this.scroller.addEventListener("scroll", () => this.draw());
    for (const button of element("sorting").querySelectorAll("button")) {
      button.addEventListener("click", () => this.sortBy(button.value));
    }
    /** @param {MouseEvent} event */
    const labelAt = ({clientY}) =>
      this.rows[Math.floor((clientY - element("rows").getBoundingClientRect().top) / TABLE_ROW_HEIGHT)] ?? -1;
    let label = -1;
    element("rows").addEventListener("click", (event) => {
      // The first of two clicks may add to the toolbar, and so move the rows.
      if (event.detail !== 2) label = labelAt(event);
      if (/** @type {Element} */ (event.target).matches(".lines")) go({annotated: label});
      else if (event.shiftKey || event.detail === 2) go(tree.focusing(label));
      else go({highlight: label === this.weights.view.highlight ? -1 : label});
    });
  }

  column() {
    return this.weights.view.sort.replace("-", "");
  }

  /** @param {string} column */
  sortBy(column) {
    this.go({sort: this.weights.view.sort === column ? `-${column}` : column});
  }

  /** The weights have changed. */
  forget() {
    this.listing = this.whole = null;
  }

  /**
   * @param {View} view
   * @param {Box} box
   * @param {Uint8Array | null} filter
   */
  show({sort, highlight}, box, filter) {
    if (element("table").hidden) return;
    const isWhole = this.tree.isWhole(box);
    const listing = (isWhole ? this.whole : this.listing?.box === box && this.listing) || this.list(box);
    if (isWhole) this.whole = listing;
    const isSame = listing === this.listing && listing.sort === sort && filter === this.filter;
    if (isSame && highlight === this.highlight) return;
    this.highlight = highlight;
    if (!isSame) {
      if (listing.sort !== sort) this.sort(listing, sort);
      this.listing = listing;
      this.filter = filter;
      this.rows = filter ? listing.labels.filter((id) => filter[id]) : listing.labels;
      element("rows").style.height = `${this.rows.length * TABLE_ROW_HEIGHT}px`;
      this.scroller.scrollTop = 0;
    }
    const name = shortName(this.tree.labelOf(box).name);
    setText("scope", isWhole ? "" : `${listing.before ? "Within" : "Shares of"} ${name}`);
    for (const button of element("sorting").querySelectorAll("button")) {
      button.dataset.order = button.value !== this.column() ? "" : this.isDescending() ? "descending" : "ascending";
    }
    element("table").classList.toggle("compared", listing.before !== null);
    this.draw();
  }

  /**
   * @param {Box} box
   * @returns {Listing}
   */
  list(box) {
    const {tree, weights: {chosen, base, paths}} = this;
    const now = addUpFunctions(tree, box, chosen);
    const before = base && addUpFunctions(tree, box, base);
    const labels = [];
    for (let id = 0; id < paths.labels.length; id++) {
      if (now.total[id] + (before ? before.total[id] : 0) > 0 && isFunction(paths.labels[id])) labels.push(id);
    }
    return {box, now, before, labels, sort: ""};
  }

  isDescending() {
    return ["self", "total"].includes(this.column()) !== this.weights.view.sort.startsWith("-");
  }

  /**
   * @param {Listing} listing
   * @param {string} sort
   */
  sort(listing, sort) {
    const column = this.column();
    const key = column === "self" || column === "total" ? this.rankAmounts(listing, column) : this.rankText(column);
    const sign = this.isDescending() ? -1 : 1;
    const {total} = listing.now;
    listing.labels.sort((a, b) => sign * (key[a] - key[b]) || total[b] - total[a] || a - b);
    listing.sort = sort;
  }

  /**
   * In a comparison the larger change ranks higher, and any that is significant above all noise.
   * @param {Listing} listing
   * @param {"self" | "total"} part
   */
  rankAmounts({now, before}, part) {
    const {base} = this.weights;
    if (!base || !before) return now[part];
    return now[part].map((amount, id) => {
      const size = Math.abs(base.change(amount, before[part][id]));
      return base.isSignificant(amount, before[part][id]) ? size : -1 / (1 + size);
    });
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
    const {rows, scroller, weights: {view: {highlight}}} = this;
    if (key === "Enter" && highlight >= 0) {
      this.go(this.tree.focusing(highlight));
      return true;
    }
    const page = Math.floor(scroller.clientHeight / TABLE_ROW_HEIGHT);
    const step = {ArrowUp: -1, ArrowDown: 1, PageUp: -page, PageDown: page, Home: -Infinity, End: Infinity}[key];
    if (!step || rows.length === 0) return false;
    const row = Math.max(0, Math.min(rows.length - 1, rows.indexOf(highlight) + step));
    const lowest = (row + 1) * TABLE_ROW_HEIGHT - scroller.clientHeight;
    scroller.scrollTop = Math.min(row * TABLE_ROW_HEIGHT, Math.max(scroller.scrollTop, lowest));
    this.go({highlight: rows[row]}, "picking");
    return true;
  }

  draw() {
    const {listing, weights: {view: {highlight}}} = this;
    if (!listing) return;
    const {scrollTop, clientHeight} = this.scroller;
    const first = Math.max(0, Math.floor(scrollTop / TABLE_ROW_HEIGHT));
    const list = element("rows");
    list.textContent = "";
    list.style.paddingTop = `${first * TABLE_ROW_HEIGHT}px`;
    for (const id of this.rows.slice(first, Math.ceil((scrollTop + clientHeight) / TABLE_ROW_HEIGHT))) {
      const label = this.weights.paths.labels[id];
      const row = append(list, "div", "");
      row.setAttribute("role", "option");
      row.setAttribute("aria-selected", `${id === highlight}`);
      row.id = `function-${id}`;
      row.title = [label.name, label.module, label.file].join("\n").trim();
      this.palette.tint(row, label);
      this.addAmount(row, listing, "self", id);
      this.addAmount(row, listing, "total", id);
      append(row, "b", label.name.length > 40 ? shortName(label.name) : label.name);
      if (this.lines.has(id)) append(row, "i", "Lines", "lines");
      append(row, "small", [baseName(label.module), sourceText(label)].filter(Boolean).join(" · "));
    }
    this.scroller.setAttribute("aria-activedescendant", list.querySelector("[aria-selected=true]")?.id ?? "");
  }

  /** @type {(row: HTMLElement, listing: Listing, part: "self" | "total", label: number) => void} */
  addAmount(row, {box, now, before}, part, label) {
    const {weights} = this;
    const amount = now[part][label];
    const cell = append(row, "span", "", amount === 0 ? "faint" : "");
    let texts = [percent(amount, box.total), weights.amountText(amount, true)];
    let share = amount / box.total;
    cell.title = weights.shareText(amount, true);
    if (weights.base && before) {
      const old = before[part][label];
      const change = amount - old * weights.base.factor();
      texts = weights.base.changeTexts(amount, old, true);
      share = Math.abs(change) / Math.max(box.total, box.span - box.total);
      cell.className = !weights.base.isSignificant(amount, old) ? "faint" : change > 0 ? "grown" : "shrunk";
      cell.title += `\nBase ${weights.base.shareText(old)}`;
    }
    for (const text of texts) append(cell, "div", text);
    cell.style.setProperty("--share", `${100 * share}%`);
  }
}
