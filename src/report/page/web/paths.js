"use strict";
/* exported DERIVED, GUESSED, INLINED, Paths, isFunction, isManaged, unpacker */

/** @typedef {"python" | "java" | "javascript"} Language */
/** @typedef {Language | "unread" | "native" | "generated" | "kernel" | "waiting" | "thread" | "incomplete"} Kind */
/** @typedef {{name: string, kind: Kind, module: string, file: string, line: number}} Label */

/**
 * @typedef {object} Lane A thread, or a pool of them.
 * @property {number[]} names The labels of its threads' names, which need not be in the graph.
 * @property {number} threads
 * @property {number} pid
 * @property {number} tid
 * @property {string} command
 */

/**
 * @typedef {object} Scale
 * @property {"nanoseconds" | "bytes" | "count"} unit
 * @property {string} noun For one of the unit.
 * @property {number} step What a packed amount of 1 weighs. If it is more than 1, every sample weighs that.
 * @property {number} variance That sampling gives an amount, for each unit of it; 0 if the amounts are exact.
 */

/**
 * @typedef {object} BaseData
 * @property {Scale} scale
 * @property {boolean} is_same_event
 * @property {number[]} threads The labels of their names.
 * @property {string} cells For each name, how many cells it has. Then for each, its node and its amount.
 */

/**
 * @typedef {object} ProfileData Its long runs of numbers are packed as `unpacker` reads them.
 * @property {Overview} overview
 * @property {string[]} modules
 * @property {string[]} files
 * @property {[string, Kind, number, number, number][]} labels In order of name: name, kind, module, file, line.
 * @property {number} node_count
 * @property {string} nodes For each after the root: its label, then 8 × the distance back to its parent + its marks.
 * @property {Scale} scale
 * @property {BaseData} [base]
 * @property {AnnotationData} annotations
 * @property {boolean} has_durations
 * @property {Lane[]} lanes
 * @property {number} bin_ns
 * @property {number} bins
 * @property {number} cell_count
 * @property {string} cells For each bin of each lane, how many cells it has. Then for each: 2 × the step from the node
 *     of the one before, + 1 if an amount follows because it is not 1; and with durations, nanoseconds.
 * @property {Partial<ProfileData>} [without_native] What differs with native frames hidden, if any can be.
 * @property {number} [call_count]
 * @property {string} [calls] If the event is traced calls. For each: the step from the slot of the one before, its
 *     function, 1 + its duration and its count. A count of 0 is one call, with its node, tid and 1 + time off the CPU.
 */

const INLINED = 1;
const DERIVED = 2;
const GUESSED = 4;

/**
 * Reads numbers in base 26, lowest digit first. A number's last digit is a small letter, and the others are capitals.
 * @param {string} packed
 */
function unpacker(packed) {
  let at = 0;
  return () => {
    let number = 0;
    let scale = 1;
    let letter = packed.charCodeAt(at++);
    for (; letter < 97; letter = packed.charCodeAt(at++), scale *= 26) number += (letter - 65) * scale;
    return number + (letter - 97) * scale;
  };
}

/** @param {Label} label */
function isFunction({kind}) {
  return kind !== "thread" && kind !== "incomplete";
}

/** @param {Label} label */
function isManaged({kind}) {
  return kind === "python" || kind === "java" || kind === "javascript";
}

/** The tree of all stacks, which never changes. Node 0 is the root, and a parent comes before its children. */
class Paths {
  /** @param {ProfileData} data */
  constructor(data) {
    /** @type {Label[]} */
    this.labels = data.labels.map(([name, kind, module, file, line]) =>
      ({name, kind, module: module < 0 ? "" : data.modules[module], file: file < 0 ? "" : data.files[file], line}));
    this.labels.push({name: "all", kind: "thread", module: "", file: "", line: 0});

    const count = this.count = data.node_count;
    this.label = new Uint32Array(count).fill(data.labels.length);
    this.parent = new Uint32Array(count);
    this.marks = new Uint8Array(count);
    /** These two are 0 where there is none. */
    this.firstChild = new Uint32Array(count);
    this.nextSibling = new Uint32Array(count);
    const next = unpacker(data.nodes);
    for (let node = 1; node < count; node++) {
      this.label[node] = next();
      const link = next();
      const parent = this.parent[node] = node - Math.floor(link / 8);
      this.marks[node] = link % 8;
      this.nextSibling[node] = this.firstChild[parent];
      this.firstChild[parent] = node;
    }
    this.waiting = this.below(this.match((label) => label.kind === "waiting"));
    this.incomplete = this.below(this.match((label) => label.kind === "incomplete"));
    this.namesake = this.findNamesakes();
  }

  /**
   * @param {(label: Label, id: number) => boolean} accepts
   * @returns {Uint8Array} By label. The root never matches.
   */
  match(accepts) {
    const matches = new Uint8Array(this.labels.length);
    for (let id = 0; id < matches.length - 1; id++) matches[id] = Number(accepts(this.labels[id], id));
    return matches;
  }

  /**
   * @param {Uint8Array} matches By label.
   * @returns {Uint8Array} By node: whether it or one of its callers matches.
   */
  below(matches) {
    const {count, label, parent} = this;
    const found = new Uint8Array(count);
    for (let node = 1; node < count; node++) found[node] = found[parent[node]] | matches[label[node]];
    return found;
  }

  /** By node: its nearest caller with the same label, or 0. Leaving out nodes that have one counts a recursion once. */
  findNamesakes() {
    const {label, parent, firstChild, nextSibling} = this;
    const namesake = new Uint32Array(this.count);
    const innermost = new Uint32Array(this.labels.length);
    for (let node = firstChild[0]; node > 0;) {
      namesake[node] = innermost[label[node]];
      innermost[label[node]] = node;
      let next = firstChild[node];
      for (; next === 0 && node > 0; node = parent[node]) {
        innermost[label[node]] = namesake[node];
        next = nextSibling[node];
      }
      node = next;
    }
    return namesake;
  }

  /**
   * @param {number} end
   * @returns {number[]} The labels from below the root to that node.
   */
  pathTo(end) {
    const path = [];
    for (let node = end; node > 0; node = this.parent[node]) path.push(this.label[node]);
    return path.reverse();
  }
}
