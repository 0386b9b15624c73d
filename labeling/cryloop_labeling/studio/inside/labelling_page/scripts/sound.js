// Decoding and playing sound. The page of `cryloop explore` uses this too.

import { spectrogram } from "./spectrogram.js";

export const RATE = 16_000; // of every excerpt that cryloop uploads

const AUDIBLE_LEVEL = 0.5; // quiet sound is raised until its loud samples reach this
const LOUD_QUANTILE = 0.999; // what counts as loud; a lone click must not keep a clip quiet
const MOST_GAIN = 300; // 50 dB; beyond it there is only the rounding of 16-bit samples

const context = new AudioContext({ sampleRate: RATE });
// Without this, an iPhone's silent switch mutes the page.
if (navigator.audioSession) navigator.audioSession.type = "playback";

let playing = null;

/**
 * The sound in a server's response: its `buffer`, its spectrogram as `image`, and the spans `clip`
 * and `whole`. A span has a `start` and an `end` in seconds, and the `gain` that it plays at.
 */
export async function decodeSound(response, mostColumns) {
  const buffer = await context.decodeAudioData(await response.arrayBuffer());
  const samples = buffer.getChannelData(0);
  removeOffset(samples);
  const whole = audibleSpan(samples, 0, buffer.duration);
  const place = response.headers.get("Clip-Span")?.split(",").map(Number);
  const clip = place ? audibleSpan(samples, ...place) : whole;
  return { buffer, whole, clip, image: spectrogram(samples, mostColumns) };
}

/** Wraps `load`, which promises the sound of a name, so that the last `most` sounds are kept. */
export function remembering(most, load) {
  const sounds = new Map(); // name -> promise of a sound, least recently used first
  return (name) => {
    const sound = sounds.get(name) ?? load(name);
    sounds.delete(name);
    sounds.set(name, sound);
    sound.catch(() => sounds.delete(name));
    if (sounds.size > most) sounds.delete(sounds.keys().next().value);
    return sound;
  };
}

/** A constant offset cannot be heard, but would pass for loudness. */
function removeOffset(samples) {
  const mean = samples.reduce((sum, sample) => sum + sample, 0) / samples.length;
  samples.forEach((sample, index) => (samples[index] = sample - mean));
}

function audibleSpan(samples, start, end) {
  const sizes = samples.subarray(start * RATE, end * RATE).map(Math.abs).sort();
  const loud = sizes[Math.floor(sizes.length * LOUD_QUANTILE)];
  const gain = loud > 0 ? Math.min(Math.max(AUDIBLE_LEVEL / loud, 1), MOST_GAIN) : 1;
  return { start, end, gain };
}

/** Whether the browser lets the page make sound. It may first want a key press or a tap. */
export const canPlay = () => context.state === "running";

/** Asks for leave to make sound, and resolves once the browser has given it. */
export const allowSound = () => context.resume();

/** Plays a span of `sound` in place of whatever plays. `onEnd` is called if it plays out. */
export function play(sound, { start, end, gain }, onEnd) {
  stop();
  const source = new AudioBufferSourceNode(context, { buffer: sound.buffer });
  source.connect(new GainNode(context, { gain })).connect(context.destination);
  source.onended = () => {
    playing = null;
    onEnd();
  };
  source.start(0, start, end - start);
  playing = { source, start, startedAt: context.currentTime };
}

export function stop() {
  if (!playing) return;
  playing.source.onended = null;
  playing.source.stop();
  playing = null;
}

/** Where the sound is now, in seconds, or null in silence. */
export function position() {
  return playing && playing.start + context.currentTime - playing.startedAt;
}
