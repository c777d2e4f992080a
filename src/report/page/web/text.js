"use strict";
/* exported append, baseName, changeText, clockText, countText, element, percent, setText, shortName, timeText */
/* exported weightText */

// Names from the profile reach the document only as textContent.

/** @param {string} id */
function element(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @type {(id: string, text: string) => void} */
function setText(id, text) {
  element(id).textContent = text;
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
 * @param {number} count
 * @param {string} noun
 */
function countText(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {number} nanoseconds */
function timeText(nanoseconds) {
  const step = Math.min(3, Math.floor(Math.log10(Math.max(1, nanoseconds * 1.0005)) / 3));
  return `${Number((nanoseconds / 1000 ** step).toPrecision(3))} ${["ns", "µs", "ms", "s"][step]}`;
}

/**
 * @param {number} amount
 * @param {string | null} noun Null for nanoseconds.
 */
function weightText(amount, noun) {
  return noun === null ? timeText(amount) : countText(amount, noun);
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

/** @param {number} change Between two shares, each from 0 to 1. */
function changeText(change) {
  const points = Math.abs(100 * change).toFixed(1);
  return points === "0.0" ? points : `${change > 0 ? "+" : "−"}${points}`;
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
