// The ready views. Each gives some groups of clips, and choosing a group lists it.

import { byId, element } from "../labelling/dom.js";
import { chip, colourOfValue, count, hasValue, offerColumns, painted, rowsByValue, textOf } from "./columns.js";
import { showMeasures } from "./measures.js";
import { ask, clips } from "./server.js";
import { thumbnail } from "./sounds.js";
import { allRows, change, list, onChange, state } from "./state.js";
import { showTimeline } from "./timeline.js";

const EXAMPLES = 3; // small spectrograms of a kind of sound
const MOST_INFANTS = 100; // offered at once; the search finds the others

/** The model's columns, which join the others when they come. Fails with the reason for none. */
export const guesses = ask("guesses").then((columns) => change({ columns: { ...state.columns, ...columns } }));

// `load` promises `about` and `groups`, and may add `controls`, and `onShown` to be called then.
const VIEWS = {
  kinds: { area: "map", colour: "kind", load: loadKinds },
  mistakes: { area: "map", colour: "label", busy: "Fitting five models", load: () => ask("mistakes") },
  suspects: { area: "map", colour: "label", busy: "Checking the labels", load: () => ask("suspects") },
  pseudo: { area: "map", colour: "pseudo", busy: "The model is listening", load: loadPseudoLabels },
  timeline: { area: "timeline", load: loadTimeline },
  measures: { area: "measures", busy: "Measuring a sample of clips", load: loadMeasures },
  alike: { area: "map", colour: "label", busy: "Searching", load: loadAlike },
};

async function loadKinds() {
  const { about, groups } = await ask("kinds");
  const kinds = groups.map((group, kind) => ({ ...group, colour: colourOfValue(kind, "kind"), hasExamples: true }));
  const all = { name: "All clips", remark: "in random order", rows: allRows };
  return { about, groups: [all, ...kinds] };
}

async function loadPseudoLabels() {
  await guesses;
  const { about, groups } = await ask("pseudo");
  const { names } = state.columns.pseudo;
  const coloured = (group) => ({
    ...group,
    colour: colourOfValue(names.indexOf(group.name)),
    title: `${group.name}, ${group.remark}`,
  });
  return { about, groups: groups.map(coloured) };
}

async function loadAlike({ row }) {
  if (row === undefined) throw new Error("Choose a clip first, on the map or in a list.");
  if (state.clip?.row !== row) change({ clip: { row, plays: false } });
  return ask(`alike/${row}`);
}

async function loadTimeline({ row }) {
  const infants = [...rowsByValue("infant", allRows).values()]
    .sort((one, other) => other.length - one.length)
    .map((rows) => ({
      name: textOf("infant", rows[0]),
      remark: count(rowsByValue("recording", rows).size, "recording"),
      rows,
      arrange: showTimeline,
    }));
  const own = infants.findIndex(({ rows }) => rows.includes(row));
  if (own > 0) infants.unshift(...infants.splice(own, 1));
  const search = element("input", { type: "search", placeholder: "Find an infant", ariaLabel: "Find an infant" });
  search.oninput = () => {
    const found = infants.filter(({ name }) => name.toLowerCase().includes(search.value.trim().toLowerCase()));
    showGroups(found.slice(0, MOST_INFANTS));
  };
  const about = "One infant's recordings along time. Infants with the most clips come first.";
  return { about, groups: infants.slice(0, MOST_INFANTS), controls: search };
}

async function loadMeasures({ by = state.columns.label.values.some((value) => value >= 0) ? "label" : "kind" }) {
  const select = element("select", { onchange: () => change({ view: { name: "measures", by: select.value } }) });
  const isOffered = (column, id) =>
    id in clips.columns && id !== "queue" && column.names?.length <= clips.mostGroups;
  offerColumns(select, by, isOffered);
  byId("controls").replaceChildren(element("label", {}, "Compare by", select));
  showMeasures([]);
  const { about, samples } = await ask(`comparison?by=${encodeURIComponent(by)}`);
  const groups = samples.map((sample) => ({
    ...sample,
    name: state.columns[by].names[sample.value],
    remark: `sampled from ${count(rowsByValue("infant", sample.rows).size, "infant")}`,
    colour: colourOfValue(sample.value, by),
  }));
  return { about, groups, onShown: () => showMeasures(groups) };
}

/** A bar of the labels that some clips have. */
function mixOf(rows) {
  const parts = [...rowsByValue("label", rows)].sort(([one], [other]) => (one < 0) - (other < 0) || one - other);
  const title = parts.map(([, own]) => `${textOf("label", own[0])}: ${own.length}`).join(", ");
  const bar = element("span", { className: "mix", title });
  for (const [value, own] of parts) {
    bar.appendChild(painted(element("i"), colourOfValue(value))).style.flexGrow = own.length;
  }
  return bar;
}

function buttonOf({ name, title = name, remark, rows, notes, colour, hasExamples, arrange }) {
  const button = element(
    "button",
    { className: "group", ariaPressed: false },
    element("span", { className: "name clipped", title: name }, colour ? chip(name, colour) : name),
    element("span", { className: "size" }, rows.length.toLocaleString("en")),
    element("small", {}, remark),
  );
  if (hasExamples) {
    const examples = rows.slice(0, EXAMPLES).map((row) => thumbnail(element("canvas"), row));
    button.append(element("span", { className: "examples" }, ...examples));
  }
  if (rows.some((row) => hasValue("label", row))) button.append(mixOf(rows));
  button.onclick = () => {
    list(title, arrange?.(rows) ?? rows, notes);
    button.ariaPressed = true;
  };
  return button;
}

const showGroups = (groups) => byId("groups").replaceChildren(...groups.map(buttonOf));

const tell = (textContent, className) => Object.assign(byId("about"), { textContent, className });

async function openView() {
  const { view } = state;
  const { area, colour, busy, load } = VIEWS[view.name];
  history.replaceState(null, "", `#${view.name === "alike" ? "" : view.name}`);
  for (const tab of tabs) {
    tab.ariaCurrent = tab.dataset.view === view.name;
    if (tab.dataset.view === view.name) byId("view-title").textContent = tab.textContent;
  }
  for (const name of ["map", "timeline", "measures"]) byId(`${name}-area`).hidden = name !== area;
  byId("controls").replaceChildren();
  showGroups([]);
  tell(busy ?? "", busy ? "busy" : "");
  delete document.body.dataset.view;
  try {
    const { about, groups, controls, onShown } = await load(view);
    if (state.view !== view) return;
    tell(about, "");
    if (colour) change({ colour });
    if (controls) byId("controls").append(controls);
    showGroups(groups);
    onShown?.();
    if (groups.length) byId("groups").firstElementChild.click();
    else list("", []);
    const [first] = state.listed.rows;
    if (first !== undefined && (!state.clip || view.row === undefined)) change({ clip: { row: first, plays: false } });
  } catch (error) {
    if (state.view !== view) return;
    tell(error.message, "why-not");
    list("All clips", allRows);
  }
  document.body.dataset.view = view.name;
}

const tabs = document.querySelectorAll("nav [data-view]");
for (const tab of tabs) {
  const name = tab.dataset.view;
  tab.onclick = () => change({ view: { name, row: name === "alike" ? state.clip?.row : undefined } });
}

export const isView = (name) => Object.hasOwn(VIEWS, name);

onChange(["view"], openView);
onChange(["listed"], () => byId("groups").querySelector('[aria-pressed="true"]')?.setAttribute("aria-pressed", false));
