"use strict";
/* exported Timeline */

const LANE_HEIGHT = 18;
const NARROWEST_COLUMN = 2;
const ROOM_FOR_A_TICK = 90;

/** Draws what each thread did when: on the CPU, off it, and in what a search has found. */
class Timeline {
  /**
   * @param {Weights} weights
   * @param {Palette} palette
   */
  constructor(weights, palette) {
    this.weights = weights;
    this.cells = weights.cells;
    this.palette = palette;
    this.summary = /** @type {HTMLCanvasElement} */ (element("summary"));
    this.canvas = /** @type {HTMLCanvasElement} */ (element("activity"));
    this.scroller = element("lanes");
    /** These three are by slot. */
    this.running = this.waiting = this.matched = new Float64Array(0);
    this.measure(null);

    const {lanes, bins} = this.cells;
    const sums = lanes.map((_, lane) => this.running.subarray(lane * bins, (lane + 1) * bins).reduce((a, b) => a + b));
    const all = sums.reduce((a, b) => a + b);
    /** The lanes from the top. */
    this.order = [...lanes.keys()].sort((a, b) => sums[b] - sums[a] || a - b);
    this.buttons = this.order.map((lane) => this.addButton(lanes[lane], percent(sums[lane], all)));
    setText("all-threads", this.threadsText(this.order));
    this.scroller.addEventListener("scroll", () => this.draw());
  }

  /**
   * @param {Lane} lane
   * @param {string} share
   */
  addButton({label, threads, pid, tid}, share) {
    const name = label < 0 ? "others" : this.weights.paths.labels[label].name;
    const button = append(element("threads"), "button", "");
    append(button, "b", name);
    append(button, "span", threads > 1 ? `×${threads}` : `${tid || ""}`);
    append(button, "span", share, "share");
    button.title = `${name}: ${threads > 1 ? countText(threads, "thread") : `thread ${tid} of process ${pid}`}`;
    button.tabIndex = -1;
    return button;
  }

  /**
   * A thread that was renamed has a lane for each name.
   * @param {Iterable<number>} lanes
   */
  threadsText(lanes) {
    const all = [...lanes].map((lane) => this.cells.lanes[lane]);
    const distinct = new Map(all.map(({pid, tid, threads}, index) => [threads > 1 || !tid ? index : `${pid} ${tid}`,
      threads]));
    return countText([...distinct.values()].reduce((a, b) => a + b, 0), "thread");
  }

  /** @param {Uint8Array | null} found By node. */
  measure(found) {
    const {cells, weights: {paths: {waiting}, choice: {cpu, byTime}}} = this;
    const none = new Float64Array(cells.first.length - 1);
    this.running = cpu === "off" ? none : cells.activity(waiting.map((waits) => 1 - waits), byTime);
    this.waiting = cpu === "on" || !this.weights.waiting ? none : cells.activity(waiting, byTime);
    this.measureMatches(found);
  }

  /** @param {Uint8Array | null} found By node. */
  measureMatches(found) {
    const {cells, weights: {paths: {waiting}, choice: {cpu, byTime}}} = this;
    const wanted = cpu === "off" ? 1 : 0;
    const shown = found && this.weights.waiting ? found.map((hit, node) => waiting[node] === wanted ? hit : 0) : found;
    this.matched = shown ? cells.activity(shown, byTime) : new Float64Array(cells.first.length - 1);
  }

  refit() {
    const width = element("tracks").clientWidth;
    fitCanvas(this.summary, width, element("all-threads").offsetHeight);
    fitCanvas(this.canvas, width, this.scroller.clientHeight);
    element("axis-of-time").style.width = element("brush").style.width = `${width}px`;
    this.drawAxis(width);
    this.draw();
  }

