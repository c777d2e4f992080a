"use strict";
/* exported Cells, Weights */

/**
 * @typedef {object} Choice Which samples count, and for how much.
 * @property {[number, number] | null} range From and below which bin of time, or null for all.
 * @property {Set<number>} lanes Empty for all.
 * @property {string} cpu "both", "on" or "off".
 * @property {boolean} byTime Whether a trace's calls weigh what they took.
 * @property {boolean} compared Whether the base counts.
 */

/** The samples, added up by lane, bin of time and node. Those of one lane and a range of time lie together. */
class Cells {
  /** @param {ProfileData} data */
  constructor(data) {
    this.lanes = data.lanes;
    this.bins = data.bins;
    this.binTime = data.bin_ns;
    this.busy = data.busy;
    /** The first cell of each slot, which is lane × bins + bin. */
    this.first = new Uint32Array(this.lanes.length * this.bins + 1);
    this.node = new Uint32Array(data.cell_count);
    this.count = new Float64Array(data.cell_count);
    this.time = new Float64Array(data.has_durations ? data.cell_count : 0);
    const next = unpacker(data.cells);
    for (let slot = 1, cell = 0; slot < this.first.length; slot++) {
      const end = this.first[slot] = cell + next();
      for (let node = 0; cell < end; cell++) {
        const step = next();
        this.node[cell] = node += step >>> 1;
        this.count[cell] = step & 1 ? next() : 1;
        if (this.time.length > 0) this.time[cell] = next();
      }
    }
  }

  /**
   * @param {Uint8Array} nodes Which to count.
   * @param {boolean} byTime
   * @returns {Float64Array} By slot.
   */
  activity(nodes, byTime) {
    const {first, node} = this;
    const amount = byTime ? this.time : this.count;
    const sums = new Float64Array(first.length - 1);
    for (let slot = 0; slot < sums.length; slot++) {
      for (let cell = first[slot]; cell < first[slot + 1]; cell++) sums[slot] += nodes[node[cell]] * amount[cell];
    }
    return sums;
  }
}

/** An amount for each node: of the stacks that end there, and of all that pass through. */
class Measure {
  /** @param {Paths} paths */
  constructor(paths) {
    this.parent = paths.parent;
    this.self = new Float64Array(paths.count);
    this.total = new Float64Array(paths.count);
  }

  addUp() {
    const {parent, total} = this;
    total.set(this.self);
    for (let node = total.length - 1; node > 0; node--) total[parent[node]] += total[node];
  }

  /**
   * @param {Float64Array} self
   * @param {Uint8Array} nodes Which of them to keep.
   */
  take(self, nodes) {
    for (let node = 0; node < self.length; node++) this.self[node] = self[node] * nodes[node];
    this.addUp();
  }
}

/** What each node weighs in the chosen samples. */
class Weights {
  /**
   * @param {ProfileData} data
   * @param {Paths} paths
   * @param {Cells} cells
   */
  constructor(data, paths, cells) {
    this.paths = paths;
    this.cells = cells;
    this.noun = data.noun;
    this.baseNoun = data.base_noun ?? null;
    /** @type {Choice} */
    this.choice = {range: null, lanes: new Set(), cpu: "both", byTime: false, compared: data.base !== undefined};
    this.chosen = new Measure(paths);
    /** The part of `chosen` that is off the CPU. */
    this.waiting = paths.waiting.includes(1) ? new Measure(paths) : null;
    this.wholeBase = Float64Array.from({length: data.base ? paths.count : 0}, unpacker(data.base || ""));
    /** @type {Measure | null} Null unless it is compared. */
    this.base = null;
    /** The part of `chosen` that a search has found. */
    this.matched = new Measure(paths);
    this.update();
    /** How many samples an amount of 1 stands for, on average. */
    this.sampleDensity = data.overview.samples / this.chosen.total[0] || 1;
    this.baseSampleDensity = (data.overview.base?.samples ?? 0) / this.wholeBase.reduce((a, b) => a + b, 0) || 1;
  }

  /** Follows `choice`. */
  update() {
    const {cells: {first, node, bins, lanes}, choice, chosen: {self}} = this;
    const amount = choice.byTime ? this.cells.time : this.cells.count;
    const [from, below] = choice.range || [0, bins];
    self.fill(0);
    for (const lane of choice.lanes.size > 0 ? choice.lanes : lanes.keys()) {
      const end = first[lane * bins + below];
      for (let cell = first[lane * bins + from]; cell < end; cell++) self[node[cell]] += amount[cell];
    }
    if (choice.byTime) this.subtractInnerCalls();
    this.keepCpuState(self);
    this.chosen.addUp();
    this.waiting?.take(self, this.paths.waiting);
    this.base = choice.compared && !choice.byTime ? this.weighBase() : null;
  }

  /** @param {Float64Array} self */
  keepCpuState(self) {
    if (this.choice.cpu === "both") return;
    const {waiting} = this.paths;
    const unwanted = this.choice.cpu === "on" ? 1 : 0;
    for (let node = 0; node < self.length; node++) if (waiting[node] === unwanted) self[node] = 0;
  }

  /** The base has times and threads of its own, so only the names of the chosen threads narrow it. */
  weighBase() {
    const {paths, cells, choice} = this;
    const base = this.base || new Measure(paths);
    const names = new Set([...choice.lanes].map((lane) => cells.lanes[lane].label));
    base.self.set(this.wholeBase);
    this.keepCpuState(base.self);
    if (names.size === 0 || names.has(-1)) base.addUp();
    else base.take(base.self, paths.below(paths.match((_, id) => names.has(id))));
    return base;
  }

  /** A call's time includes that of the traced calls that it makes. Nodes that differ only in marks are twins. */
  subtractInnerCalls() {
    const {paths: {count, label, labels, parent}, chosen: {self}} = this;
    const twin = new Uint32Array(count);
    const own = new Float64Array(count);
    const inner = new Float64Array(count);
    const firstByPath = new Map();
    for (let node = 1; node < count; node++) {
      const path = twin[parent[node]] * labels.length + label[node];
      firstByPath.set(path, twin[node] = firstByPath.get(path) || node);
      own[twin[node]] += self[node];
    }
    for (let node = count - 1; node > 0; node--) {
      if (twin[node] === node) inner[twin[parent[node]]] += Math.max(own[node], inner[node]);
    }
    for (let node = 1; node < count; node++) {
      if (self[node] > 0) self[node] *= Math.max(0, 1 - inner[twin[node]] / own[twin[node]]);
    }
  }

  /** @param {number} amount */
  amountText(amount) {
    return weightText(amount, this.choice.byTime ? null : this.noun);
  }

  /** @param {number} amount */
  shareText(amount) {
    return `${percent(amount, this.chosen.total[0])} (${this.amountText(amount)})`;
  }

  /**
   * By how much a share has grown since the base.
   * @param {number} amount
   * @param {number} baseAmount
   */
  change(amount, baseAmount) {
    return amount / (this.chosen.total[0] || 1) - baseAmount / (this.base?.total[0] || 1);
  }
}
