// The page's steps: answer, move on, go back. `render` draws whatever state they leave.

import { byId, element, many, say, sayBriefly } from "./dom.js";
import { dropDraft, keepDraft, keptDraft } from "./drafts.js";
import { showHistory, summary } from "./history.js";
import "./keys.js";
import { zoomBy } from "./plots.js";
import { Queue } from "./queue.js";
import { RegionEditor } from "./regions.js";
import { LoggedOut, Refusal, unsentAnswers } from "./server.js";
import { Stage } from "./stage.js";

const NOTHING = "nothing to mark";

const queue = new Queue({ onChange: render, onRefusal: say });
const stage = new Stage({ onSound: () => editor.open(draft().regions, stage.sound.whole.end) });
const editor = new RegionEditor({
  onEdit: () => {
    draft().isEdited = true;
    keepDraft(stage.task.ticket, draft().regions);
    say("");
  },
  onPick: (region) => stage.play(region),
});

let correcting = null; // the earlier task that is on screen in place of the next one
let lastHeard = null; // the task that was answered last, if it had been heard
let drawnQuestion = "";

/** The regions as they stand on the task on screen. They outlast a look at another task. */
function draft() {
  const { ticket, answer, proposal } = stage.task;
  const kept = keptDraft(ticket);
  const regions = kept ?? structuredClone(answer?.regions ?? proposal);
  stage.task.draft ??= { regions, isEdited: Boolean(kept) };
  return stage.task.draft;
}

/** Answers with `choice`, or with null submits the regions. */
function answer(choice) {
  if (!stage.task) return;
  const objection = objectionTo(choice);
  if (objection) sayBriefly(objection);
  else moveOn(choice, draft().regions);
}

/** Why the page cannot take this answer, or null if it can. */
function objectionTo(choice) {
  const { regions, isEdited } = draft();
  if (!stage.isHeard && stage.task !== lastHeard) {
    const missed = stage.task.study_id ? "read this id" : "heard this clip";
    return `Not saved: you had not ${missed} yet.`;
  }
  if (choice === NOTHING && regions.length) {
    return `Not saved: this excerpt has ${many(regions.length, "region")}. Clear it first.`;
  }
  if (choice === null && !regions.length) {
    return `Not saved: mark a region, or choose “${NOTHING}”.`;
  }
  if (choice === null && !isEdited && !stage.wasPlayedOut && !stage.task.answer?.regions.length) {
    return "Not saved: listen to the end before you accept the proposed regions.";
  }
  return null;
}

function moveOn(choice, regions) {
  const task = stage.task;
  const seconds = (task.answer?.seconds ?? 0) + stage.seconds;
  if (task !== lastHeard) lastHeard = stage.isHeard ? task : null;
  dropDraft(task.ticket);
  queue.answer(task, { choice, regions: structuredClone(regions), seconds });
  open(null);
}

function skip() {
  if (correcting) open(null);
  else if (stage.task && stage.isSettled) moveOn(null, []);
}

async function goBack() {
  const place = queue.answered.indexOf(correcting) + 1;
  if (place === queue.answered.length && queue.hasOlderAnswers) {
    await queue.loadOlderAnswers().catch(() => {}); // the banner says that the server is away
  }
  if (queue.answered[place]) open(queue.answered[place]);
  else sayBriefly("There is no earlier answer to go back to.");
}

/** Opens an earlier task to correct it, or with null returns to the queue. */
function open(task) {
  if (correcting) {
    delete correcting.draft;
    dropDraft(correcting.ticket);
  }
  correcting = task;
  say("");
  render();
}

function render() {
  const task = correcting ?? queue.waiting[0] ?? null;
  let idleState = queue.isFresh ? "empty" : "waiting";
  if (queue.isElsewhere) idleState = "elsewhere";
  document.body.dataset.level = queue.question?.level ?? "";
  document.body.dataset.state = task ? "task" : idleState;
  document.body.classList.toggle("correcting", Boolean(correcting));
  if (task !== stage.task) {
    editor.open([], 0);
    stage.show(task);
  }
  byId("today").textContent = queue.today;
  byId("earlier").textContent = correcting ? summary(correcting.answer) : "";
  const last = correcting ? null : queue.answered[0];
  byId("last").textContent = last ? summary(last.answer) : "";
  renderTrouble();
  if (queue.question) renderOptions(queue.question);
}

function renderTrouble() {
  const { trouble } = queue;
  const unsent = unsentAnswers().length;
  let cause = "The server is away.";
  if (trouble instanceof LoggedOut) cause = "You are logged out.";
  if (trouble instanceof Refusal) cause = trouble.message;
  const kept = unsent ? ` This browser keeps ${many(unsent, "answer")} to send later.` : "";
  byId("trouble").hidden = !trouble;
  byId("trouble-text").textContent = cause + kept;
  byId("log-in").hidden = !(trouble instanceof LoggedOut);
}

function renderOptions(question) {
  const isRegions = question.level === "region";
  if (JSON.stringify(question) !== drawnQuestion) {
    const hasChanged = Boolean(drawnQuestion);
    drawnQuestion = JSON.stringify(question);
    const onClass = isRegions ? choosePen : answer;
    byId("classes").replaceChildren(...question.classes.map((one) => optionButton(one, onClass)));
    byId("flags").replaceChildren(...question.flags.map((one) => optionButton(one, answer)));
    if (isRegions) editor.setClasses(question.classes);
    if (hasChanged) {
      queue.forgetAnswers(); // they carry the old names
      const refusal = byId("notice").textContent; // of an answer in a class that is gone
      say(`${refusal} The classes have changed: check their keys.`);
    }
  }
  for (const button of document.querySelectorAll(".option")) {
    const isPen = isRegions && button.value === editor.pen;
    button.ariaPressed = isPen || button.value === correcting?.answer.choice;
  }
  const pen = question.classes.find(({ name }) => name === editor.pen);
  byId("pen").textContent = pen?.name ?? "";
  byId("pen-description").textContent = pen?.description ?? "";
}

function optionButton({ name, key, description, colour }, onPress) {
  const button = element("button", { className: "option", value: name, title: description });
  if (key) {
    button.dataset.keys = key;
    button.append(element("kbd", { textContent: key.toUpperCase() }));
  }
  button.append(element("b", { textContent: name }));
  if (description) button.append(element("small", { textContent: description }));
  button.style.setProperty("--colour", colour ?? "");
  button.onclick = () => onPress(name);
  return button;
}

function choosePen(name) {
  editor.pen = name;
  render();
}

const actions = {
  play: () => stage.toggle(),
  context: () => stage.play(stage.sound.whole),
  back: goBack,
  skip,
  return: skip,
  submit: () => answer(null),
  remove: () => editor.removeSelected(),
  clear: () => editor.clear(),
  undo: () => editor.undo(),
  relabel: () => editor.relabelSelected(),
  "zoom-in": () => zoomBy(2),
  "zoom-out": () => zoomBy(1 / 2),
  "show-history": () => showHistory(queue, open),
};
for (const [id, action] of Object.entries(actions)) byId(id).onclick = action;

queue.sync();
