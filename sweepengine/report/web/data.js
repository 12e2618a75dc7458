// The report's series, their chart data, and the charting library, all embedded in the page.

import { getElement } from "dom";
import { inflate, openPack } from "packs";

const readEmbedded = (id) => getElement(id).textContent;

/** Converts an object of equally long columns to a list of rows. */
export function convertToRows(columns = {}) {
  const keys = Object.keys(columns);
  return (columns[keys[0]] ?? []).map((_, i) => {
    const row = {};
    for (const key of keys) row[key] = columns[key][i];
    return row;
  });
}

export const compareScores = (a, b) => b.score - a.score;

/** Returns the score that ranks a series: its strongest event's, outlier's or reading's. */
export const getRankingScore = ({ events, outliers, top_score }) =>
  (events[0] ?? outliers[0])?.score ?? top_score;

export const report = (await openPack(readEmbedded("index")))(0);

// The packs hold the chart data of the highest-ranked series, in rank order.
const packLocations = JSON.parse(readEmbedded("pack-sizes")).flatMap((size, packIndex) =>
  Array.from({ length: size }, (_, recordIndex) => ({ packIndex, recordIndex })),
);

/** Every series in rank order. Its `outliers` and `events` are sorted strongest first. */
export const allSeries = convertToRows(report.table);
for (const [i, series] of allSeries.entries()) {
  series.packLocation = packLocations[i];
  series.timeAxis = report.time_axes[series.findings?.time_axis];
  series.events = convertToRows(series.findings?.events).sort(compareScores);
  series.outliers = convertToRows(series.findings?.outliers).sort(compareScores);
  for (const outlier of series.outliers)
    Object.assign(outlier, { kind: "outlier", start: outlier.x, end: outlier.x });
  series.score = getRankingScore(series);
}

export const findSeries = (name) => allSeries.find(({ series }) => series === name);

let encodedPacks;
const openedPacks = [];

/** Returns a series' curve, clusters and grids; null if it has none or the report omits them. */
export async function loadChartData({ packLocation, member }) {
  if (!packLocation) return null;
  const { packIndex, recordIndex } = packLocation;
  encodedPacks ??= readEmbedded("packs").split("\n");
  openedPacks[packIndex] ??= openPack(encodedPacks[packIndex]);
  const record = (await openedPacks[packIndex])(recordIndex);
  return record && member >= 0 ? { ...record, ...report.peers } : record;
}

let plotlyPromise;

/** Loads Plotly on first use, so that the list does not wait for it. */
export function loadPlotly() {
  plotlyPromise ??= inflate(readEmbedded("plotly")).then((bytes) => {
    const script = document.createElement("script");
    script.textContent = new TextDecoder().decode(bytes);
    document.head.append(script);
    return window.Plotly;
  });
  return plotlyPromise;
}
