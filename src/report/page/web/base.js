"use strict";
/* exported Base */

/** A smaller change, in standard errors of sampling, is noise. */
const LEAST_SIGNIFICANT_CHANGE = 3;

/** The profile to compare with: what each node weighs in it, and how the chosen samples differ from that. */
class Base extends Measure {
  /**
   * @param {BaseData} data
   * @param {Weights} weights
   * @param {boolean} hasRates Whether its amounts have been scaled to the profile's host time.
   */
  constructor(data, weights, hasRates) {
    super(weights.paths);
    this.weights = weights;
    this.scale = data.scale;
    this.hasRates = hasRates;
    /** What they are scaled by again, to the host time of the chosen range. */
    this.part = 1;
    this.isSameEvent = data.is_same_event;
    const next = unpacker(data.cells);
    /** For each name of a thread: its label, and pairs of a node and an amount. */
    this.threads = data.threads.map((name) => {
      const cells = new Float64Array(2 * next());
      for (let i = 0; i < cells.length; i += 2) {
        cells[i] = next();
        cells[i + 1] = next() * data.scale.step;
      }
      return {name, cells};
    });
    /** The part that a search has found. */
    this.matched = new Measure(weights.paths);
    this.comparesShares = false;
    /** Why the amounts of the chosen samples cannot be compared, or "". */
    this.obstacle = "";
  }

  /**
   * The base has times and threads of its own, so only the names of the chosen threads narrow it.
   * @param {View} view
   */
  update(view) {
    const {self, weights} = this;
    const names = new Set(view.lanes.flatMap((lane) => weights.cells.lanes[lane].names));
    const part = this.part = this.hasRates && weights.coverage ? weights.coverage.shareOf(view.range) : 1;
    self.fill(0);
    for (const {name, cells} of this.threads) {
      if (names.size > 0 && !names.has(name)) continue;
      for (let i = 0; i < cells.length; i += 2) self[cells[i]] += cells[i + 1] * part;
    }
    weights.keepCpuState(self);
    this.addUp();
    this.obstacle = this.findObstacle(view, names);
    this.comparesShares = view.comparison === "shares" || this.obstacle !== "";
  }

  /**
   * A part of this profile would seem to have shrunk beside the whole of the base.
   * @param {View} view
   * @param {Set<number>} names Of the chosen threads.
   */
  findObstacle({range, lanes: chosen}, names) {
    const {lanes} = this.weights.cells;
    if (!this.isSameEvent) return "the base is of another event";
    if (range && !this.hasRates) return "a range of time narrows only this profile";
    const isPartial = lanes.some((lane, id) => !chosen.includes(id) && lane.names.some((name) => names.has(name)));
    return isPartial ? "the base keeps every thread of a chosen name" : "";
  }

  /** What an amount of the base is multiplied by, to be compared. */
  factor() {
    return this.comparesShares ? (this.weights.chosen.total[0] || 1) / (this.total[0] || 1) : 1;
  }

  /**
   * In the event's unit, or as a difference of two shares from 0 to 1.
   * @type {(amount: number, before: number) => number}
   */
  change(amount, before) {
    // Scaling leaves fractions of the unit, which are no change.
    if (!this.comparesShares) return Math.round(amount - before);
    return amount / (this.weights.chosen.total[0] || 1) - before / (this.total[0] || 1);
  }

  /**
   * The number of samples in an amount is taken to be Poisson, and that in a share binomial. Each amount is also tried
   * with the other side's samples: a short range may well have none of a function that a long one has often.
   * @type {(amount: number, before: number) => boolean}
   */
  isSignificant(amount, before) {
    const [all, allBefore] = this.comparesShares ? [this.weights.chosen.total[0] || 1, this.total[0] || 1] : [1, 1];
    const [now, then] = [amount / all, before / allBefore].map(part => this.comparesShares ? part * (1 - part) : part);
    const own = this.weights.scale.variance / all;
    const other = this.scale.variance * this.part / allBefore;
    const variance = Math.max(now * own + then * other, then * own + now * other);
    const change = this.change(amount, before);
    return change !== 0 && change ** 2 >= LEAST_SIGNIFICANT_CHANGE ** 2 * variance;
  }

  /**
   * The change, and a word or a number that qualifies it.
   * @type {(amount: number, before: number, brief?: boolean) => [string, string]}
   */
  changeTexts(amount, before, brief = false) {
    const change = this.change(amount, before);
    if (change === 0) return ["0", "same"];
    const size = this.comparesShares ? `${Math.abs(100 * change).toFixed(1)}${brief ? " pt" : " points"}` :
        this.weights.amountText(Math.abs(change), brief);
    const sign = change > 0 ? "+" : "−";
    if (!this.isSignificant(amount, before)) return [sign + size, brief ? "noise" : "within sampling noise"];
    if (before === 0 || amount === 0) return [sign + size, before === 0 ? "new" : "gone"];
    const ratio = amount / (before * this.factor());
    return [sign + size, ratio >= 2 ? `×${Number(ratio.toPrecision(3))}` : sign + percent(Math.abs(ratio - 1), 1)];
  }

  /** @type {(amount: number, before: number) => string} */
  changeText(amount, before) {
    const [change, remark] = this.changeTexts(amount, before);
    return change === "0" ? "no change" : `${change} (${remark})`;
  }

  /** @param {number} before */
  shareText(before) {
    return `${percent(before, this.total[0])} (${amountText(before, this.scale)}${this.hasRates ? ", scaled" : ""})`;
  }
}
