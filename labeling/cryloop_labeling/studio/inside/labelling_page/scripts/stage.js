// The task on screen: it shows, it plays, and it knows whether it has been heard.

import { byId } from "./dom.js";
import { drawSound, followSound } from "./plots.js";
import { Refusal } from "./server.js";
import { allowSound, canPlay, play, position, stop } from "./sound.js";
import { loadSound } from "./task_sounds.js";

// A task takes no answer until it has sounded for this long. Systems count two presses within
// 500 ms as one double press, and nobody judges a cry faster.
const GUARD_MS = 600;
const RETRY_MS = 2000;

export class Stage {
  task = null;
  sound = null;
  isHeard = false; // for an infant: has been on screen long enough to be read
  wasPlayedOut = false;
  #shownAt = 0;
  #guard = 0;

  /** `onSound()` is called when the task's sound has been drawn. */
  constructor({ onSound }) {
    this.onSound = onSound;
    // Sound waits for the browser's leave, and for the tab to be looked at.
    for (const type of ["keydown", "pointerup"]) addEventListener(type, allowSound, true);
    document.addEventListener("visibilitychange", () => this.#autoplay());
  }

  /** Seconds since the task appeared. */
  get seconds() {
    return (performance.now() - this.#shownAt) / 1000;
  }

  /** Whether the task has been up for too long for a key to be the second of a double press. */
  get isSettled() {
    return 1000 * this.seconds >= GUARD_MS;
  }

  /** Puts `task` on screen and plays it. With null, the stage is cleared. */
  show(task) {
    this.#stop();
    Object.assign(this, { task, sound: null, wasPlayedOut: false });
    this.#shownAt = performance.now();
    this.#setHeard(false);
    document.body.dataset.ticket = task?.ticket ?? "";
    byId("study-id").textContent = task?.study_id ?? "";
    byId("study-id").style.setProperty("--characters", task?.study_id?.length ?? 1);
    byId("start").hidden = true;
    byId("no-sound").textContent = "";
    drawSound(null);
    if (task?.study_id) this.#startGuard();
    else if (task) this.#load(task);
  }

  /** Plays the clip from its start, or stops whatever plays. */
  toggle() {
    if (position() === null) this.play(this.sound?.clip);
    else if (this.isHeard) this.#stop(); // the habit of starting with Space must not silence it
  }

  /** Plays a span of the task's sound, at the clip's gain unless it has its own. */
  play(span) {
    if (!span || !canPlay()) return;
    play(this.sound, { gain: this.sound.clip.gain, ...span }, () => {
      this.wasPlayedOut ||= span === this.sound.clip;
    });
    if (!this.isHeard) this.#startGuard(Math.max(this.sound.clip.start - span.start, 0));
    requestAnimationFrame(followSound);
  }

  async #load(task) {
    let sound;
    try {
      sound = await loadSound(task.ticket);
    } catch (error) {
      if (task !== this.task) return;
      const isLost = error instanceof Refusal;
      byId("no-sound").textContent = isLost ? error.message : "Waiting for the sound…";
      if (!isLost) setTimeout(() => task === this.task && this.#load(task), RETRY_MS);
      return;
    }
    if (task !== this.task) return;
    this.sound = sound;
    this.#autoplay();
    drawSound(sound);
    this.onSound();
  }

  async #autoplay() {
    if (!canPlay() && this.sound) {
      byId("start").hidden = false;
      await allowSound();
      byId("start").hidden = true;
    }
    if (!document.hidden && !this.isHeard && position() === null) this.play(this.sound?.clip);
  }

  /** `leadS` is how long the sound plays before it reaches the clip. */
  #startGuard(leadS = 0) {
    clearTimeout(this.#guard);
    this.#guard = setTimeout(() => this.#setHeard(true), GUARD_MS + 1000 * leadS);
  }

  #setHeard(isHeard) {
    this.isHeard = isHeard;
    document.body.classList.toggle("heard", isHeard);
  }

  #stop() {
    stop();
    clearTimeout(this.#guard);
  }
}
