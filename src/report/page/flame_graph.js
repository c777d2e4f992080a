"use strict";
/* exported FlameGraph */

const ROW_HEIGHT = 20;
const TEXT_MARGIN = 5;
const NARROWEST_LABELLED_BOX = 32;
const NATIVE_HUES = [26, 42, 12, 50, 34, 19];

/** @param {string} text */
function hashOf(text) {
  let hash = 0;
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
  return hash >>> 8;
}

/** The colours of boxes in the current colour scheme. Hue tells the module, and shade tells neighbours apart. */
class Palette {
  /**
   * @param {CallTree} tree
   * @param {CanvasRenderingContext2D} context
   */
  constructor(tree, context) {
    const style = getComputedStyle(context.canvas);
    /** @param {string} name */
    const variable = (name) => style.getPropertyValue(name).trim();
    this.tree = tree;
    this.text = variable("--text");
    this.faintText = variable("--faint");
    this.match = variable("--match");
    this.incomplete = variable("--incomplete");
    this.font = `${11.5 * devicePixelRatio}px ${style.fontFamily}`;
    this.saturation = Number(variable("--box-saturation"));
    this.lightness = Number(variable("--box-lightness"));
    this.dimmedLightness = Number(variable("--box-dimmed"));
    this.hatch = Palette.stripes(context, variable("--hatch"));

    /** @type {Map<string, number>} */
    const samples = new Map();
    tree.self.forEach((count, node) => {
      const {kind, module} = tree.labelOf(node);
      if (count > 0 && kind === "native") samples.set(module, (samples.get(module) || 0) + count);
    });
    const hottestFirst = [...samples].sort((a, b) => b[1] - a[1]);
    this.hues = new Map(hottestFirst.map(([module], rank) => [module, NATIVE_HUES[rank % NATIVE_HUES.length]]));
    /** @type {Map<number, string>} */
    this.fills = new Map();
  }

  /**
   * @param {CanvasRenderingContext2D} context
   * @param {string} colour
   */
  static stripes(context, colour) {
    const tile = document.createElement("canvas");
    const size = tile.width = tile.height = Math.round(7 * devicePixelRatio);
    const pen = /** @type {CanvasRenderingContext2D} */ (tile.getContext("2d"));
    pen.strokeStyle = colour;
    pen.lineWidth = size / 4;
    for (const shift of [0, size, 2 * size]) {
      pen.moveTo(shift + size, -size);
      pen.lineTo(shift - 2 * size, 2 * size);
    }
    pen.stroke();
    return context.createPattern(tile, "repeat") || colour;
  }

  /**
   * @param {number} node
   * @param {boolean} dimmed
   */
  fill(node, dimmed) {
    const key = 4 * this.tree.label[node] + 2 * this.tree.incomplete[node] + Number(dimmed);
    const fill = this.fills.get(key) || this.mix(this.tree.labelOf(node), this.tree.incomplete[node] > 0, dimmed);
    this.fills.set(key, fill);
    return fill;
  }

  /**
   * @param {Label} label
   * @param {boolean} incomplete
   * @param {boolean} dimmed
   */
  mix({name, kind, module}, incomplete, dimmed) {
    const hash = hashOf(name);
    const native = this.hues.get(module) || NATIVE_HUES[hashOf(module) % NATIVE_HUES.length];
    const hue = {native: incomplete ? 350 : native, generated: 125, kernel: 208, thread: 30, incomplete: 354}[kind];
    const vividness = {native: 1, generated: 0.55, kernel: 0.9, thread: 0.1, incomplete: 1}[kind];
    const saturation = this.saturation * vividness * (incomplete ? 0.45 : 1) * (dimmed ? 0.45 : 1);
    const lightness = dimmed ? this.dimmedLightness : this.lightness + hash % 9 - 4;
    return `hsl(${hue + (hash >> 4) % 7 - 3}, ${saturation}%, ${lightness}%)`;
  }
}

/**
 * Draws a tree with its root at the top. The canvas covers only the rows in view, and a row holds at most one box for
 * each pixel, so the cost of a redraw does not depend on the profile.
 */
class FlameGraph {
  /**
   * @param {CallTree} tree
   * @param {HTMLCanvasElement} canvas
   * @param {HTMLElement} extent The canvas's parent, which gets the height of all rows.
   * @param {HTMLElement} scroller The extent's parent.
   */
  constructor(tree, canvas, extent, scroller) {
    this.tree = tree;
    this.canvas = canvas;
    this.extent = extent;
    this.scroller = scroller;
    this.context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    this.palette = new Palette(tree, this.context);
    /** The node that spans the full width. */
    this.focus = 0;
    /** @type {boolean[] | null} By label, during a search. */
    this.matches = null;
    /** @type {number[][]} The nodes to draw at each depth, from left to right. */
    this.rows = [];
    this.width = 0;
  }

  /** Adapts to the window's size, pixel density and colour scheme. */
  refit() {
    this.palette = new Palette(this.tree, this.context);
    this.width = this.extent.clientWidth;
    this.canvas.width = Math.floor(this.width * devicePixelRatio);
    this.canvas.height = Math.floor(this.scroller.clientHeight * devicePixelRatio);
    this.canvas.style.width = `${this.canvas.width / devicePixelRatio}px`;
    this.canvas.style.height = `${this.canvas.height / devicePixelRatio}px`;
    this.layOut();
    this.draw();
  }

