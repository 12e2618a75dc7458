// One series' events and outliers as tables. A click on a time zooms the curve to it.

import { createBadge, createElement, createSwatch, fillTable, getElement } from "dom";
import { formatInteger, formatScore, formatValue } from "format";
import { describeExpected, describePeak, getFindingTimeFormatter } from "verdict";

const COLLAPSED_ROW_COUNT = 7;

function describeRowCount(id, shownCount, storedCount, totalCount) {
  if (shownCount >= totalCount) return "";
  const text = `These are the ${formatInteger(shownCount)} strongest of ${formatInteger(totalCount)}`;
  return shownCount < storedCount ? `${text}.` : `${text}; "sweepengine ${id}" lists them all.`;
}

/** Shows the strongest `findings`. A column's `sortKey`, "score" or "start", makes it sortable. */
function showTable(id, columns, findings, totalCount) {
  const card = getElement(id);
  const expandButton = getElement(`all-${id}`);
  const state = { sortKey: "score", rowCount: COLLAPSED_ROW_COUNT };

  function addSorting(column) {
    const { sortKey } = column;
    const direction =
      sortKey === state.sortKey && (sortKey === "score" ? "descending" : "ascending");
    const sort = { id: `sort-${id}-${sortKey}`, direction, apply: () => update({ sortKey }) };
    return sortKey && findings.length > 1 ? { ...column, sort } : column;
  }

  function update(changes) {
    Object.assign(state, changes);
    const rows = findings.slice(0, state.rowCount);
    if (state.sortKey === "start") rows.sort((a, b) => a.start - b.start);
    fillTable(card.querySelector("table"), columns.filter(Boolean).map(addSorting), rows);
    card.querySelector(".hint").textContent = describeRowCount(
      id,
      rows.length,
      findings.length,
      totalCount,
    );
    expandButton.hidden = findings.length <= COLLAPSED_ROW_COUNT;
    const isExpanded = rows.length > COLLAPSED_ROW_COUNT;
    expandButton.textContent = isExpanded ? "Show fewer" : `Show ${formatInteger(findings.length)}`;
    expandButton.onclick = () => update({ rowCount: isExpanded ? COLLAPSED_ROW_COUNT : Infinity });
  }

  card.hidden = !findings.length;
  update({});
}

const SCORE_COLUMN = {
  title: "Score",
  className: "number",
  sortKey: "score",
  render: ({ score }) => formatScore(score),
};

/** Returns a column of text, or false if no finding has any. */
const buildTextColumn = (findings, title, render, className = "wrapped") =>
  findings.some(render) && { title, className, render };

function renderKind({ kind, is_new, ongoing }) {
  const badges = [is_new && "new", ongoing && "ongoing"].filter(Boolean).map(createBadge);
  return createElement(
    "div",
    { className: "legend" },
    createSwatch(kind, `var(--${kind})`),
    ...badges,
  );
}

/** `createLink(finding, text)` returns text, or an element that zooms the curve to the finding. */
export function showFindings(series, createLink) {
  const { events, outliers, timeAxis } = series;
  const formatTime = getFindingTimeFormatter(series);
  const renderStart = (finding) => createLink(finding, formatTime(finding.start));

  const eventColumns = [
    { title: "Kind", className: "kinds", render: renderKind },
    SCORE_COLUMN,
    { title: "Start", sortKey: "start", render: renderStart },
    { title: "End", render: ({ end }) => formatTime(end) },
    buildTextColumn(events, "Peak", (event) => describePeak(series, event)),
    buildTextColumn(events, "Features", ({ features }) => features),
    buildTextColumn(events, "First seen", ({ first_seen }) => first_seen, "muted"),
  ];
  showTable("events", eventColumns, events, series.n_events);

  const outlierColumns = [
    { title: timeAxis?.is_date ? "Time" : timeAxis?.label, sortKey: "start", render: renderStart },
    SCORE_COLUMN,
    buildTextColumn(outliers, "Name", ({ name }) => name),
    buildTextColumn(outliers, "Feature", ({ feature }) => feature),
    { title: "Value", className: "number", render: ({ value }) => formatValue(value) },
    buildTextColumn(outliers, "Expected", describeExpected, "number"),
    timeAxis?.label !== "row" && {
      title: "Row",
      className: "number muted wide-only",
      render: ({ row }) => String(row),
    },
  ];
  showTable("outliers", outlierColumns, outliers, outliers.length && series.n_outliers);
}
