// What all charts share: colors, axes, label escaping, and the call to Plotly.

import { loadPlotly } from "data";
import { formatIsoDate } from "time";

const MAX_EXACT_DOTS = 3000;

export const getColor = (name) =>
  getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

export const isNarrow = () => matchMedia("(max-width: 600px)").matches;

/** Plotly parses tags and entities in labels. Every text from the data must be escaped. */
export const escapeLabel = (text) => text.replace(/[&<>]/g, (sign) => `&#${sign.charCodeAt(0)};`);

export const formatHover = (...lines) => lines.filter(Boolean).map(escapeLabel).join("<br>");

/** Returns the minimum and maximum of `values`, ignoring null. */
export function getExtent(values) {
  let [low, high] = [Infinity, -Infinity];
  for (const value of values) {
    if (value == null) continue;
    if (value < low) low = value;
    if (value > high) high = value;
  }
  return [low, high];
}

export function padRange([low, high], fraction) {
  const margin = fraction * (high - low) || Math.abs(low) * 1e-9 || 1;
  return [low - margin, high + margin];
}

/** Returns `indices`, or above MAX_EXACT_DOTS one per occupied pixel of a raster. */
export function downsampleDots(indices, x, y, columnCount, rowCount) {
  if (indices.length <= MAX_EXACT_DOTS) return indices;
  function createBinning(values, binCount) {
    const [low, high] = getExtent(indices.map((i) => values[i]));
    return (i) => Math.floor((binCount * (values[i] - low)) / (high - low || 1));
  }
  const getColumn = createBinning(x, columnCount);
  const getRow = createBinning(y, rowCount);
  return [...new Map(indices.map((i) => [`${getColumn(i)} ${getRow(i)}`, i])).values()];
}

export function buildAxis(title, options = {}) {
  return {
    title: { text: escapeLabel(title), standoff: 8, font: { size: 12 } },
    gridcolor: getColor("border"),
    linecolor: getColor("border"),
    zeroline: false,
    automargin: true,
    exponentformat: "e",
    minexponent: 6,
    ...options,
  };
}

/** Dates go to Plotly as text, since it shifts numeric ones by the viewer's time zone. */
export const convertTime = (timeAxis, time) =>
  timeAxis.is_date && time != null ? formatIsoDate(time) : time;

export function buildTimeAxis(timeAxis, range) {
  return buildAxis(timeAxis.label, {
    type: timeAxis.is_date ? "date" : "linear",
    range: range.map((time) => convertTime(timeAxis, time)),
    showgrid: false,
    showline: true,
    ticks: "outside",
    tickcolor: getColor("border"),
    tickangle: 0,
    nticks: isNarrow() ? 4 : 0,
  });
}

// Plotly would take every swipe as a drag. Without its touch handler the browser scrolls the page,
// and still reports a tap as mouse events.
const hideFromPlotly = (event) => event.stopPropagation();

// Plotly cancels mousedown, and with it the focus that the chart's keyboard shortcuts need.
const focusChart = ({ currentTarget }) => currentTarget.focus({ preventScroll: true });

/** Draws in `target`. `handlers` maps Plotly's event names, such as "click", to functions. */
export async function drawChart(target, traces, layout, handlers = {}) {
  target.style.height = `${layout.height}px`;
  target.addEventListener("touchstart", hideFromPlotly, { capture: true, passive: true });
  target.addEventListener("mousedown", focusChart, { capture: true });
  const Plotly = await loadPlotly();
  const font = { family: getComputedStyle(document.body).fontFamily, size: 12 };
  const defaults = {
    width: target.clientWidth,
    font: { ...font, color: getColor("muted") },
    paper_bgcolor: "transparent",
    plot_bgcolor: "transparent",
    margin: { l: 8, r: 8, t: 12, b: 8 },
    showlegend: false,
    hovermode: "closest",
    hoverlabel: {
      bgcolor: getColor("card"),
      bordercolor: getColor("muted"),
      font: { ...font, color: getColor("text") },
      align: "left",
    },
  };
  const config = { displayModeBar: false, showTips: false, showAxisRangeEntryBoxes: false };
  if (handlers.doubleclick) config.doubleClick = false;
  await Plotly.react(target, traces, { ...defaults, ...layout }, config);
  for (const name of ["click", "doubleclick", "hover", "relayout"]) {
    target.removeAllListeners(`plotly_${name}`);
    if (handlers[name]) target.on(`plotly_${name}`, handlers[name]);
  }
}
