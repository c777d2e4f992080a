"use strict";
/* exported append, countText, element, percent, timeText */

// Names from the profile reach the document only as textContent.

/** @param {string} id */
function element(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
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
 * Never rounds some to none, or most to all.
 * @param {number} part
 * @param {number} whole
 */
function percent(part, whole) {
  const share = whole > 0 ? 100 * part / whole : 0;
  if (part > 0 && share < 0.05) return "<0.1%";
  return `${(part < whole ? Math.min(share, 99.9) : share).toFixed(1)}%`;
}
