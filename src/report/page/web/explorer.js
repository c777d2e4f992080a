"use strict";
/* exported Explorer */

/**
 * Plain text matches anywhere in a name, in either case. Throws SyntaxError for a bad /regular expression/.
 * @param {string} query
 * @returns {(label: Label) => boolean}
 */
function parseQuery(query) {
  const slashed = /^\/(.+)\/(i?)$/.exec(query);
  const pattern = slashed ? new RegExp(slashed[1], slashed[2]) : new RegExp(query.replace(/\W/g, "\\$&"), "i");
  return ({name}) => pattern.test(name);
}

/** What the user can do to the view. It keeps the graph, the table and the timeline in step. */
class Explorer {
  /** @param {ProfileData} data */
  constructor(data) {
    this.paths = new Paths(data);
    this.weights = new Weights(data, this.paths, new Cells(data));
    this.choice = this.weights.choice;
    this.palette = new Palette(this.weights);
    this.tree = new CallTree(this.weights);
    this.graph = new FlameGraph(this.tree, this.palette);
    this.cursor = new GraphCursor(this.graph, (box) => this.zoom(box), (label) => this.focusOn(label));
    this.table = new FunctionTable(this.weights, this.palette, (id) => this.pick(id), (id) => this.focusOn(id));
    this.timeline = new Timeline(this.weights, this.palette);
    this.brush = new TimelineBrush(this.timeline, (dragging) => this.reweigh(dragging));
    this.tableTimer = 0;
    this.query = /** @type {HTMLInputElement} */ (element("search"));
    this.queryError = "";
    /** The box that the user zoomed to. A narrower choice may lack it for a while. */
    this.wanted = this.tree.root;
    /** @type {Uint8Array | null} By node: whether its stack has a match. */
    this.found = null;
    this.table.update();
  }

  /** Adapts to the window's size, pixel density and colour scheme. */
  refit() {
    this.palette.refresh();
    this.cursor.hide();
    this.timeline.refit();
    this.graph.refit();
    this.table.draw();
  }

  /** Follows the chosen time and threads. During a drag the table waits for a pause. */
  reweigh(dragging = false) {
    this.weights.update();
    if (this.found) this.weights.matched.take(this.weights.chosen.self, this.found);
    this.tree.rebuild();
    clearTimeout(this.tableTimer);
    if (dragging) this.tableTimer = setTimeout(() => this.table.update(), 120);
    else this.table.update();
    this.timeline.draw();
    this.show(this.tree.findAgain(this.wanted));
  }

  /** @param {Partial<Choice>} change */
  choose(change) {
    Object.assign(this.choice, change);
    this.timeline.measure(this.found);
    this.reweigh();
  }

  /** @param {Box} box */
  zoom(box) {
    this.show(this.wanted = box);
  }

  /** @param {Box} box */
  show(box) {
    this.cursor.hide();
    this.graph.zoom(box);
    this.graph.draw();
    this.describe();
  }

  /** @param {boolean} inverted */
  invert(inverted) {
    this.tree.inverted = inverted;
    this.zoom(this.tree.rebuild());
  }

  /** @param {number} label Of the function to put at the root, with all its calls merged; -1 for none. */
  focusOn(label) {
    this.tree.subject = label === this.paths.label[0] ? -1 : label;
    if (this.table.picked >= 0) this.pick(-1);
    this.zoom(this.tree.rebuild());
  }

  /** @param {SlowCall} call */
  showCall({thread, complete, stack}) {
    Object.assign(this.tree, {inverted: false, subject: -1});
    this.choose({range: null, lanes: new Set()});
    this.zoom(this.tree.find([thread || "[unnamed]", ...[...stack].reverse()], complete) || this.tree.root);
  }

  /** @param {string} query */
  search(query) {
    this.query.value = query;
    let filter = null;
    this.queryError = "";
    try {
      if (query !== "") filter = this.paths.match(parseQuery(query));
    } catch (error) {
      this.queryError = /** @type {SyntaxError} */ (error).message;
    }
    this.table.narrow(filter);
    this.pick(-1);
  }

  /** @param {number} label Of the one function to highlight; -1 for whatever the search has found. */
  pick(label) {
    this.table.picked = label;
    const matches = this.graph.matches = label < 0 ? this.table.filter : this.paths.match((_, id) => id === label);
    this.found = matches && this.paths.below(matches);
    if (this.found) this.weights.matched.take(this.weights.chosen.self, this.found);
    this.timeline.measureMatches(this.found);
    this.timeline.draw();
    this.table.draw();
    this.graph.draw();
    this.describe();
  }

  /** Undoes one narrowing of the view. */
  back() {
    if (this.table.picked >= 0) this.pick(-1);
    else if (this.query.value !== "") this.search("");
    else if (this.graph.zoomed.parent) this.zoom(this.tree.root);
    else if (this.tree.subject >= 0) this.focusOn(-1);
    else this.choose({range: null, lanes: new Set()});
  }

  /** Brings the toolbar up to date. */
  describe() {
    const {weights, tree, choice, graph: {zoomed}} = this;
    const selection = this.brush.show();
    const chips = {
      selected: selection && `${selection}: ${weights.amountText(weights.chosen.total[0])}`,
      focused: tree.subject < 0 ? "" :
          `${tree.inverted ? "Callers" : "Callees"} of ${shortName(tree.labelOf(tree.root).name)}`,
      zoomed: zoomed.parent ? `Showing ${weights.shareText(zoomed.total)}` : "",
    };
    for (const [id, text] of Object.entries(chips)) setText(id, text);
    element("nothing").hidden = zoomed.span > 0;

    let matched = this.queryError;
    if (this.found) {
      const [overall] = weights.matched.total;
      const inView = percent(tree.sum(zoomed, weights.matched, "total"), zoomed.total);
      const narrowed = zoomed.parent || tree.subject >= 0 ? `, ${inView} of this view` : "";
      const inBase = weights.base?.self.some((amount, node) => amount > 0 && this.found?.[node]);
      matched = overall > 0 || inBase ? `Matched ${weights.shareText(overall)}${narrowed}` : "No match";
    }
    setText("matched", matched);

    const switches = {
      direction: tree.inverted ? "callees" : "callers",
      cpu: choice.cpu,
      weight: choice.byTime ? "time" : "calls",
      comparison: weights.base ? "difference" : "alone",
    };
    for (const [name, value] of Object.entries(switches)) {
      /** @type {HTMLInputElement} */ (element(name).querySelector(`[value=${value}]`)).checked = true;
    }
    document.body.classList.toggle("difference", weights.base !== null);
  }
}
