// A series' findings in sentences.

import { createElement } from "dom";
import { formatCount, formatRounded, formatScore, formatValue } from "format";
import { createTimeFormatter } from "time";

const KIND_PHRASES = {
  spike: "a spike",
  level: "a level shift",
  flat: "a flatline",
  variance: "a change in variance",
  shape: "an unusual shape",
  gap: "a gap",
};

const timeFormatters = new WeakMap();

/** Returns a function that formats the times of a series' findings, all with one precision. */
export function getFindingTimeFormatter(series) {
  if (!timeFormatters.has(series)) {
    const findings = [...series.events, ...series.outliers];
    const times = findings.flatMap(({ start, end, peak_x }) => [start, end, peak_x ?? start]);
    timeFormatters.set(series, createTimeFormatter(series.timeAxis ?? {}, times));
  }
  return timeFormatters.get(series);
}

/** Formats one time, or a first and a last. Numeric times need the name of their axis. */
function describeTimes(series, ...times) {
  const { is_date, label } = series.timeAxis;
  const text = times.map(getFindingTimeFormatter(series)).join(" to ");
  if (is_date) return text;
  return label.startsWith("seconds after") ? `${text} ${label}` : `${label} ${text}`;
}

/** As in "fell to 2.08 at 2013-12-16 17:25; usually about 89". Empty if there is no peak. */
export function describePeak(series, { kind, peak_x, peak_value, peak_feature, expected }) {
  if (peak_value == null) return "";
  const deviation = expected == null ? 0 : peak_value - expected;
  const subject = peak_feature ? `“${peak_feature}” ` : "";
  const peak = formatRounded(peak_value, deviation, 3);
  const usual = expected == null ? "" : `; usually about ${formatRounded(expected, deviation, 2)}`;
  if (kind === "flat") return `${subject}stayed at ${peak}${usual}`;
  const verb = deviation > 0 ? "rose to" : deviation < 0 ? "fell to" : "was";
  return `${subject}${verb} ${peak} at ${describeTimes(series, peak_x)}${usual}`;
}

/** As in "41.2 (36.1 to 46.3)". Empty for an outlier without an expected value. */
export function describeExpected({ value, expected, lower, upper }) {
  if (expected == null) return "";
  const margin = Math.abs(((value < expected ? lower : upper) ?? value) - expected);
  const format = (number) => formatRounded(number, margin, 2);
  if (lower == null && upper == null) return format(expected);
  if (lower == null) return `${format(expected)} (at most ${format(upper)})`;
  if (upper == null) return `${format(expected)} (at least ${format(lower)})`;
  return `${format(expected)} (${format(lower)} to ${format(upper)})`;
}

function describeCounts({ n_points, n_outliers, n_events, findings, score }) {
  if (!n_points) return "It has no points in this report's period.";
  const counts = [n_outliers ? formatCount(n_outliers, "outlier") : "No outliers"];
  if (n_events != null) counts.push(n_events ? formatCount(n_events, "event") : "no events");
  const highest = findings || score == null ? "" : ` The highest score is ${formatScore(score)}.`;
  return `${counts.join(" and ")} in ${formatCount(n_points, "point")}.${highest}`;
}

function describeStrongestEvent(series, createLink) {
  const [event] = series.events;
  if (!event) return [];
  const { kind, start, end, ongoing, features, peak_feature, score } = event;
  const peak = describePeak(series, event);
  const subject = KIND_PHRASES[kind] + (features && !peak ? ` in “${features}”` : "");
  let interval = ` from ${describeTimes(series, start, end)}`;
  if (start === end) interval = peak ? "" : ` at ${describeTimes(series, start)}`;
  return [
    series.n_events > 1 ? "The strongest event is " : "The event is ",
    createLink(event, subject + interval),
    `${ongoing ? ", still ongoing" : ""}${peak ? `: ${peak_feature ? "" : "it "}${peak}` : ""}`,
    ` (score ${formatScore(score)}).`,
  ];
}

function describeStrongestOutlier(series, createLink) {
  const [outlier] = series.outliers;
  if (!outlier) return [];
  const { x, value, expected, feature, name, score } = outlier;
  const subject = formatValue(value) + (feature ? ` in “${feature}”` : "");
  const location = name ? `of ${name}` : `at ${describeTimes(series, x)}`;
  return [
    series.n_outliers > 1 ? "The strongest outlier is " : "The outlier is ",
    createLink(outlier, `${subject} ${location}`),
    expected == null ? "" : `; expected about ${formatRounded(expected, value - expected, 2)}`,
    ` (score ${formatScore(score)}).`,
  ];
}

function describeClusters({ cell, n_clusters, n_noise, structure, on_edge, estimated }) {
  if (!cell) return "";
  if (structure === "none" || n_clusters < 2) return "Its values form no separate clusters.";
  const separation = { clear: "clear ", weak: "weakly separated " }[structure] ?? "";
  const noise = n_noise ? `, with ${formatCount(n_noise, "point")} as noise` : "";
  const sentences = [
    `Its values form ${formatCount(n_clusters, `${separation}cluster`)}${noise}.`,
    on_edge && "The winner lies on the grid's edge, so a wider grid may hold a better cell.",
    estimated && "The silhouette is estimated from a sample.",
  ];
  return sentences.filter(Boolean).join(" ");
}

function describePeerStatus({ n_outliers, group, score }) {
  const status = n_outliers ? "Unlike its peers: it lies nearest to" : "Like its peers in";
  return `${status} group ${group}, and scores ${formatScore(score)}.`;
}

/** Returns a few words, for a tooltip. */
export function summarizeFindings({ judged, n_outliers, n_events }) {
  if (!judged) return "not judged";
  const counts = [
    n_outliers && formatCount(n_outliers, "outlier"),
    n_events && formatCount(n_events, "event"),
  ];
  return counts.filter(Boolean).join(", ") || "nothing found";
}

/** Returns a paragraph per subject. `createLink(finding, text)` returns text or an element. */
export function renderVerdict(series, createLink) {
  const { judged, group, note, input_note, n_points } = series;
  const event = describeStrongestEvent(series, createLink);
  const lines = [];
  if (!judged) {
    const size = n_points ? ` It has ${formatCount(n_points, "point")}.` : "";
    lines.push([`Not judged (${note}).${size}`], event);
  } else if (group != null) {
    lines.push([describePeerStatus(series)]);
  } else {
    lines.push([describeCounts(series)], event, describeStrongestOutlier(series, createLink));
    lines.push([describeClusters(series)], [note && `Clustering: ${note}.`]);
  }
  lines.push([input_note && `Note on the input (${input_note}).`]);
  return lines.filter((parts) => parts[0]).map((parts) => createElement("p", {}, ...parts));
}
