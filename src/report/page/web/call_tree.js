"use strict";
/* exported CallTree */

/** One frame of the graph. It merges its members: the nodes that the same labels lead to. */
class Box {
  /**
   * @param {number} label
   * @param {Box | null} parent
   * @param {number} from Its first member, in the tree's pool.
   */
  constructor(label, parent, from) {
    this.label = label;
    this.parent = parent;
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
    this.from = from;
    this.below = from;
    /** Its left edge and its width, in any one unit. */
    this.start = 0;
    this.span = 0;
    /** The parts of `span` that were inlined, and that lack their outer callers. */
    this.inlined = 0;
    this.incomplete = 0;
    this.base = 0;
    this.total = 0;
    /** Parts of `total`. */
    this.waiting = 0;
    this.derived = 0;
    this.guessed = 0;
    /** @type {Box[] | null} Null until they are asked for. */
    this.children = null;
  }

  /** The labels from below the root to this box. */
  path() {
    const path = [];
    for (let box = /** @type {Box} */ (this); box.parent; box = box.parent) path.push(box.label);
    return path.reverse();
  }
}

/**
 * The tree that the graph shows: callers first or callees first, of everything or around one function. Boxes are made
 * only as they are asked for, so no view costs more than what can be seen of it.
 */
class CallTree {
  /** @param {Weights} weights */
  constructor(weights) {
    this.weights = weights;
    this.paths = weights.paths;
    this.inverted = false;
    /** The label of the function at the root, or -1. */
    this.subject = -1;
    /** Pairs: a member's node, and its origin, the node whose weight it carries. They differ only when inverted. */
    this.pool = new Uint32Array(1024);
    this.used = 0;
    /** Pairs that are yet to be merged. */
    this.pending = new Uint32Array(2 * this.paths.count);
    /** By label; all zero between calls of `merge`. */
    this.tally = new Uint32Array(this.paths.labels.length);
    /** @type {Box} */
    this.root = this.rebuild(false, -1);
  }

  /**
   * Follows the weights. Earlier boxes become invalid.
   * @param {boolean} inverted
   * @param {number} subject
   */
  rebuild(inverted, subject) {
    const {count, label, namesake} = this.paths;
    this.inverted = inverted;
    this.subject = subject;
    this.used = 0;
    let size = 0;
    if (subject < 0) size = this.offer(size, 0, 0, false);
    for (let node = 1; subject >= 0 && node < count; node++) {
      if (label[node] === subject && namesake[node] === 0) size = this.offer(size, node, node, false);
    }
    return this.root = this.merge(size, null)[0] || new Box(subject < 0 ? label[0] : subject, null, 0);
  }

  /**
   * Whether members carry only the stacks that end at their origin.
   * @param {Box | null} parent
   */
  carriesSelf(parent) {
    return this.inverted && this.subject < 0 && parent !== null;
  }

  /**
   * Adds a pending pair, unless it weighs nothing.
   * @type {(size: number, node: number, origin: number, self: boolean) => number}
   */
  offer(size, node, origin, self) {
    const {chosen, base} = this.weights;
    const absent = (self ? chosen.self : chosen.total)[origin] === 0;
    if (absent && (!base || (self ? base.self : base.total)[origin] === 0)) return size;
    this.pending[size] = node;
    this.pending[size + 1] = origin;
    return size + 2;
  }

  /** @param {Box} box */
  childrenOf(box) {
    if (box.children) return box.children;
    const {paths: {count, parent, firstChild, nextSibling}, pool, pending} = this;
    let size = 0;
    if (!this.inverted) {
      for (let i = box.from; i < box.below; i += 2) {
        for (let node = firstChild[pool[i]]; node > 0; node = nextSibling[node]) {
          size = this.offer(size, node, node, false);
        }
      }
    } else if (box === this.root && this.subject < 0) {
      for (let node = 1; node < count; node++) size = this.offer(size, node, node, true);
    } else {
      for (let i = box.from; i < box.below; i += 2) {
        if (parent[pool[i]] === 0) continue;
        pending[size++] = parent[pool[i]];
        pending[size++] = pool[i + 1];
      }
    }
    const children = box.children = this.merge(size, box);
    if (this.inverted && children.length > 1) children.sort((a, b) => b.span - a.span);
    let start = box.start;
    for (const child of children) {
      child.start = start;
      start += child.span;
    }
    return children;
  }

