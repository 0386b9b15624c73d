// One infant's recordings along time: each clip's label, the model's guess, and its kind of sound.

import { byId, element, placeSpan } from "../labelling/dom.js";
import { chip, clock, colourOfValue, rowsByValue, textOf, themed } from "./columns.js";
import { onChange, playClip, state } from "./state.js";

const SVG = "http://www.w3.org/2000/svg";
const HEIGHT = 68; // of a track in pixels, as in page.css
// Each lane's column, and its lower edge and height in pixels.
const LANES = [
  { id: "label", title: "Label", bottom: 14, height: 14 },
  { id: "guess", title: "Guess", bottom: 50, height: 32 },
  { id: "kind", title: "Kind", bottom: 68, height: 14 },
];
const TICK_STEPS_S = [0.1, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600];
const LEAST_TICK_GAP_PX = 70;
const MOST_ZOOM = 64;
const PAGE = 30; // recordings added at once
const NEAR_END_PX = 300;

const box = byId("timeline");
let recordings = []; // each is its clips' rows, in the order of time
let longest = 0; // in seconds; all tracks share one scale
let zoom = 1;

function spanOf(row) {
  const start = state.columns.start.values[row];
  return { start, end: start + state.columns.duration.values[row] };
}

/** One path for each colour of a lane. A guess is as tall as it is sure. */
function lanePaths({ id, bottom, height }, rows, gap) {
  if (!state.columns[id]) return [];
  return [...rowsByValue(id, rows)].map(([value, own]) => {
    const bars = own.map((row) => {
      const { start, end } = spanOf(row);
      const tall = id === "guess" ? height * state.columns.confidence.values[row] : height;
      return `M${start},${bottom}v${-tall}H${end - start > 4 * gap ? end - gap : end}v${tall}z`;
    });
    const path = document.createElementNS(SVG, "path");
    path.setAttribute("d", bars.join(""));
    path.setAttribute("fill", colourOfValue(value) ?? themed("soft"));
    return path;
  });
}

function ticks(pixelS) {
  const step = TICK_STEPS_S.find((seconds) => seconds >= LEAST_TICK_GAP_PX * pixelS) ?? longest;
  return Array.from({ length: Math.ceil(longest / step - 0.5) }, (_, at) => {
    const tick = element("span", { className: "tick" }, clock(at * step));
    tick.style.left = `${(100 * at * step) / longest}%`;
    return tick;
  });
}

function recordingOf(rows) {
  const pixelS = longest / (box.clientWidth * zoom);
  const picture = document.createElementNS(SVG, "svg");
  picture.setAttribute("viewBox", `0 0 ${longest} ${HEIGHT}`);
  picture.setAttribute("preserveAspectRatio", "none");
  picture.append(...LANES.flatMap((lane) => lanePaths(lane, rows, pixelS)));
  picture.onclick = ({ clientX }) => {
    const { left, width } = picture.getBoundingClientRect();
    const time = ((clientX - left) / width) * longest;
    const away = (row) => Math.abs(spanOf(row).start + spanOf(row).end - 2 * time);
    playClip(rows.reduce((best, row) => (away(row) < away(best) ? row : best)));
  };
  return element(
    "div",
    { className: "recording" },
    element("h3", { className: "clipped" }, textOf("recording", rows[0])),
    element("div", { className: "lanes" }, ...LANES.map(({ title }) => element("span", {}, title))),
    element("div", { className: "track" }, picture, ...ticks(pixelS)),
  );
}

function addPage() {
  const first = box.children.length;
  box.append(...recordings.slice(first, first + PAGE).map(recordingOf));
  markClip();
}

function markClip() {
  box.querySelector(".here")?.remove();
  const shown = box.children[recordings.findIndex((rows) => rows.includes(state.clip?.row))];
  if (!shown) return;
  const here = element("span", { className: "here" });
  placeSpan(here, spanOf(state.clip.row), longest);
  shown.querySelector(".track").append(here);
}

function draw() {
  if (!box.offsetWidth) return;
  const { names } = state.columns.label;
  const hint = element("span", { className: "muted clipped" }, "A taller guess is a surer one.");
  byId("timeline-legend").replaceChildren(...names.map((name, at) => chip(name, colourOfValue(at))), hint);
  const middle = (box.scrollLeft + box.clientWidth / 2) / box.scrollWidth;
  box.style.setProperty("--zoom", zoom);
  box.replaceChildren(...recordings.slice(0, Math.max(box.children.length, PAGE)).map(recordingOf));
  box.scrollLeft = middle * box.scrollWidth - box.clientWidth / 2;
  markClip();
}

/** Shows the clips of one infant, and returns them by recording and time. */
export function showTimeline(rows) {
  const byName = (one, other) =>
    textOf("recording", one[0]).localeCompare(textOf("recording", other[0]), "en", { numeric: true });
  const inTime = rows.toSorted((one, other) => spanOf(one).start - spanOf(other).start);
  recordings = [...rowsByValue("recording", inTime).values()].sort(byName);
  longest = rows.reduce((most, row) => Math.max(most, spanOf(row).end), 0);
  zoom = 1;
  box.replaceChildren();
  draw();
  return recordings.flat();
}

function zoomBy(factor) {
  zoom = Math.min(Math.max(zoom * factor, 1), MOST_ZOOM);
  draw();
}

byId("zoom-in").onclick = () => zoomBy(2);
byId("zoom-out").onclick = () => zoomBy(0.5);
box.onscroll = () => {
  if (box.scrollHeight - box.scrollTop - box.clientHeight < NEAR_END_PX) addPage();
};
onChange(["clip"], markClip);
onChange(["columns", "colour"], draw);
