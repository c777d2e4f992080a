"use strict";
/* exported Search */

/** What a query finds. Plain text matches anywhere in a name, in either case. */
class Search {
  /**
   * @param {string} query
   * @param {Paths} paths
   */
  constructor(query, paths) {
    this.query = query;
    this.paths = paths;
    this.slashed = /^\/(.+)\/(i?)$/.exec(query);
    /** @type {Uint8Array | null} By label; null without a valid query. */
    this.matches = null;
    this.error = "";
    if (query === "") return;
    try {
      const [, source, flags] = this.slashed || ["", query.replace(/\W/g, "\\$&"), "i"];
      const pattern = new RegExp(source, flags);
      this.matches = paths.match(({name}) => pattern.test(name));
    } catch (error) {
      this.error = /** @type {SyntaxError} */ (error).message;
    }
  }

  /** The query as a regular expression, if it is plain text that seems to be meant as one; or else "". */
  suggestion() {
    if (this.slashed || !this.matches || this.matches.includes(1)) return "";
    const other = new Search(`/${this.query.replace(/^\//, "")}/i`, this.paths);
    const looksLikeOne = /[|^$\\]|\.[*+?]|\[.+\]/.test(this.query);
    return other.matches && (looksLikeOne || other.matches.includes(1)) ? other.query : "";
  }
}
