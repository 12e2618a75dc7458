// The table of the winner and the runners-up.

import { CRITERION_NAME, formatAssignments, formatCriterion, listTopClusterings } from "cells";
import { report } from "data";
import { createElement, createSwatch, fillTable, getElement } from "dom";
import { capitalize, formatInteger, formatSignificant, quoteArgument } from "format";

function renderFlags({ method: methodIndex, cell }) {
  const method = report.methods[methodIndex];
  const parameters = formatAssignments(method, cell).map(
    (text) => `--param ${quoteArgument(text)}`,
  );
  return createElement("code", {}, [method.flags, ...parameters].join(" "));
}

const buildNumberColumn = (title, render) => ({ title, render, className: "number" });

const COLUMNS = [
  {
    title: "Rank",
    render: ({ rank }) => (rank === 1 ? createSwatch("1", "var(--outlier)", "★") : String(rank)),
  },
  buildNumberColumn("Clusters", ({ cell }) => formatInteger(cell.clusters)),
  buildNumberColumn(capitalize(CRITERION_NAME), ({ cell }) => formatCriterion(cell.score)),
  report.criterion !== "silhouette" &&
    buildNumberColumn("Silhouette", ({ silhouette }) => formatCriterion(silhouette)),
  buildNumberColumn("Share", ({ share }) => (share < 1 ? "<1%" : `${share}%`)),
].filter(Boolean);
const PREPARATIONS_COLUMN = buildNumberColumn(
  "Preparations",
  ({ preparation_share }) => `${preparation_share}%`,
);
const FLAGS_COLUMN = { title: "Flags", className: "flags", render: renderFlags };

export function showTopClusterings({ series, member, eps_input }, chartData) {
  const clusterings = chartData?.top ? listTopClusterings(chartData) : [];
  const card = getElement("top-clusterings");
  card.hidden = !clusterings.length;
  const hasPreparations = clusterings[0]?.preparation_share != null;
  const columns = [...COLUMNS, hasPreparations && PREPARATIONS_COLUMN, FLAGS_COLUMN].filter(
    Boolean,
  );
  fillTable(card.querySelector("table"), columns, clusterings);
  getElement("preparations-help").hidden = !hasPreparations;
  const seriesFlag = quoteArgument(`--series=${member < 0 ? series : "peers"}`);
  card.querySelector("p code").textContent = `sweepengine points ${report.store} ${seriesFlag} …`;
  getElement("eps-input").textContent =
    eps_input == null
      ? ""
      : `The winner's eps is ${formatSignificant(eps_input, 4)} in the input's units.`;
}
