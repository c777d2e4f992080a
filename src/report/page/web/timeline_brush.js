"use strict";
/* exported TimelineBrush */

/** Chooses a range of time and threads on the timeline, by pointer or keyboard. */
class TimelineBrush {
  /**
   * @param {Timeline} timeline
   * @param {(dragging?: boolean) => void} changed Follows each change of the choice.
   */
  constructor(timeline, changed) {
    this.timeline = timeline;
    this.choice = timeline.weights.choice;
    this.bins = timeline.cells.bins;
    this.changed = changed;
    for (const canvas of [timeline.summary, timeline.canvas]) {
      canvas.addEventListener("pointerdown", (event) => event.button === 0 && this.drag(event));
    }
    timeline.buttons.forEach((button, row) => button.addEventListener("click", (event) => {
      this.chooseLane(timeline.order[row], event.shiftKey || event.ctrlKey || event.metaKey);
    }));
    element("all-threads").addEventListener("click", () => {
      this.choice.lanes.clear();
      changed();
    });
  }

  /**
   * @param {number} lane
   * @param {boolean} adding
   */
  chooseLane(lane, adding) {
    const {lanes} = this.choice;
    const drop = lanes.has(lane) && (adding || lanes.size === 1);
    if (!adding) lanes.clear();
    if (drop) lanes.delete(lane);
    else lanes.add(lane);
    this.changed();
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
    const before = this.choice.range;
    let moved = false;
    let frame = 0;
    /** @param {PointerEvent} event */
    const move = (event) => {
      moved = moved || Math.abs(event.clientX - down.clientX) > 3;
      if (!moved) return;
      const bin = binAt(event);
      const within = before && anchor >= before[0] && anchor < before[1];
      if (before && within) this.place(before[0] + bin - anchor, before[1] - before[0]);
      else this.place(Math.min(anchor, bin), Math.abs(bin - anchor) + 1);
      cancelAnimationFrame(frame);
      frame = requestAnimationFrame(() => this.changed(true));
    };
    const finish = () => {
      removeEventListener("pointermove", move);
      for (const type of ["pointerup", "pointercancel"]) removeEventListener(type, finish);
      cancelAnimationFrame(frame);
      if (!moved) this.choice.range = null;
      this.changed();
    };
    addEventListener("pointermove", move);
    for (const type of ["pointerup", "pointercancel"]) addEventListener(type, finish);
  }

  /**
   * @param {number} from
   * @param {number} length
   */
  place(from, length) {
    const start = Math.max(0, Math.min(this.bins - length, from));
    this.choice.range = length >= this.bins ? null : [start, start + length];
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
      const [from, below] = this.choice.range || [0, 0];
      const step = across * Math.ceil((below - from) / 4);
      if (from === below) this.place(across > 0 ? 0 : this.bins, tenth);
      else if (shiftKey) this.place(from, Math.max(1, below - from + step));
      else this.place(from + step, below - from);
      this.changed();
    } else {
      return false;
    }
    return true;
  }

  /** Shows the choice on the timeline, and returns it in words. */
  show() {
    const {choice: {range, lanes}, timeline: {buttons, order, cells}} = this;
    buttons.forEach((button, row) => button.setAttribute("aria-pressed", `${lanes.has(order[row])}`));
    element("range").hidden = !range;
    const words = [];
    if (range) {
      element("range").style.left = `${100 * range[0] / this.bins}%`;
      element("range").style.right = `${100 - 100 * range[1] / this.bins}%`;
      words.push(range.map((bin) => clockText(bin * cells.binTime, cells.binTime)).join(" to "));
    }
    if (lanes.size > 0) words.push(this.timeline.threadsText(lanes));
    return words.join(", ");
  }
}
