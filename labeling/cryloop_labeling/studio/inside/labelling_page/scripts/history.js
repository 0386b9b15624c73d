// The list of one's own answers.

import { byId, element, many } from "./dom.js";

const WHEN = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

/** An answer in a few words. */
export function summary({ choice, regions }) {
  return choice ?? (regions.length ? many(regions.length, "region") : "skipped");
}

/** Opens the list of the answers in `queue`. `onPick(task)` is called for the one chosen. */
export async function showHistory(queue, onPick) {
  const dialog = byId("history");
  const row = (task) => {
    const said = [task.study_id, summary(task.answer)].filter(Boolean).join(": ");
    const button = element(
      "button",
      {},
      element("b", { textContent: said }),
      element("time", { textContent: WHEN.format(new Date(task.at)) }),
    );
    button.onclick = () => {
      dialog.close();
      onPick(task);
    };
    return element("li", {}, button);
  };
  const fill = () => {
    byId("answers").replaceChildren(...queue.answered.map(row));
    byId("older").hidden = !queue.hasOlderAnswers;
  };
  // While the server is away, the list holds the answers given since the page was opened.
  byId("older").onclick = () => queue.loadOlderAnswers().then(fill, fill);
  fill();
  dialog.showModal();
  if (queue.hasOlderAnswers) await byId("older").onclick();
}
