// What the parts of the page share. A part changes it, and every part that listens follows.

import { clips } from "./server.js";

export const allRows = clips.x.map((_, row) => row);

export const state = {
  view: null, // a new value makes the panel open that view: { name, row }
  colour: "label", // the id of the column that colours the map
  listed: { title: "", rows: [], notes: [] },
  clip: null, // { row, plays }: the clip on the stage
  columns: clips.columns, // the model's join them later, and the queue's is replaced
};

const listeners = [];

export function change(changes) {
  Object.assign(state, changes);
  for (const { names, listener } of listeners) {
    if (names.some((name) => name in changes)) listener();
  }
}

/** Calls `listener` once for each change to any of these parts of the state. */
export const onChange = (names, listener) => listeners.push({ names, listener });

export const list = (title, rows, notes = []) => change({ listed: { title, rows, notes } });

export const playClip = (row) => change({ clip: { row, plays: true } });
