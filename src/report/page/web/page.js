"use strict";

/** @param {() => void} changed */
function watchDensity(changed) {
  matchMedia(`(resolution: ${devicePixelRatio}dppx)`).addEventListener("change", () => {
    changed();
    watchDensity(changed);
  }, {once: true});
}

/**
 * Shows the event and the view that the URL names. An event starts from a new copy of the template, and so does
 * its choice of frames.
 */
class Page {
  /** @param {ProfileData[]} profiles One for each event, the usual one first. */
  constructor(profiles) {
    this.profiles = profiles;
    this.events = distinct(profiles.map(({overview}) => overview.event));
    this.steps = new Steps((parameters) => this.show(parameters));
    this.resizing = new ResizeObserver(() => this.shown.explorer.refit());
    this.shown = this.open(this.choiceOf(new URLSearchParams(location.hash.slice(1))));
  }

  listen() {
    const refit = () => this.shown.explorer.refit();
    this.steps.listen();
    SYSTEM_IS_DARK.addEventListener("change", refit);
    watchDensity(refit);
    addEventListener("keydown", (event) => this.shown.controls.press(event) && event.preventDefault());
  }

  /** @param {URLSearchParams} parameters */
  choiceOf(parameters) {
    const event = Math.max(0, this.events.indexOf(parameters.get("event") || ""));
    return {event, hidesNative: parameters.get("native") === "hidden" && "without_native" in this.profiles[event]};
  }

  /** @param {{event: number, hidesNative: boolean}} choice */
  open({event, hidesNative}) {
    const data = {...this.profiles[event], ...hidesNative ? this.profiles[event].without_native : {}};
    const wasSwitching = document.activeElement?.matches("#native input");
    const wasChoosing = document.activeElement?.id === "event";
    element("page").replaceChildren(/** @type {HTMLTemplateElement} */ (element("blank")).content.cloneNode(true));
    showOverview(data);
    const chooser = /** @type {HTMLSelectElement} */ (element("event"));
    for (const name of this.events) chooser.add(new Option(name, name, false, name === this.events[event]));
    chooser.hidden = this.events.length < 2;
    chooser.addEventListener("change", () => {
      const parameters = this.parameters();
      parameters.set("event", chooser.value);
      this.steps.add(this.show(parameters));
    });
    if (wasChoosing) chooser.focus();

    /** @type {Go} */
    const go = (change, gesture) => {
      const view = {...explorer.view, ...change};
      if (view.native !== explorer.view.native) return this.steps.add(this.show(this.parameters(view)));
      explorer.show(view);
      this.steps.add(this.parameters(), gesture);
    };
    const explorer = new Explorer(data, go);
    if (wasSwitching) element("native").querySelectorAll("input")[Number(hidesNative)].focus();
    this.resizing.disconnect();
    for (const id of ["scroller", "lanes", "functions"]) this.resizing.observe(element(id));
    const address = new Address(data, explorer.weights);
    return {event, hidesNative, explorer, address, controls: new Controls(explorer, go, this.steps)};
  }

  /**
   * @param {URLSearchParams} parameters
   * @returns {URLSearchParams} Those that mean something here.
   */
  show(parameters) {
    const choice = this.choiceOf(parameters);
    if (choice.event !== this.shown.event || choice.hidesNative !== this.shown.hidesNative) {
      this.shown.explorer.close();
      this.shown = this.open(choice);
    }
    this.shown.explorer.show(this.shown.address.read(parameters));
    return this.parameters();
  }

  /**
   * @param {View} [view] If not the one that is shown.
   * @returns {URLSearchParams}
   */
  parameters(view) {
    const {event, explorer, address} = this.shown;
    const parameters = address.write(view ?? explorer.view);
    if (event > 0) parameters.set("event", this.events[event]);
    return parameters;
  }
}

new Page(JSON.parse(element("profile").textContent || "")).listen();
