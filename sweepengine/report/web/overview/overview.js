// The view of all series: counts, filters, the map, the timeline or the groups, and the list.

import { allSeries } from "data";
import { createElement, createToggle, getElement } from "dom";
import { formatCount, formatInteger } from "format";
import { showGroups } from "groups";
import { showList } from "list";
import { showMap } from "map";
import { describePeriod, showPeriodForm } from "period";
import { SUBSETS, getPeriod, getQuery, getSubsetName, selectSeries } from "selection";
import { showTimeline } from "timeline";
import { getParameters, updateParameters } from "url";

const ALWAYS_SHOWN = ["all", "outliers"];
const CHART_DELAY_MS = 250;
const FULL_SUMMARY = getElement("summary").textContent;

function summarizeSelection(matching) {
  if (!getPeriod()) return FULL_SUMMARY;
  const sum = (key) => matching.reduce((total, series) => total + series[key], 0);
  const bound = matching.some(({ isTruncated }) => isTruncated) ? "at least " : "";
  const outliers = formatCount(sum("n_outliers"), "outlier");
  const events = formatCount(sum("n_events"), "event");
  const count = formatInteger(matching.length);
  return `${describePeriod()}: ${bound}${outliers} and ${events} in ${count} series.`;
}

function showTiles(matching) {
  for (const tile of getElement("tiles").children) {
    tile.ariaPressed = tile.value === getSubsetName();
    const count = matching.filter(SUBSETS[tile.value].includes).length;
    tile.firstChild.textContent = formatInteger(count);
  }
}

/** Shows everything but the charts, and returns the listed series. */
function showText() {
  const { matching, listed } = selectSeries();
  getElement("summary").textContent = summarizeSelection(matching);
  showTiles(matching);
  showPeriodForm(applyFilter);
  // Search results go directly below the search box.
  const [first, second] = getQuery() ? ["list-card", "context"] : ["context", "list-card"];
  if (getElement(first).nextElementSibling !== getElement(second))
    getElement("list-card").parentNode.insertBefore(getElement(first), getElement(second));
  showList(listed);
  return listed;
}

const showCharts = (listed) => Promise.all([showTimeline(listed, applyFilter), showMap(listed)]);

function applyFilter(changes) {
  updateParameters({ ...changes, page: null });
  return showCharts(showText());
}

for (const [name, { caption, includes }] of Object.entries(SUBSETS)) {
  if (!ALWAYS_SHOWN.includes(name) && !allSeries.some(includes)) continue;
  const select = () => applyFilter({ show: name });
  const tile = createToggle(false, select, createElement("strong"), ` ${caption}`);
  tile.value = name;
  getElement("tiles").append(tile);
}

let chartTimer;
getElement("search").oninput = ({ target }) => {
  updateParameters({ q: target.value, page: null });
  showText();
  getElement("list").querySelector("tbody tr")?.scrollIntoView({ block: "nearest" });
  clearTimeout(chartTimer);
  chartTimer = setTimeout(
    () => getElement("overview").hidden || showCharts(selectSeries().listed),
    CHART_DELAY_MS,
  );
};
getElement("search").onkeydown = ({ key }) => {
  if (key === "Enter") getElement("list").querySelector("tbody a")?.click();
};

export function showOverview() {
  getElement("search").value = getParameters().q ?? "";
  return Promise.all([showCharts(showText()), showGroups()]);
}
