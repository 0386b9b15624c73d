// The tones, the hush, and keeping the screen on.

import { recall, remember } from "./dom.js";

export const RATE = 16000; // of the room's sound, so that its pieces join without clicks
const TONE_EVERY_MS = 800;
const TONE_S = 0.35;
const HUSH_MS = 60000;

export class Alarm {
  /** The page's AudioContext. A browser makes no sound until the page has been touched. */
  output = null;
  /** Whether the browser would not keep the screen on. */
  maySleep = false;
  #soundedAt = 0;
  #hushedAt = recall("hushed") ?? 0;
  #wakeLock = null;

  get isArmed() {
    return this.output?.state === "running";
  }

  /** The seconds for which the hush still lasts. No change of state shortens it. */
  get hushLeft() {
    const passed = Date.now() - this.#hushedAt;
    return passed < 0 ? 0 : Math.max(Math.ceil((HUSH_MS - passed) / 1000), 0);
  }

  toggleHush() {
    this.#hushedAt = this.hushLeft ? 0 : Date.now();
    remember("hushed", this.#hushedAt);
  }

  async arm() {
    if (navigator.audioSession) navigator.audioSession.type = "playback"; // past an iPhone's mute switch
    this.output ??= new AudioContext({ sampleRate: RATE });
    this.#keepAwake();
    await this.output.resume();
  }

  /** Sounds a tone, unless one has just sounded or the alarm is off or hushed. */
  ring(frequency) {
    if (this.isArmed && !this.hushLeft && Math.abs(Date.now() - this.#soundedAt) >= TONE_EVERY_MS) this.beep(frequency);
  }

  beep(frequency) {
    this.#soundedAt = Date.now();
    const tone = new OscillatorNode(this.output, { frequency, type: "square" });
    tone.connect(new GainNode(this.output, { gain: 0.3 })).connect(this.output.destination);
    tone.start();
    tone.stop(this.output.currentTime + TONE_S);
    navigator.vibrate?.(1000 * TONE_S);
  }

  async #keepAwake() {
    if (this.#wakeLock && !this.#wakeLock.released) return;
    this.#wakeLock = await navigator.wakeLock?.request("screen").catch(() => null);
    this.maySleep = !this.#wakeLock;
    this.#wakeLock?.addEventListener("release", () => (this.maySleep = true));
  }
}
