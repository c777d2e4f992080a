"use strict";
/* exported Calls */

/**
 * @typedef {object} Call One traced call, or several of nearly the same duration in one lane and bin.
 * @property {number} lane
 * @property {number} bin
 * @property {number} traced Its function's place among the trace's.
 * @property {number} duration -1 if it did not return.
 * @property {number} count
 * @property {{node: number, tid: number, offCpu: number} | null} detail Only of the slowest; offCpu is -1 if unknown.
 */

/** The calls of a trace that have a sample, slowest first. */
class Calls {
  /** @param {ProfileData} data */
  constructor({calls = "", call_count: size = 0, bins}) {
    const next = unpacker(calls);
    /** @type {Call[]} */
    this.all = [];
    for (let slot = 0; this.all.length < size;) {
      slot += next();
      const [traced, duration, count] = [next(), next() - 1, next()];
      const detail = count > 0 ? null : {node: next(), tid: next(), offCpu: next() - 1};
      this.all.push({lane: Math.floor(slot / bins), bin: slot % bins, traced, duration, count: count || 1, detail});
    }
    this.all.sort((a, b) => b.duration - a.duration);
  }

  /** @param {View} view */
  within({range, lanes}) {
    const [from, below] = range || [0, Infinity];
    const chosen = new Set(lanes);
    return this.all.filter(({lane, bin}) => bin >= from && bin < below && (chosen.size === 0 || chosen.has(lane)));
  }

  /**
   * The figures of one function for some of its calls, in the bars that its whole histogram has.
   * @param {TracedFunction} whole
   * @param {Call[]} calls Slowest first.
   * @returns {TracedFunction}
   */
  static summarize(whole, calls) {
    /** @param {Call[]} some */
    const countOf = (some) => some.reduce((sum, {count}) => sum + count, 0);
    const timed = calls.filter(({duration}) => duration >= 0);
    const returned = countOf(timed);
    /** @param {number} share In percent. */
    const percentile = (share) => {
      let slower = returned - Math.ceil(returned * share / 100);
      return timed.find(({count}) => (slower -= count) < 0)?.duration ?? null;
    };
    /** @type {TracedFunction["histogram"]} */
    const histogram = whole.histogram.map(([from, below]) => [from, below, 0]);
    let bar = histogram.length - 1;
    for (const {duration, count} of timed) {
      while (bar > 0 && duration < histogram[bar][0]) bar--;
      if (bar >= 0) histogram[bar][2] += count;
    }
    return {...whole, calls: countOf(calls), returned, histogram, p50_ns: percentile(50), p90_ns: percentile(90),
      p99_ns: percentile(99), max_ns: percentile(100)};
  }
}
