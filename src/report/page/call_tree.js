"use strict";
/* exported CallTree */

/**
 * @typedef {object} TracedFunction
 * @property {string} name
 * @property {number} calls
 * @property {number} returned
 * @property {number} total_ns
 * @property {number | null} p50_ns
 * @property {number | null} p90_ns
 * @property {number | null} p99_ns
 * @property {number | null} max_ns
 * @property {[number, number, number][]} histogram From and below which time, and how many calls.
 */

/** @typedef {{duration_ns: number, off_cpu_ns: number | null, tid: number, thread: string, stack: string[]}} SlowCall */
/** @typedef {{slower_than_ns: number, overhead_ns: number, functions: TracedFunction[], slowest: SlowCall[]}} Trace */

/**
 * @typedef {object} Overview The output of `unspool report --format json`.
 * @property {string} target
 * @property {number} duration_ns
 * @property {number} frequency_hz
 * @property {number} samples
 * @property {number} complete
 * @property {Record<string, number>} incomplete
 * @property {number} derived
 * @property {number} guessed
 * @property {number} late
 * @property {number} missing_caller
 * @property {number} lost
 * @property {string[]} notes
 * @property {Trace} [trace]
 */

/** @typedef {"native" | "generated" | "kernel" | "thread" | "incomplete"} Kind */
/** @typedef {{name: string, kind: Kind, module: string}} Label */

/**
 * @typedef {object} ProfileData
 * @property {Overview} overview
 * @property {string[]} modules
 * @property {[string, Kind, number][]} labels Name, kind, and module or -1.
 * @property {number[]} nodes For each node after the root, in preorder: label, distance back to its parent, self.
 * @property {number[]} doubts For some nodes: the node, then the samples in which it was derived, and guessed.
 * @property {number[]} [times] In a trace, each node's own nanoseconds.
 */

/** Nodes are numbered in preorder from the root, 0, so a subtree is a range and nothing needs recursion. */
class CallTree {
  /** @param {ProfileData} data */
  constructor(data) {
    /** @type {Label[]} */
    this.labels = data.labels.map(([name, kind, module]) => ({name, kind, module: data.modules[module] || ""}));
    this.labels.push({name: "all", kind: "thread", module: ""});

    const count = data.nodes.length / 3 + 1;
    this.label = new Uint32Array(count).fill(data.labels.length);
    this.parent = new Uint32Array(count);
    this.depth = new Uint32Array(count);
    this.counts = new Float64Array(count);
    this.times = Float64Array.from(data.times || []);
    this.noun = data.overview.trace ? "call" : "sample";
    /** Whether the node is an "[incomplete]" marker or lies below one. */
    this.incomplete = new Uint8Array(count);
    /** The samples that lie to the left of the node. */
    this.start = new Float64Array(count);
    for (let node = 1; node < count; node++) {
      const parent = node - data.nodes[3 * node - 2];
      this.label[node] = data.nodes[3 * node - 3];
      this.parent[node] = parent;
      this.counts[node] = data.nodes[3 * node - 1];
      this.depth[node] = this.depth[parent] + 1;
      this.incomplete[node] = this.incomplete[parent] || Number(this.labelOf(node).kind === "incomplete");
    }

    /** The nodes in the subtree, itself included. */
    this.size = new Uint32Array(count).fill(1);
    for (let node = count - 1; node > 0; node--) this.size[this.parent[node]] += this.size[node];

    this.self = this.counts;
    this.total = new Float64Array(count);
    this.weigh(false);

    this.derived = new Float64Array(count);
    this.guessed = new Float64Array(count);
    for (let i = 0; i < data.doubts.length; i += 3) {
      this.derived[data.doubts[i]] = data.doubts[i + 1];
      this.guessed[data.doubts[i]] = data.doubts[i + 2];
    }
  }

  /** @param {boolean} byTime */
  weigh(byTime) {
    this.self = byTime ? this.times : this.counts;
    this.total.set(this.self);
    for (let node = this.total.length - 1; node > 0; node--) this.total[this.parent[node]] += this.total[node];

    const nextStart = new Float64Array(this.total.length);
    for (let node = 1; node < this.total.length; node++) {
      this.start[node] = nextStart[node] = nextStart[this.parent[node]];
      nextStart[this.parent[node]] += this.total[node];
    }
  }

  /** @param {number} amount Of whatever the nodes are weighed by. */
  amountText(amount) {
    return this.self === this.times ? timeText(amount) : countText(amount, this.noun);
  }

  /**
   * @param {string[]} path Names, from below the root.
   * @returns {number} The node at its end, or -1.
   */
  find(path, top = 0) {
    if (path.length === 0) return top;
    for (let child = top + 1; child < top + this.size[top]; child += this.size[child]) {
      const {name, kind} = this.labelOf(child);
      const found = kind === "incomplete" || name === path[0] ? this.find(path.slice(Number(name === path[0])), child) : -1;
      if (found >= 0) return found;
    }
    return -1;
  }

  /** @param {number} node */
  labelOf(node) {
    return this.labels[this.label[node]];
  }

  /**
   * @param {(name: string) => boolean} accepts
   * @returns {boolean[]} By label. The root never matches.
   */
  match(accepts) {
    return this.labels.map((label, id) => id !== this.label[0] && accepts(label.name));
  }

  /**
   * The samples that have a matching frame at or below `top`, each counted once.
   * @param {boolean[]} matches
   * @param {number} top
   */
  samplesMatching(matches, top) {
    let samples = 0;
    for (let node = top; node < top + this.size[top];) {
      const found = matches[this.label[node]];
      if (found) samples += this.total[node];
      node += found ? this.size[node] : 1;
    }
    return samples;
  }
}
