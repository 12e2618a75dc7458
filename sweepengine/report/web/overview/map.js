// A map of the findings, for series that have a longitude and a latitude.

import { buildAxis, drawChart, formatHover, getColor, getExtent, isNarrow } from "chart";
import { allSeries } from "data";
import { createSwatch, getElement, setChildren } from "dom";
import { formatInteger } from "format";
import { openSeries } from "url";
import { summarizeFindings } from "verdict";

const MAX_DOTS = 5000;

const hasLocation = ({ lon, lat }) => lon != null && lat != null;
const locatedSeries = allSeries.filter(hasLocation);
const listDistinct = (key) =>
  [...new Set(locatedSeries.map((series) => series[key]))].sort((a, b) => a - b);
const longitudes = listDistinct("lon");
const latitudes = listDistinct("lat");
const isGrid =
  Math.min(longitudes.length, latitudes.length) > 1 &&
  longitudes.length * latitudes.length <= 2 * locatedSeries.length;

const countFindings = (series) => (series.n_outliers ?? 0) + (series.n_events ?? 0);
const describeSeries = (series) => formatHover(series.series, summarizeFindings(series));
const buildColorScale = (...names) =>
  names.map((name, i) => [i / (names.length - 1), getColor(name)]);
const indexValues = (values) => new Map(values.map((value, i) => [value, i]));

/** Draws a cell per location, which shows the highest-ranked series there. */
function buildCellTraces(seriesList) {
  const [columns, rows] = [indexValues(longitudes), indexValues(latitudes)];
  const cells = latitudes.map(() => longitudes.map(() => null));
  for (const series of seriesList) cells[rows.get(series.lat)][columns.get(series.lon)] ??= series;
  const mapCells = (getValue) =>
    cells.map((row) => row.map((series) => series && getValue(series)));
  const heatmap = { type: "heatmap", x: longitudes, y: latitudes, hoverongaps: false };
  return [
    {
      ...heatmap,
      z: mapCells(({ judged }) => Number(judged)),
      zmin: 0,
      zmax: 1,
      colorscale: buildColorScale("neutral", "normal"),
      showscale: false,
      hoverinfo: "text",
      text: mapCells(describeSeries),
      customdata: mapCells(({ rank }) => rank),
    },
    {
      ...heatmap,
      z: mapCells((series) => countFindings(series) || null),
      coloraxis: "coloraxis",
      hoverinfo: "skip",
    },
  ];
}

function buildDotTraces(seriesList) {
  const drawOrder = seriesList.slice(0, MAX_DOTS).toReversed(); // the highest rank is on top
  const buildTrace = (members, marker) => ({
    x: members.map(({ lon }) => lon),
    y: members.map(({ lat }) => lat),
    mode: "markers",
    marker: {
      size: drawOrder.length > 500 ? 6 : 11,
      line: { color: getColor("muted"), width: 0.7 },
      ...marker,
    },
    hoverinfo: "text",
    text: members.map(describeSeries),
    customdata: members.map(({ rank }) => rank),
  });
  const unflagged = drawOrder.filter((series) => !countFindings(series));
  const flagged = drawOrder.filter(countFindings);
  const colors = unflagged.map(({ judged }) => getColor(judged ? "normal" : "neutral"));
  return [
    buildTrace(unflagged, { color: colors }),
    buildTrace(flagged, { color: flagged.map(countFindings), coloraxis: "coloraxis" }),
  ];
}

export async function showMap(listed) {
  const seriesList = listed.filter(hasLocation).sort((a, b) => a.rank - b.rank);
  getElement("map-card").hidden = locatedSeries.length < 2;
  if (getElement("map-card").hidden) return;
  setChildren(
    "map-legend",
    createSwatch("nothing found", getColor("normal")),
    seriesList.some(({ judged }) => !judged) && createSwatch("not judged", getColor("neutral")),
    !isGrid &&
      seriesList.length > MAX_DOTS &&
      `Only the ${formatInteger(MAX_DOTS)} ranked first are drawn.`,
  );
  const maxCount = Math.max(2, getExtent(seriesList.map(countFindings))[1]);
  const colorbar = {
    thickness: 10,
    outlinewidth: 0,
    ypad: 0,
    dtick: Math.ceil(maxCount / 6),
    title: { text: "outliers and events", side: "right" },
  };
  const colorscale = buildColorScale("trend", "outlier", "severe");
  const layout = {
    height: isNarrow() ? 260 : 400,
    xaxis: buildAxis("longitude", { showgrid: !isGrid }),
    yaxis: buildAxis("latitude", { showgrid: !isGrid }),
    coloraxis: { cmin: 1, cmax: maxCount, colorscale, colorbar },
  };
  const traces = isGrid ? buildCellTraces(seriesList) : buildDotTraces(seriesList);
  await drawChart(getElement("map"), traces, layout, {
    click: ({ points }) => openSeries(seriesList.find(({ rank }) => rank === points[0].customdata)),
  });
}
