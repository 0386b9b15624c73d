// The line to the monitor, which knows when its news is too old to show.

import { hangUp, openSocket } from "./dom.js";

const STALE_MS = 3000; // the monitor speaks twice a second
const DIAL_MS = 5000; // how long an attempt to connect may take
const REDIAL_MS = 1000; // the pause after a refused attempt
const DRIFT_MS = 1; // by which the two clocks may part with each message

export class Connection {
  /** The monitor's latest state, which may be old. */
  update = null;
  #socket = null;
  #openedAt = Date.now();
  #dialAt = 0;
  #heardAt = 0;
  #isLocked = false;
  #hasFailed = false;

  constructor(onChange) {
    this.onChange = onChange;
  }

  /** The monitor's state if it is fresh, and otherwise what is wrong with the line. */
  get state() {
    if (Math.abs(Date.now() - this.#heardAt) <= STALE_MS) return this.update.state;
    if (this.#isLocked) return "locked";
    const isFirstTry = !this.update && !this.#hasFailed && Date.now() - this.#openedAt < STALE_MS;
    return isFirstTry ? "connecting" : "offline";
  }

  /** Dials if that is due. A dead network closes no socket, so silence is what counts. */
  keepUp() {
    const now = Date.now();
    const isSilent = Math.abs(now - this.#heardAt) > STALE_MS;
    if (isSilent && (now >= this.#dialAt || this.#dialAt - now > DIAL_MS)) this.#dial();
  }

  #dial() {
    hangUp(this.#socket);
    this.#dialAt = Date.now() + DIAL_MS;
    this.#socket = openSocket("ws");
    let quickest = Infinity;
    this.#socket.onmessage = ({ data }) => {
      const update = JSON.parse(data);
      // A clogged link delivers steadily, but ever later. So a message is as old as its journey.
      const journey = Date.now() - 1000 * update.clock;
      quickest = Math.min(quickest + DRIFT_MS, journey);
      this.#heardAt = Date.now() - (journey - quickest);
      this.#isLocked = false;
      this.update = update;
      this.onChange();
    };
    this.#socket.onclose = () => {
      this.#heardAt = 0;
      this.#hasFailed = true;
      this.#dialAt = Date.now() + REDIAL_MS;
      this.onChange();
      this.#askWhy();
    };
  }

  /** A browser does not say why a socket was refused, but a plain request does. */
  async #askWhy() {
    const answer = await fetch("/", { method: "HEAD" }).catch(() => null);
    this.#isLocked = answer?.status === 401;
  }
}
