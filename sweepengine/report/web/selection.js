// The series that the URL selects, and their order.

import { allSeries, getRankingScore, report } from "data";
import { MATCH, createMatcher } from "search";
import { overlaps, parseRange } from "time";
import { getParameters } from "url";

export const SUBSETS = {
  all: { caption: "series", includes: () => true },
  events: { caption: "with events", includes: (series) => series.n_events > 0 },
  new: {
    caption: "with new events",
    includes: (series) => series.events.some(({ is_new }) => is_new),
  },
  outliers: {
    caption: report.peers ? "unlike their peers" : "with outliers",
    includes: (series) => series.n_outliers > 0,
  },
  clusters: { caption: "with clear clusters", includes: (series) => series.structure === "clear" },
  edge: { caption: "on a grid's edge", includes: (series) => series.on_edge },
  unclustered: {
    caption: "without a best cell",
    includes: (series) =>
      report.methods.length > 0 && series.judged && series.group == null && !series.cell,
  },
  edited: { caption: "with input notes", includes: (series) => series.input_note },
  unjudged: { caption: "not judged", includes: (series) => !series.judged },
};

const SORT_KEYS = "series group n_outliers n_events score n_points n_clusters cell note".split(" ");

export function getSubsetName() {
  const { show } = getParameters();
  return Object.hasOwn(SUBSETS, show) ? show : "all";
}

export const getQuery = () => getParameters().q?.trim() ?? "";

/** Returns the series that match the search, those that match by name first. */
function searchSeries(seriesList) {
  const query = getQuery();
  if (!query) return [seriesList];
  const groups = Map.groupBy(seriesList, createMatcher(query));
  return [MATCH.exactName, MATCH.name, MATCH.other].map((match) => groups.get(match) ?? []);
}

/** Returns the time axes of the selected series' findings, the one with most series first. */
export function listTimeAxes() {
  const selected = searchSeries(allSeries).flat().filter(SUBSETS[getSubsetName()].includes);
  const groups = Map.groupBy(selected, ({ timeAxis }) => timeAxis);
  groups.delete(undefined);
  return [...groups.keys()].sort((a, b) => groups.get(b).length - groups.get(a).length);
}

/** Returns the axis of the timeline and of the period; undefined if no series has findings. */
export function getTimeAxis() {
  const { axis, from, to } = getParameters();
  const requested = report.time_axes[parseInt(axis)];
  if (requested && parseRange(requested, from, to)) return requested;
  const available = listTimeAxes();
  return available.includes(requested) ? requested : (available[0] ?? report.time_axes[0]);
}

/** Returns the chosen period as [start, end], of which one may be infinite, or null. */
export function getPeriod() {
  const { from, to } = getParameters();
  const timeAxis = (from || to) && getTimeAxis();
  return timeAxis ? parseRange(timeAxis, from, to) : null;
}

/** Returns a copy of `series` whose findings, counts and score are those of `period`. */
function restrictToPeriod(series, period) {
  const events = series.events.filter((event) => overlaps(event, period));
  const outliers = series.outliers.filter((outlier) => overlaps(outlier, period));
  return {
    ...series,
    events,
    outliers,
    n_events: events.length,
    n_outliers: series.judged ? outliers.length : null,
    score: getRankingScore({ events, outliers }),
    isTruncated:
      series.n_events > series.events.length || series.n_outliers > series.outliers.length,
  };
}

/** Returns all series, or with a period those that have a finding in it, ranked within it. */
function rankSeries() {
  const period = getPeriod();
  if (!period) return allSeries;
  const timeAxis = getTimeAxis();
  const ranked = allSeries
    .filter((series) => series.timeAxis === timeAxis)
    .map((series) => restrictToPeriod(series, period))
    .filter(({ n_events, n_outliers }) => n_events || n_outliers)
    .sort((a, b) => (b.n_events > 0) - (a.n_events > 0) || b.score - a.score);
  ranked.forEach((series, i) => (series.rank = i + 1));
  return ranked;
}

/** Returns the sort column and direction; `key` is "rank" for the default order. */
export function getSortOrder() {
  const { sort = "" } = getParameters();
  const key = sort.replace(/^-/, "");
  if (!SORT_KEYS.includes(key)) return { key: "rank", sign: 1 };
  return { key, sign: sort.startsWith("-") ? -1 : 1 };
}

const collator = new Intl.Collator("en", { numeric: true });

/** Missing values sort last in either direction. */
function sortSeries(seriesList) {
  const { key, sign } = getSortOrder();
  return seriesList.toSorted(({ [key]: a }, { [key]: b }) => {
    if (a == null || b == null) return (a == null) - (b == null);
    return sign * (typeof a === "string" ? collator.compare(a, b) : a - b);
  });
}

/** `matching` passes the period and the search; `listed` also the chosen subset. */
export function selectSeries() {
  const matching = searchSeries(rankSeries()).flatMap(sortSeries);
  return { matching, listed: matching.filter(SUBSETS[getSubsetName()].includes) };
}
