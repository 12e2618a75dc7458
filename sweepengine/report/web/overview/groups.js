// For a sweep of peers: each group's curves, with the outliers highlighted.

import { buildAxis, buildTimeAxis, drawChart, getColor, getExtent, padRange } from "chart";
import { allSeries, loadChartData } from "data";
import { createElement, createSwatch, getElement } from "dom";
import { formatCount, formatInteger } from "format";
import { buildLineTrace } from "traces";
import { buildSeriesLink, openSeries } from "url";

const MAX_GROUPS = 24;
const MAX_CURVES = 25;
const MAX_LINKS = 6;

const groups = Map.groupBy(allSeries, ({ group }) => group ?? null);
groups.delete(null);

/** Loads the curves of up to MAX_CURVES evenly spaced `members`. */
async function loadCurves(members) {
  const available = members.filter(({ packLocation }) => packLocation);
  const stride = Math.ceil(available.length / MAX_CURVES);
  const sample = available.filter((_, i) => i % stride === 0);
  const curves = await Promise.all(
    sample.map(async (series) => ({ ...(await loadChartData(series)), series })),
  );
  return curves.filter(({ features }) => features);
}

/** Loads some normal curves of a series' group, for comparison. */
export function loadPeerCurves(series) {
  const members = groups.get(series.group) ?? [];
  return loadCurves(members.filter((member) => !member.n_outliers && member !== series));
}

async function drawGroup(card, members) {
  const outliers = members.filter(({ n_outliers }) => n_outliers);
  const normalCurves = await loadCurves(members.filter(({ n_outliers }) => !n_outliers));
  const curves = [...normalCurves, ...(await loadCurves(outliers.slice(0, MAX_CURVES)))];
  const [legend, chart] = card.querySelectorAll(":scope > div");
  const normalCount = formatInteger(members.length - outliers.length);
  const createLink = (series) =>
    createElement("a", { href: buildSeriesLink(series) }, series.series);
  legend.replaceChildren(
    createSwatch(`${normalCurves.length} of ${normalCount} normal`, getColor("neutral"), "━"),
    outliers.length
      ? createSwatch(`${formatCount(outliers.length, "outlier")}:`, getColor("outlier"), "━")
      : "",
    ...outliers.slice(0, MAX_LINKS).map(createLink),
    outliers.length > MAX_LINKS ? "…" : "",
  );
  if (!curves.length) return;
  const traces = curves.map((curve) => {
    const color = getColor(curve.series.n_outliers ? "outlier" : "neutral");
    return buildLineTrace(curve, curve.features[0].values, curve.series.series, color, 1);
  });
  const { time_axis, x } = curves[0];
  const layout = {
    height: 240,
    xaxis: { ...buildTimeAxis(time_axis, padRange(getExtent(x), 0.01)), nticks: 5 },
    yaxis: buildAxis(""),
  };
  await drawChart(chart, traces, layout, {
    click: ({ points }) => openSeries(curves[points[0].curveNumber].series),
  });
}

function createGroupCard(group) {
  const title = `Group ${group}: ${formatInteger(groups.get(group).length)} series`;
  return createElement(
    "div",
    { className: "card" },
    createElement("h2", {}, title),
    createElement("div", { className: "legend" }),
    createElement("div"),
  );
}

export async function showGroups() {
  const groupNumbers = [...groups.keys()].sort((a, b) => a - b).slice(0, MAX_GROUPS);
  const section = getElement("groups");
  section.hidden = !groupNumbers.length;
  if (!section.children.length) section.append(...groupNumbers.map(createGroupCard));
  await Promise.all(
    groupNumbers.map((group, i) => drawGroup(section.children[i], groups.get(group))),
  );
}
