"use strict";
/* exported Weights */

/** The samples, added up by lane, bin of time and node. Those of one lane and a range of time lie together. */
class Cells {
  /** @param {ProfileData} data */
  constructor(data) {
    this.lanes = data.lanes;
    this.bins = data.bins;
    this.binTime = data.bin_ns;
    /** What a thread that never rests has in a bin; 0 unless the event is time. */
    this.busy = data.scale.unit === "nanoseconds" ? data.bin_ns : 0;
    /** The first cell of each slot, which is lane × bins + bin. */
    this.first = new Uint32Array(this.lanes.length * this.bins + 1);
    this.node = new Uint32Array(data.cell_count);
    this.weight = new Float64Array(data.cell_count);
    this.time = new Float64Array(data.has_durations ? data.cell_count : 0);
    const next = unpacker(data.cells);
    for (let slot = 1, cell = 0; slot < this.first.length; slot++) {
      const end = this.first[slot] = cell + next();
      for (let node = 0; cell < end; cell++) {
        const step = next();
        this.node[cell] = node += step >>> 1;
        this.weight[cell] = (step & 1 ? next() : 1) * data.scale.step;
        if (this.time.length > 0) this.time[cell] = next();
      }
    }
  }

  /**
   * @param {Uint8Array | Float64Array} nodes How much of each to count, from 0 to 1.
   * @param {boolean} byTime
   * @returns {Float64Array} By slot.
   */
  activity(nodes, byTime) {
    const {first, node} = this;
    const amount = byTime ? this.time : this.weight;
    const sums = new Float64Array(first.length - 1);
    for (let slot = 0; slot < sums.length; slot++) {
      let sum = 0;
      for (let cell = first[slot], end = first[slot + 1]; cell < end; cell++) sum += nodes[node[cell]] * amount[cell];
      sums[slot] = sum;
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

  /** Most nodes follow their parent, whose sum then need not pass through memory. */
  addUp() {
    const {parent, total} = this;
    total.set(this.self);
    let sum = 0;
    for (let node = total.length - 1; node > 0; node--) {
      total[node] = sum += total[node];
      if (parent[node] === node - 1) continue;
      total[parent[node]] += sum;
      sum = 0;
    }
    total[0] += sum;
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

/** What each node weighs in the chosen samples, in the event's unit. */
class Weights {
  /**
   * @param {ProfileData} data
   * @param {Paths} paths
   * @param {View} view
   */
  constructor(data, paths, view) {
    this.paths = paths;
    this.cells = new Cells(data);
    this.coverage = data.overview.coverage ? new Coverage(data.overview.coverage, this.cells) : null;
    this.scale = data.scale;
    this.view = view;
    this.chosen = new Measure(paths);
    /** The part of `chosen` that is off the CPU. */
    this.waiting = paths.waiting.includes(1) ? new Measure(paths) : null;
    /** The part of `chosen` that a search has found. */
    this.matched = new Measure(paths);
    /** @type {Base | null} */
    this.other = data.base ? new Base(data.base, this, data.overview.comparison === "rates") : null;
    /** @type {Base | null} The other profile, while it is compared. */
    this.base = null;
    /** @type {Uint32Array | null} */
    this.twins = null;
    this.update();
  }

  get byTime() {
    return this.view.weight === "time";
  }

  /** Follows `view`. */
  update() {
    const {view, chosen: {self}} = this;
    this.addCells(self, view.lanes);
    if (this.byTime) this.findOwnParts(self).forEach((part, node) => self[node] *= part);
    this.keepCpuState(self);
    this.chosen.addUp();
    this.waiting?.take(self, this.paths.waiting);
    this.base = view.comparison !== "none" && !this.byTime ? this.other : null;
    this.base?.update(view);
  }

  /** @param {Uint8Array} found By node. */
  match(found) {
    this.matched.take(this.chosen.self, found);
    this.base?.matched.take(this.base.self, found);
  }

  /**
   * @param {Float64Array} self Gets the amounts of the chosen time.
   * @param {number[]} some Lanes; empty for all.
   */
  addCells(self, some) {
    const {first, node, bins, lanes} = this.cells;
    const amount = this.byTime ? this.cells.time : this.cells.weight;
    const [from, below] = this.view.range || [0, bins];
    self.fill(0);
    for (const lane of some.length > 0 ? some : lanes.keys()) {
      const end = first[lane * bins + below];
      for (let cell = first[lane * bins + from]; cell < end; cell++) self[node[cell]] += amount[cell];
    }
  }

  /** @param {Float64Array} self */
  keepCpuState(self) {
    if (this.view.cpu === "both") return;
    const {waiting} = this.paths;
    const unwanted = this.view.cpu === "on" ? 1 : 0;
    for (let node = 0; node < self.length; node++) if (waiting[node] === unwanted) self[node] = 0;
  }

  /** By node: the first with the same labels on its path. Twins differ only in marks. */
  findTwins() {
    const {count, label, labels, parent} = this.paths;
    const twin = new Uint32Array(count);
    const firstByPath = new Map();
    for (let node = 1; node < count; node++) {
      const path = twin[parent[node]] * labels.length + label[node];
      firstByPath.set(path, twin[node] = firstByPath.get(path) || node);
    }
    return twin;
  }

  /**
   * A call's time includes that of the traced calls that it makes.
   * @param {Float64Array} times By node.
   * @returns {Float64Array} By node: the part of its time that is not in such calls.
   */
  findOwnParts(times) {
    const {count, parent} = this.paths;
    const twin = this.twins = this.twins || this.findTwins();
    const own = new Float64Array(count);
    const inner = new Float64Array(count);
    for (let node = 1; node < count; node++) own[twin[node]] += times[node];
    for (let node = count - 1; node > 0; node--) {
      if (twin[node] === node) inner[twin[parent[node]]] += Math.max(own[node], inner[node]);
    }
    return times.map((time, node) => time > 0 ? Math.max(0, 1 - inner[twin[node]] / own[twin[node]]) : 0);
  }

  /** By slot: the time of calls, with each moment of the chosen range counted once. */
  ownTimes() {
    const times = new Float64Array(this.paths.count);
    this.addCells(times, []);
    return this.cells.activity(this.findOwnParts(times), true);
  }

  /** @param {number} amount */
  amountText(amount, brief = false) {
    return this.byTime ? timeText(amount) : amountText(amount, this.scale, brief);
  }

  /** @param {number} amount */
  shareText(amount, withSamples = false) {
    const samples = withSamples && this.scale.step > 1 ? `, ${countText(amount / this.scale.step, "sample")}` : "";
    return `${percent(amount, this.chosen.total[0])} (${this.amountText(amount)}${samples})`;
  }
}
