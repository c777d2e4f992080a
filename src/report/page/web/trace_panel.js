"use strict";
/* exported TracePanel */

/** The times of a trace's calls, beside the flame graph. */
class TracePanel {
  /**
   * @param {Trace} trace
   * @param {(call: SlowCall) => void} showCall
   */
  constructor(trace, showCall) {
    this.trace = trace;
    this.showCall = showCall;
    this.choice = /** @type {HTMLSelectElement} */ (element("traced"));
    this.functions = [...trace.functions].sort((a, b) => b.total_ns - a.total_ns || b.calls - a.calls);
  }

  show() {
    element("calls").hidden = false;
    for (const {name} of this.functions) append(this.choice, "option", name);
    this.choice.disabled = this.functions.length < 2;
    this.choice.addEventListener("change", () => this.showFunction());
    this.showFunction();
    element("overhead").textContent = `The probes add about ${timeText(this.trace.overhead_ns)} to a call.`;
    this.listSlowest();
  }

  showFunction() {
    const traced = this.functions[this.choice.selectedIndex];
    const figures = element("latency");
    figures.textContent = "";
    if (!traced) return;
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
    const tallest = Math.log1p(Math.max(...bars.map(([, , calls]) => calls)));
    for (const [from, below, calls] of bars) {
      const column = append(histogram, "li", "", below > this.trace.slower_than_ns ? "" : "stackless");
      column.title = `${timeText(from)} to ${timeText(below)}: ${countText(calls, "call")}`;
      append(column, "div", "").style.height = `${100 * Math.log1p(calls) / tallest}%`;
    }
    if (bars.length === 0) return;
    const middle = bars.length > 2 ? [bars[bars.length >> 1][0]] : [];
    for (const time of [bars[0][0], ...middle, bars[bars.length - 1][1]]) append(axis, "span", timeText(time));
  }

  listSlowest() {
    for (const call of this.trace.slowest) {
      const button = append(append(element("slowest"), "li", ""), "button", "");
      append(button, "b", timeText(call.duration_ns));
      const waited = call.off_cpu_ns === null ? "" : `${timeText(call.off_cpu_ns)} off the CPU · `;
      append(button, "span", `${waited}thread ${call.tid}`);
      append(button, "code", call.stack.slice(0, 4).join(" ← "));
      button.title = call.stack.join("\n");
      button.addEventListener("click", () => this.showCall(call));
    }
  }
}
