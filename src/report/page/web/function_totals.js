"use strict";
/* exported addUpFunctions */

/** @typedef {{self: Float64Array, total: Float64Array}} Totals By label. A sample counts once in each total. */

/**
 * The functions in the samples of a box. With callers first, those above the box are left out.
 * @type {(tree: CallTree, box: Box, measure: Measure) => Totals}
 */
function addUpFunctions(tree, box, measure) {
  const {paths} = tree;
  const totals = {self: new Float64Array(paths.labels.length), total: new Float64Array(paths.labels.length)};
  if (tree.isWhole(box)) {
    addStacks(paths, measure, totals);
  } else if (tree.inverted) {
    const part = new Measure(paths);
    part.take(measure.self, tree.stacksOf(box));
    addStacks(paths, part, totals);
  } else {
    addSubtrees(paths, tree.originsOf(box), measure, totals);
  }
  return totals;
}

/** @type {(paths: Paths, measure: Measure, totals: Totals) => void} */
function addStacks({count, label, outermost}, measure, {self, total}) {
  for (let node = 1; node < count; node++) {
    if (measure.total[node] === 0) continue;
    self[label[node]] += measure.self[node];
    total[label[node]] += outermost[node] * measure.total[node];
  }
}

/** @type {(paths: Paths, roots: number[], measure: Measure, totals: Totals) => void} */
function addSubtrees(paths, roots, measure, {self, total}) {
  const {label} = paths;
  paths.walk(roots, (node, isOutermost) => {
    self[label[node]] += measure.self[node];
    if (isOutermost) total[label[node]] += measure.total[node];
    return measure.total[node] > 0;
  });
}
