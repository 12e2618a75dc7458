// A series' grids: choosing the method and the slice, zooming, and the keyboard cursor.

import { buildCallouts } from "callouts";
import {
  CRITERION_NAME,
  WINNER,
  buildSurface,
  decodeCells,
  describeCell,
  isRuledOut,
  listParameters,
  listTopClusterings,
} from "cells";
import {
  buildAxis,
  drawChart,
  escapeLabel,
  formatHover,
  getColor,
  getExtent,
  isNarrow,
  padRange,
} from "chart";
import { report } from "data";
import { createElement, createSwatch, createToggle, getElement, setChildren } from "dom";
import { formatSignificant, truncateText } from "format";
import { buildCursorTrace, buildHeatmapTraces, buildScoreCurveTraces } from "grid_traces";
import { bindCommands, constrainRange, getWidth, isRangeChange, scaleRange } from "zoom";

const HEIGHT = 330;
const AXES_SIZE = [130, 64]; // pixels that the axes and the color bar take, approximately
const MIN_VISIBLE_CELLS = 3;

function buildParameterAxis({ label, ticks, choices }, range, maxTickCount) {
  const visible = [...ticks.keys()].filter((i) => range[0] <= i && i <= range[1]);
  const stride = Math.ceil(visible.length / maxTickCount);
  const tickvals = visible.filter((_, i) => i % stride === 0);
  const rounded = tickvals.map((i) =>
    choices || !ticks[i].includes(".") ? ticks[i] : formatSignificant(Number(ticks[i]), 3),
  );
  const labels = new Set(rounded).size === rounded.length ? rounded : tickvals.map((i) => ticks[i]);
  const ticktext = labels.map((text) => escapeLabel(truncateText(text, 16)));
  return buildAxis(label, { tickvals, ticktext, range: [...range], showgrid: false });
}

function showLegend(clusterings, cells, isHeatmap) {
  const hasRuledOut = cells.some(isRuledOut);
  setChildren(
    "grid-legend",
    clusterings.some(({ rank }) => rank === 1) && createSwatch("winner", getColor("outlier"), "★"),
    cells.some(({ clustering }) => clustering === WINNER) &&
      createSwatch("same clusters", getColor("outlier"), isHeatmap ? "□" : "●"),
    clusterings.some(({ rank }) => rank > 1) && createSwatch("runners-up", getColor("text"), "②"),
    hasRuledOut && createSwatch("ruled out", getColor("neutral")),
    isHeatmap &&
      cells.some(({ score }) => score == null) &&
      createSwatch("no score", getColor("border")),
  );
  getElement("ruled-out-help").hidden = !hasRuledOut;
}

/** Draws `cells` over one or two parameters, and marks the top `clusterings` among them. */
function drawSurface(method, cells, clusterings, xParameter, yParameter) {
  const { matrix, locate } = buildSurface(cells, xParameter, yParameter);
  const isHeatmap = Boolean(yParameter);
  const getHoverText = (cell) => formatHover(...describeCell(method, cell));
  const traces = (isHeatmap ? buildHeatmapTraces : buildScoreCurveTraces)(matrix, getHoverText);
  const getPoint = (cell) => (isHeatmap ? locate(cell) : [locate(cell)[0], cell.score]);
  const topPoints = clusterings.map(({ rank, cell }) => ({
    rank,
    x: getPoint(cell)[0],
    y: getPoint(cell)[1],
  }));
  const backgroundPoints = matrix
    .flat()
    .filter(({ clustering }) => !isHeatmap || clustering === WINNER)
    .map(getPoint);
  const scoreExtent = getExtent(matrix[0].map(({ score }) => score));
  const scoreRange = scoreExtent[0] <= scoreExtent[1] ? padRange(scoreExtent, 0.1) : [0, 1];
  const bounds = [xParameter, yParameter]
    .filter(Boolean)
    .map(({ ticks }) => [-0.5, ticks.length - 0.5]);
  const target = getElement("grid");
  let ranges = bounds;
  let cursorCell = clusterings[0]?.cell ?? matrix[0][0];
  let isCursorVisible = false;

  function selectCell(cell) {
    cursorCell = cell;
    getElement("cell").textContent = `${method.label}, ${describeCell(method, cell).join(": ")}`;
  }

  function zoomTo(requested) {
    ranges = bounds.map((limits, axis) =>
      constrainRange(requested[axis], limits, MIN_VISIBLE_CELLS),
    );
    return redraw();
  }

  const zoomAtCursor = (factor) =>
    zoomTo(ranges.map((range, axis) => scaleRange(range, factor, locate(cursorCell)[axis])));

  function moveCursor(dx, dy) {
    const [x, y] = locate(cursorCell);
    selectCell(matrix[y + dy]?.[x + dx] ?? cursorCell);
    isCursorVisible = true;
    zoomAtCursor(1);
  }

  const commands = {
    "+": () => zoomAtCursor(0.5),
    "-": () => zoomAtCursor(2),
    0: () => zoomTo(bounds),
    ArrowLeft: () => moveCursor(-1, 0),
    ArrowRight: () => moveCursor(1, 0),
    ArrowUp: () => moveCursor(0, 1),
    ArrowDown: () => moveCursor(0, -1),
  };

  function redraw() {
    const [xRange, yRange = scoreRange] = ranges;
    const size = [target.clientWidth - AXES_SIZE[0], HEIGHT - AXES_SIZE[1]];
    const layout = {
      height: HEIGHT,
      margin: { l: 8, r: 12, t: 14, b: 8 },
      hovermode: isHeatmap ? "closest" : "x",
      xaxis: buildParameterAxis(xParameter, xRange, isNarrow() && isHeatmap ? 4 : 9),
      yaxis: isHeatmap
        ? buildParameterAxis(yParameter, yRange, 8)
        : buildAxis(CRITERION_NAME, { range: yRange, fixedrange: true }),
      annotations: buildCallouts(topPoints, [xRange, yRange], size, backgroundPoints),
    };
    const isZoomed = ranges.some((range, axis) => getWidth(range) < getWidth(bounds[axis]));
    bindCommands("grid", commands, isZoomed);
    const cursor = isCursorVisible ? [buildCursorTrace(getPoint(cursorCell))] : [];
    return drawChart(target, [...traces, ...cursor], layout, {
      hover: ({ points: [{ x, y }] }) => selectCell(matrix[isHeatmap ? y : 0][x]),
      doubleclick: commands[0],
      relayout(changes) {
        if (isRangeChange(changes)) zoomTo([target.layout.xaxis.range, target.layout.yaxis.range]);
      },
    });
  }

  selectCell(cursorCell);
  showLegend(clusterings, matrix.flat(), isHeatmap);
  return redraw();
}

