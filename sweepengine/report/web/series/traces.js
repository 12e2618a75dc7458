// The Plotly traces of one feature: readings, expected band, trend, outliers and event peaks.

import { convertTime, downsampleDots, formatHover, getColor } from "chart";
import { formatScore, formatValue } from "format";
import { createTimeFormatter } from "time";
import { describeExpected, describePeak } from "verdict";

/** Returns a line that breaks at missing values, with a dot for each isolated point. */
export function buildLineTrace({ time_axis, x, is_table }, values, name, color, width) {
  const formatTime = createTimeFormatter(time_axis, x);
  const isIsolated = values.map(
    (y, i) => y != null && values[i - 1] == null && values[i + 1] == null,
  );
  const hasIsolated = isIsolated.includes(true);
  const lineStyle = {
    mode: hasIsolated ? "lines+markers" : "lines",
    line: { color, width },
    marker: {
      size: hasIsolated ? isIsolated.map((flag) => (flag ? 4 : 0)) : 0,
      opacity: 1,
      line: { width: 0 },
    },
  };
  // The rows of a table have no order, so no line joins them.
  const tableStyle = { mode: "markers", marker: { size: 4, color, opacity: 0.7 } };
  return {
    name: "readings",
    x: x.map((time) => convertTime(time_axis, time)),
    y: values,
    ...(is_table ? tableStyle : lineStyle),
    hoverinfo: "text",
    text: values.map((y, i) => formatHover(formatTime(x[i]), `${name}: ${formatValue(y)}`)),
  };
}

/** Returns a filled polygon for each run of rows that have both limits. */
function buildBandTrace(x, { lower, width }) {
  const points = [];
  let run = [];
  for (let i = 0; i <= x.length; i++) {
    if (lower[i] != null && width[i] != null) {
      run.push(i);
    } else if (run.length) {
      for (const index of run) points.push([x[index], lower[index] + width[index]]);
      for (const index of run.reverse()) points.push([x[index], lower[index]]);
      points.push([null, null]);
      run = [];
    }
  }
  return {
    name: "band",
    x: points.map((point) => point[0]),
    y: points.map((point) => point[1]),
    mode: "lines",
    line: { width: 0 },
    fill: "toself",
    fillcolor: getColor("band"),
    hoverinfo: "skip",
  };
}

/** Returns the events whose peak lies in the feature `name`. */
export const listPeaks = (series, name) =>
  series.events.filter(
    (event) => event.peak_value != null && (event.peak_feature ?? name) === name,
  );

/** Returns a diamond at each event's peak, and a dashed line at the usual value. */
function buildPeakTraces(series, timeAxis, name) {
  const events = listPeaks(series, name);
  const convert = (time) => convertTime(timeAxis, time);
  const usualValues = {
    name: "usual",
    x: events.flatMap(({ start, end }) => [start, end, null]).map(convert),
    y: events.flatMap(({ expected }) => [expected, expected, null]),
    mode: "lines",
    line: { color: getColor("text"), width: 1.2, dash: "dot" },
    hoverinfo: "skip",
  };
  const peaks = {
    name: "peaks",
    x: events.map(({ peak_x }) => convert(peak_x)),
    y: events.map(({ peak_value }) => peak_value),
    mode: "markers",
    marker: {
      symbol: "diamond",
      size: 9,
      color: getColor("text"),
      line: { width: 1, color: getColor("card") },
    },
    hoverinfo: "skip",
  };
  return events.length ? [usualValues, peaks] : [];
}

export function buildFeatureTraces(series, chartData, feature, lineWidth) {
  const { time_axis, x, rows, is_table } = chartData;
  const { name, values, trend } = feature;
  const line = buildLineTrace(chartData, values, name, getColor("accent"), lineWidth);
  // An outlier is marked in its own feature's panel, or in every panel if that one is not drawn.
  const otherNames = chartData.features
    .map((other) => other.name)
    .filter((other) => other !== name);
  const outliers = series.outliers.filter(
    (outlier) => is_table || !otherNames.includes(outlier.feature),
  );
  const outliersByRow = new Map(outliers.map((outlier) => [outlier.row, outlier]));
  const outlierIndices = [...values.keys()].filter((i) => outliersByRow.has(rows[i]));
  const formatTime = createTimeFormatter(time_axis, x);
  for (const i of outlierIndices) {
    // The curve's values are quantized, and the outlier's is exact.
    const outlier = outliersByRow.get(rows[i]);
    const isThisFeature = (outlier.feature ?? name) === name;
    line.text[i] = formatHover(
      formatTime(x[i]),
      `${name}: ${formatValue(isThisFeature ? outlier.value : values[i])}`,
      `outlier, score ${formatScore(outlier.score)}`,
      isThisFeature && outlier.expected != null && `expected ${describeExpected(outlier)}`,
    );
  }
  for (const event of listPeaks(series, name)) {
    const i = rows.indexOf(event.peak_row);
    const heading = `peak of a ${event.kind} event, score ${formatScore(event.score)}`;
    if (i >= 0) line.text[i] += `<br>${formatHover(heading, describePeak(series, event))}`;
  }
  const rings = {
    name: "outliers",
    x: outlierIndices.map((i) => line.x[i]),
    y: outlierIndices.map((i) => values[i]),
    mode: "markers",
    marker: { symbol: "circle-open", size: 11, color: getColor("outlier"), line: { width: 2 } },
    hoverinfo: "skip",
  };
  if (is_table) {
    const indices = [...downsampleDots([...values.keys()], x, values, 120, 20), ...outlierIndices];
    for (const key of ["x", "y", "text"]) line[key] = indices.map((i) => line[key][i]);
    return [line, rings];
  }
  const trendLine = { color: getColor("trend"), width: lineWidth };
  return [
    feature.lower && buildBandTrace(line.x, feature),
    line,
    trend && {
      name: "trend",
      x: line.x,
      y: trend,
      mode: "lines",
      line: trendLine,
      hoverinfo: "skip",
    },
    rings,
    ...buildPeakTraces(series, time_axis, name),
  ].filter(Boolean);
}
