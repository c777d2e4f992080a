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

  /**
   * Presses keys, and reads an element afterwards.
   * @type {(keys: string, id?: string) => string}
   */
  press(keys, id = "tooltip") {
    for (const chord of keys.split(" ")) {
      const key = chord.replace("Shift+", "").replace("Space", " ");
      dispatchEvent(new KeyboardEvent("keydown", {key, shiftKey: chord.startsWith("Shift+")}));
    }
    return user.read(id);
  },

  /**
   * Drags over the timeline, between fractions of its width.
   * @type {(from: number, to: number) => string}
   */
  drag(from, to) {
    const {left, top, width} = user.find("summary").getBoundingClientRect();
    for (const [type, across] of Object.entries({pointerdown: from, pointermove: to, pointerup: to})) {
      const place = {clientX: left + across * width, clientY: top + 5, bubbles: true};
      document.elementFromPoint(place.clientX, place.clientY)?.dispatchEvent(new PointerEvent(type, place));
    }
    return user.read("selected");
  },

  /**
   * Clicks the middle of whatever a selector finds, and reads an element afterwards.
   * @type {(selector: string, id: string) => string}
   */
  click(selector, id) {
    const target = /** @type {Element} */ (document.querySelector(selector));
    const {left, top, width, height} = target.getBoundingClientRect();
    const place = {clientX: left + width / 2, clientY: top + height / 2, bubbles: true};
    document.elementFromPoint(place.clientX, place.clientY)?.dispatchEvent(new MouseEvent("click", place));
    return user.read(id);
  },

  /** The names in the table, from the top. */
  listed: () => [...user.find("rows").querySelectorAll("b")].map((name) => name.textContent).join(" "),

  /** @type {(across: number, row: number) => string} */
  tint(across, row) {
    const pixel = parseInt(user.colours(across, row)[0], 16);
    const excess = (pixel & 255) - (pixel >> 16 & 255);
    return Math.abs(excess) < 20 ? "grey" : excess > 0 ? "red" : "blue";
  },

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
