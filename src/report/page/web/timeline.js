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
   * @param {Overview} overview
   */
  constructor(weights, palette, overview) {
    this.weights = weights;
    this.cells = weights.cells;
    this.palette = palette;
    this.summary = /** @type {HTMLCanvasElement} */ (element("summary"));
    this.canvas = /** @type {HTMLCanvasElement} */ (element("activity"));
    this.scroller = element("lanes");
    this.memory = new MemoryChart(overview, this.cells, palette);
    this.labels = weights.coverage && new LoadLabels(weights.coverage, [this.summary, this.canvas]);
    /** What a lane stands for. */
    this.noun = weights.coverage ? "executable" : "thread";
    this.none = new Float64Array(this.cells.first.length - 1);
    /** These four are by slot. */
    this.running = this.waiting = this.matchedRunning = this.matchedWaiting = this.none;
    this.measure();

    const {lanes, bins} = this.cells;
    const sums = this.addUpLanes([this.running], [0, bins]);
    this.hasOnlyWaits = sums.every((sum) => sum === 0);
    /** The lanes from the top. */
    this.order = [...lanes.keys()].sort((a, b) => sums[b] - sums[a] || a - b);
    this.buttons = this.order.map((lane) => this.addButton(lanes[lane]));
    setText("thread-count", this.threadsText(this.order));
    this.scroller.addEventListener("scroll", () => this.draw());
  }

  /** @param {Lane} lane */
  addButton({names, threads, pid, tid, command}) {
    const name = names.length > 1 ? "others" : this.weights.paths.labels[names[0]].name;
    const button = append(element("threads"), "button", "");
    append(button, "b", name);
    append(button, "span", threads > 1 ? `×${threads}` : `${tid || ""}`, "id");
    append(button, "span", "", "amount");
    append(button, "span", "", "share");
    const which = threads > 1 || this.labels ? countText(threads, this.noun) : `thread ${tid} of process ${pid}`;
    button.title = `${name}: ${which}\n${command}`.trim();
    button.tabIndex = -1;
    return button;
  }

  /** @type {(series: Float64Array[], range: [number, number]) => number[]} */
  addUpLanes(series, [from, below]) {
    const {lanes, bins} = this.cells;
    return lanes.map((_, lane) => {
      let sum = 0;
      for (const slots of series) for (let bin = from; bin < below; bin++) sum += slots[lane * bins + bin];
      return sum;
    });
  }

  /** Marks the chosen threads. Beside each is what it has of the chosen time and CPU state, as the graph weighs it. */
  showChoice() {
    const {weights, weights: {view}} = this;
    const series = weights.byTime ? [weights.ownTimes()] : [this.running, this.waiting];
    const sums = this.addUpLanes(series, view.range || [0, this.cells.bins]);
    const all = sums.reduce((a, b) => a + b, 0);
    setText("thread-total", weights.amountText(all, true));
    this.buttons.forEach((button, row) => {
      const lane = this.order[row];
      button.setAttribute("aria-pressed", `${view.lanes.includes(lane)}`);
      button.children[2].textContent = weights.amountText(sums[lane], true);
      button.children[3].textContent = percent(sums[lane], all);
    });
  }

  /**
   * A thread that was renamed has a lane for each name.
   * @param {Iterable<number>} lanes
   */
  threadsText(lanes) {
    const all = [...lanes].map((lane) => this.cells.lanes[lane]);
    const distinct = new Map(all.map(({pid, tid, threads}, index) => [threads > 1 || !tid ? index : `${pid} ${tid}`,
      threads]));
    return countText([...distinct.values()].reduce((a, b) => a + b, 0), this.noun);
  }

  /**
   * @param {Uint8Array | null} nodes Which to count; null for all.
   * @returns {Float64Array[]} By slot: on the CPU, and off it.
   */
  activity(nodes) {
    const {cells, weights: {paths, waiting, byTime, view: {cpu}}} = this;
    if (!waiting) return [cells.activity(nodes || new Uint8Array(paths.count).fill(1), byTime), this.none];
    return ["off", "on"].map((other, waits) => cpu === other ? this.none :
        cells.activity(paths.waiting.map((own, node) => own === waits && (!nodes || nodes[node]) ? 1 : 0), byTime));
  }

  measure() {
    [this.running, this.waiting] = this.activity(null);
  }

  /** @param {Uint8Array | null} found By node. */
  measureMatches(found) {
    [this.matchedRunning, this.matchedWaiting] = found ? this.activity(found) : [this.none, this.none];
  }

  /** Scrolls to the lane with most of what a search has found. */
  revealMatch() {
    const {scroller, weights: {view}} = this;
    const sums = this.addUpLanes([this.matchedRunning, this.matchedWaiting], view.range || [0, this.cells.bins]);
    const amounts = this.order.map((lane) => view.lanes.length === 0 || view.lanes.includes(lane) ? sums[lane] : 0);
    const most = Math.max(...amounts);
    const top = amounts.indexOf(most) * LANE_HEIGHT - scroller.scrollTop;
    if (most > 0 && (top < 0 || top + LANE_HEIGHT > scroller.clientHeight)) scroller.scrollTop += top;
  }

  fit() {
    const width = element("tracks").clientWidth;
    fitCanvas(this.summary, width, element("all-threads").offsetHeight);
    fitCanvas(this.canvas, width, this.scroller.clientHeight);
    element("axis-of-time").style.width = element("brush").style.width = `${width}px`;
    this.drawAxis(width);
    this.memory.draw(width);
  }

  /** @param {number} width */
  drawAxis(width) {
    const axis = element("axis-of-time");
    axis.textContent = "";
    if (width === 0) return;
    const length = this.cells.bins * this.cells.binTime;
    const least = length * Math.min(ROOM_FOR_A_TICK / width, 1 / 3);
    const ticks = this.weights.coverage?.ticks(least / 1e9) ?? Timeline.ticksFromStart(length, least);
    for (const [place, text] of ticks) append(axis, "span", text).style.left = `${100 * place}%`;
  }

  /**
   * @param {number} length
   * @param {number} least The time that a tick needs.
   * @returns {[number, string][]} Places from 0 to 1, and texts.
   */
  static ticksFromStart(length, least) {
    const power = 10 ** Math.floor(Math.log10(least));
    const minutes = [0.25, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 360, 720, 1440].map((count) => count * 60e9);
    const steps = [...least > 10e9 ? minutes : [], power, 2 * power, 5 * power, 10 * power];
    const step = steps.find((candidate) => candidate >= least) || least;
    return Array.from({length: Math.ceil((length - least * 0.6) / step)},
        (_, tick) => [tick * step / length, clockText(tick * step, step)]);
  }

  draw() {
    const {cells: {bins, lanes}, weights: {view, coverage}, scroller: {scrollTop, clientHeight}} = this;
    if (this.canvas.width === 0) return;
    /** @param {number} lane */
    const isChosen = (lane) => view.lanes.length === 0 || view.lanes.includes(lane);
    const chosen = [...lanes.keys()].filter(isChosen);
    /** @type {(slots: Float64Array, some: number[]) => Float64Array} */
    const sum = (slots, some) => {
      const sums = new Float64Array(bins);
      if (slots === this.none) return sums;
      for (const lane of some) for (let bin = 0; bin < bins; bin++) sums[bin] += slots[lane * bins + bin];
      return coverage ? coverage.loadOf(sums) : sums;
    };
    const [summary, context] = [this.summary, this.canvas].map((canvas) => {
      const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
      pen.clearRect(0, 0, canvas.width, canvas.height);
      return pen;
    });
    const {running, waiting, matchedRunning, matchedWaiting} = this;
    // Idle threads would swamp the work in a sum of both, so that has only the waits that were searched for.
    const shownWaits = view.cpu === "off" || this.hasOnlyWaits ? waiting : matchedWaiting;
    const summed = [running, shownWaits, matchedRunning, matchedWaiting].map((slots) => sum(slots, chosen));
    const top = this.drawTrack(summary, summed, 0, this.summary.height / devicePixelRatio);
    this.labels?.show([summed[0], sum(waiting, chosen)], this.cells.busy > 0 ? top : 0, summed[1].some(Boolean));

    const below = Math.min(lanes.length, Math.ceil((scrollTop + clientHeight) / LANE_HEIGHT));
    for (let row = Math.max(0, Math.floor(scrollTop / LANE_HEIGHT)); row < below; row++) {
      const lane = this.order[row];
      context.globalAlpha = isChosen(lane) ? 1 : 0.3;
      const series = [running, waiting, matchedRunning, matchedWaiting].map((slots) => sum(slots, [lane]));
      this.drawTrack(context, series, row * LANE_HEIGHT - scrollTop, LANE_HEIGHT);
    }
  }

  /**
   * A track is as high as a busy thread, or as its own peak if that is higher than jitter explains. A store's is as
   * high as its peak, and a column of several bins shows the highest, so that a spike keeps its height.
   * @param {CanvasRenderingContext2D} context
   * @param {Float64Array[]} series By bin: running, waiting, and the matched part of each.
   * @param {number} top
   * @param {number} height
   * @returns {number} The value at its top.
   */
  drawTrack(context, series, top, height) {
    const {cells: {bins, busy}, palette: {scheme}, weights: {coverage}} = this;
    const {width} = context.canvas;
    const step = Math.ceil(NARROWEST_COLUMN * devicePixelRatio * bins / width);
    const [running, waiting, matchedRunning, matchedWaiting] = series.map((values) => {
      const columns = new Float64Array(Math.ceil(bins / step));
      values.forEach((value, bin) => {
        const column = Math.floor(bin / step);
        if (coverage) columns[column] = Math.max(columns[column], value);
        else columns[column] += value / Math.min(step, bins - column * step);
      });
      return columns;
    });
    const line = Math.max(1, Math.floor(devicePixelRatio));
    const floor = Math.round((top + height) * devicePixelRatio) - line;
    const full = (height - 4) * devicePixelRatio;
    const peak = Math.max(...running.map((value, column) => value + waiting[column]));
    const most = !coverage && peak < 1.6 * busy ? busy : peak;
    const scale = full / most;
    context.fillStyle = scheme.rule;
    context.fillRect(0, floor, width, line);
    /** @param {number} value */
    const pixels = (value) => value > 0 ? Math.max(line, Math.round(Math.min(full, value * scale))) : 0;
    /** @type {[Float64Array, string, boolean][]} Waits stand on what ran. */
    const layers = [[waiting, scheme.waiting, true], [matchedWaiting, scheme.matchedWait, true],
      [running, scheme.running, false], [matchedRunning, scheme.match, false]];
    for (const [values, colour, isRaised] of layers) {
      context.fillStyle = colour;
      values.forEach((value, column) => {
        if (value === 0) return;
        const left = Math.round(column * step * width / bins);
        const under = isRaised ? running[column] : 0;
        const tall = Math.max(pixels(under) + line, pixels(under + value));
        context.fillRect(left, floor - tall, Math.round((column + 1) * step * width / bins) - left, tall);
      });
    }
    return most;
  }
}
