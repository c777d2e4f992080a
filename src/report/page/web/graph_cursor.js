"use strict";
/* exported GraphCursor */

/** The box that the pointer or the arrow keys have reached, with its outline and tooltip. */
class GraphCursor {
  /**
   * @param {FlameGraph} graph
   * @param {LinesPanel} lines
   * @param {Go} go
   */
  constructor(graph, lines, go) {
    this.lines = lines;
    this.graph = graph;
    /** @param {Box} box */
    this.zoom = (box) => go({zoom: box.path()});
    /** @type {Box | null} */
    this.box = null;
    const {canvas, scroller} = graph;
    canvas.addEventListener("mousemove", (event) => this.show(graph.boxAt(event), event));
    canvas.addEventListener("mouseleave", () => this.hide());
    canvas.addEventListener("click", (event) => {
      const box = graph.boxAt(event);
      if (box && event.shiftKey) go(graph.tree.focusing(box.label));
      else if (box) this.zoom(box);
    });
    scroller.addEventListener("scroll", () => graph.draw());
    scroller.addEventListener("wheel", () => this.hide(), {passive: true});
    scroller.addEventListener("blur", () => this.hide());
  }

  hide() {
    this.box = null;
    element("tooltip").hidden = element("outline").hidden = true;
    this.graph.canvas.style.cursor = "";
  }

  /**
   * @param {string} key
   * @returns {boolean} Whether it means something here.
   */
  press(key) {
    const {graph, box} = this;
    const from = box || graph.zoomed;
    const row = graph.rows[from.depth] || [];
    /** @param {Box[]} boxes */
    const widest = (boxes) => boxes.reduce((best, other) => other.span > best.span ? other : best, boxes[0]);
    /** @type {Record<string, () => Box | null>} */
    const moves = {
      ArrowUp: () => from.parent,
      ArrowDown: () => widest((graph.rows[from.depth + 1] || []).filter((child) => child.parent === from)),
      ArrowLeft: () => row[row.indexOf(from) - 1],
      ArrowRight: () => row[row.indexOf(from) + 1],
      Enter: () => (this.zoom(from), from),
      Backspace: () => (this.zoom(graph.zoomed.parent || graph.zoomed), from),
    };
    if (!(key in moves) || graph.rows.length === 0) return false;
    const next = moves[key]() || from;
    graph.scrollTo(next);
    const {left, top} = graph.extent.getBoundingClientRect();
    const place = graph.placeOf(next);
    this.show(next, {clientX: left + place.left, clientY: top + place.top + 8});
    return true;
  }

  /**
   * @param {Box | null} box
   * @param {{clientX: number, clientY: number}} near
   */
  show(box, near) {
    if (!box) return this.hide();
    if (box !== this.box) this.describe(box, element("tooltip"));
    this.box = box;
    element("outline").hidden = false;
    this.graph.canvas.style.cursor = "pointer";
    for (const [side, pixels] of Object.entries(this.graph.placeOf(box))) {
      element("outline").style.setProperty(side, `${pixels}px`);
    }
    showTooltip(near);
  }

  /**
   * @param {Box} box
   * @param {HTMLElement} tooltip
   */
  describe(box, tooltip) {
    const {tree, zoomed} = this.graph;
    const {weights, weights: {base}} = tree;
    const {name, module, file, line} = tree.labelOf(box);
    /** @type {(text: string, className?: string) => void} */
    const say = (text, className) => void append(tooltip, "p", text, className);
    tooltip.textContent = "";
    say(name, "name");
    say(module, "faint");
    if (file) say(line > 0 ? `${file}:${line}` : file, "faint");
    const inView = box.depth > zoomed.depth && !tree.isWhole(zoomed) ?
        `, ${percent(box.total, zoomed.total)} of this view` : "";
    say(`Total ${weights.shareText(box.total, true)}${inView}`, "amounts");
    if (!tree.inverted) say(`Self ${weights.shareText(tree.sum(box, weights.chosen, "self"), true)}`);
    if (base) say(`Base ${base.shareText(box.base)} · ${base.changeText(box.total, box.base)}`);
    if (box.waiting > 0) say(`Off the CPU for ${weights.amountText(box.waiting)}`);
    if (box.inlined > 0) say(box.inlined < box.span ? `Inlined in ${percent(box.inlined, box.span)}` : "Inlined");
    if (box.derived > 0) say(`Derived from code in ${weights.amountText(box.derived)}`);
    if (box.guessed > 0) say(`Guessed by frame pointer in ${weights.amountText(box.guessed)}`, "warning");
    const which = box.incomplete < box.span ? `${percent(box.incomplete, box.span)} of these` : "these";
    if (box.incomplete > 0) say(`The outer callers of ${which} stacks are missing`, "bad");
    if (this.lines.has(box.label)) say("Press a for its lines", "faint");
  }
}
