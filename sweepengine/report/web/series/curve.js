// One series over time: a panel per feature, with its events shaded.

import {
  buildAxis,
  buildTimeAxis,
  convertTime,
  drawChart,
  escapeLabel,
  getColor,
  getExtent,
  isNarrow,
  padRange,
} from "chart";
import { createSwatch, getElement, setChildren } from "dom";
import { formatCount, formatInteger, truncateText } from "format";
import { formatRange, overlaps, parseRange } from "time";
import { buildFeatureTraces, buildLineTrace, listPeaks } from "traces";
import { getParameters, updateParameters } from "url";
import { bindTimeZoom, clipRange, getWidth } from "zoom";

const LABEL_WIDTH = 56; // pixels; fits the longest event kind
const Y_AXIS_WIDTH = 80; // pixels
const MIN_VISIBLE_POINTS = 4;

/** Plotly's axes are named y, y2, y3, ... */
const getAxisSuffix = (panelIndex) => (panelIndex ? panelIndex + 1 : "");

function buildEventShape({ start, end, kind }, timeAxis) {
  return {
    type: "rect",
    layer: "below",
    x0: convertTime(timeAxis, start),
    x1: convertTime(timeAxis, end),
    yref: "paper",
    y0: 0,
    y1: 1,
    fillcolor: `${getColor(kind)}30`,
    line: { color: `${getColor(kind)}70`, width: 1 },
  };
}

/** Labels `events`, strongest first, and skips any label that would overlap an earlier one. */
function buildEventLabels(events, timeAxis, range) {
  const plotWidth = getElement("curve").clientWidth - Y_AXIS_WIDTH;
  const spacing = (LABEL_WIDTH * getWidth(range)) / plotWidth;
  const labels = [];
  for (const { start, end, kind } of events) {
    const center = (Math.max(start, range[0]) + Math.min(end, range[1])) / 2;
    const time = Math.max(range[0] + spacing / 2, Math.min(center, range[1] - spacing / 2));
    if (labels.every((label) => Math.abs(label.time - time) >= spacing))
      labels.push({ time, kind });
  }
  return labels.map(({ time, kind }) => ({
    text: kind,
    font: { size: 11 },
    showarrow: false,
    x: convertTime(timeAxis, time),
    xanchor: "center",
    yref: "paper",
    y: 1,
    yanchor: "bottom",
  }));
}

function buildPanelTitle({ name }, panelIndex) {
  return {
    text: escapeLabel(truncateText(name, isNarrow() ? 36 : 100)),
    font: { color: getColor("text") },
    showarrow: false,
    xref: "paper",
    x: 0,
    xanchor: "left",
    yref: `y${getAxisSuffix(panelIndex)} domain`,
    y: 1,
    yanchor: "bottom",
  };
}

/** Fits the y axis to the visible values, so that zooming past a spike shows the detail. */
function computeValueRange([from, to], curves, usualValues) {
  const visible = curves.flatMap(({ x, values }) =>
    values.filter((_, i) => from <= x[i] && x[i] <= to),
  );
  const extent = getExtent(visible.concat(usualValues));
  if (extent[0] < extent[1]) return padRange(extent, 0.07);
  const constant = Number.isFinite(extent[0]) ? extent[0] : 0;
  const margin = Math.abs(constant) / 10 || 1;
  return [constant - margin, constant + margin];
}

function buildLayout(series, { time_axis, features, x }, peerCurves, range) {
  const events = series.events.filter((event) => overlaps(event, range));
  const hasPanels = features.length > 1;
  const layout = {
    height: Math.max(isNarrow() ? 280 : 360, 120 * features.length + 60),
    margin: { l: 8, r: 8, t: 22, b: 8 },
    hoverdistance: 40,
    xaxis: { ...buildTimeAxis(time_axis, range), anchor: `y${getAxisSuffix(features.length - 1)}` },
    shapes: events.map((event) => buildEventShape(event, time_axis)),
    annotations: [
      ...buildEventLabels(events, time_axis, range),
      ...(hasPanels ? features.map(buildPanelTitle) : []),
    ],
  };
  const peerValues = peerCurves.map((peer) => ({ x: peer.x, values: peer.features[0].values }));
  const panelHeight = 1 / features.length;
  features.forEach(({ name, values }, panelIndex) => {
    const top = 1 - panelIndex * panelHeight;
    const usualValues = listPeaks({ events }, name).map(({ expected }) => expected);
    layout[`yaxis${getAxisSuffix(panelIndex)}`] = buildAxis(
      hasPanels ? "" : truncateText(name, 40),
      {
        domain: [Math.max(0, top - panelHeight), top - (hasPanels ? 0.18 * panelHeight : 0)],
        range: computeValueRange(range, [{ x, values }, ...peerValues], usualValues),
        fixedrange: true,
      },
    );
  });
  return layout;
}