/** The chart's axes are the first two parameters that vary. Each other one gets a menu. */
function drawGrid(grid, clusterings) {
  const method = report.methods[grid.method];
  const cells = decodeCells(grid).filter(({ parameters }) => !parameters.includes(null));
  const parameters = listParameters(method, cells);
  const varying = parameters.filter(({ ticks }) => ticks.length > 1);
  const [xParameter = parameters[0], yParameter, ...menuParameters] = varying;
  const menus = menuParameters.map(({ ticks }) =>
    createElement(
      "select",
      { onchange: drawSlice },
      ...["best of all", ...ticks].map((text) => new Option(text)),
    ),
  );
  function drawSlice() {
    const isInSlice = (cell) =>
      menuParameters.every(({ index, ticks }, i) => {
        const { selectedIndex } = menus[i];
        return selectedIndex === 0 || cell.parameters[index] === ticks[selectedIndex - 1];
      });
    const visibleClusterings = clusterings.filter(({ cell }) => isInSlice(cell));
    return drawSurface(method, cells.filter(isInSlice), visibleClusterings, xParameter, yParameter);
  }
  setChildren(
    "grid-slices",
    ...menus.map((menu, i) => createElement("label", {}, menuParameters[i].name, menu)),
  );
  return drawSlice();
}

/** Draws the winner's grid, with a button per method and a menu of the method's variants. */
export function drawGrids(chartData) {
  const clusterings = listTopClusterings(chartData);
  const getMethod = (grid) => report.methods[grid.method];
  const gridsByName = Map.groupBy(chartData.grids, (grid) => getMethod(grid).name);

  function selectGrid(grid) {
    const variants = gridsByName.get(getMethod(grid).name);
    for (const button of getElement("methods").children)
      button.ariaPressed = button.textContent === getMethod(grid).name;
    const menu = getElement("variants");
    menu.hidden = variants.length < 2;
    menu.replaceChildren(
      ...variants.map((variant) => {
        const prefix = variant === clusterings[0]?.grid ? "★ " : "";
        return new Option(prefix + getMethod(variant).label, "", false, variant === grid);
      }),
    );
    menu.onchange = () => selectGrid(variants[menu.selectedIndex]);
    return drawGrid(
      grid,
      clusterings.filter((clustering) => clustering.grid === grid),
    );
  }

  const selectBest = (grids) =>
    selectGrid(clusterings.find(({ grid }) => grids.includes(grid))?.grid ?? grids[0]);
  const buttons = [...gridsByName].map(([name, grids]) =>
    createToggle(false, () => selectBest(grids), name),
  );
  setChildren("methods", ...buttons);
  return selectBest(chartData.grids);
}