  /** @param {number} node */
  zoom(node) {
    this.focus = node;
    this.layOut();
    const top = this.tree.depth[node] * ROW_HEIGHT - this.scroller.scrollTop;
    const height = this.scroller.clientHeight;
    if (top < 0 || top > height * 0.6) this.scroller.scrollTop += top - height * 0.2;
    this.draw();
  }

  /**
   * The left and right edge of a node, in whole CSS pixels.
   * @param {number} node
   */
  edges(node) {
    const {tree: {start, total}, width} = this;
    const scale = width / total[this.focus];
    const left = start[node] - start[this.focus];
    return [Math.max(0, Math.round(left * scale)), Math.min(width, Math.round((left + total[node]) * scale))];
  }

  /** Keeps the nodes that cover the middle of a pixel. No descendant of any other node can. */
  layOut() {
    const {depth, parent, size} = this.tree;
    this.rows = Array.from({length: depth[this.focus] + 1}, () => [0]);
    for (let node = this.focus; node > 0; node = parent[node]) this.rows[depth[node]] = [node];
    for (let node = this.focus + 1; node < this.focus + size[this.focus];) {
      const [left, right] = this.edges(node);
      if (left < right) {
        if (depth[node] === this.rows.length) this.rows.push([]);
        this.rows[depth[node]].push(node);
      }
      node += left < right ? 1 : size[node];
    }
    this.extent.style.height = `${Math.max((this.rows.length + 1) * ROW_HEIGHT, this.scroller.clientHeight)}px`;
  }

  /**
   * @param {{clientX: number, clientY: number}} point
   * @returns {number} The node there, or -1.
   */
  nodeAt({clientX, clientY}) {
    const bounds = this.canvas.getBoundingClientRect();
    const x = clientX - bounds.left;
    const row = this.rows[Math.floor((clientY - bounds.top + this.scroller.scrollTop) / ROW_HEIGHT)] || [];
    const node = row.find((candidate) => x < this.edges(candidate)[1]);
    return node !== undefined && x >= this.edges(node)[0] ? node : -1;
  }

  /**
   * Where a node is drawn within the extent, in CSS pixels.
   * @param {number} node
   */
  boxOf(node) {
    const [left, right] = this.edges(node);
    return {left, top: this.tree.depth[node] * ROW_HEIGHT, width: right - left, height: ROW_HEIGHT};
  }

  draw() {
    this.context.clearRect(0, 0, this.canvas.width, this.canvas.height);
    this.context.font = this.palette.font;
    this.context.textBaseline = "middle";
    const {scrollTop, clientHeight} = this.scroller;
    const first = Math.max(0, Math.floor(scrollTop / ROW_HEIGHT));
    this.rows.slice(first, Math.ceil((scrollTop + clientHeight) / ROW_HEIGHT)).forEach((row, index) => {
      const top = Math.round(((first + index) * ROW_HEIGHT - scrollTop) * devicePixelRatio);
      for (const node of row) this.drawBox(node, top);
    });
  }

  /**
   * Works in device pixels, so that edges are sharp at any density.
   * @param {number} node
   * @param {number} top
   */
  drawBox(node, top) {
    const {context, palette, tree} = this;
    const gap = Math.max(1, Math.floor(devicePixelRatio));
    const [left, right] = this.edges(node).map((edge) => Math.round(edge * devicePixelRatio));
    const width = right - left > 3 * gap ? right - left - gap : right - left;
    const height = Math.round(ROW_HEIGHT * devicePixelRatio) - gap;
    const label = tree.labelOf(node);
    const matched = this.matches !== null && this.matches[tree.label[node]];
    const dimmed = !matched && (this.matches !== null || node < this.focus);
    const solid = matched || (label.kind === "incomplete" && !dimmed);

    // A box that is really narrower than the pixel it was given must not look as weighty as its neighbours.
    const sliver = tree.total[node] * this.width < tree.total[this.focus];
    context.globalAlpha = sliver && !solid ? 0.5 : 1;
    const solidFill = matched ? palette.match : palette.incomplete;
    context.fillStyle = solid ? solidFill : palette.fill(node, dimmed);
    context.fillRect(left, top, width, height);
    if (tree.guessed[node] > 0) {
      const share = tree.guessed[node] / tree.total[node];
      context.fillStyle = palette.hatch;
      context.fillRect(left, top, Math.min(width, Math.max(4 * gap, Math.round(width * share))), height);
    }
    if (width >= NARROWEST_LABELLED_BOX * devicePixelRatio) {
      const margin = Math.round(TEXT_MARGIN * devicePixelRatio);
      const ink = dimmed ? palette.faintText : palette.text;
      context.fillStyle = solid ? "white" : ink;
      context.fillText(this.fit(label.name, width - 2 * margin), left + margin, top + Math.round(height / 2 + gap / 2));
    }
  }

  /**
   * @param {string} name
   * @param {number} room
   */
  fit(name, room) {
    // No letter is narrower than two pixels, which bounds the text to measure.
    let length = Math.min(name.length, Math.ceil(room / 2));
    for (;;) {
      const text = length < name.length ? `${name.slice(0, length)}…` : name;
      const width = this.context.measureText(text).width;
      if (width <= room || length === 0) return text;
      length = Math.min(length - 1, Math.floor(length * room / width));
    }
  }
}
