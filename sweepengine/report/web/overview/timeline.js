// Findings over time: a histogram of all listed series, and a row for each of the first few.

import {
  buildAxis,
  buildTimeAxis,
  convertTime,
  drawChart,
  escapeLabel,
  formatHover,
  getColor,
  isNarrow,
  padRange,
} from "chart";
import { createSwatch, getElement, setChildren } from "dom";
import { formatCount, formatInteger, formatScore, truncateText } from "format";
import { buildPeriodChanges } from "period";
import { getPeriod, getTimeAxis } from "selection";
import { createTimeFormatter, formatRange } from "time";
import { openSeries } from "url";
import { bindTimeZoom, clipRange, getWidth } from "zoom";

const KINDS = ["outlier", "spike", "level", "flat", "variance", "shape", "gap"];
const MAX_ROWS = 8;
const ROW_HEIGHT = 19;
const HISTOGRAM_HEIGHT = 120;
const HOVER_POINTS = 150; // across the chart; Plotly responds at a line's points only
const MAX_ZOOM = 1e5;

/** Returns a series' events, strongest first, and then its outliers. */
const listFindings = ({ events, outliers }) => [...events, ...outliers];

const getKindLabel = (kind) => (kind === "outlier" ? kind : `${kind} event`);

/** Counts each series once per bin, under the kind of its first finding there. */
function buildHistogramTraces(seriesList, kinds, timeAxis, [from, to]) {
  const binCount = isNarrow() ? 40 : 100;
  const binWidth = (to - from) / binCount;
  const getBin = (time) =>
    Math.max(0, Math.min(binCount - 1, Math.floor((time - from) / binWidth)));
  const counts = Object.fromEntries(kinds.map((kind) => [kind, Array(binCount).fill(0)]));
  for (const series of seriesList) {
    const countedBins = new Set();
    for (const { start, end, kind } of listFindings(series)) {
      for (let bin = getBin(start); bin <= getBin(end); bin++) {
        if (!countedBins.has(bin)) counts[kind][bin]++;
        countedBins.add(bin);
      }
    }
  }
  function describeBin(bin) {
    const present = kinds.filter((kind) => counts[kind][bin]);
    const total = present.reduce((sum, kind) => sum + counts[kind][bin], 0);
    const lines = present.map(
      (kind) => `${getKindLabel(kind)}: ${formatInteger(counts[kind][bin])}`,
    );
    return formatHover(formatCount(total, "series", "series"), ...lines);
  }
  const bins = [...Array(binCount).keys()];
  return kinds.map((kind) => ({
    type: "bar",
    x: bins.map((bin) => convertTime(timeAxis, from + (bin + 0.5) * binWidth)),
    y: counts[kind],
    width: 0.86 * binWidth,
    marker: { color: getColor(kind), line: { width: 0 } },
    hoverinfo: "text",
    hovertext: bins.map(describeBin),
  }));
}

/** Returns points along the visible part of a finding, and a null point that ends its line. */
function sampleFinding(series, row, { kind, start, end, score }, range) {
  const formatTime = createTimeFormatter(series.timeAxis, [start, end]);
  const interval = start === end ? formatTime(start) : `${formatTime(start)} to ${formatTime(end)}`;
  const text = formatHover(series.series, `${kind}, score ${formatScore(score)}`, interval);
  const [left, right] = [Math.max(start, range[0]), Math.min(end, range[1])];
  const stepCount = Math.ceil((HOVER_POINTS * (right - left)) / getWidth(range));
  const points = Array.from({ length: stepCount + 1 }, (_, step) => ({
    time: left + ((right - left) * step) / (stepCount || 1),
    row,
    text,
  }));
  return [...points, { time: null, row: null, text: "" }];
}

