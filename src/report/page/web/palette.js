"use strict";
/* exported Palette */

const DIMMED = 4;

/** The hottest modules have a hue each, and the others share a few. All keep clear of hues that mean something else. */
const OWN_HUES = [28, 45, 12, 172];
const SHARED_HUES = [66, 338, 84];
/** The legend in page.css has these too. */
const KIND_HUES = {python: 158, java: 250, javascript: 186, unread: 354, generated: 120, kernel: 208, waiting: 225,
  thread: 225, incomplete: 354};

/** The least contrast of text, by WCAG's level AA. */
const LEAST_CONTRAST = 4.5;
const COLOUR_PARSER = /** @type {CanvasRenderingContext2D} */ (document.createElement("canvas").getContext("2d"));

/**
 * As WCAG defines it.
 * @param {string[]} colours Two opaque ones.
 */
function contrastOf(...colours) {
  const [one, other] = colours.map((colour) => {
    COLOUR_PARSER.fillStyle = colour;
    const [red, green, blue] = [1, 3, 5].map((at) => parseInt(`${COLOUR_PARSER.fillStyle}`.slice(at, at + 2), 16) / 255)
        .map((value) => value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4);
    return 0.2126 * red + 0.7152 * green + 0.0722 * blue + 0.05;
  });
  return Math.max(one / other, other / one);
}

/** @param {string} colour */
function stripes(colour) {
  const tile = document.createElement("canvas");
  const size = tile.width = tile.height = Math.round(7 * devicePixelRatio);
  const pen = /** @type {CanvasRenderingContext2D} */ (tile.getContext("2d"));
  pen.strokeStyle = colour;
  pen.lineWidth = size / 4;
  for (const shift of [0, size, 2 * size]) {
    pen.moveTo(shift + size, -size);
    pen.lineTo(shift - 2 * size, 2 * size);
  }
  pen.stroke();
  return pen.createPattern(tile, "repeat") || colour;
}

/** The colours of canvases in the current scheme. Hue tells the module, and shade tells neighbours apart. */
class Palette {
  /** @param {Weights} weights Of the whole profile. */
  constructor(weights) {
    this.weights = weights;
    const {paths: {label, labels}, chosen: {self}} = weights;
    const byLabel = new Float64Array(labels.length);
    for (let node = 0; node < self.length; node++) byLabel[label[node]] += self[node];
    /** @type {Map<string, number>} */
    const samples = new Map();
    labels.forEach(({kind, module}, id) => {
      if (kind === "native") samples.set(module, (samples.get(module) || 0) + byLabel[id]);
    });
    const hottestFirst = [...samples].sort((a, b) => b[1] - a[1]);
    /** The last is too like those of runtimes. */
    this.ownHues = labels.some(isManaged) ? OWN_HUES.slice(0, -1) : OWN_HUES;
    this.hues = new Map(hottestFirst.map(([module], rank) =>
      [module, this.ownHues[rank] ?? SHARED_HUES[rank % SHARED_HUES.length]]));
    /** @type {Map<number, string>} */
    this.fills = new Map();
    /** @type {Map<string, string>} */
    this.inks = new Map();
    this.scheme = Palette.readScheme();
  }

  refresh() {
    this.scheme = Palette.readScheme();
    this.fills.clear();
    this.inks.clear();
  }

  static readScheme() {
    const style = getComputedStyle(document.body);
    /** @param {string} name */
    const variable = (name) => style.getPropertyValue(`--${name}`).trim();
    return {
      faint: variable("faint"),
      rule: variable("rule"),
      match: variable("match"),
      matchedWait: variable("matched-wait"),
      incomplete: variable("incomplete"),
      running: variable("running"),
      waiting: variable("waiting"),
      wash: variable("wash"),
      hatch: stripes(variable("hatch")),
      font: `${11.5 * devicePixelRatio}px ${style.fontFamily}`,
      saturation: Number(variable("box-saturation")),
      lightness: Number(variable("box-lightness")),
      pale: Number(variable("box-pale")),
      dimmed: Number(variable("box-dimmed")),
    };
  }

