// The view of one series.

import { drawClusters } from "clusters";
import { drawCurve } from "curve";
import { allSeries, loadChartData, report } from "data";
import { createElement, getElement, setChildren } from "dom";
import { showFindings } from "findings";
import { formatInteger, quoteArgument } from "format";
import { drawGrids } from "grid";
import { loadPeerCurves } from "groups";
import { PAGE_SIZE } from "list";
import { selectSeries } from "selection";
import { showTopClusterings } from "top_clusterings";
import { buildLink, buildSeriesLink, getParameters } from "url";
import { renderVerdict } from "verdict";

const CONTEXT_POINTS = 25; // at least this many are shown on either side of a finding

function setLink(id, series) {
  if (series) getElement(id).href = buildSeriesLink(series);
  else getElement(id).removeAttribute("href");
}

function showNavigation({ series: name }) {
  const { listed } = selectSeries();
  const index = listed.findIndex(({ series }) => series === name);
  const page = index < PAGE_SIZE ? null : Math.floor(index / PAGE_SIZE) + 1;
  getElement("back").href = buildLink({ series: null, start: null, end: null, page });
  getElement("position").textContent =
    index < 0 ? "" : `${formatInteger(index + 1)} of ${formatInteger(listed.length)}`;
  setLink("previous", listed[index - 1]);
  setLink("next", listed[index + 1]);
}

function formatReportCommand({ series, member }) {
  const selection =
    member >= 0 ? `--figures ${allSeries.length}` : quoteArgument(`--series=${series}`);
  const words = ["sweepengine report", report.store, selection, report.flags, "-o more.html"];
  return words.filter(Boolean).join(" ");
}

/** Returns a function that makes a link which zooms the curve to a finding. */
function createLinkFactory({ x }, zoomPromise) {
  async function zoomToFinding({ start, end }) {
    const margin = Math.max(end - start, (CONTEXT_POINTS * (x.at(-1) - x[0])) / x.length);
    (await zoomPromise)([start - margin, end + margin]);
    getElement("curve-card").scrollIntoView({ block: "nearest" });
    getElement("curve").focus({ preventScroll: true });
  }
  return (finding, text) => {
    function onclick(event) {
      event.preventDefault();
      zoomToFinding(finding);
    }
    return createElement("a", { href: buildLink({}), onclick }, text);
  };
}

export async function showSeries(series) {
  const chartData = await loadChartData(series);
  const peerCurves = chartData ? await loadPeerCurves(series) : [];
  if (getParameters().series !== series.series) return; // the URL changed while loading

  showNavigation(series);
  getElement("name").textContent = series.series;
  getElement("no-curve").hidden = Boolean(series.packLocation) || !series.n_points;
  getElement("no-curve").querySelector("code").textContent = formatReportCommand(series);
  // A table's clusters say more than its rows in their order, so they come first.
  getElement(chartData?.is_table ? "top-clusterings" : "no-curve").after(getElement("curve-card"));
  const hasClusters = Boolean(chartData?.plane ?? chartData?.labels);
  const hasGrids = Boolean(chartData?.grids?.length);
  getElement("curve-card").hidden = !chartData?.features;
  getElement("clusters-card").hidden = !hasClusters;
  getElement("grid-card").hidden = !hasGrids;
  getElement("score-help").hidden = series.score == null;

  const zoomPromise = chartData?.features && drawCurve(series, chartData, peerCurves);
  const createLink = zoomPromise ? createLinkFactory(chartData, zoomPromise) : (_, text) => text;
  setChildren("verdict", ...renderVerdict(series, createLink));
  showFindings(series, createLink);
  showTopClusterings(series, chartData);
  await Promise.all([
    zoomPromise,
    hasClusters && drawClusters(series, chartData),
    hasGrids && drawGrids(chartData),
  ]);
}
