// Sending the selected clips to the annotators.

import { byId } from "../labelling/dom.js";
import { count, hasValue } from "./columns.js";
import { clips, send } from "./server.js";
import { change, state } from "./state.js";

export const WAITING = 0; // in the column "queue"
const ASKS_FIRST_ABOVE = 30; // tasks

const [queueButton, againButton] = [byId("queue"), byId("ask-again")];
const say = (text) => (byId("notice").textContent = text);
const noun = clips.level === "infant" ? "infant" : "clip";

/** How many tasks these rows make. At the infant level, an infant's clips share one. */
function tasksIn(rows) {
  return noun === "clip" ? rows.length : new Set(rows.map((row) => state.columns.infant.values[row])).size;
}

async function queue(rows, again, onDone) {
  const tasks = tasksIn(rows);
  if (tasks > clips.mostQueued) return say(`Select at most ${clips.mostQueued}: tasks cannot be taken back.`);
  const question = `Queue ${count(tasks, noun)}? Tasks cannot be taken back.`;
  if (tasks > ASKS_FIRST_ABOVE && !confirm(question)) return;
  byId("list").inert = true;
  say("Queueing. If a round is under way, this waits for its end.");
  try {
    const { queued, is_running: isRunning, column } = await send("queue", { rows, again });
    change({ columns: { ...state.columns, queue: column } });
    onDone();
    const when = isRunning ? "Label Studio gets them within half a minute." : "“cryloop run” will serve them.";
    const passed = `Left out: ${count(tasks - queued, noun)} already asked about, gold, or ruled on.`;
    say([queued && `Queued ${count(queued, noun)}. ${when}`, queued < tasks && passed].filter(Boolean).join(" "));
  } catch (error) {
    say(error.message);
  }
  byId("list").inert = false;
}

/** Has the buttons say what they would do with the selected `rows`. `onDone` follows a success. */
export function showSelection(rows, onDone) {
  const isWaiting = (row) => state.columns.queue.values[row] === WAITING;
  const free = rows.filter((row) => !hasValue("label", row) && !hasValue("queue", row));
  const labelled = rows.filter((row) => hasValue("label", row) && !isWaiting(row));
  const left = rows.length - free.length - labelled.length;
  queueButton.disabled = !free.length;
  queueButton.hidden = !free.length && labelled.length > 0;
  queueButton.textContent = free.length ? `Queue ${count(tasksIn(free), `unlabelled ${noun}`)}` : "Select clips to queue them";
  queueButton.onclick = () => queue(free, false, onDone);
  againButton.hidden = !labelled.length;
  againButton.textContent = `Ask again about ${count(tasksIn(labelled), `labelled ${noun}`)}`;
  againButton.onclick = () => queue(labelled, true, onDone);
  say(left ? `Left out: ${count(left, "clip")} already asked about.` : "");
}