function showLegend(series, { features, is_table }, peerCount) {
  const kinds = new Set(series.events.map(({ kind }) => kind));
  const peaks = features.flatMap(({ name }) => listPeaks(series, name));
  const createEntry = (label, colorName, symbol) =>
    createSwatch(label, getColor(colorName), symbol);
  setChildren(
    "curve-legend",
    createEntry(peerCount ? "this series" : "readings", "accent", is_table ? "●" : "━"),
    peerCount && createEntry(`${peerCount} of its group`, "neutral", "━"),
    features.some(({ lower }) => lower) && createEntry("expected range", "band"),
    features[0].trend && createEntry("trend", "trend", "━"),
    series.outliers.length && createEntry("outlier", "outlier", "○"),
    ...[...kinds].map((kind) => createEntry(`${kind} event`, kind)),
    peaks.length && createEntry("peak", "text", "◆"),
    peaks.some(({ expected }) => expected != null) && createEntry("usual value", "text", "┄"),
  );
}

function describeOmissions(series, { features, n_features, n_rows, x, is_band_omitted }) {
  const sentences = [];
  if (n_features > features.length) {
    const choice = series.findings ? ", including those with the strongest findings" : "";
    sentences.push(
      `${features.length} of ${formatInteger(n_features)} features are drawn${choice}.`,
    );
  }
  if (n_rows > x.length) {
    sentences.push(
      `${formatCount(n_rows, "row")} are downsampled to ${formatInteger(x.length)}:`,
      "the minimum and maximum of each short interval, and the findings.",
      "A report with --series, --start and --end shows more.",
    );
  }
  if (is_band_omitted) sentences.push("A report with --series also draws the expected range.");
  return sentences.join(" ");
}

/** Draws the range that the URL selects. Returns a function that zooms to another. */
export async function drawCurve(series, chartData, peerCurves) {
  const { time_axis, features, x } = chartData;
  const bounds = padRange(
    getExtent([x[0], x.at(-1), ...series.events.map(({ end }) => end)]),
    0.01,
  );
  const minWidth = MIN_VISIBLE_POINTS * findMinInterval(x);
  const peerTraces = peerCurves.map((peer) =>
    buildLineTrace(peer, peer.features[0].values, peer.series.series, getColor("neutral"), 0.8),
  );
  const traces = features.flatMap((feature, panelIndex) => {
    const featureTraces = buildFeatureTraces(
      series,
      chartData,
      feature,
      peerCurves.length ? 1.8 : 1.2,
    );
    const yaxis = `y${getAxisSuffix(panelIndex)}`;
    return [...peerTraces, ...featureTraces].map((trace) => ({ ...trace, yaxis }));
  });

  function redraw() {
    const { start, end } = getParameters();
    const range = clipRange(parseRange(time_axis, start, end), bounds, minWidth);
    const handlers = bindTimeZoom("curve", { range, bounds, minWidth }, zoomTo);
    const layout = buildLayout(series, chartData, peerCurves, range);
    return drawChart(getElement("curve"), traces, layout, handlers);
  }

  function zoomTo(range) {
    const [start, end] = range ? formatRange(time_axis, clipRange(range, bounds, minWidth)) : [];
    updateParameters({ start, end });
    return redraw();
  }

  showLegend(series, chartData, peerCurves.length);
  getElement("curve-note").textContent = describeOmissions(series, chartData);
  await redraw();
  return zoomTo;
}

/** Returns the shortest positive interval between ascending `times`; Infinity if there is none. */
function findMinInterval(times) {
  return getExtent(times.map((time, i) => time - times[i - 1] || null))[0];
}
