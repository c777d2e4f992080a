"use strict";
/* exported Address, distinct, plainView */

/**
 * @typedef {object} View All that the user has chosen within one event. A label is -1 for none.
 * @property {[number, number] | null} range From and below which bin of time, or null for all.
 * @property {number[]} lanes Empty for all.
 * @property {string} cpu "both", "on" or "off".
 * @property {string} weight "time" if a trace's calls weigh what they took, or else "calls".
 * @property {string} comparison "amounts", "shares" or "none". The amounts of a scaled base are rates.
 * @property {string} native "shown" or "hidden". An explorer is made for one of the two.
 * @property {string} direction "callers" or "callees" first.
 * @property {number} focus The label at the root, with all its calls merged.
 * @property {number[]} zoom The labels from below the root to the box that spans the graph.
 * @property {string} search
 * @property {number} highlight The label of the table's picked row.
 * @property {number} annotated The label whose lines are shown in place of the graph.
 * @property {string} traced The function that the trace panel shows; empty for the one that took longest.
 * @property {string} sort A column of the table, after "-" if its order is reversed.
 * @property {string} timeline "shown" or "hidden".
 * @property {string} table The same, or "auto": shown if there is room.
 * @property {string} scheme "light", "dark" or "system".
 */

/** @typedef {(change: Partial<View>, gesture?: string) => void} Go Changes of one gesture in a row are one step. */

/**
 * @param {ProfileData} data
 * @returns {View}
 */
function plainView({base, overview}) {
  const comparison = !base ? "none" : overview.comparison === "shares" ? "shares" : "amounts";
  return {range: null, lanes: [], cpu: "both", weight: "calls", comparison, direction: "callers", focus: -1, zoom: [],
    search: "", highlight: -1, annotated: -1, traced: "", sort: "self", timeline: "shown", table: "auto",
    scheme: "system", native: "shown"};
}

/**
 * Numbers the texts that are repeated, from the second on.
 * @param {string[]} texts
 */
function distinct(texts) {
  const seen = new Map();
  return texts.map((text) => {
    seen.set(text, (seen.get(text) || 0) + 1);
    return seen.get(text) > 1 ? `${text}_${seen.get(text)}` : text;
  });
}

/**
 * Writes a view as the parameters of a URL, and reads it back. A function is a short hash of its name and module, so
 * the parameters also fit another event or a later recording. What means nothing in this profile is left out.
 */
class Address {
  /**
   * @param {ProfileData} data
   * @param {Weights} weights
   */
  constructor(data, {paths, cells, waiting}) {
    this.plain = plainView(data);
    this.cells = cells;
    this.labels = paths.labels;
    /** @type {Map<string, number> | null} Made when it is first needed. */
    this.labelsById = null;
    this.laneIds = distinct(cells.lanes.map(({names, threads, tid}) =>
      `${threads > 1 ? "pool" : tid}-${names.length > 1 ? "others" : this.idOf(names[0])}`));
    /** The values that each switch can have here. */
    this.switches = {
      cpu: waiting ? ["on", "off"] : [],
      weight: cells.time.length > 0 ? ["time"] : [],
      comparison: data.base ? ["amounts", "shares", "none"] : [],
      direction: ["callees"],
      native: data.without_native ? ["hidden"] : [],
      traced: data.overview.trace?.functions.map(({name}) => name) ?? [],
      sort: TABLE_COLUMNS.flatMap((column) => [column, `-${column}`]),
      timeline: ["hidden"],
      table: ["shown", "hidden"],
      scheme: ["light", "dark"],
    };
  }

  /** @param {number} label */
  idOf(label) {
    if (label < 0) return "";
    const {name, module, file, line} = this.labels[label];
    return hashOf(`${name} ${isManaged(this.labels[label]) ? `${file}:${line}` : baseName(module)}`).toString(36);
  }

  /** @param {string} id */
  labelOf(id) {
    if (id === "") return -1;
    this.labelsById = this.labelsById || new Map(this.labels.slice(0, -1).map((_, label) => [this.idOf(label), label]));
    return this.labelsById.get(id) ?? -1;
  }

  /** @param {View} view */
  write(view) {
    const {binTime} = this.cells;
    const digits = Math.max(0, Math.ceil(Math.log10(4e9 / binTime)));
    const texts = {
      time: view.range?.map((bin) => (bin * binTime / 1e9).toFixed(digits)).join("-"),
      threads: view.lanes.map((lane) => this.laneIds[lane]).join("."),
      focus: this.idOf(view.focus),
      zoom: view.zoom.map((label) => this.idOf(label)).join("."),
      search: view.search,
      highlight: this.idOf(view.highlight),
      lines: this.idOf(view.annotated),
    };
    const parameters = new URLSearchParams();
    for (const [name, text] of Object.entries(texts)) if (text) parameters.set(name, text);
    for (const name of keysOf(this.switches)) if (view[name] !== this.plain[name]) parameters.set(name, view[name]);
    return parameters;
  }

  /**
   * @param {URLSearchParams} parameters
   * @returns {View}
   */
  read(parameters) {
    /** @param {string} name */
    const text = (name) => parameters.get(name) || "";
    const zoom = text("zoom").split(".").map((id) => this.labelOf(id));
    const threads = new Set(text("threads").split("."));
    const view = {
      ...this.plain,
      range: this.readRange(text("time")),
      lanes: [...this.laneIds.keys()].filter((lane) => threads.has(this.laneIds[lane])),
      focus: this.labelOf(text("focus")),
      zoom: zoom.slice(0, [...zoom, -1].indexOf(-1)),
      search: text("search"),
      highlight: this.labelOf(text("highlight")),
      annotated: this.labelOf(text("lines")),
    };
    for (const name of keysOf(this.switches)) if (this.switches[name].includes(text(name))) view[name] = text(name);
    return view;
  }

  /**
   * @param {string} text Seconds, as in "0.5-2".
   * @returns {View["range"]}
   */
  readRange(text) {
    const {bins, binTime} = this.cells;
    const [start, end] = text.split("-").map((seconds) => Number(seconds) * 1e9 / binTime);
    if (!(start < end && start < bins)) return null;
    const from = Math.min(bins - 1, Math.round(start));
    const below = Math.max(from + 1, Math.min(bins, Math.round(end)));
    return below - from < bins ? [from, below] : null;
  }
}
