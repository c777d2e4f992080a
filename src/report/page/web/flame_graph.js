"use strict";
/* exported FlameGraph */

const ROW_HEIGHT = 20;
const CROWDED_ROW = 100;
const TEXT_MARGIN = 5;
const NARROWEST_LABELLED_BOX = 32;

/**
 * Draws a tree with its root at the top. The canvas covers only the rows in view, and a row holds at most one box for
 * each pixel, so the cost of a redraw does not depend on the profile.
 */
class FlameGraph {
  /**
   * @param {CallTree} tree
   * @param {Palette} palette
   */
  constructor(tree, palette) {
    this.tree = tree;
    this.palette = palette;
    this.canvas = /** @type {HTMLCanvasElement} */ (element("graph"));
    /** The canvas's parent, which gets the height of all rows. */
    this.extent = element("extent");
    this.scroller = element("scroller");
    this.context = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext("2d"));
    /** The box that spans the full width. */
    this.zoomed = tree.root;
    /** @type {Uint8Array | null} By label, during a search. */
    this.matches = null;
    /** @type {Box[][]} The boxes to draw at each depth, from left to right. */
    this.rows = [];
    this.width = 0;
    this.deferred = 0;
  }

  /** Adapts to the window's size and pixel density. */
  fit() {
    this.width = this.extent.clientWidth;
    fitCanvas(this.canvas, this.width, this.scroller.clientHeight);
  }

  /** @param {Box} box */
  zoom(box) {
    this.zoomed = box;
    this.layOut();
    const top = box.depth * ROW_HEIGHT - this.scroller.scrollTop;
    const height = this.scroller.clientHeight;
    if (top < 0 || top > height * 0.6) this.scroller.scrollTop += top - height * 0.2;
  }

  /** @param {Box} box */
  scrollTo({depth}) {
    const {scrollTop, clientHeight} = this.scroller;
    const lowest = (depth + 2) * ROW_HEIGHT - clientHeight;
    this.scroller.scrollTop = Math.min(depth * ROW_HEIGHT, Math.max(scrollTop, lowest));
  }

  /** Scrolls to the heaviest match, or as near to it as boxes are wide enough to be drawn. */
  revealMatch() {
    const {scroller, zoomed, matches} = this;
    let box = matches && this.tree.findMatch(zoomed, matches);
    if (!box) return;
    while (box.parent && !this.isDrawn(box)) box = box.parent;
    const top = box.depth * ROW_HEIGHT - scroller.scrollTop;
    if (top >= 0 && top + ROW_HEIGHT <= scroller.clientHeight) return;
    this.addRows(box.depth + scroller.clientHeight / ROW_HEIGHT);
    scroller.scrollTop += top - scroller.clientHeight / 2;
  }

  /** @param {Box} box */
  isDrawn({start, span}) {
    return this.pixelOf(start) < this.pixelOf(start + span);
  }

  /**
   * @param {number} position In the tree's unit.
   * @returns {number} In whole CSS pixels.
   */
  pixelOf(position) {
    const {zoomed: {start, span}, width} = this;
    return Math.max(0, Math.min(width, Math.round((position - start) * width / span)));
  }

  /** Keeps the boxes that cover the middle of a pixel. No descendant of any other box can. */
  layOut() {
    this.rows = [];
    for (let box = this.zoomed.parent; box; box = box.parent) this.rows.push([box]);
    this.rows.reverse();
    if (this.zoomed.span > 0) this.rows.push([this.zoomed]);
    const {scrollTop, clientHeight} = this.scroller;
    this.addRows(Math.max(this.zoomed.depth, scrollTop / ROW_HEIGHT) + clientHeight / ROW_HEIGHT);
  }

  /** @param {number} lastInView Crowded rows below this one wait for a pause. */
  addRows(lastInView) {
    const {rows} = this;
    clearTimeout(this.deferred);
    for (let parents = this.zoomed.span > 0 ? rows[rows.length - 1] : []; parents.length > 0;) {
      if (rows.length > lastInView && parents.length > CROWDED_ROW) {
        this.deferred = setTimeout(() => {
          this.addRows(Infinity);
          this.draw();
        }, 200);
        break;
      }
      const row = [];
      for (const parent of parents) {
        for (const box of this.tree.childrenOf(parent)) {
          if (this.isDrawn(box)) row.push(box);
        }
      }
      if (row.length > 0) rows.push(row);
      parents = row;
    }
    this.extent.style.height = `${Math.max((rows.length + 1) * ROW_HEIGHT, this.scroller.clientHeight)}px`;
  }

  /** @param {{clientX: number, clientY: number}} point */
  boxAt({clientX, clientY}) {
    const bounds = this.canvas.getBoundingClientRect();
    const x = clientX - bounds.left;
    const row = this.rows[Math.floor((clientY - bounds.top + this.scroller.scrollTop) / ROW_HEIGHT)] || [];
    const box = row.find(({start, span}) => x < this.pixelOf(start + span));
    return box && x >= this.pixelOf(box.start) ? box : null;
  }

  /**
   * Where a box is drawn within the extent, in CSS pixels.
   * @param {Box} box
   */
  placeOf({start, span, depth}) {
    const left = this.pixelOf(start);
    return {left, top: depth * ROW_HEIGHT, width: this.pixelOf(start + span) - left, height: ROW_HEIGHT - 1};
  }

  draw() {
    this.context.clearRect(0, 0, this.canvas.width, this.canvas.height);
    this.context.textBaseline = "middle";
    const {scrollTop, clientHeight} = this.scroller;
    const first = Math.max(0, Math.floor(scrollTop / ROW_HEIGHT));
    this.rows.slice(first, Math.ceil((scrollTop + clientHeight) / ROW_HEIGHT)).forEach((row, index) => {
      this.drawRow(row, Math.round(((first + index) * ROW_HEIGHT - scrollTop) * devicePixelRatio));
    });
  }

  /**
   * Works in device pixels, so that edges are sharp at any density.
   * @param {Box[]} row
   * @param {number} top
   */
  drawRow(row, top) {
    const {context} = this;
    const density = devicePixelRatio;
    const gap = Math.max(1, Math.floor(density));
    const height = Math.round(ROW_HEIGHT * density) - gap;
    // Neighbours of one colour with no gap between them are filled together.
    let run = {fill: "", left: 0, right: 0};
    const finishRun = () => {
      context.fillStyle = run.fill;
      context.fillRect(run.left, top, run.right - run.left, height);
    };
    const places = row.map((box) => {
      const left = Math.round(this.pixelOf(box.start) * density);
      const edge = Math.round(this.pixelOf(box.start + box.span) * density);
      const right = edge - left > 3 * gap ? edge - gap : edge;
      const fill = this.fillOf(box, right === edge);
      if (fill !== run.fill || left !== run.right) {
        finishRun();
        run = {fill, left, right};
      }
      run.right = right;
      return {box, fill, left, width: right - left};
    });
    finishRun();

    for (const place of places) {
      if (place.width > 3 * gap || place.box.waiting > 0 || place.box.guessed > 0) this.decorate(place, top, height);
    }
  }

  /**
   * Draws a box's marks and name over its fill.
   * @param {{box: Box, fill: string, left: number, width: number}} place
   * @param {number} top
   * @param {number} height
   */
  decorate({box, fill, left, width}, top, height) {
    const {context, palette: {scheme, weights}, tree} = this;
    const gap = Math.max(1, Math.floor(devicePixelRatio));
    const margin = Math.round(TEXT_MARGIN * devicePixelRatio);
    let text = "";
    if (width >= NARROWEST_LABELLED_BOX * devicePixelRatio) {
      context.font = 2 * box.inlined > box.span ? `italic ${scheme.font}` : scheme.font;
      text = this.shorten(tree.labelOf(box).name, width - 2 * margin);
    }
    const isWashed = weights.view.cpu === "both" && !weights.base && !this.isDimmed(box) && fill !== scheme.incomplete;
    const waits = isWashed && box.waiting > 0 ? Math.round(width * box.waiting / box.total) : 0;
    /** @type {(style: string | CanvasPattern, from: number, below: number, inset?: number) => void} */
    const paint = (style, from, below, inset = 0) => {
      if (from >= below) return;
      context.fillStyle = style;
      context.fillRect(left + from, top + inset, below - from, height - 2 * inset);
    };
    if (waits > 0) paint(scheme.wash, width - waits, width);
    if (box.guessed > 0) {
      paint(scheme.hatch, 0, Math.min(width, Math.max(4 * gap, width * box.guessed / box.total)));
      // The stripes would take the name's contrast.
      const end = text ? margin + Math.ceil(context.measureText(text).width) : 0;
      const inset = Math.round(3 * devicePixelRatio);
      paint(fill, margin, end, inset);
      paint(scheme.wash, Math.max(margin, width - waits), end, inset);
    }
    // This leads to matches that are too narrow or too deep to see.
    const matched = this.matches && width > 3 * gap ? tree.sum(box, weights.matched, "total") : 0;
    if (matched > 0) {
      context.fillStyle = scheme.match;
      context.fillRect(left, top + height - 2 * gap, Math.ceil(width * matched / box.total), 2 * gap);
    }
    if (!text) return;
    context.fillStyle = this.palette.inkOn(fill, this.isDimmed(box));
    context.fillText(text, left + margin, top + Math.round(height / 2 + gap / 2));
  }

  /** @param {Box} box */
  isDimmed(box) {
    return this.matches !== null || box.depth < this.zoomed.depth;
  }

  /**
   * @param {Box} box
   * @param {boolean} narrow
   */
  fillOf(box, narrow) {
    const {palette, zoomed} = this;
    if (this.matches?.[box.label]) return palette.scheme.match;
    if (this.isDimmed(box)) return palette.fill(box, DIMMED, true);
    if (this.tree.labelOf(box).kind === "incomplete" && !palette.weights.base) return palette.scheme.incomplete;
    // A box that is really narrower than the pixel it was given must not look as weighty as its neighbours.
    if (box.span * this.width < zoomed.span) return palette.fill(box, DIMMED / 2, true);
    return palette.fill(box, 0, narrow);
  }

  /**
   * @param {string} whole
   * @param {number} room
   */
  shorten(whole, room) {
    const name = whole.length * 2 > room || this.context.measureText(whole).width > room ? shortName(whole) : whole;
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
