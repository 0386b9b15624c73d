// The list of clips, which grows as it is scrolled, and the selection that is made in it.

import { byId, element } from "../labelling/dom.js";
import { chipOf, clock, count, hasValue, textOf } from "./columns.js";
import { showSelection, WAITING } from "./queue.js";
import { thumbnail } from "./sounds.js";
import { togglePlay } from "./stage.js";
import { change, onChange, playClip, state } from "./state.js";

const PAGE = 30; // clips added at once
const NEAR_END_PX = 400;

const box = byId("clips");
let selected = new Set();

function describe(item, row, note) {
  const first = [chipOf("label", row)];
  if (state.columns.queue.values[row] === WAITING) first.push(element("span", { className: "badge" }, "queued"));
  const guess = hasValue("guess", row) ? `guess: ${textOf("guess", row)} ${textOf("confidence", row)}` : "";
  const { start, duration } = state.columns;
  const when = start.values[row] ? `at ${clock(start.values[row])}` : clock(Number(duration.values[row].toFixed(1)));
  item.querySelector(".first").replaceChildren(...first);
  item.querySelector(".second").textContent = item.title = note ?? guess;
  item.querySelector(".third").textContent = `${when} · ${textOf("infant", row)}`;
  item.querySelector("input").checked = selected.has(row);
  item.ariaCurrent = state.clip?.row === row;
}

function itemOf(row, note) {
  const item = byId("clip-row").content.firstElementChild.cloneNode(true);
  item.dataset.row = row;
  thumbnail(item.querySelector("canvas"), row);
  item.querySelector("input").onchange = () => toggleSelected(row);
  item.querySelector(".listen").onclick = () => (state.clip?.row === row ? togglePlay() : playClip(row));
  item.querySelector(".alike").onclick = () => change({ view: { name: "alike", row } });
  describe(item, row, note);
  return item;
}

function addPage() {
  const { rows, notes } = state.listed;
  const first = box.children.length;
  box.append(...rows.slice(first, first + PAGE).map((row, at) => itemOf(row, notes[first + at])));
}

function refresh() {
  const { rows, notes } = state.listed;
  [...box.children].forEach((item, at) => describe(item, rows[at], notes[at]));
}

function select(rows) {
  selected = rows;
  const listed = new Set(state.listed.rows).size;
  byId("tick-all").checked = listed > 0 && selected.size === listed;
  byId("tick-all").indeterminate = selected.size > 0 && selected.size < listed;
  refresh();
  showSelection([...selected], () => select(new Set()));
}

export function toggleSelected(row) {
  if (!selected.delete(row) && state.listed.rows.includes(row)) selected.add(row);
  select(selected);
}

/** Plays the clip that lies `step` places from the present one. */
export function playNext(step) {
  const { rows } = state.listed;
  const at = rows.indexOf(state.clip?.row) + step;
  if (at < 0 || at >= rows.length) return;
  if (at >= box.children.length - 1) addPage();
  playClip(rows[at]);
}

box.onscroll = () => {
  if (box.scrollHeight - box.scrollTop - box.clientHeight < NEAR_END_PX) addPage();
};
byId("tick-all").onchange = ({ target }) => select(new Set(target.checked ? state.listed.rows : []));

onChange(["listed"], () => {
  const { title, rows } = state.listed;
  byId("list-title").textContent = byId("list-title").title = title;
  byId("list-count").textContent = title ? count(rows.length, "clip") : "";
  byId("notice").textContent = "";
  box.replaceChildren();
  box.scrollTop = 0;
  select(new Set());
  addPage();
});
onChange(["columns"], refresh);
onChange(["clip"], () => {
  refresh();
  if (state.clip.plays) box.querySelector('[aria-current="true"]')?.scrollIntoView({ block: "nearest" });
});
