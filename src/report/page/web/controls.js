"use strict";
/* exported Controls */

/** @param {string} id Of a group of radio buttons, in which the next is chosen. */
function cycle(id) {
  if (element(id).hidden) return;
  const buttons = [...element(id).querySelectorAll("input")];
  buttons[(buttons.findIndex((button) => button.checked) + 1) % buttons.length].click();
}

/** Connects the toolbar and the keyboard to the explorer. The list of keys is in page.html. */
class Controls {
  /** @param {Explorer} explorer */
  constructor(explorer) {
    this.explorer = explorer;
  }

  listen() {
    const {explorer} = this;
    /** @type {Record<string, (value: string) => void>} */
    const switches = {
      direction: (value) => explorer.invert(value === "callees"),
      cpu: (cpu) => explorer.choose({cpu}),
      weight: (value) => explorer.choose({byTime: value === "time"}),
      comparison: (value) => explorer.choose({compared: value === "difference"}),
    };
    for (const [id, act] of Object.entries(switches)) {
      element(id).addEventListener("change", (event) => act(/** @type {HTMLInputElement} */ (event.target).value));
    }
    const buttons = {
      "selected": () => explorer.choose({range: null, lanes: new Set()}),
      "focused": () => explorer.focusOn(-1),
      "zoomed": () => explorer.zoom(explorer.tree.root),
      "show-timeline": () => this.togglePanel("timeline"),
      "show-table": () => this.togglePanel("table"),
      "show-keys": () => this.toggleKeys(),
    };
    for (const [id, act] of Object.entries(buttons)) element(id).addEventListener("click", act);
    explorer.query.addEventListener("input", () => explorer.search(explorer.query.value));
    addEventListener("keydown", (event) => this.press(event) && event.preventDefault());
  }

  /** @param {string} id */
  togglePanel(id) {
    element(id).hidden = !element(id).hidden;
    element(`show-${id}`).setAttribute("aria-pressed", `${!element(id).hidden}`);
    this.explorer.table.update();
    this.explorer.refit();
  }

  /** @param {string} id */
  enterPanel(id) {
    if (element(id).hidden) this.togglePanel(id);
    element(id === "table" ? "functions" : "all-threads").focus();
  }

  toggleKeys() {
    element("keys").hidden = !element("keys").hidden;
  }

  /**
   * @param {KeyboardEvent} event
   * @returns {boolean} Whether it was used.
   */
  press(event) {
    const {explorer} = this;
    const {query, cursor, table, graph} = explorer;
    const active = document.activeElement;
    const key = event.key === "f" && (event.ctrlKey || event.metaKey) ? "Find" : event.key;
    if (key !== "Find" && (event.ctrlKey || event.metaKey || event.altKey)) return false;
    if (active === query && !["Find", "Escape", "Enter"].includes(key)) return false;
    if (active === query && key !== "Find") {
      graph.scroller.focus();
      if (key === "Escape") explorer.search("");
      return true;
    }
    if (element("timeline").contains(active) && explorer.brush.press(event)) return true;
    if (active === table.scroller && table.press(key)) return true;
    if ((active === graph.scroller || active === document.body) && cursor.press(key)) return true;

    const find = () => {
      query.focus();
      query.select();
    };
    /** @type {Record<string, () => void>} */
    const commands = {
      "Find": find,
      "/": find,
      "Escape": () => element("keys").hidden ? explorer.back() : this.toggleKeys(),
      "?": () => this.toggleKeys(),
      "i": () => cycle("direction"),
      "c": () => cycle("cpu"),
      "w": () => cycle("weight"),
      "d": () => cycle("comparison"),
      "f": () => explorer.focusOn(cursor.box?.label ?? (table.picked >= 0 ? table.picked : graph.zoomed.label)),
      "s": () => table.sortBy(TABLE_COLUMNS[(TABLE_COLUMNS.indexOf(table.column) + 1) % TABLE_COLUMNS.length]),
      "r": () => table.sortBy(table.column),
      "1": () => this.enterPanel("timeline"),
      "2": () => graph.scroller.focus(),
      "3": () => this.enterPanel("table"),
      "l": () => this.togglePanel("timeline"),
      "t": () => this.togglePanel("table"),
      "m": () => element("scheme").click(),
    };
    commands[key]?.();
    return key in commands;
  }
}
