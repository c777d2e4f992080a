"use strict";
/* exported Coverage */

/**
 * @typedef {object} CoverageData When a store's agents were running.
 * @property {number} bin_ns
 * @property {{time: number, watched_ns: number, hosts: number}[]} bins Times are Unix seconds.
 */

const MINUTE = 60;
const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;
const TICK_STEPS = [1, 2, 5, 10, 15, 30, ...[1, 2, 5, 10, 15, 30].map((count) => count * MINUTE),
  ...[1, 2, 3, 6, 12].map((count) => count * HOUR)];

/**
 * How far the browser's clock is ahead of UTC at a Unix time, in seconds.
 * @param {number} time
 */
function offsetAt(time) {
  return -MINUTE * new Date(1000 * time).getTimezoneOffset();
}

/**
 * As in ["2026-01-31", "16:04:10"], by the browser's clock.
 * @param {number} time
 */
function dateAndTime(time) {
  return new Date(1000 * (time + offsetAt(time))).toISOString().slice(0, 19).split("T");
}

/** The bins of a store's timeline: their times on the clock, and for how long they were watched. */
class Coverage {
  /**
   * @param {CoverageData} data
   * @param {Cells} cells Each of its bins is one or several of the data's.
   */
  constructor(data, cells) {
    this.binSeconds = cells.binTime / 1e9;
    this.start = data.bins[0].time;
    this.end = this.start + data.bins.length * data.bin_ns / 1e9;
    this.length = cells.bins * this.binSeconds;
    /** These two are nanoseconds by bin: watched by any agent, and added up over hosts. */
    this.watched = new Float64Array(cells.bins);
    this.hostTime = new Float64Array(cells.bins);
    /** @type {[number, number][]} From and until when no agent ran. */
    this.gaps = [];
    for (const {time, watched_ns: watched, hosts} of data.bins) {
      const bin = Math.floor((time - this.start) / this.binSeconds);
      this.watched[bin] += watched;
      this.hostTime[bin] += watched * hosts;
      if (watched > 0) continue;
      if (this.gaps[this.gaps.length - 1]?.[1] !== time) this.gaps.push([time, time]);
      this.gaps[this.gaps.length - 1][1] += data.bin_ns / 1e9;
    }
    this.isOneDay = dateAndTime(this.start)[0] === dateAndTime(this.end - 1)[0];
    this.hasOneOffset = offsetAt(this.start) === offsetAt(this.end);
  }

  /**
   * The share of all host time that lies in a range of bins.
   * @param {View["range"]} range
   */
  shareOf(range) {
    /** @param {Float64Array} times */
    const sum = (times) => times.reduce((a, b) => a + b, 0);
    return range ? sum(this.hostTime.subarray(...range)) / sum(this.hostTime) : 1;
  }

  /**
   * @param {Float64Array} times By bin.
   * @returns {Float64Array} The mean number of threads that had that time, while the bin was watched.
   */
  loadOf(times) {
    return times.map((time, bin) => this.watched[bin] > 0 ? time / this.watched[bin] : 0);
  }

  /** @param {number} bin */
  timeOf(bin) {
    return Math.min(this.end, this.start + bin * this.binSeconds);
  }

  /**
   * From 0 at the timeline's left to 1 at its right.
   * @param {number} time
   */
  placeOf(time) {
    return (time - this.start) / this.length;
  }

  /** The first date, and the zone of all times. */
  caption() {
    return `${dateAndTime(this.start)[0]}, ${new Intl.DateTimeFormat().resolvedOptions().timeZone} time`;
  }

  /**
   * Dates and offsets from UTC are given if they change within the profile.
   * @param {number[]} times From and until.
   */
  rangeText(times) {
    return times.map((time, index) => {
      const [date, clock] = dateAndTime(time);
      const hasDate = !this.isOneDay && (index === 0 || date !== dateAndTime(times[0])[0]);
      const offset = new Date(1000 * Math.abs(offsetAt(time))).toISOString().slice(11, 16);
      const zone = this.hasOneOffset ? "" : `${offsetAt(time) < 0 ? "-" : "+"}${offset}`;
      return `${hasDate ? `${date} ` : ""}${clock}${zone}`;
    }).join(" to ");
  }

  /**
   * Round times on the clock. Those at midnight show the date.
   * @param {number} least The seconds that one needs.
   * @returns {[number, string][]} Places and texts.
   */
  ticks(least) {
    const step = TICK_STEPS.find((candidate) => candidate >= least) || Math.ceil(least / DAY) * DAY;
    const round = Math.min(step, DAY);
    /** @type {[number, string][]} */
    const ticks = [];
    for (let time = this.start; time < this.start + this.length - least * 0.7;) {
      const past = (time + offsetAt(time)) % round;
      const [date, clock] = dateAndTime(time);
      const text = clock === "00:00:00" ? date : clock.slice(0, step < MINUTE ? 8 : 5);
      if (past === 0) ticks.push([this.placeOf(time), text]);
      time += past === 0 ? step - round + 1 : round - past;
    }
    return ticks;
  }
}
