// The winner's clusters: over time for one feature, and in a plane for several.

import {
  buildAxis,
  buildTimeAxis,
  convertTime,
  downsampleDots,
  drawChart,
  formatHover,
  getColor,
  getExtent,
  isNarrow,
  padRange,
} from "chart";
import { allSeries } from "data";
import { createSwatch, getElement, setChildren } from "dom";
import { formatCount, formatValue, truncateText } from "format";
import { createTimeFormatter } from "time";

// The Okabe–Ito palette. Symbols differ too, so that color is never the only encoding.
const COLORS = ["#2b87c8", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#8460d6"];
const SYMBOLS = [
  { symbol: "circle", glyph: "●" },
  { symbol: "square", glyph: "■" },
  { symbol: "triangle-up", glyph: "▲" },
  { symbol: "diamond", glyph: "◆" },
  { symbol: "triangle-down", glyph: "▼" },
];
const STYLE_COUNT = COLORS.length * SYMBOLS.length;
const MAX_LEGEND_CLUSTERS = 6;
const NOISE = -1;

function getClusterStyle(label) {
  if (label === NOISE) return { color: getColor("gap"), symbol: "x", glyph: "✕" };
  return { color: COLORS[label % COLORS.length], ...SYMBOLS[label % SYMBOLS.length] };
}

const getClusterName = (label) => (label === NOISE ? "noise" : `cluster ${label}`);

// In a sweep of peers, each point of the plane is one of the listed series.
const members = new Map(
  allSeries.filter(({ member }) => member >= 0).map((series) => [series.member, series]),
);

function buildPlaneView({ plane }, isPeer) {
  const getName = (row) => (isPeer && members.get(row)?.series) || `row ${row}`;
  const [xaxis, yaxis] = plane.names.map((name) => buildAxis(truncateText(name, 50)));
  const describePoint = (i) => [
    getName(plane.rows[i]),
    `${formatValue(plane.x[i])}, ${formatValue(plane.y[i])}`,
  ];
  return { ...plane, xaxis, yaxis, describePoint };
}

function buildTimeView({ time_axis, x, rows, labels, features: [{ name, values, trend }] }) {
  const formatTime = createTimeFormatter(time_axis, x);
  return {
    x: x.map((time) => convertTime(time_axis, time)),
    y: trend ? values.map((value, i) => value - trend[i]) : values,
    rows,
    labels,
    xaxis: { ...buildTimeAxis(time_axis, padRange(getExtent(x), 0.02)), nticks: 5 },
    yaxis: buildAxis(truncateText(name, 36) + (trend ? " less trend" : "")),
    describePoint: (i) => [formatTime(x[i]), `${name}: ${formatValue(values[i])}`],
  };
}

function showLegend(styleIndices, clusterCount, hasOutliers, isPeer) {
  function createEntry(label, text = getClusterName(label)) {
    const { color, glyph } = getClusterStyle(label);
    return createSwatch(text, color, glyph);
  }
  const labels = styleIndices.filter((index) => index !== NOISE);
  setChildren(
    "clusters-legend",
    ...(labels.length > MAX_LEGEND_CLUSTERS
      ? [createEntry(0, formatCount(clusterCount, "cluster"))]
      : labels.map((label) => createEntry(label))),
    styleIndices.includes(NOISE) && createEntry(NOISE),
    hasOutliers && createSwatch("outlier", getColor("outlier"), "○"),
    isPeer && createSwatch("this series", getColor("text"), "□"),
  );
}

export function drawClusters(series, chartData) {
  const isPeer = series.member >= 0;
  const view = chartData.plane ? buildPlaneView(chartData, isPeer) : buildTimeView(chartData);
  const { x, y, rows, labels, xaxis, yaxis, describePoint } = view;
  const buildTrace = (indices, marker) => ({
    x: indices.map((i) => x[i]),
    y: indices.map((i) => y[i]),
    mode: "markers",
    marker,
    hoverinfo: "text",
    text: indices.map((i) => formatHover(...describePoint(i), getClusterName(labels[i]))),
  });
  const indices = [...labels.keys()].filter((i) => labels[i] >= NOISE);
  const styleIndices = [...new Set(indices.map((i) => labels[i] % STYLE_COUNT))].sort(
    (a, b) => a - b,
  );
  // A plane is already downsampled.
  const drawnIndices = chartData.plane ? indices : downsampleDots(indices, chartData.x, y, 120, 70);
  const traces = styleIndices.map((styleIndex) => {
    const { color, symbol } = getClusterStyle(styleIndex);
    const marker = { color, symbol, size: symbol.startsWith("triangle") ? 7 : 5, opacity: 0.85 };
    return buildTrace(
      drawnIndices.filter((i) => labels[i] % STYLE_COUNT === styleIndex),
      marker,
    );
  });
  const outlierRows = new Set(
    isPeer
      ? allSeries.filter(({ n_outliers }) => n_outliers).map(({ member }) => member)
      : series.outliers.map(({ row }) => row),
  );
  const ring = { symbol: "circle-open", size: 12, color: getColor("outlier"), line: { width: 2 } };
  traces.push(
    buildTrace(
      indices.filter((i) => outlierRows.has(rows[i])),
      ring,
    ),
  );
  if (isPeer) {
    const square = { ...ring, symbol: "square-open", size: 18, color: getColor("text") };
    traces.push(buildTrace([rows.indexOf(series.member)], square));
  }

  showLegend(styleIndices, series.n_clusters ?? getExtent(labels)[1] + 1, outlierRows.size, isPeer);
  getElement("clusters-card").querySelector("h2").textContent = isPeer
    ? "Clusters among all the series"
    : "Clusters of the winner";
  return drawChart(getElement("clusters"), traces, {
    height: isNarrow() ? 320 : 470,
    xaxis,
    yaxis,
  });
}
