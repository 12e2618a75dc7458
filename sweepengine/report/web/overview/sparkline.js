// A sparkline of a series' first feature, for its row in the list.

import { getExtent } from "chart";

const WIDTH = 160;
const HEIGHT = 30;

function createSvgElement(tag, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

/** Keeps the minimum and maximum of each pixel column, and any point that follows a gap. */
function selectExtrema(indices, values, getColumn) {
  const columns = new Map();
  for (const i of indices) {
    const [low, high] = columns.get(getColumn(i)) ?? [i, i];
    columns.set(getColumn(i), [
      values[i] < values[low] ? i : low,
      values[i] > values[high] ? i : high,
    ]);
  }
  const extrema = new Set([...columns.values()].flat());
  return indices.filter((i) => extrema.has(i) || values[i - 1] == null);
}

export function drawSparkline(series, { x, rows, is_table, features: [{ values }] }) {
  const [low, high] = getExtent(values);
  const [first, last] = getExtent([x[0], x.at(-1), ...series.events.map(({ end }) => end)]);
  const scaleX = (time) => (WIDTH * (time - first)) / (last - first || 1);
  const scaleY = (value) =>
    high > low ? HEIGHT - 3 - ((HEIGHT - 6) * (value - low)) / (high - low) : HEIGHT / 2;
  const formatPoint = (i) => `${scaleX(x[i]).toFixed(1)} ${scaleY(values[i]).toFixed(1)}`;
  const indices = [...values.keys()].filter((i) => values[i] != null);
  const outlierRows = new Set(series.outliers.map(({ row }) => row));

  const svg = createSvgElement("svg", {
    viewBox: `0 0 ${WIDTH} ${HEIGHT}`,
    preserveAspectRatio: "none",
    "aria-hidden": true,
  });
  for (const { start, end, kind } of series.events) {
    const left = Math.max(0, scaleX(start)); // it may begin before the report's period
    const width = Math.max(1, scaleX(end) - left);
    const fill = `var(--${kind})`;
    svg.append(createSvgElement("rect", { x: left, width, height: HEIGHT, fill, opacity: 0.25 }));
  }
  const line = selectExtrema(indices, values, (i) => Math.floor(2 * scaleX(x[i]))).map((i) =>
    values[i - 1] == null || is_table ? `M${formatPoint(i)}h0` : `L${formatPoint(i)}`,
  );
  const dots = indices.filter((i) => outlierRows.has(rows[i])).map((i) => `M${formatPoint(i)}h0`);
  const createPath = (commands, stroke, width) =>
    createSvgElement("path", { d: commands.join(""), stroke, "stroke-width": width });
  svg.append(
    createPath(line, "var(--accent)", is_table ? 1.5 : 0.7),
    createPath(dots, "var(--outlier)", 4.5),
  );
  return svg;
}
