"use strict";
/* exported LinesPanel */

/** Covers the graph with the lines and instructions of one function. */
class LinesPanel {
  /**
   * @param {ProfileData} data
   * @param {Paths} paths
   */
  constructor(data, paths) {
    this.paths = paths;
    this.annotation = new AnnotationPanel(element("annotation"), data);
  }

  /** @param {number} label */
  has(label) {
    return this.annotation.has(label);
  }

  /** @param {number} label Or -1, to show the graph. */
  show(label) {
    const hadFocus = element("stage").contains(document.activeElement);
    if (this.has(label)) this.annotation.show(label);
    else this.annotation.hide();
    element("no-lines").hidden = label < 0 || this.has(label);
    setText("no-lines", label < 0 ? "" : `The page has no lines of ${this.paths.labels[label].name}: it holds those ` +
        "of the hottest functions whose files could be read. For any other, run " +
        "'unspool report --format annotate --function NAME'.");
    element("scroller").style.visibility = label < 0 ? "" : "hidden";
    if (label >= 0 || hadFocus) element(label < 0 ? "scroller" : this.has(label) ? "annotation" : "no-lines").focus();
  }
}