  /** @param {Label} label */
  hueOf({kind, module}) {
    return kind === "native" ? this.hues.get(module) || 0 : KIND_HUES[kind];
  }

  /**
   * Green and pink look louder than other hues.
   * @param {Label} label
   */
  vividnessOf(label) {
    const hue = this.hueOf(label);
    const byKind = {native: 1, python: 1, java: 0.9, javascript: 1, unread: 0.5, generated: 0.9, kernel: 0.9,
      waiting: 0.3, thread: 0.12, incomplete: 1}[label.kind];
    return byKind * ((hue > 60 && hue < 190) || hue === SHARED_HUES[1] ? 0.6 : 1);
  }

  /**
   * Gives an element's swatch the colour of a label's boxes.
   * @param {HTMLElement} entry
   * @param {Label} label
   */
  tint({style}, label) {
    style.setProperty("--hue", `${this.hueOf(label)}`);
    style.setProperty("--vividness", `${this.vividnessOf(label)}`);
  }

  /**
   * @param {Box} box
   * @param {number} fade From 0, full colour, to DIMMED.
   * @param {boolean} plain Without a shade of its own.
   */
  fill(box, fade, plain) {
    if (this.weights.base) return this.changeFill(box, this.weights.base, fade);
    const incomplete = 2 * box.incomplete > box.span;
    const inlined = 2 * box.inlined > box.span;
    const key = 8 * ((DIMMED + 1) * box.label + fade) + 4 * Number(inlined) + 2 * Number(incomplete) + Number(plain);
    let fill = this.fills.get(key);
    if (fill) return fill;
    const label = this.weights.paths.labels[box.label];
    const hash = hashOf(label.name) >> 7;
    const hue = this.hueOf(label) + (plain ? 0 : (hash >> 4) % 7 - 3);
    const vividness = this.vividnessOf(label) * (incomplete ? 0.4 : 1);
    const lightness = inlined || label.kind === "thread" ? this.scheme.pale : this.scheme.lightness;
    fill = this.mix(hue, vividness, lightness + (plain ? 0 : hash % 5 - 2), fade);
    this.fills.set(key, fill);
    return fill;
  }

  /**
   * Red has grown and blue has shrunk. A change within sampling noise is grey.
   * @param {Box} box
   * @param {Base} base
   * @param {number} fade
   */
  changeFill(box, base, fade) {
    const before = box.base * base.factor();
    const change = box.total - before;
    const relative = Math.abs(change) / Math.max(box.total, before);
    const strength = base.isSignificant(box.total, box.base) ? Math.ceil(8 * Math.sqrt(relative)) / 8 : 0;
    const key = -1 - (10 * 8 * strength + 2 * fade + Number(change > 0));
    const fill = this.fills.get(key) ||
        this.mix(change > 0 ? 4 : 214, Math.min(1, 1.5 * strength), this.scheme.lightness,
            fade / 4 + 3 * (1 - strength));
    this.fills.set(key, fill);
    return fill;
  }

  /** @type {(hue: number, vividness: number, lightness: number, fade: number) => string} */
  mix(hue, vividness, lightness, fade) {
    const {saturation, dimmed} = this.scheme;
    const faded = lightness + (dimmed - lightness) * fade / DIMMED;
    return `hsl(${hue}, ${saturation * vividness * (1 - fade * fade / 28)}%, ${faded}%)`;
  }

  /**
   * The colour of text that can be read on a fill.
   * @param {string} fill
   * @param {boolean} faint If that can be read too.
   */
  inkOn(fill, faint) {
    const key = `${fill}${faint}`;
    const inks = [...faint ? [this.scheme.faint] : [], "#1c1b1f", "white"];
    const ink = this.inks.get(key) || inks.find((colour) => contrastOf(colour, fill) >= LEAST_CONTRAST) || "black";
    this.inks.set(key, ink);
    return ink;
  }
}
