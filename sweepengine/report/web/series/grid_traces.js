// The Plotly traces of one grid: a heat map, or a curve if only one parameter varies.

import { CRITERION_NAME, RULED_OUT, WINNER } from "cells";
import { escapeLabel, getColor } from "chart";
import { report } from "data";

/** Returns the boundary of the positions that hold the winner's clustering. */
function buildOutlineTrace(matrix) {
  const isInside = (x, y) => matrix[y]?.[x]?.clustering === WINNER;
  const line = { color: getColor("outlier"), width: 2 };
  const trace = { x: [], y: [], mode: "lines", line, hoverinfo: "skip" };
  function addEdge(x, y, dx, dy) {
    trace.x.push(x - 0.5, x - 0.5 + dx, null);
    trace.y.push(y - 0.5, y - 0.5 + dy, null);
  }
  for (let y = 0; y <= matrix.length; y++) {
    for (let x = 0; x <= matrix[0].length; x++) {
      if (isInside(x, y) !== isInside(x, y - 1)) addEdge(x, y, 1, 0);
      if (isInside(x, y) !== isInside(x - 1, y)) addEdge(x, y, 0, 1);
    }
  }
  return trace;
}

export function buildHeatmapTraces(matrix, getHoverText) {
  const mapCells = (getValue) => matrix.map((row) => row.map(getValue));
  const isCandidate = (cell) => cell.score != null && cell.clustering !== RULED_OUT;
  const background = {
    type: "heatmap",
    z: mapCells((cell) => Number(cell.score != null)),
    zmin: 0,
    zmax: 1,
    colorscale: ["unscored", "neutral"].map((name, i) => [i, getColor(name)]),
    showscale: false,
    hoverinfo: "text",
    text: mapCells(getHoverText),
  };
  const candidates = {
    type: "heatmap",
    z: mapCells((cell) => (isCandidate(cell) ? cell.score : null)),
    colorscale: "Viridis",
    reversescale: report.sign < 0, // brighter is better
    showscale: matrix.flat().some(isCandidate),
    colorbar: {
      thickness: 10,
      outlinewidth: 0,
      xpad: 4,
      ypad: 0,
      title: { text: escapeLabel(CRITERION_NAME), side: "right" },
    },
    hoverinfo: "skip",
  };
  return [background, candidates, buildOutlineTrace(matrix)];
}

export function buildScoreCurveTraces([cells], getHoverText) {
  const colorNames = { [WINNER]: "outlier", [RULED_OUT]: "neutral" };
  const colors = cells.map(({ clustering }) => getColor(colorNames[clustering] ?? "accent"));
  const trace = {
    y: cells.map(({ score }) => score),
    mode: "lines+markers",
    line: { color: getColor("accent"), width: 1.5 },
    marker: { size: 8, color: colors },
    hoverinfo: "text",
    text: cells.map(getHoverText),
  };
  return [trace];
}

export function buildCursorTrace([x, y]) {
  const marker = { symbol: "square-open", size: 14, color: getColor("text"), line: { width: 2 } };
  return { x: [x], y: [y], mode: "markers", marker, hoverinfo: "skip" };
}
