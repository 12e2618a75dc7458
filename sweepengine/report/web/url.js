// The view's state is in the URL fragment, so that links, Back and reload all restore it.

export const getParameters = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

/** Returns the current fragment with `changes` applied. An empty value removes its key. */
export function buildLink(changes) {
  const entries = Object.entries({ ...getParameters(), ...changes }).filter(
    ([key, value]) => value != null && (value !== "" || key === "series"),
  );
  return `#${new URLSearchParams(entries)}`;
}

export const buildSeriesLink = (series) =>
  buildLink({ series: series.series, start: null, end: null });

export const openSeries = (series) => (location.hash = buildSeriesLink(series));

/** Applies `changes` to the fragment without adding a history entry. */
export const updateParameters = (changes) => history.replaceState(null, "", buildLink(changes));
