"use strict";
/* exported TracePanel */

const SLOWEST_LISTED = 20;

/** The times of a trace's calls in the chosen time and threads, beside the flame graph. */
class TracePanel {
  /**
   * @param {ProfileData} data
   * @param {Paths} paths
   * @param {Go} go
   */
  constructor(data, paths, go) {
    this.trace = data.overview.trace || {slower_than_ns: 0, overhead_ns: 0, functions: []};
    this.calls = new Calls(data);
    this.paths = paths;
    this.go = go;
    this.chooser = /** @type {HTMLSelectElement} */ (element("traced"));
    this.functions = [...this.trace.functions].sort((a, b) => b.total_ns - a.total_ns || b.calls - a.calls);

    element("calls").hidden = false;
    for (const {name} of this.functions) this.chooser.add(new Option(name, name));
    this.chooser.disabled = this.functions.length < 2;
    this.chooser.addEventListener("change", () => {
      go({traced: this.chooser.selectedIndex > 0 ? this.chooser.value : ""});
    });
    setText("overhead", `The probes add about ${timeText(this.trace.overhead_ns)} to a call.`);
  }

  /** @param {View} view */
  show(view) {
    const {functions, slower_than_ns: threshold} = this.trace;
    const calls = this.calls.within(view);
    const isNarrowed = view.range !== null || view.lanes.length > 0;
    this.chooser.selectedIndex = Math.max(0, this.functions.findIndex(({name}) => name === view.traced));
    const whole = this.functions[this.chooser.selectedIndex];
    if (!whole) return;
    const id = functions.indexOf(whole);
    this.showFunction(isNarrowed ? Calls.summarize(whole, calls.filter(({traced}) => traced === id)) : whole);
    const only = threshold > 0 ? ` Only those slower than ${timeText(threshold)} have a time and a thread.` : "";
    setText("narrowed", isNarrowed ? `The calls in the selection.${only}` : "");
    this.listSlowest(calls);
  }

  /** @param {TracedFunction} traced */
  showFunction(traced) {
    const figures = element("latency");
    figures.textContent = "";
    /** @type {(name: string, value: string) => void} */
    const figure = (name, value) => {
      const group = append(figures, "div", "");
      append(group, "dt", name);
      append(group, "dd", value);
    };
    figure("calls", traced.calls.toLocaleString("en"));
    figure("not returned", (traced.calls - traced.returned).toLocaleString("en"));
    const times = {max: traced.max_ns, p50: traced.p50_ns, p90: traced.p90_ns, p99: traced.p99_ns};
    for (const [name, time] of Object.entries(times)) figure(name, time === null ? "–" : timeText(time));
    this.drawHistogram(traced.histogram);
  }

  /**
   * Both axes are logarithmic, so that one slow call shows beside a million quick ones.
   * @param {TracedFunction["histogram"]} bars
   */
  drawHistogram(bars) {
    const histogram = element("histogram");
    const axis = element("axis");
    histogram.textContent = axis.textContent = "";
    const tallest = Math.log1p(Math.max(1, ...bars.map(([, , calls]) => calls)));
    for (const [from, below, calls] of bars) {
      const column = append(histogram, "li", "", below > this.trace.slower_than_ns ? "" : "stackless");
      column.title = `${timeText(from)} to ${timeText(below)}: ${countText(calls, "call")}`;
      append(column, "div", "").style.height = `${100 * Math.log1p(calls) / tallest}%`;
    }
    if (bars.length === 0) return;
    const middle = bars.length > 2 ? [bars[bars.length >> 1][0]] : [];
    for (const time of [bars[0][0], ...middle, bars[bars.length - 1][1]]) append(axis, "span", timeText(time));
  }

  /** @param {Call[]} calls Slowest first. */
  listSlowest(calls) {
    const list = element("slowest");
    list.textContent = "";
    for (const {duration, detail} of calls) {
      if (duration < 0 || list.children.length === SLOWEST_LISTED) break;
      if (!detail) continue;
      const path = this.paths.pathTo(detail.node);
      const stack = path.map((label) => this.paths.labels[label]).filter(isFunction).map(({name}) => name).reverse();
      const button = append(append(list, "li", ""), "button", "");
      append(button, "b", timeText(duration));
      const waited = detail.offCpu < 0 ? "" : `${timeText(detail.offCpu)} off the CPU · `;
      append(button, "span", `${waited}thread ${detail.tid}`);
      append(button, "code", stack.slice(0, 4).join(" ← "));
      button.title = stack.join("\n");
      button.addEventListener("click", () => this.go({direction: "callers", focus: -1, zoom: path, annotated: -1}));
    }
  }
}
