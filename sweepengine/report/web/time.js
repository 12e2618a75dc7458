// Formatting and parsing of times. A time is a number on an axis with `label` and `is_date`.
// Dates are milliseconds in the series' local time, so the viewer's time zone plays no part.

import { formatSignificant } from "format";

/** Milliseconds per unit, and the length of an ISO date that ends at that unit. */
const DATE_UNITS = [
  { duration: 86_400_000, length: 10 },
  { duration: 60_000, length: 16 },
  { duration: 1000, length: 19 },
  { duration: 1, length: 23 },
];
const DATE_PATTERN =
  /^(\d{4})(?:-(\d\d?)(?:-(\d\d?)(?:[ T](\d\d?)(?::(\d\d)(?::(\d\d(?:\.\d+)?))?)?)?)?)?$/;
const STEPS_PER_RANGE = 200; // the precision with which a dragged range is written

export const formatIsoDate = (time) => new Date(time).toISOString().slice(0, -1).replace("T", " ");

/** Returns a function that formats each of `times` with the precision that they all need. */
export function createTimeFormatter(timeAxis, times) {
  if (!timeAxis.is_date) return (time) => formatSignificant(time, 12);
  const unit = DATE_UNITS.find(({ duration }) => times.every((time) => time % duration === 0));
  return (time) => formatIsoDate(time).slice(0, unit?.length);
}

/** Formats both ends of a range, rounded to a small fraction of its width. */
export function formatRange(timeAxis, range) {
  const step = (range[1] - range[0]) / STEPS_PER_RANGE;
  if (!timeAxis.is_date) {
    const unit = 10 ** Math.floor(Math.log10(step));
    return range.map((time) => formatSignificant(Math.round(time / unit) * unit, 15));
  }
  const unit = DATE_UNITS.find(({ duration }) => duration <= step);
  return range.map((time) => formatIsoDate(time).slice(0, unit?.length));
}

/** Returns null for invalid `text`. With `isEnd`, a date includes its whole day, month or year. */
export function parseTime(timeAxis, text = "", isEnd = false) {
  if (!timeAxis.is_date) return text.trim() && Number.isFinite(Number(text)) ? Number(text) : null;
  const fields = DATE_PATTERN.exec(text.trim())?.slice(1).filter(Boolean).map(Number);
  if (!fields) return null;
  const [year, month = 1, day = 1, hour = 0, minute = 0, second = 0] = fields;
  const date = new Date(new Date(0).setUTCFullYear(year, month - 1, day));
  if (date.getUTCMonth() !== month - 1 || hour > 23 || minute > 59 || second >= 60) return null;
  if (!isEnd || fields.length > 3)
    return date.getTime() + Math.round(1000 * (3600 * hour + 60 * minute + second));
  const following = [year, month - 1, day];
  following[fields.length - 1]++;
  return date.setUTCFullYear(...following) - 1;
}

/** Returns [start, end], infinite at an end that is absent or invalid, or null if both are. */
export function parseRange(timeAxis, startText, endText) {
  const [start, end] = [parseTime(timeAxis, startText), parseTime(timeAxis, endText, true)];
  if (start == null && end == null) return null;
  if (start == null || end == null || start <= end) return [start ?? -Infinity, end ?? Infinity];
  return parseRange(timeAxis, endText, startText); // ages are written oldest first
}

/** Whether an event or an outlier, each of which has `start` and `end`, overlaps a range. */
export const overlaps = ({ start, end }, [from, to]) => from <= end && start <= to;
