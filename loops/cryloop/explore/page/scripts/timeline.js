// One infant's recordings along time: each clip's label, the model's guess, and its kind of sound.

import { byId, element, placeSpan } from "../labelling/dom.js";
import { chip, clock, colourOfValue, rowsByValue, textOf, themed } from "./columns.js";
import { thumbnail } from "./sounds.js";
import { onChange, playClip, state } from "./state.js";

const SVG = "http://www.w3.org/2000/svg";
// Each lane's column, and its lower edge and height in pixels.
const LANES = [
  { id: "label", title: "Label", bottom: 14, height: 14 },
  { id: "guess", title: "Guess", bottom: 46, height: 30 },
  { id: "kind", title: "Kind", bottom: 60, height: 12 },
];
const HEIGHT = LANES.at(-1).bottom;
const LANE_GAP_PX = 2;
const SOUND_PX = 56; // the height of the spectrograms above the lanes
const LEAST_SOUND_PX = 24; // narrower clips show none
const TICK_STEPS_S = [0.1, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21600];
const LEAST_TICK_GAP_PX = 70;
const MOST_ZOOM = 256;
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
      const drawn = id === "guess" ? height * state.columns.confidence.values[row] : height;
      return `M${start},${bottom}v${-drawn}H${end - start > 4 * gap ? end - gap : end}v${drawn}z`;
    });
    const path = document.createElementNS(SVG, "path");
    path.setAttribute("d", bars.join(""));
    path.setAttribute("fill", colourOfValue(value, id) ?? themed("soft"));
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

function tall(node, pixels) {
  node.style.height = `${pixels}px`;
  return node;
}

function spectrograms(rows) {
  const canvases = rows.map((row) => thumbnail(element("canvas"), row));
  canvases.forEach((canvas, at) => placeSpan(canvas, spanOf(rows[at]), longest));
  return tall(element("div", { className: "sounds" }, ...canvases), SOUND_PX);
}

function recordingOf(rows) {
  const pixelS = longest / (box.clientWidth * zoom);
  const picture = tall(document.createElementNS(SVG, "svg"), HEIGHT);
  picture.setAttribute("viewBox", `0 0 ${longest} ${HEIGHT}`);
  picture.setAttribute("preserveAspectRatio", "none");
  picture.append(...LANES.flatMap((lane) => lanePaths(lane, rows, pixelS)));
  const titles = LANES.map(({ title, height }) => tall(element("span", {}, title), height + LANE_GAP_PX));
  const track = element("div", { className: "track" }, picture, ...ticks(pixelS));
  if (state.columns.duration.values[rows[0]] >= LEAST_SOUND_PX * pixelS) {
    titles.unshift(tall(element("span", {}, "Sound"), SOUND_PX));
    track.prepend(spectrograms(rows));
  }
  track.onclick = ({ clientX }) => {
    const { left, width } = track.getBoundingClientRect();
    const time = ((clientX - left) / width) * longest;
    const away = (row) => Math.abs(spanOf(row).start + spanOf(row).end - 2 * time);
    playClip(rows.reduce((best, row) => (away(row) < away(best) ? row : best)));
  };
  const name = element("h3", { className: "clipped" }, textOf("recording", rows[0]));
  return element("div", { className: "recording" }, name, element("div", { className: "lanes" }, ...titles), track);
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
  const hint = element("span", { className: "muted clipped" }, "A taller guess is surer. Zoom in to see the sound.");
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
