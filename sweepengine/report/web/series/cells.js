// The cells of a series' grids: their parameters, scores and clusterings.

import { convertToRows, report } from "data";
import { formatCount, formatSignificant } from "format";

// Values of a cell's `clustering`; 1 and 2 are the runners-up's, and -1 is any other candidate.
export const WINNER = 0;
export const RULED_OUT = -2;
const PARAMETER_DIGITS = 6; // significant digits that --param needs to identify a cell

export const CRITERION_NAME = report.criterion === "auto" ? "auto score" : report.criterion;

export function formatCriterion(score) {
  if (score == null) return "";
  return Math.abs(score) < 1e6 ? score.toFixed(3) : score.toExponential(3);
}

/** Formats an axis' values as --param parses them; null for one that the series did not need. */
function formatAxisValues(values, { choices }) {
  if (choices) return values.map((index) => choices[index] ?? null);
  const { first, last, count } = values;
  const numbers = count
    ? Array.from({ length: count }, (_, i) => first + ((last - first) * i) / (count - 1))
    : values;
  return numbers.map((value) => {
    if (value === null) return null;
    return Number.isInteger(value) ? String(value) : formatSignificant(value, PARAMETER_DIGITS);
  });
}

/** Returns a grid's cells in order, each with `parameters`, `score`, `clusters` and `clustering`. */
export function decodeCells(grid) {
  const { parameters } = report.methods[grid.method];
  const axes = grid.axes.map((values, i) => formatAxisValues(values, parameters[i]));
  const combinations = axes.reduce(
    (prefixes, values) => prefixes.flatMap((prefix) => values.map((value) => [...prefix, value])),
    [[]],
  );
  const runs = convertToRows(grid.runs);
  let runIndex = 0;
  return combinations.map((values, i) => {
    if (runs[runIndex + 1]?.start === i) runIndex++;
    return { ...runs[runIndex], parameters: values };
  });
}

export const formatAssignments = (method, cell) =>
  method.parameters.map(({ name }, i) => `${name}=${cell.parameters[i]}`);

export const isRuledOut = (cell) => cell.clustering === RULED_OUT && cell.score != null;

/** Returns the lines of a cell's tooltip. */
export function describeCell(method, cell) {
  const parameters = formatAssignments(method, cell).join(", ");
  if (cell.clusters < 0) return [parameters, "failed or skipped"];
  const score =
    cell.score == null ? "no score" : `${CRITERION_NAME} ${formatCriterion(cell.score)}`;
  const lines = [parameters, `${score}, ${formatCount(cell.clusters, "cluster")}`];
  if (cell.clustering === WINNER) lines.push("the winner's clustering");
  if (cell.clustering > WINNER) lines.push(`the clustering ranked ${cell.clustering + 1}`);
  if (isRuledOut(cell)) lines.push("ruled out");
  return lines;
}

/** Returns the method's parameters, each with its `index` and its distinct values as `ticks`. */
export function listParameters(method, cells) {
  return method.parameters.map((parameter, index) => ({
    ...parameter,
    index,
    ticks: [...new Set(cells.map((cell) => cell.parameters[index]))],
  }));
}

/** Whether `cell` is a better one to show than `other`. Candidates precede ruled-out cells. */
function isPreferred(cell, other) {
  const isCandidate = ({ clustering }) => clustering !== RULED_OUT;
  const getObjective = ({ score }) => (score == null ? -Infinity : report.sign * score);
  if (isCandidate(cell) !== isCandidate(other)) return isCandidate(cell);
  return getObjective(cell) > getObjective(other);
}

/** Returns `matrix[y][x]`, the best of `cells` at each position, and `locate(cell)`, its [x, y]. */
export function buildSurface(cells, xParameter, yParameter) {
  const locate = (cell) =>
    [xParameter, yParameter].map(
      (parameter) => parameter?.ticks.indexOf(cell.parameters[parameter.index]) ?? 0,
    );
  const matrix = (yParameter?.ticks ?? [0]).map(() => []);
  for (const cell of cells) {
    const [x, y] = locate(cell);
    if (!matrix[y][x] || isPreferred(cell, matrix[y][x])) matrix[y][x] = cell;
  }
  return { matrix, locate };
}

/** Returns the best distinct clusterings over all methods, each with `rank`, `grid` and `cell`. */
export function listTopClusterings({ grids, top }) {
  return convertToRows(top).map((clustering, i) => {
    const grid = grids.find(({ method }) => method === clustering.method);
    return { ...clustering, rank: i + 1, grid, cell: decodeCells(grid)[clustering.cell] };
  });
}
