// Formatting of numbers, names and shell arguments.

const integerFormat = new Intl.NumberFormat("en-US");

export const formatInteger = (count) => (count == null ? "" : integerFormat.format(count));

export const formatCount = (count, noun, plural = `${noun}s`) =>
  `${formatInteger(count)} ${count === 1 ? noun : plural}`;

export const formatSignificant = (value, digits) => String(Number(value.toPrecision(digits)));

export const capitalize = (text) => text[0].toUpperCase() + text.slice(1);

export const truncateText = (text, maxLength) =>
  text.length > maxLength
    ? `${text.slice(0, maxLength / 2)}…${text.slice(1 - maxLength / 2)}`
    : text;

/** Formats an outlier's or an event's score. */
export function formatScore(score) {
  if (score == null) return "";
  return score < 1e6 ? score.toFixed(2) : score.toExponential(2);
}

/** Formats a reading without its binary representation error. */
export function formatValue(value) {
  if (value == null) return "missing";
  const exact = formatSignificant(value, 15);
  if (exact.length <= 10) return exact;
  const isLarge = Math.abs(value) >= 1e4 && Math.abs(value) < 1e15;
  return isLarge ? value.toFixed(2) : formatSignificant(value, 7);
}

/** Rounds `value` to `digits` significant digits, or more if needed to resolve `difference`. */
export function formatRounded(value, difference, digits) {
  if (value == null) return "";
  if (Math.abs(value) <= 1e-6 * Math.abs(difference)) return "0";
  const getExponent = (number) => Math.floor(Math.log10(Math.abs(number)));
  const extraDigits = difference ? Math.max(0, getExponent(value) - getExponent(difference)) : 2;
  const integerDigits = getExponent(value) + 1;
  return formatSignificant(value, Math.min(15, Math.max(digits + extraDigits, integerDigits)));
}

/** Quotes `text` as one argument of a POSIX shell command. */
export const quoteArgument = (text) =>
  /^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", `'"'"'`)}'`;
