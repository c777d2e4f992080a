"use strict";
/* exported TimelineBrush */

/** Chooses a range of time and threads on the timeline, by pointer or keyboard. */
class TimelineBrush {
  /**
   * @param {Timeline} timeline
   * @param {Go} go
   * @param {(range: View["range"]) => void} preview Shows a range while it is dragged.
   */
  constructor(timeline, go, preview) {
    this.timeline = timeline;
    this.weights = timeline.weights;
    this.bins = timeline.cells.bins;
    this.go = go;
    this.preview = preview;
    for (const canvas of [timeline.memory.canvas, timeline.summary, timeline.canvas]) {
      canvas.addEventListener("pointerdown", (event) => event.button === 0 && this.drag(event));
    }
    timeline.buttons.forEach((button, row) => button.addEventListener("click", (event) => {
      this.chooseLane(timeline.order[row], event.shiftKey || event.ctrlKey || event.metaKey);
    }));
    element("all-threads").addEventListener("click", () => go({lanes: []}));
  }

  /**
   * @param {number} lane
   * @param {boolean} adding
   */
  chooseLane(lane, adding) {
    const {lanes} = this.weights.view;
    const drop = lanes.includes(lane) && (adding || lanes.length === 1);
    const others = adding ? lanes.filter((other) => other !== lane) : [];
    this.go({lanes: drop ? others : [...others, lane].sort((a, b) => a - b)});
  }

  /**
   * A drag from within the range moves it, and any other makes a new one. A click chooses all of the time.
   * @param {PointerEvent} down
   */
  drag(down) {
    const {left, width} = this.timeline.summary.getBoundingClientRect();
    /** @param {MouseEvent} event */
    const binAt = ({clientX}) => Math.max(0, Math.min(this.bins - 1, Math.floor((clientX - left) / width * this.bins)));
    const anchor = binAt(down);
    const before = this.weights.view.range;
    /** @type {View["range"]} */
    let range = null;
    let moved = false;
    let frame = 0;
    /** @param {PointerEvent} event */
    const move = (event) => {
      moved = moved || Math.abs(event.clientX - down.clientX) > 3;
      if (!moved) return;
      const bin = binAt(event);
      const within = before && anchor >= before[0] && anchor < before[1];
      if (before && within) range = this.place(before[0] + bin - anchor, before[1] - before[0]);
      else range = this.place(Math.min(anchor, bin), Math.abs(bin - anchor) + 1);
      cancelAnimationFrame(frame);
      frame = requestAnimationFrame(() => this.preview(range));
    };
    /** @param {Event} event A cancelled drag was a touch that scrolls the page. */
    const finish = (event) => {
      removeEventListener("pointermove", move);
      for (const type of ["pointerup", "pointercancel"]) removeEventListener(type, finish);
      cancelAnimationFrame(frame);
      this.go({range: event.type === "pointercancel" ? before : range});
    };
    addEventListener("pointermove", move);
    for (const type of ["pointerup", "pointercancel"]) addEventListener(type, finish);
  }

  /**
   * @param {number} from
   * @param {number} length
   * @returns {View["range"]}
   */
  place(from, length) {
    const start = Math.max(0, Math.min(this.bins - length, from));
    return length >= this.bins ? null : [start, start + length];
  }

  /**
   * @param {KeyboardEvent} event
   * @returns {boolean} Whether it means something here.
   */
  press({key, shiftKey}) {
    const {buttons, order} = this.timeline;
    const row = buttons.findIndex((button) => button === document.activeElement);
    const across = {ArrowLeft: -1, ArrowRight: 1}[key];
    const down = {ArrowUp: -1, ArrowDown: 1}[key];
    if (down) {
      (buttons[Math.min(buttons.length - 1, row + down)] || element("all-threads")).focus();
    } else if (key === " " && row >= 0) {
      this.chooseLane(order[row], true);
    } else if (across) {
      const tenth = Math.ceil(this.bins / 10);
      const [from, below] = this.weights.view.range || [0, 0];
      const step = across * Math.ceil((below - from) / 4);
      let range = this.place(from + step, below - from);
      if (from === below) range = this.place(across > 0 ? 0 : this.bins, tenth);
      else if (shiftKey) range = this.place(from, Math.max(1, below - from + step));
      this.go({range}, "moving");
    } else {
      return false;
    }
    return true;
  }

  showRange() {
    const {range} = this.weights.view;
    element("range").hidden = !range;
    if (!range) return;
    element("range").style.left = `${100 * range[0] / this.bins}%`;
    element("range").style.right = `${100 - 100 * range[1] / this.bins}%`;
  }

  /** The chosen time and threads, in words. */
  describe() {
    const {view: {range, lanes}, cells: {binTime}, coverage} = this.weights;
    const words = !range ? [] : [coverage ? coverage.rangeText(range.map((bin) => coverage.timeOf(bin))) :
        range.map((bin) => clockText(bin * binTime, binTime)).join(" to ")];
    if (lanes.length > 0) words.push(this.timeline.threadsText(lanes));
    return words.join(", ");
  }
}
