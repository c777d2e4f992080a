"use strict";

/** @param {Overview} overview */
function showOverview(overview) {
  const {samples, complete, derived, guessed, lost} = overview;
  /** @param {number} count */
  const samplesText = (count) => countText(count, overview.trace ? "call" : "sample");
  document.title = `${overview.target} · unspool`;
  element("target").textContent = element("target").title = overview.target;
  const seconds = overview.duration_ns / 1e9;
  const duration = seconds < 1 ? `${Math.round(seconds * 1000)} ms` : `${seconds.toFixed(2)} s`;
  const rate = overview.frequency_hz > 0 ? ` at ${overview.frequency_hz} Hz` : "";
  const threshold = overview.trace?.slower_than_ns ? ` slower than ${timeText(overview.trace.slower_than_ns)}` : "";
  element("run").textContent = `${samplesText(samples)}${threshold} in ${duration}${rate}`;

  /** @type {(name: string, value: string, tone: string, explanation: string) => void} */
  const figure = (name, value, tone, explanation) => {
    const group = append(element("figures"), "div", "");
    group.title = explanation;
    append(group, "dt", name);
    append(group, "dd", value, tone);
  };
  if (samples > 0) {
    const reasons = Object.entries(overview.incomplete).map(([reason, count]) => `\n${reason}: ${samplesText(count)}`);
    const doubt = complete >= 0.9 * samples ? "warning" : "bad";
    figure("complete stacks", percent(complete, samples), complete >= 0.99 * samples ? "good" : doubt,
        `Samples whose stack reaches the thread's entry${reasons.join("")}`);
    figure("derived", percent(derived, samples), "", "Samples with a frame derived from code that has no unwind table");
    figure("guessed", percent(guessed, samples), guessed > 0 ? "warning" : "",
        "Samples with a frame guessed by frame pointer");
  }
  if (overview.late > 0) {
    figure("read late", percent(overview.late, samples), "warning",
        "Samples whose outer frames were read from the process shortly after the sample");
  }
  if (overview.missing_caller > 0) {
    figure("caller missing", percent(overview.missing_caller, samples), "bad",
        "Samples whose frame-pointer chain skips a caller, because the frame pointer was not set up");
  }
  figure("lost", lost.toLocaleString("en"), lost > 0 ? "bad" : "", "Samples dropped by the kernel or the recorder");
  for (const note of overview.notes) append(element("notes"), "li", note);
}

/**
 * @param {CallTree} tree
 * @param {number} node
 * @param {MouseEvent} pointer
 */
function showTooltip(tree, node, {clientX, clientY}) {
  const tooltip = element("tooltip");
  const {name, kind, module} = tree.labelOf(node);
  /** @param {number} count */
  const amount = (count) => `${percent(count, tree.total[0])} (${tree.amountText(count)})`;
  tooltip.textContent = "";
  append(tooltip, "p", name, "name");
  append(tooltip, "p", kind === "thread" && node > 0 ? "Threads of this name" : module, "module");
  append(tooltip, "p", `Total ${amount(tree.total[node])} · Self ${amount(tree.self[node])}`);
  if (tree.derived[node] > 0) {
    append(tooltip, "p", `Derived from code in ${countText(tree.derived[node], tree.noun)}`);
  }
  if (tree.guessed[node] > 0) {
    append(tooltip, "p", `Guessed by frame pointer in ${countText(tree.guessed[node], tree.noun)}`, "warning");
  }
  if (tree.incomplete[node]) append(tooltip, "p", "The outer callers of these stacks are missing", "bad");

  tooltip.hidden = false;
  const {offsetWidth: width, offsetHeight: height} = tooltip;
  const left = Math.max(8, Math.min(clientX + 14, innerWidth - width - 8));
  const top = clientY + height + 26 < innerHeight ? clientY + 18 : Math.max(8, clientY - height - 12);
  tooltip.style.transform = `translate(${left}px, ${top}px)`;
}

/**
 * Plain text matches anywhere in a name, in either case. Throws SyntaxError for a bad /regular expression/.
 * @param {string} query
 * @returns {(name: string) => boolean}
 */
function parseQuery(query) {
  const slashed = /^\/(.+)\/(i?)$/.exec(query);
  if (!slashed) return (name) => name.toLowerCase().includes(query.toLowerCase());
  const pattern = new RegExp(slashed[1], slashed[2]);
  return (name) => pattern.test(name);
}

/** Connects the pointer, the keyboard and the toolbar to the graph. */
class Controls {
  /** @param {FlameGraph} graph */
  constructor(graph) {
    this.graph = graph;
    this.query = /** @type {HTMLInputElement} */ (element("search"));
    this.reset = /** @type {HTMLButtonElement} */ (element("reset"));
  }

