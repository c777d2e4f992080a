"use strict";
/* exported user */

/** Acts on the page and observes it as a user would. A place is a fraction of the graph's width and a row in view. */
const user = {
  /** @type {string[]} What the page's scripts have thrown. */
  errors: [],

  /**
   * Gives the results of actions once the page has been drawn again, and has seen any change of its size.
   * @param {(() => Promise<unknown>)[]} actions
   */
  async perform(actions) {
    const results = [];
    for (const act of actions) results.push(`${await act().catch((error) => error)}`);
    await new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve)));
    return results;
  },

  /** @param {number} entries How far to go Forward, or if negative Back. */
  travel: (entries) => new Promise((resolve) => {
    addEventListener("popstate", () => resolve(""), {once: true});
    history.go(entries);
  }),

  darkness: matchMedia("(prefers-color-scheme: dark)"),
  /** @type {Promise<unknown> | null} */
  schemeChange: null,

  /** The browser tells of a new scheme some frames late, and all its listeners in the same one. */
  watchScheme() {
    user.schemeChange = new Promise((resolve) => user.darkness.addEventListener("change", resolve, {once: true}));
  },

  /** The switches, the chips and the search. */
  view() {
    const switches = [...document.querySelectorAll("fieldset:not([hidden]) :checked")];
    return [switches.map((button) => button.getAttribute("value")).join(" "),
      ...["selected", "focused", "zoomed", "matched"].map(user.read),
      /** @type {HTMLInputElement} */ (user.find("search")).value].filter(Boolean).join(" | ");
  },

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
   * Hovers over the timeline, at a fraction of its width.
   * @param {number} across
   */
  hoverTime(across) {
    const {left, top, width} = user.find("summary").getBoundingClientRect();
    const place = {clientX: left + across * width, clientY: top + 5};
    document.elementFromPoint(place.clientX, place.clientY)?.dispatchEvent(new PointerEvent("pointermove", place));
    return user.read("tooltip");
  },

  /**
   * The height of the timeline's first track there, in tenths of its highest.
   * @param {number} across
   */
  heightAt(across) {
    const canvas = /** @type {HTMLCanvasElement} */ (user.find("summary"));
    const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    const {data} = context.getImageData(across * canvas.width, 0, 1, canvas.height - 1);
    return Math.round(10 * data.filter((alpha, i) => i % 4 === 3 && alpha > 0).length / (canvas.height - 4));
  },

  /**
   * Scrolls to whatever a selector finds, and gives its middle.
   * @param {string} selector
   */
  reach(selector) {
    const target = /** @type {Element} */ (document.querySelector(selector));
    target.scrollIntoView({block: "nearest"});
    const {left, top, width, height} = target.getBoundingClientRect();
    return {x: left + width / 2, y: top + height / 2};
  },

  /**
   * Clicks there, and reads an element afterwards.
   * @type {(selector: string, id?: string) => string}
   */
  click(selector, id = "tooltip") {
    const {x, y} = user.reach(selector);
    document.elementFromPoint(x, y)?.dispatchEvent(new MouseEvent("click", {clientX: x, clientY: y, bubbles: true}));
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

  /**
   * Whether a column of a canvas of the timeline has the colour of a match.
   * @type {(id: string, across: number) => boolean}
   */
  isPurple(id, across) {
    const canvas = /** @type {HTMLCanvasElement} */ (user.find(id));
    const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    const {data} = context.getImageData(across * canvas.width, 0, 1, canvas.height);
    return data.some((red, i) => i % 4 === 0 && red > data[i + 1] + 20 && data[i + 2] > red + 20);
  },

  /** The parts that reach past the window's sides, or whose contents reach past theirs. */
  clipped() {
    const parts = "html, header, nav, nav *, footer, footer *, aside, #threads button, #sorting, #tooltip, " +
        "#keys *, #stage > *, canvas";
    return [...document.querySelectorAll(parts)].filter((part) => {
      const {left, right} = part.getBoundingClientRect();
      const overflows = part.scrollWidth > part.clientWidth + 1 && getComputedStyle(part).textOverflow !== "ellipsis";
      return left < 0 || right > document.documentElement.clientWidth || (overflows && !part.matches("input"));
    }).map((part) => part.id || part.tagName).join(" ");
  },

  /** The texts, of the document and of the graph, with less than the contrast of 4.5 that WCAG's level AA asks for. */
  faintTexts() {
    const mixer = /** @type {CanvasRenderingContext2D} */ (
      document.createElement("canvas").getContext("2d", {willReadFrequently: true}));
    /** @param {string[]} layers Colours, from the back. */
    const mix = (layers) => {
      for (const colour of layers) Object.assign(mixer, {fillStyle: colour}).fillRect(0, 0, 1, 1);
      return mixer.getImageData(0, 0, 1, 1).data;
    };
    /** @param {Uint8ClampedArray} pixel */
    const luminance = (pixel) => [0.2126, 0.7152, 0.0722].reduce((sum, weight, i) =>
      sum + weight * (pixel[i] <= 10 ? pixel[i] / 3294.6 : ((pixel[i] / 255 + 0.055) / 1.055) ** 2.4), 0);
    const faint = new Set();
    /** @type {(text: string, ...pixels: Uint8ClampedArray[]) => void} */
    const judge = (text, ...pixels) => {
      const [darker, lighter] = pixels.map(luminance).sort((a, b) => a - b);
      if ((lighter + 0.05) / (darker + 0.05) < 4.5) faint.add(text);
    };

    for (const part of document.querySelectorAll("body *")) {
      const texts = [...part.childNodes].filter((node) => node instanceof Text).map((node) => node.textContent);
      const text = part.getAttribute("placeholder") || texts.join("").trim();
      if (!text || part.getClientRects().length === 0) continue;
      const styles = [];
      for (let at = /** @type {Element | null} */ (part); at; at = at.parentElement) {
        styles.unshift(getComputedStyle(at));
      }
      const layers = styles.map((style) => style.backgroundColor);
      const opacity = styles.reduce((product, style) => product * Number(style.opacity), 100);
      const {color} = getComputedStyle(part, part.hasAttribute("placeholder") ? "::placeholder" : null);
      judge(text, mix(layers), mix([...layers, `color-mix(in srgb, ${color} ${opacity}%, transparent)`]));
    }

    // The graph is drawn again, and each name is compared with the pixels that it would cover.
    const context = /** @type {CanvasRenderingContext2D} */ (
      /** @type {HTMLCanvasElement} */ (user.find("graph")).getContext("2d"));
    let names = 0;
    context.fillText = (text, x, y) => {
      const ink = mix([`${context.fillStyle}`]);
      const half = 4 * devicePixelRatio;
      const {data} = context.getImageData(x, y - half, context.measureText(text).width, 2 * half);
      for (const pixel of new Set(new Uint32Array(data.buffer))) {
        judge(text, ink, new Uint8ClampedArray(Uint32Array.of(pixel).buffer));
      }
      names++;
    };
    user.find("scroller").dispatchEvent(new Event("scroll"));
    Reflect.deleteProperty(context, "fillText");
    return names > 0 ? [...faint].join(" | ") : "The graph has no names.";
  },
};

addEventListener("error", ({message}) => user.errors.push(message));
