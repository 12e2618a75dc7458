// Matching of the search box's text against a series.

/** Compiles the command line's patterns: `*`, `?`, `[abc]` and `[!abc]`, here ignoring case. */
function compilePattern(pattern) {
  const source = pattern.replace(/\*+|\?|\[(!?)([^][^\]]*)\]|[^]/gu, (token, negation, set) => {
    if (token[0] === "*") return ".*";
    if (token === "?") return ".";
    if (set) return `[${negation ? "^" : ""}${set.replace(/[\\^[\]]/g, "\\$&")}]`;
    return token.replace(/[\\^$.+()[\]{}|/]/g, "\\$&");
  });
  try {
    return new RegExp(`(?:^|/)${source}$`, "isu");
  } catch {
    return /(?!)/; // a reversed range such as [z-a] matches nothing
  }
}

export const MATCH = { exactName: 0, name: 1, other: 2, none: 3 };

/** Returns a function that gives a series' best MATCH with `query`. */
export function createMatcher(query) {
  const text = query.toLowerCase();
  const pattern = /[*?[]/.test(query) && compilePattern(query);
  return ({ series, cell, note, input_note, events }) => {
    const name = series.toLowerCase();
    if (name === text || name.endsWith(`/${text}`)) return MATCH.exactName;
    if (name.includes(text) || (pattern && pattern.test(series))) return MATCH.name;
    const isInOtherField =
      [cell, note, input_note].some((field) => field?.toLowerCase().includes(text)) ||
      events.some(({ kind }) => kind === text);
    return isInOtherField ? MATCH.other : MATCH.none;
  };
}
