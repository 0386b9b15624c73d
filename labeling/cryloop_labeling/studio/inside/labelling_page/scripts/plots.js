// The waveform, the spectrogram, their axes and the playhead.

import { byId, element, placeSpan } from "./dom.js";
import { position, RATE } from "./sound.js";

const WAVEFORM_COLUMNS = 1600; // about one a pixel on a laptop
const TICK_STEPS_S = [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 300];
const LEAST_TICK_GAP_PX = 52; // room for a tick's text
const MOST_ZOOM = 16;
const NOTABLE_GAIN_DB = 6; // a smaller rise is not worth a remark

let shown = null;
let zoom = 1;
let nextFrame = 0;

/** Draws a sound from `loadSound`, or with null clears the plots. */
export function drawSound(sound) {
  shown = sound;
  byId("track").hidden = !sound;
  byId("context").hidden = byId("clip").hidden = !sound || sound.clip === sound.whole;
  byId("gain").textContent = "";
  if (!sound) return;
  const canvas = byId("spectrogram");
  [canvas.width, canvas.height] = [sound.image.width, sound.image.height];
  canvas.getContext("2d").putImageData(sound.image, 0, 0);
  byId("waveform").setAttribute("d", outline(sound.buffer.getChannelData(0), sound.clip.gain));
  placeSpan(byId("clip"), sound.clip, sound.whole.end);
  const gainDb = Math.round(20 * Math.log10(sound.clip.gain));
  if (gainDb >= NOTABLE_GAIN_DB) byId("gain").textContent = `Quiet: raised by ${gainDb} dB`;
  drawTimeAxis();
}

/** Stretches the time axis by `factor`, about the middle of what is in view. */
export function zoomBy(factor) {
  const view = byId("scroller");
  const middle = (view.scrollLeft + view.clientWidth / 2) / view.scrollWidth;
  zoom = Math.min(Math.max(zoom * factor, 1), MOST_ZOOM);
  byId("track").style.width = `${100 * zoom}%`;
  view.scrollLeft = middle * view.scrollWidth - view.clientWidth / 2;
  drawTimeAxis();
}

/** An SVG path from x = 0 to 1 along the peaks, and back along the troughs. */
function outline(samples, gain) {
  const columns = Math.min(WAVEFORM_COLUMNS, samples.length);
  const [peaks, troughs] = [[], []];
  for (let column = 0; column < columns; column++) {
    const step = samples.length / columns;
    const stretch = samples.subarray(column * step, (column + 1) * step + 1);
    const x = ((column + 0.5) / columns).toFixed(4);
    peaks.push(`${x},${(-gain * Math.max(...stretch)).toFixed(2)}`);
    troughs.push(`${x},${(-gain * Math.min(...stretch)).toFixed(2)}`);
  }
  return `M${peaks.join(" ")} ${troughs.reverse().join(" ")}Z`;
}

function drawTimeAxis() {
  if (!shown) return;
  const duration = shown.whole.end;
  const leastStep = (LEAST_TICK_GAP_PX / byId("track").clientWidth) * duration;
  const step = TICK_STEPS_S.find((seconds) => seconds >= leastStep) ?? duration;
  const ticks = [];
  for (let time = 0; time < duration - leastStep / 2; time += step) {
    const tick = element("span", { textContent: `${Number(time.toFixed(2))} s` });
    tick.style.left = `${(100 * time) / duration}%`;
    ticks.push(tick);
  }
  byId("time-axis").replaceChildren(...ticks);
}

function drawFrequencyAxis() {
  const highestKhz = RATE / 2 / 1000;
  for (let khz = 1; khz < highestKhz; khz++) {
    const tick = element("span", { textContent: `${khz} kHz` });
    tick.style.bottom = `${(100 * khz) / highestKhz}%`;
    byId("frequency-axis").append(tick);
  }
}

/** Moves the playhead with the sound, and keeps it in view, until the sound stops. */
export function followSound() {
  const [time, playhead, view] = [position(), byId("playhead"), byId("scroller")];
  playhead.hidden = time === null || !shown;
  byId("play-word").textContent = playhead.hidden ? "Play" : "Stop";
  if (playhead.hidden) return;
  const x = (time / shown.whole.end) * view.scrollWidth;
  playhead.style.translate = `${Math.min(x, view.scrollWidth - playhead.offsetWidth)}px`;
  if (x < view.scrollLeft || x > view.scrollLeft + view.clientWidth) view.scrollLeft = x;
  cancelAnimationFrame(nextFrame);
  nextFrame = requestAnimationFrame(followSound);
}

drawFrequencyAxis();
addEventListener("resize", drawTimeAxis);
