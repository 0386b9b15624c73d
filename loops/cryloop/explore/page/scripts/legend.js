// The choice of the map's colours, and their legend. Choosing an entry lists its clips.

import { byId, element } from "../labelling/dom.js";
import { chip, colouring, colourOfValue, count, figure, offerColumns, RAMP, rowsByValue } from "./columns.js";
import { clips } from "./server.js";
import { allRows, change, list, onChange, state } from "./state.js";

function entry(title, rows, content) {
  const onclick = () => list(title, rows);
  return element("button", { onclick, title: `List ${count(rows.length, "clip")}` }, content);
}

function ofCategories(id) {
  const { title, names, missing } = state.columns[id];
  const groups = [...rowsByValue(id, allRows)];
  const remark = (text) => [element("span", { className: "muted clipped" }, text)];
  if (id === "kind") return remark("Close clips sound alike");
  if (names.length > clips.colours.length) return remark(`${count(names.length, "value")}, so colours repeat`);
  groups.sort(([one], [other]) => (one < 0) - (other < 0) || one - other);
  return groups.map(([value, rows]) => {
    const name = names[value] ?? missing;
    return entry(`${title}: ${name}`, rows, chip(name, colourOfValue(value)));
  });
}

function ofNumbers(id) {
  const { title, values } = state.columns[id];
  const { low, high } = colouring(id);
  const rising = allRows.filter((row) => values[row] !== null).sort((a, b) => values[a] - values[b]);
  const ramp = element("i", { className: "ramp" });
  ramp.style.background = `linear-gradient(90deg, ${RAMP})`;
  const words = (value) => (id === "confidence" ? `${Math.round(100 * value)}%` : figure(value));
  return [
    entry(`${title}, lowest first`, rising, words(low)),
    ramp,
    entry(`${title}, highest first`, rising.toReversed(), words(high)),
  ];
}

byId("colour").onchange = ({ target }) => change({ colour: target.value });

onChange(["colour", "columns"], () => {
  offerColumns(byId("colour"), state.colour);
  const entries = state.columns[state.colour].names ? ofCategories : ofNumbers;
  byId("legend").replaceChildren(...entries(state.colour));
});
