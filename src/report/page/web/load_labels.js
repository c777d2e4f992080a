"use strict";
/* exported LoadLabels */

/** @type {(load: number, noun: string) => string} */
function loadText(load, noun) {
  return countText(Number(load.toPrecision(3)), noun);
}

/** What a store's timeline has beside its tracks: a scale, hatching where no agent ran, and a tooltip. */
class LoadLabels {
  /**
   * @param {Coverage} coverage
   * @param {HTMLCanvasElement[]} tracks
   */
  constructor(coverage, tracks) {
    this.coverage = coverage;
    /** @type {Float64Array[]} By bin, in the chosen lanes: the threads that ran, and those that waited. */
    this.loads = [];
    element("timeline").classList.add("of-store");
    element("all-threads").title = "Choose all executables";
    element("zone").textContent = element("zone").title = coverage.caption();
    for (const [from, until] of coverage.gaps) {
      const {style} = append(element("gaps"), "div", "");
      style.left = `${100 * coverage.placeOf(from)}%`;
      style.right = `${100 - 100 * coverage.placeOf(until)}%`;
    }
    element("no-agent").hidden = coverage.gaps.length === 0;
    for (const track of tracks) {
      track.addEventListener("pointerleave", () => element("tooltip").hidden = true);
      track.addEventListener("pointermove", (event) => {
        const {left, width} = track.getBoundingClientRect();
        const place = Math.max(0, (event.clientX - left) / width);
        element("tooltip").textContent = "";
        this.describe(Math.min(coverage.end - 1, coverage.start + place * coverage.length))
            .forEach((text, line) => append(element("tooltip"), "p", text, line === 0 ? "name" : ""));
        showTooltip(event);
      });
    }
  }

  /**
   * @param {Float64Array[]} loads
   * @param {number} top The load at the top of the first track.
   * @param {boolean} hasWaits Whether that track has any.
   */
  show(loads, top, hasWaits) {
    this.loads = loads;
    setText("load-scale", top > 0 ? loadText(top, hasWaits ? "thread" : "core") : "");
  }

  /**
   * @param {number} time
   * @returns {string[]} Lines.
   */
  describe(time) {
    const {coverage} = this;
    const gap = coverage.gaps.find(([from, until]) => from <= time && time < until);
    if (gap) return [coverage.rangeText(gap), "No agent sampled this time, so nothing is known of it"];
    const bin = Math.floor((time - coverage.start) / coverage.binSeconds);
    const [running, waiting] = this.loads.map((load) => load[bin]);
    const watched = coverage.watched[bin];
    return [coverage.rangeText([bin, bin + 1].map((edge) => coverage.timeOf(edge))),
      ...running > 0 ? [`${loadText(running, "core")} in use`] : [],
      ...waiting > 0 ? [`${loadText(waiting, "thread")} waiting`] : [],
      ...running + waiting === 0 ? ["Idle: no samples"] : [],
      `${loadText(coverage.hostTime[bin] / watched, "host")} watched for ${clockText(watched, 1e8)}`];
  }
}
