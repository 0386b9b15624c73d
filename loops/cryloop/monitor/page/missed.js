// Cries that came and went while this page was offline, asleep or closed.

import { recall, remember } from "./dom.js";

const REMEMBERED = 100; // episodes, which is more than one message holds

export class Missed {
  /** The episodes that still have to be announced, the latest first. */
  events = [];
  #key = null;
  #seen = []; // the starts of those that were

  /** Takes a fresh state. `canAnnounce` is whether anyone would notice an alarm now. */
  note({ monitor, state, events }, canAnnounce) {
    if (this.#key !== `seen-${monitor}`) {
      this.#key = `seen-${monitor}`;
      this.#seen = recall(this.#key);
      // What happened before this browser's first visit is history, and no news.
      if (!this.#seen) this.#keep(events.map((event) => event.started));
    }
    const [present] = state === "crying" ? events : [];
    if (present && canAnnounce && !this.#seen.includes(present.started)) this.#keep([present.started, ...this.#seen]);
    this.events = events.filter((event) => event !== present && !this.#seen.includes(event.started));
  }

  acknowledge() {
    this.#keep([...this.events.map((event) => event.started), ...this.#seen]);
    this.events = [];
  }

  #keep(starts) {
    this.#seen = starts.slice(0, REMEMBERED);
    remember(this.#key, this.#seen);
  }
}
