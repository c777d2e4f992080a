"use strict";
/* exported MemoryChart */

/** Draws the live bytes of a heap profile over time: mappings on top of blocks, and a line for resident memory. */
class MemoryChart {
  /**
   * @param {Overview} overview
   * @param {Cells} cells
   * @param {Palette} palette
   */
  constructor({memory = []}, cells, palette) {
    this.levels = memory;
    this.length = cells.bins * cells.binTime;
    this.palette = palette;
    this.canvas = /** @type {HTMLCanvasElement} */ (element("memory"));
    element("memory-row").hidden = memory.length === 0;
    /** @type {MemoryLevel} */
    this.peak = memory.reduce((a, b) => b[1] + b[2] > a[1] + a[2] ? b : a, [0, 0, 0, 0]);
    this.peak = [this.peak[0], this.peak[1], this.peak[2], memory.reduce((most, level) => Math.max(most, level[3]), 0)];
    this.describe(this.peak, "Peak");
    this.canvas.addEventListener("pointerleave", () => this.describe(this.peak, "Peak"));
    this.canvas.addEventListener("pointermove", ({offsetX}) => {
      const time = offsetX / this.canvas.clientWidth * this.length;
      const level = memory.find(([end]) => end >= time) || memory[memory.length - 1];
      this.describe(level, `At ${clockText(time, this.length / 100)}`);
    });
  }

  /**
   * @param {MemoryLevel} level
   * @param {string} title
   */
  describe([, blocks, mappings, resident], title) {
    /** @param {number} bytes */
    const text = (bytes) => amountText(bytes, {unit: "bytes", noun: "byte"});
    setText("memory-title", `${title}: ${text(blocks + mappings)} live`);
    setText("memory-blocks", `${text(blocks)} in blocks`);
    setText("memory-mappings", `${text(mappings)} mapped`);
    setText("memory-resident", `${text(resident)} resident`);
  }

  /** @param {number} width */
  draw(width) {
    if (this.levels.length === 0) return;
    fitCanvas(this.canvas, width, element("memory-row").offsetHeight);
    const context = /** @type {CanvasRenderingContext2D} */ (this.canvas.getContext("2d"));
    const {width: across, height} = this.canvas;
    const {scheme} = this.palette;
    const scale = (height - 4 * devicePixelRatio) / Math.max(1, this.peak[1] + this.peak[2], this.peak[3]);
    context.clearRect(0, 0, across, height);
    /** @type {(colour: string, bytesOf: (level: MemoryLevel) => number, isLine: boolean) => void} */
    const plot = (colour, bytesOf, isLine) => {
      context.beginPath();
      context.moveTo(0, height);
      let left = 0;
      for (const level of this.levels) {
        const top = height - bytesOf(level) * scale;
        context.lineTo(left, top);
        context.lineTo(left = level[0] / this.length * across, top);
      }
      context.fillStyle = context.strokeStyle = colour;
      context.lineWidth = devicePixelRatio;
      if (isLine) return context.stroke();
      context.lineTo(left, height);
      context.fill();
    };
    plot(scheme.waiting, (level) => level[1] + level[2], false);
    plot(scheme.running, (level) => level[1], false);
    plot(scheme.faint, (level) => level[3], true);
  }
}