  /** @param {number} width */
  drawAxis(width) {
    const axis = element("axis-of-time");
    axis.textContent = "";
    if (width === 0) return;
    const length = this.cells.bins * this.cells.binTime;
    const least = length * ROOM_FOR_A_TICK / width;
    const power = 10 ** Math.floor(Math.log10(least));
    const minutes = [0.25, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 360, 720, 1440].map((count) => count * 60e9);
    const steps = [...least > 10e9 ? minutes : [], power, 2 * power, 5 * power, 10 * power];
    const step = steps.find((candidate) => candidate >= least) || least;
    for (let time = 0; time < length - least * 0.6; time += step) {
      append(axis, "span", clockText(time, step)).style.left = `${100 * time / length}%`;
    }
  }

  draw() {
    const {cells: {bins, lanes}, weights: {choice}, scroller: {scrollTop, clientHeight}} = this;
    if (this.canvas.width === 0) return;
    /** @param {number} lane */
    const isChosen = (lane) => choice.lanes.size === 0 || choice.lanes.has(lane);
    const chosen = [...lanes.keys()].filter(isChosen);
    const none = new Float64Array(bins);
    /** @type {(slots: Float64Array, some: number[]) => Float64Array} */
    const sum = (slots, some) => {
      const sums = new Float64Array(bins);
      for (const lane of some) for (let bin = 0; bin < bins; bin++) sums[bin] += slots[lane * bins + bin];
      return sums;
    };
    const [summary, context] = [this.summary, this.canvas].map((canvas) => {
      const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
      pen.clearRect(0, 0, canvas.width, canvas.height);
      return pen;
    });
    // Idle threads would swamp the work in a sum of both.
    const waits = choice.cpu === "off" ? sum(this.waiting, chosen) : none;
    const room = this.summary.height / devicePixelRatio;
    this.drawTrack(summary, [sum(this.running, chosen), waits, sum(this.matched, chosen)], 0, room);

    const below = Math.min(lanes.length, Math.ceil((scrollTop + clientHeight) / LANE_HEIGHT));
    for (let row = Math.max(0, Math.floor(scrollTop / LANE_HEIGHT)); row < below; row++) {
      const lane = this.order[row];
      context.globalAlpha = isChosen(lane) ? 1 : 0.3;
      const series = [this.running, this.waiting, this.matched].map((slots) => sum(slots, [lane]));
      this.drawTrack(context, series, row * LANE_HEIGHT - scrollTop, LANE_HEIGHT);
    }
  }

  /**
   * A track is as high as a busy thread, or as its own peak if that is higher than jitter explains.
   * @param {CanvasRenderingContext2D} context
   * @param {Float64Array[]} series By bin: running, waiting and matched.
   * @param {number} top
   * @param {number} height
   */
  drawTrack(context, series, top, height) {
    const {cells: {bins}, palette: {scheme}} = this;
    const {width} = context.canvas;
    const step = Math.ceil(NARROWEST_COLUMN * devicePixelRatio * bins / width);
    const [running, waiting, matched] = series.map((values) => {
      const means = new Float64Array(Math.ceil(bins / step));
      values.forEach((value, bin) => means[Math.floor(bin / step)] += value / Math.min(step, bins - bin + bin % step));
      return means;
    });
    const both = running.map((value, column) => value + waiting[column]);
    const line = Math.max(1, Math.floor(devicePixelRatio));
    const floor = Math.round((top + height) * devicePixelRatio) - line;
    const full = (height - 4) * devicePixelRatio;
    const peak = Math.max(...running, ...waiting);
    const scale = full / (peak < 1.6 * this.cells.busy ? this.cells.busy : peak);
    context.fillStyle = scheme.rule;
    context.fillRect(0, floor, width, line);
    /** @type {[Float64Array, string][]} */
    const layers = [[both, scheme.waiting], [running, scheme.running], [matched, scheme.match]];
    for (const [values, colour] of layers) {
      context.fillStyle = colour;
      values.forEach((value, column) => {
        if (value === 0 || (values === both && waiting[column] === 0)) return;
        const left = Math.round(column * step * width / bins);
        const tall = Math.max(line, Math.round(Math.min(full, value * scale)));
        context.fillRect(left, floor - tall, Math.round((column + 1) * step * width / bins) - left, tall);
      });
    }
  }
}
