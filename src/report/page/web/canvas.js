"use strict";
/* exported fitCanvas */

/**
 * Gives a canvas one pixel for each of the screen's.
 * @type {(canvas: HTMLCanvasElement, cssWidth: number, cssHeight: number) => void}
 */
function fitCanvas(canvas, cssWidth, cssHeight) {
  canvas.width = Math.floor(cssWidth * devicePixelRatio);
  canvas.height = Math.floor(cssHeight * devicePixelRatio);
  canvas.style.width = `${canvas.width / devicePixelRatio}px`;
  canvas.style.height = `${canvas.height / devicePixelRatio}px`;
}