  listen() {
    const {canvas, scroller} = this.graph;
    canvas.addEventListener("mousemove", (event) => this.hover(event));
    canvas.addEventListener("mouseleave", () => this.hover(null));
    canvas.addEventListener("click", (event) => this.zoom(this.graph.nodeAt(event)));
    scroller.addEventListener("scroll", () => {
      this.hover(null);
      this.graph.draw();
    });
    this.query.addEventListener("input", () => this.search());
    this.reset.addEventListener("click", () => this.zoom(0));
    element("weight").addEventListener("change", (event) => {
      this.graph.tree.weigh(/** @type {HTMLInputElement} */ (event.target).value === "time");
      this.zoom(this.graph.tree.total[this.graph.focus] > 0 ? this.graph.focus : 0);
    });
    addEventListener("keydown", (event) => this.press(event));
    new ResizeObserver(() => this.graph.refit()).observe(scroller);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => this.graph.refit());
    this.watchDensity();
  }

  watchDensity() {
    matchMedia(`(resolution: ${devicePixelRatio}dppx)`).addEventListener("change", () => {
      this.graph.refit();
      this.watchDensity();
    }, {once: true});
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    const typing = event.target === this.query;
    if (event.key === "f" ? event.ctrlKey || event.metaKey : event.key === "/" && !typing) {
      event.preventDefault();
      this.query.focus();
      this.query.select();
    } else if (event.key === "Escape" && this.query.value !== "") {
      this.query.value = "";
      this.search();
    } else if (event.key === "Escape") {
      this.zoom(0);
    }
  }

  /** @param {MouseEvent | null} pointer */
  hover(pointer) {
    const node = pointer ? this.graph.nodeAt(pointer) : -1;
    element("tooltip").hidden = element("outline").hidden = node < 0;
    this.graph.canvas.style.cursor = node < 0 ? "" : "pointer";
    if (!pointer || node < 0) return;
    showTooltip(this.graph.tree, node, pointer);
    for (const [side, pixels] of Object.entries(this.graph.boxOf(node))) {
      element("outline").style.setProperty(side, `${pixels}px`);
    }
  }

  /** @param {number} node */
  zoom(node) {
    if (node < 0) return;
    const {total} = this.graph.tree;
    this.hover(null);
    this.graph.zoom(node);
    this.reset.disabled = node === 0;
    element("zoomed").textContent =
        node === 0 ? "" : `Showing ${percent(total[node], total[0])} (${this.graph.tree.amountText(total[node])})`;
    if (this.graph.matches) this.showMatchedShare(this.graph.matches);
  }

  /** @param {SlowCall} call */
  showCall({thread, stack}) {
    this.zoom(this.graph.tree.find([thread, ...[...stack].reverse()]));
  }

  search() {
    this.graph.matches = null;
    element("matched").textContent = "";
    try {
      if (this.query.value !== "") this.graph.matches = this.graph.tree.match(parseQuery(this.query.value));
    } catch (error) {
      element("matched").textContent = /** @type {SyntaxError} */ (error).message;
    }
    if (this.graph.matches) this.showMatchedShare(this.graph.matches);
    this.graph.draw();
  }

  /** @param {boolean[]} matches */
  showMatchedShare(matches) {
    const {tree, focus} = this.graph;
    const overall = tree.samplesMatching(matches, 0);
    let text = `Matched ${percent(overall, tree.total[0])} (${tree.amountText(overall)})`;
    if (focus > 0) text += `, ${percent(tree.samplesMatching(matches, focus), tree.total[focus])} of this view`;
    element("matched").textContent = overall > 0 ? text : "No match";
  }
}

function main() {
  /** @type {ProfileData} */
  const data = JSON.parse(element("profile").textContent || "");
  showOverview(data.overview);
  const {samples, trace} = data.overview;
  const canvas = /** @type {HTMLCanvasElement} */ (element("graph"));
  const graph = samples > 0 ? new FlameGraph(new CallTree(data), canvas, element("extent"), element("scroller")) : null;
  const controls = graph && new Controls(graph);
  if (trace) {
    element("empty").textContent = trace.slower_than_ns > 0 ? "No call was that slow." : "There were no calls.";
    element("weight").hidden = trace.slowest.length === 0;
    new TracePanel(trace, (call) => controls?.showCall(call)).show();
  }
  element("empty").hidden = samples > 0;
  element("extent").hidden = samples === 0;
  graph?.refit();
  controls?.listen();
}

main();