function buildRowTrace(seriesList, kind, timeAxis, range) {
  const points = seriesList.flatMap((series, row) =>
    listFindings(series)
      .filter((finding) => finding.kind === kind)
      .flatMap((finding) => sampleFinding(series, row, finding, range)),
  );
  const color = getColor(kind);
  return {
    x: points.map(({ time }) => convertTime(timeAxis, time)),
    y: points.map(({ row }) => row),
    yaxis: "y2",
    mode: "lines+markers",
    line: { color, width: 9 },
    marker:
      kind === "outlier"
        ? { size: 6 }
        : { size: 6.4, symbol: "line-ns", line: { width: 3, color } },
    hoverinfo: "text",
    text: points.map(({ text }) => text),
  };
}

function buildLayout(rowSeries, hasHistogram, timeAxis, range) {
  const histogramHeight = hasHistogram ? HISTOGRAM_HEIGHT : 0;
  const rowsHeight = ROW_HEIGHT * Math.max(rowSeries.length, 3);
  const split = rowsHeight / (rowsHeight + histogramHeight);
  const maxLabelLength = isNarrow() ? 12 : 28;
  return {
    height: rowsHeight + histogramHeight + 76,
    barmode: "stack",
    xaxis: { ...buildTimeAxis(timeAxis, range), anchor: "y2" },
    yaxis: buildAxis("series", {
      domain: [Math.min(split + 0.04, 0.99), 1],
      fixedrange: true,
      nticks: 4,
      tickformat: ",d",
      visible: hasHistogram,
    }),
    yaxis2: buildAxis("", {
      domain: [0, split],
      range: [Math.max(rowSeries.length, 1) - 0.4, -0.6],
      fixedrange: true,
      tickvals: [...rowSeries.keys()],
      ticktext: rowSeries.map(({ series }) => escapeLabel(truncateText(series, maxLabelLength))),
      ticklabelstandoff: 6,
    }),
  };
}

/** `applyFilter` receives the URL changes when the viewer chooses another period. */
export async function showTimeline(listed, applyFilter) {
  const timeAxis = getTimeAxis();
  const seriesList = timeAxis ? listed.filter((series) => series.timeAxis === timeAxis) : [];
  seriesList.sort((a, b) => a.rank - b.rank);
  getElement("timeline-card").hidden = !seriesList.length && !getPeriod();
  if (getElement("timeline-card").hidden) return;

  const bounds = padRange(timeAxis.extent, 0.01);
  const minWidth = getWidth(bounds) / MAX_ZOOM;
  const range = clipRange(getPeriod(), bounds, minWidth);
  const presentKinds = new Set(seriesList.flatMap(listFindings).map(({ kind }) => kind));
  const kinds = KINDS.filter((kind) => presentKinds.has(kind));
  const omittedCount = listed.filter((series) => series.timeAxis).length - seriesList.length;
  setChildren(
    "timeline-legend",
    ...kinds.map((kind) =>
      createSwatch(getKindLabel(kind), getColor(kind), kind === "outlier" ? "●" : "■"),
    ),
    omittedCount && `Not shown: ${formatInteger(omittedCount)} series on other time axes.`,
  );

  // The histogram adds nothing if every series has its own row.
  const hasHistogram = seriesList.length > MAX_ROWS;
  const rowSeries = seriesList.slice(0, MAX_ROWS);
  const traces = [
    ...(hasHistogram ? buildHistogramTraces(seriesList, kinds, timeAxis, range) : []),
    ...kinds.toReversed().map((kind) => buildRowTrace(rowSeries, kind, timeAxis, range)),
  ];
  const zoomHandlers = bindTimeZoom("timeline", { range, bounds, minWidth }, (period) =>
    applyFilter(buildPeriodChanges(timeAxis, period ? formatRange(timeAxis, period) : [])),
  );
  const layout = buildLayout(rowSeries, hasHistogram, timeAxis, range);
  await drawChart(getElement("timeline"), traces, layout, {
    ...zoomHandlers,
    click({ points: [point] }) {
      if (point.data.yaxis === "y2") openSeries(rowSeries[point.y]);
    },
  });
}
