// The paginated table of series.

import { allSeries, loadChartData, report } from "data";
import { createBadge, createElement, createSwatch, fillTable, getElement } from "dom";
import { formatInteger, formatScore } from "format";
import { getPeriod, getSortOrder, selectSeries } from "selection";
import { drawSparkline } from "sparkline";
import { buildSeriesLink, getParameters, updateParameters } from "url";

export const PAGE_SIZE = 25;

const renderName = (series) => createElement("a", { href: buildSeriesLink(series) }, series.series);

function renderSparkline(series) {
  const container = createElement("div");
  loadChartData(series).then((chartData) => {
    if (chartData?.features) container.append(drawSparkline(series, chartData));
  });
  return container;
}

function renderEvents({ events }) {
  if (!events.length) return "";
  const swatches = [...Map.groupBy(events, ({ kind }) => kind)].map(([kind, { length }]) =>
    createSwatch(length > 1 ? `${kind} ×${formatInteger(length)}` : kind, `var(--${kind})`),
  );
  if (events.some(({ is_new }) => is_new)) swatches.push(createBadge("new"));
  if (events.some(({ ongoing }) => ongoing)) swatches.push(createBadge("ongoing"));
  return createElement("div", { className: "legend" }, ...swatches);
}

function renderClusters({ n_clusters, structure }) {
  if (structure === "none" || n_clusters === 1) return "none";
  return structure === "weak" ? `${n_clusters}, weak` : formatInteger(n_clusters);
}

const renderOutliers = ({ n_outliers, isTruncated }) =>
  formatInteger(n_outliers) + (isTruncated && n_outliers ? "+" : "");

const buildNumberColumn = (key, title, className = "") => ({
  key,
  title,
  className: `number ${className}`,
  isDescendingFirst: true,
  render: (series) => formatInteger(series[key]),
});

const hasColumn = (key) => allSeries.some((series) => series[key] != null && series[key] !== "");

const COLUMNS = [
  { ...buildNumberColumn("rank", "Rank", "muted wide-only"), isDescendingFirst: false },
  { key: "series", title: "Series", className: "name", render: renderName },
  { ...buildNumberColumn("score", "Score"), render: ({ score }) => formatScore(score) },
  hasColumn("packLocation") && { title: "Curve", className: "sparkline", render: renderSparkline },
  hasColumn("group") && { ...buildNumberColumn("group", "Group"), isDescendingFirst: false },
  allSeries.some(({ n_events }) => n_events) && {
    ...buildNumberColumn("n_events", "Events"),
    className: "kinds",
    render: renderEvents,
  },
  {
    ...buildNumberColumn("n_outliers", report.peers ? "Outlier" : "Outliers"),
    render: report.peers ? ({ n_outliers }) => (n_outliers ? "yes" : "") : renderOutliers,
  },
  buildNumberColumn("n_points", "Points", "muted optional"),
  hasColumn("cell") && {
    ...buildNumberColumn("n_clusters", "Clusters", "wide-only"),
    render: renderClusters,
  },
  hasColumn("cell") && {
    key: "cell",
    title: "Best cell",
    className: "prose optional",
    render: ({ cell }) => cell,
  },
].filter(Boolean);

const NOTE_COLUMN = {
  key: "note",
  title: "Note",
  className: "prose note-cell",
  render: ({ note }) => note,
};

function updateList(changes) {
  updateParameters(changes);
  showList(selectSeries().listed);
}

/** A header cycles through its first direction, the opposite one, and the rank order. */
function addSorting(column) {
  const { key, isDescendingFirst } = column;
  if (!key) return column;
  const order = getSortOrder();
  const cycle = isDescendingFirst ? [`-${key}`, key, null] : [key, `-${key}`, null];
  const nextSort = key === "rank" ? null : cycle[cycle.indexOf(getParameters().sort) + 1];
  const sort = {
    id: `sort-${key}`,
    direction: order.key === key && (order.sign > 0 ? "ascending" : "descending"),
    apply: () => updateList({ sort: nextSort, page: null }),
  };
  return { ...column, sort };
}

export function focusSeriesLink({ series: name }) {
  const links = [...getElement("list").querySelectorAll("tbody a")];
  links.find((link) => link.textContent === name)?.focus({ preventScroll: true });
}

export function showList(listed) {
  const pageCount = Math.ceil(listed.length / PAGE_SIZE);
  const page = Math.max(1, Math.min(parseInt(getParameters().page) || 1, pageCount));
  const offset = (page - 1) * PAGE_SIZE;
  const rows = listed.slice(offset, offset + PAGE_SIZE);
  const columns = rows.some(({ note }) => note) ? [...COLUMNS, NOTE_COLUMN] : COLUMNS;
  const table = getElement("list");
  table.hidden = !rows.length;
  fillTable(table, columns.map(addSorting), rows);
  table.tBodies[0].onclick = ({ target }) => {
    if (!target.closest("a") && getSelection().isCollapsed)
      target.closest("tr")?.querySelector("a").click();
  };

  const [first, last, total] = [offset + 1, offset + rows.length, listed.length].map(formatInteger);
  const suffix = getPeriod() ? " with a finding in the chosen period" : "";
  getElement("range").textContent = rows.length
    ? `${first}–${last} of ${total}${suffix}`
    : `No series matches${suffix}.`;
  Object.assign(getElement("reset-sort"), {
    hidden: getSortOrder().key === "rank",
    onclick: () => updateList({ sort: null, page: null }),
  });
  Object.assign(getElement("previous-page"), {
    disabled: page <= 1,
    onclick: () => updateList({ page: page - 1 }),
  });
  Object.assign(getElement("next-page"), {
    disabled: page >= pageCount,
    onclick: () => updateList({ page: page + 1 }),
  });
}
