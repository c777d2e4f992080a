"use strict";
/* exported amountText, append, baseName, clockText, countText, element, hashOf, keysOf, percent, setText */
/* exported shortName, showTooltip, timeText */

// Names from the profile reach the document only as textContent.

/** @param {string} id */
function element(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @type {(id: string, text: string) => void} */
function setText(id, text) {
  if (element(id).textContent !== text) element(id).textContent = text;
}

/** @type {<T extends object>(record: T) => (keyof T)[]} */
const keysOf = Object.keys;

/** @param {string} text */
function hashOf(text) {
  let hash = 0;
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
  return hash >>> 1;
}

/**
 * @param {HTMLElement} parent
 * @param {string} tag
 * @param {string} text
 */
function append(parent, tag, text, className = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), {textContent: text, className}));
}

/**
 * Puts it near a point, and within the window.
 * @param {{clientX: number, clientY: number}} near
 */
function showTooltip({clientX, clientY}) {
  const tooltip = element("tooltip");
  tooltip.hidden = false;
  const {offsetWidth: width, offsetHeight: height} = tooltip;
  const left = Math.max(8, Math.min(clientX + 14, document.documentElement.clientWidth - width - 8));
  const top = clientY + height + 26 < innerHeight ? clientY + 18 : Math.max(8, clientY - height - 12);
  tooltip.style.transform = `translate(${left}px, ${top}px)`;
}

const WITH_COMMAS = new Intl.NumberFormat("en", {maximumFractionDigits: 9});

/**
 * @param {number} count
 * @param {string} noun
 */
function countText(count, noun) {
  return `${WITH_COMMAS.format(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * To three digits.
 * @param {number} amount
 * @param {string[]} units Each is `factor` times the one before.
 */
function roundedText(amount, units, factor = 1000) {
  let step = 0;
  while (step + 1 < units.length && amount / factor ** step >= 999.5) step++;
  return `${Number((amount / factor ** step).toPrecision(3))}${units[step]}`;
}

/** @param {number} nanoseconds */
function timeText(nanoseconds) {
  return nanoseconds === 0 ? "0 s" : roundedText(nanoseconds, [" ns", " µs", " ms", " s"]);
}

/**
 * @param {number} amount
 * @param {Pick<Scale, "unit" | "noun">} scale
 * @param {boolean} brief Whether a large count is rounded too.
 */
function amountText(amount, {unit, noun}, brief = false) {
  if (unit === "nanoseconds") return timeText(amount);
  if (amount >= 1000 && unit === "bytes") return roundedText(amount, ["", " KiB", " MiB", " GiB", " TiB"], 1024);
  if (amount >= 1000 && brief) return `${roundedText(amount, ["", "k", "M", "G", "T"])} ${noun}s`;
  return countText(amount, noun);
}

/**
 * Never rounds some to none, or most to all.
 * @param {number} part
 * @param {number} whole
 */
function percent(part, whole) {
  const share = whole > 0 ? 100 * part / whole : 0;
  if (part > 0 && share < 0.05) return "<0.1%";
  return `${(part < whole ? Math.min(share, 99.9) : share).toFixed(1)}%`;
}

/**
 * A moment of the recording, or its length.
 * @param {number} nanoseconds
 * @param {number} step The least difference that must show.
 */
function clockText(nanoseconds, step) {
  /** @type {(amount: number, unit: number) => number} */
  const rounded = (amount, unit) =>
    Number((amount / unit).toFixed(Math.max(0, Math.min(9, Math.ceil(-Math.log10(step / unit))))));
  if (nanoseconds > 0 && nanoseconds < 1e9 && step < 1e8) return `${rounded(nanoseconds, 1e6)} ms`;
  const seconds = rounded(nanoseconds, 1e9);
  if (seconds < 120) return `${seconds} s`;
  const parts = [[Math.floor(seconds / 3600), "h"], [Math.floor(seconds / 60) % 60, "min"],
    [rounded(seconds % 60 * 1e9, 1e9), "s"]];
  return parts.filter(([amount]) => amount !== 0).map((part) => part.join(" ")).join(" ");
}

/** @param {string} path */
function baseName(path) {
  return path.slice(path.lastIndexOf("/") + 1);
}

/**
 * A name without template arguments, parameters or a library's version.
 * @param {string} name
 */
function shortName(name) {
  let short = "";
  let depth = 0;
  for (const [token] of name.matchAll(/operator(?:\(\)|[-<=>]+)|\(anonymous namespace\)::|\w+|./g)) {
    if (token === "<" || token === "(") depth++;
    if (depth === 0 && token[0] !== "(") short += token;
    if (token === ">" || token === ")") depth--;
  }
  return depth === 0 && /^[^:.]/.test(short) ? short.replace(/\.so[.\d]*\+/, "+") : name;
}
