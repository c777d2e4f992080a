"use strict";
/* exported Steps */

const MOST_STEPS = 100;
/** Parameters that say how the page is laid out. Esc leaves them alone. */
const LAYOUT = ["sort", "timeline", "table", "scheme"];
/** The order in which Esc drops the parameters of a view that was opened by its URL. */
const NARROWINGS = ["lines", "highlight", "search", "zoom", "focus", "threads", "time", "direction", "cpu", "weight",
  "native"];

/**
 * @param {string} address
 * @param {(parameters: URLSearchParams) => void} edit
 */
function edited(address, edit = () => {}) {
  const parameters = new URLSearchParams(address);
  edit(parameters);
  parameters.sort();
  return `${parameters}`;
}

/**
 * The views that the user has gone through, each as the fragment of a URL. Every step is an entry of the browser's
 * history, which also holds the steps before it, so that Esc still undoes them after Back or a reload.
 */
class Steps {
  /** @param {(parameters: URLSearchParams) => URLSearchParams} show Returns those that it could follow. */
  constructor(show) {
    this.show = show;
    this.now = "";
    /** @type {string[]} */
    this.earlier = [];
    this.gesture = "";
    /** @type {"pushState" | "replaceState" | null} What the browser has yet to be told. */
    this.unsaved = null;
    /** Browsers limit how often the history may change, so it waits for a held key. */
    this.isKeyHeld = false;
  }

  listen() {
    addEventListener("popstate", () => this.load());
    addEventListener("keydown", ({repeat}) => this.isKeyHeld = repeat, {capture: true});
    for (const type of ["keyup", "blur"]) {
      addEventListener(type, () => {
        this.isKeyHeld = false;
        this.save();
      });
    }
    this.load();
  }

  load() {
    this.earlier = history.state?.earlier ?? [];
    this.unsaved = null;
    this.visit(location.hash.slice(1));
  }

  /** @param {string} address */
  visit(address) {
    this.gesture = "";
    this.now = edited(`${this.show(new URLSearchParams(address))}`);
  }

  /**
   * Records a view that is already shown.
   * @param {URLSearchParams} parameters
   */
  add(parameters, gesture = "") {
    const address = edited(`${parameters}`);
    if (address === this.now) return;
    if (gesture === "" || gesture !== this.gesture) {
      this.earlier = [...this.earlier, this.now].slice(-MOST_STEPS);
      this.unsaved = "pushState";
    }
    this.unsaved = this.unsaved || "replaceState";
    this.gesture = gesture;
    this.now = address;
    this.save();
  }

  endGesture() {
    this.gesture = "";
  }

  undo() {
    const now = new URLSearchParams(this.now);
    while (this.earlier.length > 0) {
      const address = edited(this.earlier.pop() || "", (parameters) => {
        for (const name of LAYOUT) now.has(name) ? parameters.set(name, now.get(name) || "") : parameters.delete(name);
      });
      if (address !== this.now) return this.returnTo(address);
    }
    this.drop(NARROWINGS.find((name) => now.has(name)) || "");
  }

  /** @param {string} name Of a parameter, which no later Esc brings back. */
  drop(name) {
    /** @param {string} address */
    const without = (address) => edited(address, (parameters) => parameters.delete(name));
    if (without(this.now) === this.now) return;
    this.earlier = this.earlier.map(without);
    this.returnTo(without(this.now));
  }

  /** @param {string} address */
  returnTo(address) {
    this.visit(address);
    this.unsaved = "pushState";
    this.save();
  }

  save() {
    if (!this.unsaved || this.isKeyHeld) return;
    history[this.unsaved]({earlier: this.earlier}, "", Object.assign(new URL(location.href), {hash: this.now}).href);
    this.unsaved = null;
  }
}
