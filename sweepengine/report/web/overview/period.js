// The form that shows the chosen period, and in which one can be typed.

import { report } from "data";
import { getElement } from "dom";
import { getPeriod, getTimeAxis, listTimeAxes } from "selection";
import { createTimeFormatter, parseTime } from "time";
import { getParameters } from "url";

const FIELDS = ["from", "to"];

/** Returns the URL's text for each end of the period; "" where it is absent or invalid. */
function getPeriodTexts(timeAxis) {
  const texts = FIELDS.map((field) => getParameters()[field]);
  return texts.map((text) => (parseTime(timeAxis, text) == null ? "" : text));
}

export function describePeriod() {
  const timeAxis = getTimeAxis();
  const [from, to] = getPeriodTexts(timeAxis);
  const prefix = timeAxis.is_date ? "" : `${timeAxis.label} `;
  if (from && to) return `From ${prefix}${from} to ${to}`;
  return from ? `From ${prefix}${from}` : `Until ${prefix}${to}`;
}

/** Returns the URL changes that select a period, pinned to `timeAxis` if there are several. */
export function buildPeriodChanges(timeAxis, [from, to] = []) {
  const axis = report.time_axes.length > 1 ? report.time_axes.indexOf(timeAxis) : null;
  return { axis, from, to };
}

function submitPeriod(timeAxis, applyFilter) {
  const texts = FIELDS.map((field) => getElement(field).value.trim());
  const invalidText = texts.find((text) => text && parseTime(timeAxis, text) == null);
  if (!invalidText) return applyFilter(buildPeriodChanges(timeAxis, texts));
  const expected = timeAxis.is_date ? "a date such as 2025-03-02 or 2025-03-02 06:30" : "a number";
  getElement("period-error").textContent = `“${invalidText}” is not ${expected}.`;
}

/** `applyFilter` receives the URL changes when the viewer chooses a period or a time axis. */
export function showPeriodForm(applyFilter) {
  const timeAxis = getTimeAxis();
  getElement("period").hidden = !timeAxis;
  if (!timeAxis) return;
  const formatTime = createTimeFormatter(timeAxis, []);
  getPeriodTexts(timeAxis).forEach((text, i) => {
    Object.assign(getElement(FIELDS[i]), {
      value: text,
      placeholder: formatTime(timeAxis.extent[i]),
      onchange: () => submitPeriod(timeAxis, applyFilter),
    });
  });
  getElement("period-error").textContent = "";

  const axes = [...new Set([...listTimeAxes(), timeAxis])];
  const menu = getElement("time-axis");
  menu.hidden = report.time_axes.length < 2;
  menu.replaceChildren(...axes.map((axis) => new Option(axis.label, "", false, axis === timeAxis)));
  menu.onchange = () => applyFilter(buildPeriodChanges(axes[menu.selectedIndex]));
  getElement("all-times").hidden = !getPeriod();
  getElement("all-times").onclick = () => applyFilter(buildPeriodChanges(timeAxis));
}
