// A column's values as words and as colours.

import { element } from "../labelling/dom.js";
import { clips } from "./server.js";
import { state } from "./state.js";

// From low to high. Lightness only rises, and both ends show on a light and on a dark ground.
export const RAMP = [
  ...["#5b3c9e", "#4c55a8", "#3a6fa8", "#2b879f"],
  ...["#1f9e91", "#35b57a", "#6cc957", "#b5d42c"],
];
// Kinds of sound have colours of their own, so that none is taken for a class.
const KIND_COLOURS = [
  ...["#7b6fe0", "#e0609a", "#2fb3a0", "#8fb33c", "#c4703f", "#3f74c9", "#b866d6", "#d9534f"],
  ...["#4c9a5b", "#c7b05a", "#6f93a8", "#f09c9c", "#8d6a58", "#72d0d6", "#a03c74", "#b3a6f2"],
];
const OUTLYING_SHARE = 0.01; // of numbers at each end, which would use up the ramp

export const count = (number, noun) =>
  `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

export const figure = (number) =>
  number.toLocaleString("en", Math.abs(number) < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 });

const paletteOf = (id) => (id === "kind" ? KIND_COLOURS : clips.colours);

/** The colour of a value in the column `id`, by default of a class. */
export const colourOfValue = (value, id) => paletteOf(id)[value % paletteOf(id).length] ?? null;

/** A colour of the page's theme, such as "ink". */
export const themed = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();

export function hasValue(id, row) {
  const column = state.columns[id];
  return Boolean(column) && (column.names ? column.values[row] >= 0 : column.values[row] !== null);
}

export function textOf(id, row) {
  const { names, values, missing } = state.columns[id];
  if (!hasValue(id, row)) return missing;
  if (id === "confidence") return `${Math.round(100 * values[row])}%`;
  return names ? names[values[row]] : figure(values[row]);
}

/** Seconds as 4.5 s, 2:05 or 1:02:05. */
export function clock(seconds) {
  if (seconds < 60) return `${Number(seconds.toFixed(2))} s`;
  const [hours, minutes] = [Math.floor(seconds / 3600), Math.floor(seconds / 60) % 60];
  const two = (number) => String(Math.floor(number)).padStart(2, "0");
  return `${hours ? `${hours}:${two(minutes)}` : minutes}:${two(seconds % 60)}`;
}

export function painted(node, colour) {
  if (colour) node.style.setProperty("--colour", colour);
  return node;
}

/** A name behind a dot of its colour. */
export function chip(name, colour) {
  const dot = painted(element("i", { className: "dot" }), colour);
  return element("span", { className: "chip", title: name }, dot, element("span", {}, name));
}

export const chipOf = (id, row) => chip(textOf(id, row), colourOfValue(state.columns[id].values[row], id));

/** How a column colours clips: `shade(row)` is a place in `colours`, or -1 where it has no value. */
export function colouring(id) {
  const { names, values } = state.columns[id];
  if (names) return { colours: paletteOf(id), shade: (row) => values[row] % paletteOf(id).length };
  const sorted = Float64Array.from(values.filter((value) => value !== null)).sort();
  const outlying = Math.floor(sorted.length * OUTLYING_SHARE);
  const [low = 0, high = 0] = [sorted[outlying], sorted.at(-1 - outlying)];
  const shade = (row) => {
    if (values[row] === null) return -1;
    const step = Math.floor(((values[row] - low) / (high - low || 1)) * RAMP.length);
    return Math.min(Math.max(step, 0), RAMP.length - 1);
  };
  return { colours: RAMP, shade, low, high };
}

/** Those of `rows` that have each value of a column of categories, by that value. */
export const rowsByValue = (id, rows) => {
  const { values } = state.columns[id];
  return Map.groupBy(rows, (row) => values[row]);
};

/** Makes `select` offer the columns that `isOffered` accepts. The user's own stand apart. */
export function offerColumns(select, chosen, isOffered = () => true) {
  const own = element("optgroup", { label: "From your tables and files" });
  select.replaceChildren();
  for (const [id, column] of Object.entries(state.columns)) {
    if (isOffered(column, id)) (id.startsWith("own:") ? own : select).append(new Option(column.title, id));
  }
  if (own.children.length) select.append(own);
  select.value = chosen;
}
