// The clip at hand: its spectrogram with the pitch and any regions on it, its facts, and its sound.

import { byId, element, placeSpan } from "../labelling/dom.js";
import { allowSound, play, position, RATE, stop } from "../labelling/sound.js";
import { clock, colourOfValue, figure, hasValue, painted, textOf } from "./columns.js";
import { ask, clips } from "./server.js";
import { loadSound, paint } from "./sounds.js";
import { change, onChange, state } from "./state.js";

const HIGHEST_HZ = RATE / 2;
const TICKS_KHZ = [2, 4, 6];
const PITCH_GAP_S = 0.015; // frames further apart than this have an unvoiced one between them
const PITCH_LEAP = 1.3; // a larger ratio between neighbours is drawn as a break
const FIRST_FACTS = ["label", "guess", "confidence", "pseudo"];
const IN_HEADING = ["infant", "recording", "start", "duration"];

let sound = null;
let measures = null;
let nextFrame = 0;

function fact(name, value, meaning = name) {
  return [
    element("dt", { className: "clipped", title: meaning }, name),
    element("dd", { className: "clipped", title: value }, value),
  ];
}

function showFacts() {
  if (!state.clip) return;
  const { row } = state.clip;
  const ofColumns = (ids) =>
    ids
      .filter((id) => id === "label" || hasValue(id, row))
      .flatMap((id) => fact(state.columns[id].title, textOf(id, row)));
  const measured = clips.measures
    .filter(({ id }) => (measures?.[id] ?? null) !== null)
    .flatMap(({ id, title, unit, meaning }) => {
      const value = measures[id];
      return fact(title, typeof value === "number" ? `${figure(value)} ${unit}` : value, meaning);
    });
  const others = Object.keys(state.columns).filter((id) => ![...FIRST_FACTS, ...IN_HEADING].includes(id));
  byId("facts").replaceChildren(...ofColumns(FIRST_FACTS), ...measured, ...ofColumns(others));
}

function showHeading(row) {
  const [start, duration] = [state.columns.start.values[row], state.columns.duration.values[row]];
  const where = `${clock(start)} to ${clock(start + duration)} of ${textOf("recording", row)}`;
  byId("clip-name").replaceChildren(
    element("b", { className: "clipped" }, textOf("infant", row)),
    element("small", { className: "clipped", title: where }, where),
  );
}

function showVoice({ pitch, regions }, duration) {
  const steps = pitch.map(([time, hz], at) => {
    const [timeBefore, hzBefore] = pitch[at - 1] ?? [-1, hz];
    const goesOn = time - timeBefore < PITCH_GAP_S && Math.max(hz / hzBefore, hzBefore / hz) < PITCH_LEAP;
    return `${goesOn ? "L" : "M"}${time},${HIGHEST_HZ - hz}`;
  });
  byId("pitch").setAttribute("viewBox", `0 0 ${duration} ${HIGHEST_HZ}`);
  byId("pitch").firstElementChild.setAttribute("d", steps.join(""));
  const boxes = regions.map(([start, end, value]) => {
    const box = painted(element("span", { title: state.columns.label.names[value] }), colourOfValue(value));
    placeSpan(box, { start, end }, duration);
    return box;
  });
  byId("regions").replaceChildren(...boxes);
}

async function showClip() {
  const { clip } = state;
  const duration = state.columns.duration.values[clip.row];
  stop();
  sound = measures = null;
  byId("no-clip").hidden = true;
  byId("clip").hidden = false;
  byId("stage").dataset.row = clip.row;
  byId("sound-trouble").textContent = "";
  byId("spectrogram").width = 0;
  showHeading(clip.row);
  showFacts();
  showVoice({ pitch: [], regions: [] }, duration);
  followSound();
  try {
    const loaded = await loadSound(clip.row);
    if (state.clip !== clip) return;
    sound = loaded;
    paint(byId("spectrogram"), sound.image);
    if (clip.plays) playFrom(0);
    const voice = await ask(`voice/${clip.row}`);
    if (state.clip !== clip) return;
    measures = voice.measures;
    showVoice(voice, duration);
    showFacts();
  } catch (error) {
    if (state.clip === clip) byId("sound-trouble").textContent = error.message;
  }
}

function playFrom(start) {
  if (!sound) return;
  allowSound();
  play(sound, { ...sound.whole, start }, followSound);
  followSound();
}

export function togglePlay() {
  if (position() === null) return playFrom(0);
  stop();
  followSound();
}

function followSound() {
  const time = position();
  const isPlaying = time !== null;
  if (byId("playhead").hidden === isPlaying) {
    byId("playhead").hidden = !isPlaying;
    byId("play").querySelector("use").setAttribute("href", isPlaying ? "#icon-stop" : "#icon-play");
  }
  cancelAnimationFrame(nextFrame);
  if (!isPlaying) return;
  byId("playhead").style.translate = `${(time / sound.whole.end) * byId("plot").clientWidth}px`;
  nextFrame = requestAnimationFrame(followSound);
}

for (const khz of TICKS_KHZ) {
  const tick = element("span", {}, `${khz} kHz`);
  tick.style.bottom = `calc(${(100_000 * khz) / HIGHEST_HZ}% - 0.7em)`;
  byId("scale").append(tick);
}

byId("play").onclick = togglePlay;
byId("plot").onclick = ({ clientX }) => {
  const { left, width } = byId("plot").getBoundingClientRect();
  playFrom(((clientX - left) / width) * sound?.whole.end);
};
byId("find-alike").onclick = () => change({ view: { name: "alike", row: state.clip.row } });
byId("show-infant").onclick = () => change({ view: { name: "timeline", row: state.clip.row } });

onChange(["clip"], showClip);
onChange(["columns"], showFacts);
