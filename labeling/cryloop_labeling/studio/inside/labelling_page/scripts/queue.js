// The person's tasks, kept in step with the server in the background so that no key waits for it.

import { keepDraft } from "./drafts.js";
import { ask, keepAnswer, onAnswerElsewhere, sendAnswers, setup, unsentAnswers } from "./server.js";
import { loadSound } from "./task_sounds.js";

const POLL_MS = 2000; // how often an empty queue, or a server that is away, is asked again

export class Queue {
  question = null;
  waiting = []; // the task to answer now, then the one fetched ahead
  answered = []; // the person's own answers, newest first
  hasOlderAnswers = true;
  today = 0;
  trouble = null; // the error that keeps the page from the server
  isFresh = false; // whether the server has been heard since the last answer
  isElsewhere = false; // whether the person has gone on with this queue in another tab
  #heldUntil = 0;
  #isSyncing = false;
  #timer = 0;

  /** `onChange()` follows every exchange with the server, and `onRefusal(reason)` a refusal. */
  constructor({ onChange, onRefusal }) {
    Object.assign(this, { onChange, onRefusal });
    onAnswerElsewhere((url) => url.startsWith(setup.api) && this.#standAside());
    for (const type of ["focus", "keydown", "pointerdown"]) {
      addEventListener(type, () => this.#resume());
    }
  }

  /** Both tabs were given the same tasks, and a key here would replace the answer given there. */
  #standAside() {
    this.isElsewhere = true;
    this.waiting = [];
    this.forgetAnswers();
    this.onChange();
  }

  #resume() {
    if (!this.isElsewhere) return;
    this.isElsewhere = this.isFresh = false;
    this.sync();
  }

  /** Takes an answer or a correction. It is safe in the browser before anything moves on. */
  answer(task, answer) {
    keepAnswer(task.ticket, answer);
    if (!task.answer) {
      this.answered.unshift(Object.assign(task, { at: new Date() }));
      // After a long break, the task fetched ahead may have gone to a colleague.
      const isStillHeld = Date.now() < this.#heldUntil;
      this.waiting = isStillHeld ? this.waiting.filter((other) => other !== task) : [];
    }
    task.answer = answer;
    this.isFresh = false;
    this.sync();
  }

  /** Sends what is unsent, then fetches what comes next. It tries again by itself. */
  async sync() {
    if (this.#isSyncing) return;
    this.#isSyncing = true;
    clearTimeout(this.#timer);
    try {
      while (!(await this.#exchange()));
      this.trouble = null;
    } catch (error) {
      this.trouble = error;
    }
    this.#isSyncing = false;
    // A page with a task on it asks nothing, so that a forgotten tab lets its locks run out.
    if (this.trouble || !this.waiting.length) this.#timer = setTimeout(() => this.sync(), POLL_MS);
    this.onChange();
  }

  /** Returns false if an answer came in meanwhile, which makes the server's reply out of date. */
  async #exchange() {
    await sendAnswers((reason, answer) => this.#refused(reason, answer));
    if (this.isElsewhere) return true;
    const [onScreen, askedAt] = [this.waiting[0], Date.now()];
    const midnight = new Date(new Date().setHours(0, 0, 0, 0));
    const reply = await ask("next", { on_screen: onScreen?.ticket, midnight });
    if (unsentAnswers().length || onScreen !== this.waiting[0]) return false;
    if (this.isElsewhere) return true;
    // The task on screen stays, whatever became of it: the next key is meant for that one.
    const others = reply.tasks.filter(({ ticket }) => ticket !== onScreen?.ticket);
    this.waiting = onScreen ? [onScreen, ...others.slice(0, 1)] : others;
    this.question = reply.question;
    this.today = reply.today;
    this.isFresh = true;
    this.#heldUntil = askedAt + 1000 * setup.lockS;
    if (this.question.level !== "infant") this.waiting.forEach(({ ticket }) => loadSound(ticket));
    return true;
  }

  #refused(reason, { ticket, regions }) {
    if (regions.length) keepDraft(ticket, regions); // for when the task is asked again
    this.forgetAnswers();
    this.onRefusal(`Not saved. ${reason}`);
  }

  /** Adds the next page of earlier answers to `answered`. */
  async loadOlderAnswers() {
    const reply = await ask(`answers?offset=${this.answered.length}`);
    const known = new Set(this.answered.map(({ ticket }) => ticket));
    this.answered.push(...reply.tasks.filter(({ ticket }) => !known.has(ticket)));
    this.hasOlderAnswers = reply.has_more;
  }

  /** Drops the copy of the person's answers, which is fetched again when it is wanted. */
  forgetAnswers() {
    this.answered = [];
    this.hasOlderAnswers = true;
  }
}
