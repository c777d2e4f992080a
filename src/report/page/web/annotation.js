"use strict";
/* exported AnnotationPanel */

/**
 * @typedef {[string, string, string, string, number?, number?]} AnnotatedRow Kind, line number or address, label, code,
 *     and the weights Self and Total if it has any.
 * @typedef {{unit: string, title: string, rows: AnnotatedRow[]}} AnnotatedSection
 */

/**
 * @typedef {object} AnnotatedFunction A label has one for each build of its module.
 * @property {number} label
 * @property {string} name
 * @property {string} module
 * @property {number} self
 * @property {number} total
 * @property {string[]} notes
 * @property {AnnotatedSection[]} sections
 */

/**
 * @typedef {object} AnnotationData
 * @property {number} whole The weight of all samples.
 * @property {boolean} has_source
 * @property {AnnotatedFunction[]} functions
 */

/** The lines and instructions of one of the hottest functions. */
class AnnotationPanel {
  /**
   * @param {HTMLElement} container It is filled, shown and hidden here.
   * @param {ProfileData} data
   */
  constructor(container, data) {
    this.container = container;
    this.data = data.annotations;
    this.scale = data.scale;
    container.classList.add("annotation");
    this.hide();
  }

  /** @param {number} label */
  has(label) {
    return this.data.functions.some((annotated) => annotated.label === label);
  }

  /** @param {number} label One that it has. */
  show(label) {
    this.container.textContent = "";
    for (const annotated of this.data.functions) {
      if (annotated.label === label) this.addFunction(annotated);
    }
    if (!this.data.has_source) {
      append(this.container, "p", "For source text too, write the page with " +
          "'unspool report --format html --embed-source'.", "remark");
    }
    this.container.hidden = false;
    this.container.scrollTop = 0;
  }

  hide() {
    this.container.hidden = true;
    this.container.textContent = "";
  }

  /** @param {AnnotatedFunction} annotated */
  addFunction({name, module, self, total, notes, sections}) {
    /** @type {(weight: number) => string} */
    const figures = (weight) => `${percent(weight, this.data.whole)} (${amountText(weight, this.scale)})`;
    append(this.container, "h2", name);
    append(this.container, "p", `${module} · Self ${figures(self)} · Total ${figures(total)}`);
    append(this.container, "p", "Figures are of the whole recording, whatever time, threads or zoom are chosen.",
        "remark");
    for (const note of notes) append(this.container, "p", note, "note");
    for (const section of sections) this.addSection(section, total);
  }

  /**
   * @param {AnnotatedSection} section
   * @param {number} functionWeight
   */
  addSection({unit, title, rows}, functionWeight) {
    append(this.container, "h3", title);
    const scroller = append(this.container, "div", "", "listing");
    scroller.tabIndex = 0;
    scroller.setAttribute("role", "group");
    scroller.setAttribute("aria-label", title);
    const table = append(scroller, "table", "");
    const heading = append(append(table, "thead", ""), "tr", "");
    for (const column of ["Self", "Total", unit, "Code"]) append(heading, "th", column);
    const body = append(table, "tbody", "");
    for (const [kind, position, label, code, self = 0, total = 0] of rows) {
      const row = append(body, "tr", "", `${kind}-row`);
      row.classList.toggle("hot", total >= functionWeight / 10);
      for (const weight of [self, total]) this.addWeight(row, weight, functionWeight);
      append(row, "td", kind === "fold" ? "⋯" : position, "position");
      const text = append(row, "td", "", "code");
      if (label !== "") append(text, "span", code === "" ? label : `${label}  `);
      text.append(code);
    }
  }

  /**
   * @param {HTMLElement} row
   * @param {number} weight
   * @param {number} functionWeight Which fills the bar.
   */
  addWeight(row, weight, functionWeight) {
    const cell = append(row, "td", "");
    if (weight === 0) return;
    cell.className = "weight";
    cell.style.setProperty("--share", `${100 * weight / functionWeight}%`);
    append(cell, "b", percent(weight, this.data.whole));
    cell.append(" ");
    append(cell, "span", amountText(weight, this.scale, true));
  }
}