  /**
   * Moves the pending pairs to the pool by a counting sort, with a box for each label, in order of name.
   * @param {number} size
   * @param {Box | null} parent
   */
  merge(size, parent) {
    const {paths: {label}, pending, tally} = this;
    if (this.used + size > this.pool.length) {
      const larger = new Uint32Array(2 * (this.used + size));
      larger.set(this.pool);
      this.pool = larger;
    }
    const labels = [];
    for (let i = 0; i < size; i += 2) if (tally[label[pending[i]]]++ === 0) labels.push(label[pending[i]]);
    if (labels.length > 1) labels.sort((a, b) => a - b);
    const boxes = labels.map((id) => {
      const box = new Box(id, parent, this.used);
      box.below = this.used += 2 * tally[id];
      tally[id] = box.from;
      return box;
    });
    const {pool} = this;
    for (let i = 0; i < size; i += 2) {
      const at = tally[label[pending[i]]] += 2;
      pool[at - 2] = pending[i];
      pool[at - 1] = pending[i + 1];
    }
    for (const box of boxes) {
      tally[box.label] = 0;
      this.weigh(box);
    }
    return boxes;
  }

  /**
   * In a comparison a box spans what it has in both profiles, so that new code and vanished code both show.
   * @param {Box} box
   */
  weigh(box) {
    const {paths: {marks, incomplete, waiting: waits}, weights: {chosen, base, waiting}, pool} = this;
    const self = this.carriesSelf(box.parent);
    const amounts = self ? chosen.self : chosen.total;
    const baseAmounts = base && (self ? base.self : base.total);
    const baseScale = base ? base.factor() : 0;
    for (let i = box.from; i < box.below; i += 2) {
      const origin = pool[i + 1];
      const amount = amounts[origin];
      const baseAmount = baseAmounts ? baseAmounts[origin] : 0;
      const span = amount + baseAmount * baseScale;
      const mark = marks[pool[i]];
      box.total += amount;
      box.base += baseAmount;
      box.span += span;
      if (mark & INLINED) box.inlined += span;
      if (mark & DERIVED) box.derived += amount;
      if (mark & GUESSED) box.guessed += amount;
      if (incomplete[origin]) box.incomplete += span;
      if (waiting) box.waiting += self ? waits[origin] * amount : waiting.total[origin];
    }
  }

  /**
   * @param {Box} box
   * @param {Measure} measure
   * @param {"self" | "total"} part
   */
  sum(box, measure, part) {
    const amounts = measure[this.carriesSelf(box.parent) ? "self" : part];
    let sum = 0;
    for (let i = box.from; i < box.below; i += 2) sum += amounts[this.pool[i + 1]];
    return sum;
  }

  /**
   * The box with a path, or the deepest on the way there.
   * @param {number[]} path
   */
  follow(path) {
    let found = this.root;
    for (const label of path) {
      const child = this.childrenOf(found).find((box) => box.label === label);
      if (!child) break;
      found = child;
    }
    return found;
  }

  /**
   * Follows the callees or callers with most of what a search has found, until one matches.
   * @param {Box} from
   * @param {Uint8Array} matches By label.
   * @returns {Box | null}
   */
  findMatch(from, matches) {
    const {matched, base} = this.weights;
    /** @type {Box | null} */
    let box = from;
    while (box && !matches[box.label]) {
      const children = this.childrenOf(box);
      let most = 0;
      box = null;
      for (const child of children) {
        const amount = this.sum(child, matched, "total") + (base ? this.sum(child, base.matched, "total") : 0);
        if (amount > most) [box, most] = [child, amount];
      }
    }
    return box;
  }

  /**
   * Whether it has all the chosen samples, whatever they are.
   * @param {Box} box
   */
  isWhole(box) {
    return !box.parent && this.subject < 0;
  }

  /**
   * @param {Box} box
   * @returns {Uint8Array} By node: whether the stacks that end there are in the box.
   */
  stacksOf(box) {
    const {paths: {count, parent}, pool} = this;
    const inside = new Uint8Array(count);
    let first = count;
    for (let i = box.from; i < box.below; i += 2) {
      inside[pool[i + 1]] = 1;
      first = Math.min(first, pool[i + 1]);
    }
    if (this.carriesSelf(box.parent)) return inside;
    for (let node = first + 1; node < count; node++) inside[node] |= inside[parent[node]];
    return inside;
  }

  /**
   * @param {number} label
   * @returns {Partial<View>} The change that puts it at the root.
   */
  focusing(label) {
    return {focus: label === this.paths.label[0] ? -1 : label, zoom: [], highlight: -1, annotated: -1};
  }

  /** @param {Box} box */
  labelOf(box) {
    return this.paths.labels[box.label];
  }
}
