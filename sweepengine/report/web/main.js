// Shows the view that the URL selects, and handles the page's keyboard shortcuts.

import { findSeries, loadPlotly } from "data";
import { getElement } from "dom";
import { focusSeriesLink } from "list";
import { showOverview } from "overview";
import { showSeries } from "series";
import { initializeTheme } from "theme";
import { getParameters, updateParameters } from "url";

const TITLE = document.title;
const RESIZE_DELAY_MS = 100;
const SERIES_SHORTCUTS = { j: "next", k: "previous", Escape: "back" };

let currentSeries; // undefined in the overview
let overviewScrollY = 0;

/** Returns the series that the URL names. An unknown name is removed from it, with a notice. */
function resolveSeries() {
  const { series: name } = getParameters();
  const series = findSeries(name);
  const isUnknown = name !== undefined && !series;
  getElement("unknown-series").hidden = !isUnknown;
  if (isUnknown) {
    getElement("unknown-series").textContent = `This report has no series named “${name}”.`;
    updateParameters({ series: null, start: null, end: null });
  }
  return series;
}

/** `aria-busy` is set on the body until every chart of the view is drawn. */
async function showView() {
  const previousSeries = currentSeries;
  const series = (currentSeries = resolveSeries());
  if (!previousSeries) overviewScrollY = scrollY;
  document.body.setAttribute("aria-busy", true);
  document.title = series ? `${series.series} · ${TITLE}` : TITLE;
  getElement("overview").hidden = Boolean(series);
  getElement("series").hidden = !series;
  const drawing = series ? showSeries(series) : showOverview();
  if (series !== previousSeries) {
    scrollTo(0, series ? 0 : overviewScrollY);
    if (series) getElement("name").focus({ preventScroll: true });
    else focusSeriesLink(previousSeries);
  }
  await drawing;
  if (currentSeries === series) document.body.removeAttribute("aria-busy");
}

function handleKey(event) {
  if (event.target.matches("input, select") || event.ctrlKey || event.metaKey || event.altKey)
    return;
  if (currentSeries) {
    getElement(SERIES_SHORTCUTS[event.key])?.click();
  } else if (event.key === "/") {
    event.preventDefault();
    getElement("search").focus();
  }
}

let windowWidth = innerWidth;
let resizeTimer;
function handleResize() {
  if (innerWidth === windowWidth) return; // a phone's address bar changes only the height
  windowWidth = innerWidth;
  clearTimeout(resizeTimer);
  resizeTimer = setTimeout(showView, RESIZE_DELAY_MS);
}

history.scrollRestoration = "manual";
addEventListener("hashchange", showView);
addEventListener("keydown", handleKey);
addEventListener("resize", handleResize);
await initializeTheme(showView);
loadPlotly(); // so that the first series opens without a delay
