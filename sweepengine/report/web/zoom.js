// Zoom and pan by mouse, keys and buttons, constrained to the extent of the data.

import { getElement } from "dom";

export const getWidth = ([low, high]) => high - low;

const clamp = (value, low, high) => Math.max(low, Math.min(value, high));

/** Shifts `range` into `bounds`, at least `minWidth` wide. Returns `bounds` if it does not fit. */
export function constrainRange(range, bounds, minWidth) {
  const width = Math.max(getWidth(range), minWidth);
  if (!(width < getWidth(bounds))) return bounds;
  const low = clamp(range[0] - (width - getWidth(range)) / 2, bounds[0], bounds[1] - width);
  return [low, low + width];
}

/** Returns the part of `bounds` that a range from the URL selects, or `bounds` for null. */
export function clipRange(range, bounds, minWidth) {
  if (!range) return bounds;
  const clipped = range.map((end) => clamp(end, ...bounds));
  return constrainRange(clipped, bounds, minWidth);
}

export function scaleRange(range, factor, center = (range[0] + range[1]) / 2) {
  const halfWidth = (factor * getWidth(range)) / 2;
  return [center - halfWidth, center + halfWidth];
}

/** Binds `commands`, a function per key name, to the chart `id` and its toolbar's buttons. */
export function bindCommands(id, commands, isZoomed) {
  getElement(id).onkeydown = (event) => {
    const key = event.key === "=" ? "+" : event.key;
    if (!Object.hasOwn(commands, key) || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    commands[key]();
  };
  for (const button of getElement(`${id}-zoom`).children) {
    button.disabled = !isZoomed && button.value !== "+";
    button.onclick = () => {
      getElement(id).focus({ preventScroll: true }); // the button may become disabled
      commands[button.value]();
    };
  }
}

/** Whether a Plotly relayout event comes from dragging an axis range. */
export const isRangeChange = (changes) => Object.keys(changes).some((key) => key.includes("range"));

/**
 * Binds zooming along the time axis of the chart `id`, and returns its Plotly event handlers.
 * `onZoom` receives the new range, or null for all of `bounds`.
 */
export function bindTimeZoom(id, { range, bounds, minWidth }, onZoom) {
  function zoomTo(requested) {
    const constrained = constrainRange(requested, bounds, minWidth);
    onZoom(constrained === bounds ? null : constrained);
  }
  const pan = (fraction) => zoomTo(range.map((end) => end + fraction * getWidth(range)));
  const commands = {
    "+": () => zoomTo(scaleRange(range, 0.5)),
    "-": () => zoomTo(scaleRange(range, 2.02)), // above 2, since the URL rounds the range
    ArrowLeft: () => range === bounds || pan(-0.25),
    ArrowRight: () => range === bounds || pan(0.25),
    0: () => onZoom(null),
  };
  bindCommands(id, commands, range !== bounds);
  return {
    doubleclick: commands[0],
    relayout(changes) {
      if (isRangeChange(changes)) zoomTo(getElement(id).layout.xaxis.range.map(parsePlotlyTime));
    },
  };
}

/** Plotly reports a date as text without its trailing zero fields. */
function parsePlotlyTime(time) {
  if (typeof time === "number") return time;
  const [day, clock = ""] = time.split(" ");
  return Date.parse(`${day}T${clock}${"00:00:00".slice(clock.length)}Z`);
}
