"use strict";
/* exported Explorer */

const SYSTEM_IS_DARK = matchMedia("(prefers-color-scheme: dark)");
const TABLE_PAUSE_MS = 120;
/** With more nodes, adding up a zoomed box's functions takes longer than drawing it. */
const MANY_NODES = 200000;

/** Shows views of one event. It keeps the graph, the table, the timeline and the panels in step. */
class Explorer {
  /**
   * @param {ProfileData} data
   * @param {Go} go
   */
  constructor(data, go) {
    this.view = plainView(data);
    this.paths = new Paths(data);
    this.weights = new Weights(data, this.paths, this.view);
    this.palette = new Palette(this.weights);
    this.tree = new CallTree(this.weights);
    this.graph = new FlameGraph(this.tree, this.palette);
    this.lines = new LinesPanel(data, this.paths);
    this.cursor = new GraphCursor(this.graph, this.lines, go);
    this.table = new FunctionTable(this.tree, this.palette, this.lines, go);
    this.timeline = new Timeline(this.weights, this.palette, data.overview);
    this.brush = new TimelineBrush(this.timeline, go, (range) => this.show({...this.view, range}, true));
    this.trace = data.calls === undefined ? null : new TracePanel(data, this.paths, go);
    this.search = new Search("", this.paths);
    this.toolbar = new Toolbar(data, this);
    this.hasRoomForTable = innerWidth >= (this.trace ? 1500 : 900);
    /** @type {Uint8Array | null} By node: whether its stack has a match. */
    this.found = null;
    this.isFitted = false;
    this.tableTimer = this.tableFrame = 0;
  }

  /** Its elements are about to be replaced. */
  close() {
    this.cancelTable();
    clearTimeout(this.graph.deferred);
  }

  /**
   * Does only the work that the difference from the last view needs. During a drag the table waits for a pause, and
   * after a zoom in a large profile until the graph is on the screen.
   * @param {View} view
   */
  show(view, dragging = false) {
    const {view: old, weights, tree, graph, table, timeline} = this;
    /** @param {(keyof View)[]} keys */
    const changed = (...keys) => keys.some((key) => `${old[key]}` !== `${view[key]}`);
    const remeasured = changed("cpu", "weight");
    const reweighed = remeasured || changed("range", "lanes", "comparison");
    const reshaped = changed("direction", "focus");
    const rematched = changed("search", "highlight");
    const refitted = !this.isFitted || changed("timeline", "table", "scheme");
    this.view = weights.view = view;

    if (reweighed) weights.update();
    if (rematched) this.match();
    if (this.found && (reweighed || rematched)) weights.match(this.found);
    if (remeasured) timeline.measure();
    if (remeasured || rematched) timeline.measureMatches(this.found);
    if (reweighed || reshaped) tree.rebuild(view.direction === "callees", view.focus);
    const zoomed = tree.follow(view.zoom);
    const isOnlyZoomed = zoomed !== graph.zoomed && !reweighed && !reshaped && !refitted;

    this.toolbar.show(zoomed);
    if (changed("annotated")) {
      this.cursor.hide();
      this.lines.show(view.annotated);
    }
    if (reweighed || refitted) {
      timeline.showChoice();
      this.brush.showRange();
    }
    if (refitted || changed("range", "lanes", "traced")) this.trace?.show(view);
    if (refitted) this.fit();
    if (refitted || zoomed !== graph.zoomed) {
      this.cursor.hide();
      graph.zoom(zoomed);
    }
    if (rematched || reshaped) graph.revealMatch();
    if (rematched) timeline.revealMatch();
    graph.draw();
    if (refitted || reweighed || rematched) timeline.draw();

    if (reweighed) table.forget();
    const list = () => table.show(view, zoomed, this.search.matches);
    this.cancelTable();
    if (dragging) {
      this.tableTimer = setTimeout(list, TABLE_PAUSE_MS);
    } else if (isOnlyZoomed && this.paths.count > MANY_NODES) {
      this.tableFrame = requestAnimationFrame(() => this.tableTimer = setTimeout(list));
    } else {
      list();
    }
  }

  cancelTable() {
    cancelAnimationFrame(this.tableFrame);
    clearTimeout(this.tableTimer);
  }

  /** A picked row is highlighted in place of what the search has found. */
  match() {
    const {view: {search, highlight}, paths, graph} = this;
    if (search !== this.search.query) this.search = new Search(search, paths);
    graph.matches = highlight < 0 ? this.search.matches : paths.match((_, id) => id === highlight);
    this.found = graph.matches && paths.below(graph.matches);
  }

  /** That of the picked row, or else of the zoomed box. */
  chosenLabel() {
    return this.view.highlight >= 0 ? this.view.highlight : this.tree.follow(this.view.zoom).label;
  }

  isDark() {
    return this.view.scheme === "system" ? SYSTEM_IS_DARK.matches : this.view.scheme === "dark";
  }

  /** @param {"timeline" | "table"} panel */
  isShown(panel) {
    return this.view[panel] === "auto" ? this.hasRoomForTable : this.view[panel] === "shown";
  }

  /** Adapts to the window's size, pixel density and colour scheme. */
  fit() {
    document.documentElement.classList.toggle("dark", this.isDark());
    this.palette.refresh();
    this.timeline.fit();
    this.graph.fit();
    this.isFitted = true;
  }

  refit() {
    this.fit();
    this.cursor.hide();
    this.timeline.draw();
    this.graph.layOut();
    this.graph.draw();
    this.table.draw();
  }
}
