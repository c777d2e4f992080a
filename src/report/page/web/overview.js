"use strict";
/* exported showOverview */

/**
 * @typedef {object} TracedFunction
 * @property {string} name
 * @property {number} calls
 * @property {number} returned
 * @property {number} total_ns
 * @property {number | null} p50_ns
 * @property {number | null} p90_ns
 * @property {number | null} p99_ns
 * @property {number | null} max_ns
 * @property {[number, number, number][]} histogram From and below which time, and how many calls.
 */

/** @typedef {[number, number, number, number]} MemoryLevel Until when, and bytes: blocks, mappings, resident. */
/** @typedef {Record<string, number>} Blame Samples by the path of a module. */
/** @typedef {{slower_than_ns: number, overhead_ns: number, functions: TracedFunction[]}} Trace */

/**
 * @typedef {object} Overview The output of `unspool report --format json`.
 * @property {string} target
 * @property {number} duration_ns
 * @property {number} frequency_hz
 * @property {string} event
 * @property {number} samples
 * @property {number} complete
 * @property {Record<string, number>} incomplete
 * @property {number} [unread]
 * @property {number} derived
 * @property {number} guessed
 * @property {number} late
 * @property {number} missing_caller
 * @property {number} lost
 * @property {{incomplete: Record<string, Blame>, derived: Blame, guessed: Blame, missing_caller: Blame}} blame
 * @property {string[]} notes
 * @property {MemoryLevel[]} [memory]
 * @property {CoverageData} [coverage]
 * @property {"amounts" | "shares" | "rates"} [comparison] At first. For rates, the base has been scaled to this profile.
 * @property {Overview} [base]
 * @property {Trace} [trace]
 */

/** @param {ProfileData} data */
function showOverview({overview, calls}) {
  const trace = calls === undefined ? undefined : overview.trace;
  const {samples, complete, derived, guessed, lost, blame, base} = overview;
  /** @param {number} count */
  const samplesText = (count) => countText(count, trace ? "call" : "sample");
  document.title = `${overview.target} · unspool`;
  element("target").textContent = element("target").title = overview.target;
  const duration = clockText(overview.duration_ns, overview.duration_ns / 100);
  const rate = overview.frequency_hz > 0 ? ` at ${overview.frequency_hz} Hz` : "";
  const event = overview.event && !trace ? ` (${overview.event})` : "";
  const threshold = trace?.slower_than_ns ? ` slower than ${timeText(trace.slower_than_ns)}` : "";
  element("run").textContent = `${samplesText(samples)}${threshold} in ${duration}${rate}${event}`;
  document.body.classList.toggle("empty", samples === 0);
  element("empty").hidden = samples > 0;
  if (trace) setText("empty", trace.slower_than_ns > 0 ? "No call was that slow." : "There were no calls.");

  /** @type {(name: string, value: string, tone: string, explanation: string) => void} */
  const figure = (name, value, tone, explanation) => {
    const group = append(element("figures"), "div", "");
    group.title = explanation;
    append(group, "dt", name);
    append(group, "dd", value, tone);
  };
  /** @param {Blame} modules */
  const blamed = (modules) =>
    Object.entries(modules).map(([path, count]) => `\n  ${path}: ${samplesText(count)}`).join("");
  if (samples > 0) {
    const reasons = Object.entries(overview.incomplete).map(([reason, count]) =>
      `\n${reason}: ${samplesText(count)}${blamed(blame.incomplete[reason])}`);
    const doubt = complete >= 0.9 * samples ? "warning" : "bad";
    figure("complete stacks", percent(complete, samples), complete >= 0.99 * samples ? "good" : doubt,
        `Samples whose stack reaches the thread's entry${reasons.join("")}`);
    figure("derived", percent(derived, samples), "",
        `Samples with a frame derived from code that has no unwind table${blamed(blame.derived)}`);
    figure("guessed", percent(guessed, samples), guessed > 0 ? "warning" : "",
        `Samples with a frame guessed by frame pointer${blamed(blame.guessed)}`);
  }
  if (overview.unread) {
    figure("unread", percent(overview.unread, samples), "bad",
        "Samples that are not complete because frames of a runtime could not be read");
  }
  if (overview.late > 0) {
    figure("read late", percent(overview.late, samples), "warning",
        "Samples whose outer frames were read from the process shortly after the sample");
  }
  if (overview.missing_caller > 0) {
    figure("caller missing", percent(overview.missing_caller, samples), "bad",
        `Samples taken before the frame pointer was set up, whose chain skips a caller${blamed(blame.missing_caller)}`);
  }
  figure("lost", lost.toLocaleString("en"), lost > 0 ? "bad" : "", "Samples dropped by the kernel or the recorder");
  for (const note of overview.notes) append(element("notes"), "li", note);
  if (!base) return;
  const trust = `${percent(base.complete, base.samples)} complete, ${percent(base.guessed, base.samples)} guessed`;
  setText("base", `against ${base.target} (${samplesText(base.samples)}, ${trust})`);
  for (const note of base.notes) append(element("notes"), "li", `Base: ${note}`);
}
