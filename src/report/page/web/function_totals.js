"use strict";
/* exported addUpFunctions */

/** @typedef {{self: Float64Array, total: Float64Array}} Totals By label. A sample counts once in each total. */

/**
 * The functions in the samples of a box. With callers first, those above the box are left out.
 * @type {(tree: CallTree, box: Box, measure: Measure) => Totals}
 */
function addUpFunctions(tree, box, measure) {
  if (tree.isWhole(box)) return addUpNodes(tree.paths, measure, null);
  if (!tree.inverted) return addUpNodes(tree.paths, measure, tree.stacksOf(box));
  const part = new Measure(tree.paths);
  part.take(measure.self, tree.stacksOf(box));
  return addUpNodes(tree.paths, part, null);
}

/**
 * @param {Paths} paths
 * @param {Measure} measure
 * @param {Uint8Array | null} inside By node: whole subtrees below the root. Null for all.
 * @returns {Totals}
 */
function addUpNodes({count, label, labels, namesake}, measure, inside) {
  const self = new Float64Array(labels.length);
  const total = new Float64Array(labels.length);
  for (let node = 1; node < count; node++) {
    if ((inside !== null && inside[node] === 0) || measure.total[node] === 0) continue;
    if (measure.self[node] > 0) self[label[node]] += measure.self[node];
    const above = namesake[node];
    if (above === 0 || (inside !== null && inside[above] === 0)) total[label[node]] += measure.total[node];
  }
  return {self, total};
}
