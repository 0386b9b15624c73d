// Starts the page, takes its keys, and watches for news from the project.

import { byId } from "../labelling/dom.js";
import { count, hasValue } from "./columns.js";
import "./legend.js";
import { playNext, toggleSelected } from "./list.js";
import "./map.js";
import { guesses, isView } from "./panel.js";
import { ask, clips } from "./server.js";
import { togglePlay } from "./stage.js";
import { allRows, change, state } from "./state.js";

const NEWS_EVERY_MS = 5000;
const KEYS = {
  ArrowDown: () => playNext(1),
  ArrowUp: () => playNext(-1),
  " ": togglePlay,
  x: () => toggleSelected(state.clip?.row),
  f: () => state.clip && byId("find-alike").click(),
  t: () => state.clip && byId("show-infant").click(),
};

function showTotals(aboutModel) {
  const having = (id) => allRows.filter((row) => hasValue(id, row)).length.toLocaleString("en");
  const infants = count(state.columns.infant.names.length, "training infant");
  const lines = [
    `${count(allRows.length, "clip")}, ${having("label")} with a label, of ${infants}. No test infant is shown.`,
    clips.unembedded ? `${count(clips.unembedded, "more clip")} will follow once embedded.` : "",
    aboutModel ?? `${having("guess")} have a guess of ${clips.model}.`,
  ];
  byId("totals").textContent = lines.filter(Boolean).join("\n");
}

async function watchForNews() {
  byId("refresh").hidden = !(await ask("news").catch(() => false));
  setTimeout(watchForNews, NEWS_EVERY_MS);
}

addEventListener("keydown", (event) => {
  const action = KEYS[event.key] ?? KEYS[event.key.toLowerCase()];
  const isTyping = event.target.matches("select, input[type=search]");
  // Space presses a control that was reached by keyboard, as everywhere.
  const isPressing = event.key === " " && event.target.matches("button, input");
  if (!action || isTyping || isPressing || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
});
// A control that was clicked gives up the focus, so that Space goes on playing and stopping.
addEventListener("click", ({ detail }) => {
  if (detail && document.activeElement.matches("button, input[type=checkbox]")) document.activeElement.blur();
});

byId("refresh").onclick = () => location.reload();
// Plots take their colours from the theme when they are drawn.
matchMedia("(prefers-color-scheme: dark)").onchange = () => change({ colour: state.colour });

byId("loading").hidden = true;
document.querySelector("main").hidden = false;
showTotals(clips.model ? "The model is listening…" : "");
guesses.then(
  () => showTotals(),
  (error) => showTotals(error.message),
);
const name = location.hash.slice(1);
change({ colour: "label", view: { name: isView(name) ? name : "kinds" } });
watchForNews();
