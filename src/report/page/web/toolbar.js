"use strict";
/* exported PANELS, SWITCHES, Toolbar */

/** The parts of a view that are groups of radio buttons, and those that are panels, by the ids of their elements. */
const SWITCHES = /** @type {const} */ (["direction", "cpu", "native", "weight", "comparison"]);
const PANELS = /** @type {const} */ (["timeline", "table"]);

/** Shows the view in the switches, the chips and the legend. */
class Toolbar {
  /**
   * Offers only the switches and the legend's entries that this profile has a use for.
   * @param {ProfileData} data
   * @param {Explorer} explorer
   */
  constructor(data, explorer) {
    const {paths, weights, palette} = this.explorer = explorer;
    this.query = /** @type {HTMLInputElement} */ (element("search"));
    element("weight").hidden = weights.cells.time.length === 0;
    element("cpu").hidden = !weights.waiting;
    element("native").hidden = !data.without_native;
    element("comparison").hidden = !data.base;
    if (weights.other?.hasRates) setText("amounts", "Δ Rates");

    const isInGraph = new Uint8Array(paths.labels.length);
    for (let node = 0; node < paths.count; node++) isInGraph[paths.label[node]] = 1;
    const kinds = new Set(paths.labels.filter((_, id) => isInGraph[id]).map(({kind}) => `${kind}`));
    if (data.overview.guessed > 0) kinds.add("guessed");
    if (paths.marks.some((marks) => marks & INLINED)) kinds.add("inlined");
    for (const entry of element("legend").querySelectorAll("li")) entry.hidden = !kinds.has(entry.className);
    for (const module of [...palette.hues.keys()].slice(0, palette.ownHues.length).reverse()) {
      const entry = append(element("legend"), "li", baseName(module), "native");
      palette.tint(entry, {name: "", kind: "native", module, file: "", line: 0});
      element("legend").prepend(entry);
    }
  }

  /** @param {Box} zoomed */
  show(zoomed) {
    const {view, weights, tree, brush} = this.explorer;
    const selection = brush.describe();
    setText("selected", selection && `${selection}: ${weights.amountText(weights.chosen.total[0])}`);
    setText("focused", tree.subject < 0 ? "" :
        `${tree.inverted ? "Callers" : "Callees"} of ${shortName(tree.labelOf(tree.root).name)}`);
    setText("zoomed", zoomed.parent ? `Showing ${weights.shareText(zoomed.total)}` : "");
    element("nothing").hidden = zoomed.span > 0;
    if (this.query.value !== view.search) this.query.value = view.search;
    this.showLines();
    this.showMatches(zoomed);
    this.showSwitches();
    for (const panel of PANELS) {
      element(panel).hidden = !this.explorer.isShown(panel);
      element(`show-${panel}`).setAttribute("aria-pressed", `${!element(panel).hidden}`);
    }
  }

  showLines() {
    const {view: {annotated}, paths, lines} = this.explorer;
    const chosen = this.explorer.chosenLabel();
    /** @param {number} label */
    const nameOf = (label) => shortName(paths.labels[label].name);
    setText("annotated", annotated < 0 ? "" : `Lines of ${nameOf(annotated)}`);
    setText("annotate", chosen !== annotated && lines.has(chosen) ? `Show the lines of ${nameOf(chosen)}` : "");
  }

  /** @param {Box} zoomed */
  showMatches(zoomed) {
    const {weights, tree, search, found} = this.explorer;
    const [overall] = weights.matched.total;
    const before = weights.base?.matched.total[0] ?? 0;
    let text = found ? "No match" : search.error;
    if (found && overall + before > 0) {
      text = `Matched ${weights.shareText(overall)}`;
      const inView = tree.isWhole(zoomed) ? null : tree.sum(zoomed, weights.matched, "total");
      if (weights.base) text += `, ${weights.base.changeText(overall, before)}`;
      if (inView !== null) text += `, ${percent(inView, zoomed.total)} of this view`;
    }
    setText("matched", text);
    const suggestion = search.suggestion();
    setText("hint", suggestion && `Search as a regular expression: ${suggestion}`);
  }

  /** They show what is really compared, which may not be what was asked for. */
  showSwitches() {
    const {view, weights: {base}} = this.explorer;
    const shown = {...view, comparison: !base ? "none" : base.comparesShares ? "shares" : "amounts"};
    for (const name of SWITCHES) {
      for (const button of element(name).querySelectorAll("input")) {
        button.checked = button.value === shown[name];
        button.disabled = button.value === "amounts" && Boolean(base?.obstacle);
      }
    }
    setText("caveat", base?.obstacle ? `Shares are compared, since ${base.obstacle}.` : "");
    const [grown, shrunk] = base?.comparesShares ? ["Larger share", "Smaller"] :
        base?.hasRates ? ["Higher rate", "Lower"] : ["More", "Less"];
    setText("grown", `${grown} than in the base`);
    setText("shrunk", shrunk);
    document.body.classList.toggle("difference", base !== null);
  }
}
