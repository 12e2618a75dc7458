// DOM construction. Text is only ever added as text nodes, so a name is never parsed as markup.

export const getElement = (id) => document.getElementById(id);

export function createElement(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

export function createToggle(isPressed, onclick, ...children) {
  const button = createElement("button", { onclick }, ...children);
  button.ariaPressed = isPressed;
  return button;
}

/** Returns a legend entry: a colored symbol and a label. */
export function createSwatch(label, color, symbol = "■") {
  const swatch = createElement("span", { className: "swatch" }, label);
  swatch.dataset.symbol = symbol;
  swatch.style.setProperty("--color", color);
  return swatch;
}

export const createBadge = (text) => createElement("span", { className: "badge" }, text);

/** Replaces the children of the element `id` by the truthy `children`. */
export const setChildren = (id, ...children) =>
  getElement(id).replaceChildren(...children.filter(Boolean));

function createHeaderCell({ title, className = "", sort }) {
  const cell = createElement("th", { className });
  if (sort?.direction) cell.ariaSort = sort.direction;
  cell.append(sort ? createElement("button", { id: sort.id, onclick: sort.apply }, title) : title);
  return cell;
}

function createBodyCell({ title, className = "", render }, row) {
  const cell = createElement("td", { className }, render(row) ?? "");
  cell.dataset.label = title; // narrow screens show it in place of the header
  return cell;
}

/**
 * Each column has a `title`, a `className`, and `render(row)`, which returns text or an element.
 * A sortable one also has `sort`: its button's `id`, `apply()`, and any current `direction`.
 */
export function fillTable(table, columns, rows) {
  const focusedId = table.contains(document.activeElement) && document.activeElement.id;
  const bodyRows = rows.map((row) =>
    createElement("tr", {}, ...columns.map((column) => createBodyCell(column, row))),
  );
  table.replaceChildren(
    createElement("thead", {}, createElement("tr", {}, ...columns.map(createHeaderCell))),
    createElement("tbody", {}, ...bodyRows),
  );
  if (focusedId) getElement(focusedId)?.focus({ preventScroll: true });
}
