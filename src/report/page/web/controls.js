"use strict";
/* exported Controls */

/** @param {string} id Of a group of radio buttons, in which the next is chosen. */
function cycle(id) {
  if (element(id).hidden) return;
  const buttons = [...element(id).querySelectorAll("input")].filter((button) => !button.disabled);
  buttons[(buttons.findIndex((button) => button.checked) + 1) % buttons.length].click();
}

/** Turns the toolbar's buttons and the keys into steps. The list of keys is in page.html. */
class Controls {
  /**
   * @param {Explorer} explorer
   * @param {Go} go
   * @param {Steps} steps
   */
  constructor(explorer, go, steps) {
    this.explorer = explorer;
    this.go = go;
    this.steps = steps;
    for (const name of SWITCHES) {
      element(name).addEventListener("change", (event) => {
        const {value} = /** @type {HTMLInputElement} */ (event.target);
        // The base has no times of calls.
        go(name === "comparison" && value !== "none" ? {comparison: value, weight: "calls"} :
            name === "direction" ? {direction: value, zoom: [], annotated: -1} :
            name === "native" ? {native: value, zoom: []} : {[name]: value});
      });
    }
    const buttons = {
      "selected": () => go({range: null, lanes: []}),
      "focused": () => go(explorer.tree.focusing(-1)),
      "zoomed": () => go({zoom: []}),
      "annotated": () => go({annotated: -1}),
      "annotate": () => go({annotated: explorer.chosenLabel()}),
      "hint": () => go({search: explorer.search.suggestion()}),
      "show-timeline": () => this.togglePanel("timeline"),
      "show-table": () => this.togglePanel("table"),
      "scheme": () => go({scheme: explorer.isDark() ? "light" : "dark"}),
      "show-keys": () => this.toggleKeys(),
      "close-keys": () => this.toggleKeys(),
    };
    for (const [id, act] of Object.entries(buttons)) element(id).addEventListener("click", act);
    element("keys").addEventListener("click", ({target}) => target === element("keys") && this.toggleKeys());
    const {query} = explorer.toolbar;
    query.addEventListener("input", () => go({search: query.value, highlight: -1}, "typing"));
    query.addEventListener("blur", () => steps.endGesture());
  }

  /** @param {"timeline" | "table"} panel */
  togglePanel(panel) {
    this.go({[panel]: this.explorer.isShown(panel) ? "hidden" : "shown"});
    if (!element(panel).hidden) element(panel).scrollIntoView({block: "nearest"});
  }

  /** @param {"timeline" | "table"} panel */
  enterPanel(panel) {
    if (element(panel).hidden) this.togglePanel(panel);
    element(panel === "table" ? "functions" : "all-threads").focus();
  }

  toggleKeys() {
    element("keys").hidden = !element("keys").hidden;
  }

  /** The label that a key acts on. */
  subject() {
    return this.explorer.cursor.box?.label ?? this.explorer.chosenLabel();
  }

  toggleLines() {
    const {view, paths} = this.explorer;
    const label = this.subject();
    if (view.annotated >= 0) this.go({annotated: -1});
    else if (isFunction(paths.labels[label])) this.go({annotated: label});
  }

  /**
   * @param {KeyboardEvent} event
   * @returns {boolean} Whether it was used.
   */
  press(event) {
    const {toolbar: {query}, cursor, table, graph, brush, tree, view} = this.explorer;
    const active = document.activeElement;
    const key = event.key === "f" && (event.ctrlKey || event.metaKey) ? "Find" : event.key;
    if (key !== "Find" && (event.ctrlKey || event.metaKey || event.altKey)) return false;
    if (key === "Escape" && !element("keys").hidden) {
      this.toggleKeys();
      return true;
    }
    if (active === query && !["Find", "Escape", "Enter"].includes(key)) return false;
    if (active === query && key !== "Find") {
      query.blur();
      graph.scroller.focus();
      if (key === "Escape") this.steps.drop("search");
      return true;
    }
    if (element("timeline").contains(active) && brush.press(event)) return true;
    if (active === table.scroller && table.press(key)) return true;
    const isInGraph = view.annotated < 0 && (active === graph.scroller || active === document.body);
    if (isInGraph && cursor.press(key)) return true;

    const find = () => {
      query.focus();
      query.select();
    };
    /** @type {Record<string, () => void>} */
    const commands = {
      "Find": find,
      "/": find,
      "Escape": () => this.steps.undo(),
      "?": () => this.toggleKeys(),
      "e": () => {
        const chooser = /** @type {HTMLSelectElement} */ (element("event"));
        chooser.selectedIndex = (chooser.selectedIndex + 1) % chooser.length;
        chooser.dispatchEvent(new Event("change"));
      },
      "i": () => cycle("direction"),
      "c": () => cycle("cpu"),
      "n": () => cycle("native"),
      "w": () => cycle("weight"),
      "d": () => cycle("comparison"),
      "f": () => this.go(tree.focusing(this.subject())),
      "a": () => this.toggleLines(),
      "s": () => table.sortBy(TABLE_COLUMNS[(TABLE_COLUMNS.indexOf(table.column()) + 1) % TABLE_COLUMNS.length]),
      "r": () => table.sortBy(table.column()),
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
