"use strict";
/* exported user */

/** Acts on the page and observes it as a user would. A place is a fraction of the graph's width and a row in view. */
const user = {
  /** @param {string} id */
  find: (id) => /** @type {HTMLElement} */ (document.getElementById(id)),

  /** @param {string} id */
  read: (id) => user.find(id).hidden ? "" : user.find(id).innerText.replace(/\n+/g, " | "),

  /** @type {(type: string, across: number, row: number) => void} */
  point(type, across, row) {
    const {left, top, width} = user.find("graph").getBoundingClientRect();
    const place = {clientX: left + across * width, clientY: top + 20 * row + 10};
    (document.elementFromPoint(place.clientX, place.clientY) || document).dispatchEvent(new MouseEvent(type, place));
  },

  /** @type {(across: number, row: number) => string} */
  hover(across, row) {
    user.point("mousemove", across, row);
    return user.read("tooltip");
  },

  /** @param {string} text */
  search(text) {
    Object.assign(user.find("search"), {value: text}).dispatchEvent(new Event("input"));
    return user.read("matched");
  },

  /** @param {string} key */
  press: (key) => dispatchEvent(new KeyboardEvent("keydown", {key})),

  /**
   * The distinct colours along a short line above a box's text.
   * @type {(across: number, row: number) => string[]}
   */
  colours(across, row) {
    const canvas = /** @type {HTMLCanvasElement} */ (user.find("graph"));
    const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    const {data} = context.getImageData(across * canvas.width, (20 * row + 1) * devicePixelRatio, 20, 1);
    return [...new Set(new Uint32Array(data.buffer))].map((pixel) => pixel.toString(16));
  },
};
