"use strict";

/**
 * Follows the system's scheme, which the button overrides.
 * @param {() => void} changed
 */
function watchScheme(changed) {
  const system = matchMedia("(prefers-color-scheme: dark)");
  const {classList} = document.documentElement;
  /** @param {boolean} dark */
  const apply = (dark) => {
    classList.toggle("dark", dark);
    changed();
  };
  system.addEventListener("change", () => apply(system.matches));
  element("scheme").addEventListener("click", () => apply(!classList.contains("dark")));
  apply(system.matches);
}

/** @param {() => void} changed */
function watchDensity(changed) {
  matchMedia(`(resolution: ${devicePixelRatio}dppx)`).addEventListener("change", () => {
    changed();
    watchDensity(changed);
  }, {once: true});
}

/**
 * Offers only the switches and the legend's entries that this profile has a use for.
 * @param {ProfileData} data
 * @param {Explorer} explorer
 */
function showWhatApplies({overview: {trace, guessed}}, {paths, weights, palette}) {
  element("weight").hidden = !trace || trace.slowest.length === 0;
  element("cpu").hidden = !weights.waiting;
  element("comparison").hidden = !weights.base;

  const kinds = new Set(paths.labels.map(({kind}) => `${kind}`));
  if (guessed > 0) kinds.add("guessed");
  if (paths.marks.some((marks) => marks & INLINED)) kinds.add("inlined");
  for (const entry of element("legend").querySelectorAll("li")) entry.hidden = !kinds.has(entry.className);
  for (const module of [...palette.hues.keys()].slice(0, OWN_HUES.length).reverse()) {
    const entry = append(element("legend"), "li", baseName(module), "native");
    palette.tint(entry, {name: "", kind: "native", module, file: "", line: 0});
    element("legend").prepend(entry);
  }
}

function main() {
  /** @type {ProfileData} */
  const data = JSON.parse(element("profile").textContent || "");
  showOverview(data.overview);
  const {samples, trace} = data.overview;
  document.body.classList.toggle("empty", samples === 0);
  element("empty").hidden = samples > 0;
  const explorer = samples > 0 ? new Explorer(data) : null;
  if (trace) {
    setText("empty", trace.slower_than_ns > 0 ? "No call was that slow." : "There were no calls.");
    new TracePanel(trace, (call) => explorer?.showCall(call)).show();
  }
  if (!explorer) return watchScheme(() => {});

  const controls = new Controls(explorer);
  controls.listen();
  showWhatApplies(data, explorer);
  explorer.describe();
  if (innerWidth < (trace ? 1500 : 900)) controls.togglePanel("table");
  const refit = () => explorer.refit();
  watchScheme(refit);
  watchDensity(refit);
  const observer = new ResizeObserver(refit);
  for (const id of ["scroller", "lanes", "functions"]) observer.observe(element(id));
}

main();
