// The episodes as a list, and the time spent crying by day and by hour.

import { $, element, write } from "./dom.js";
import { day, duration, hourOf, time } from "./times.js";

const WEEKS = 4; // that can be paged through
const LISTED = 10; // more episodes for each tap
const REFRESH_MS = 60000;
const LEAST_SCALE_S = 300; // so that one whimper does not fill a chart

/** Returns an episode as a row of a list. */
export function episodeRow({ started, ended }, isGoingOn = false) {
  const start = new Date(1000 * started);
  const length = isGoingOn ? "going on" : duration(ended - started);
  return element("li", {}, element("span", {}, `${day(start)}, ${time(start)}`), element("span", {}, length));
}

/** Returns the seconds of `spans` that lie between two dates. */
function overlap(spans, from, to) {
  return spans.reduce((sum, { started, ended }) => sum + Math.max(Math.min(ended, to / 1000) - Math.max(started, from / 1000), 0), 0);
}

export class History {
  #events = [];
  #listening = [];
  #isCrying = false;
  #week = 0; // weeks before this one
  #daysAgo = 0; // of the day whose hours are shown
  #listed = LISTED;
  #fetchedAt = 0;
  #noted = "";

  constructor() {
    const turn = (weeks) => {
      this.#week += weeks;
      this.#daysAgo = 7 * this.#week;
      this.#draw();
    };
    $("earlier-week").onclick = () => turn(1);
    $("later-week").onclick = () => turn(-1);
    $("more").onclick = () => {
      this.#listed += 2 * LISTED;
      this.#draw();
    };
    this.#draw();
  }

  /** Takes the latest episodes from a state, and now and then fetches all the rest. */
  note({ monitor, events, state }) {
    const outline = `${monitor} ${state} ${events[0]?.started} ${duration(events[0]?.ended - events[0]?.started)}`;
    const hasChanged = outline !== this.#noted;
    if (hasChanged) {
      const oldest = events.at(-1)?.started ?? -Infinity;
      this.#events = [...events, ...this.#events.filter((event) => event.started < oldest)];
      if (this.#noted.split(" ", 2).join() !== [monitor, state].join()) this.#fetchedAt = 0;
      this.#noted = outline;
      this.#isCrying = state === "crying";
      this.#draw();
    }
    if (Math.abs(Date.now() - this.#fetchedAt) > REFRESH_MS) this.#fetch();
  }

  async #fetch() {
    this.#fetchedAt = Date.now();
    const all = await fetch("history").then((answer) => answer.json()).catch(() => null);
    if (!all) return;
    this.#events = all.events;
    this.#listening = all.listening;
    this.#draw();
  }

  #draw() {
    const rows = this.#events.slice(0, this.#listed).map((event, place) => episodeRow(event, this.#isCrying && !place));
    $("history").replaceChildren(...(rows.length ? rows : [element("li", { className: "quiet" }, "None yet.")]));
    $("more").hidden = this.#events.length <= this.#listed;
    $("earlier-week").disabled = this.#week === WEEKS - 1;
    $("later-week").disabled = this.#week === 0;
    this.#drawDays();
    this.#drawHours();
  }

  /** Returns the seconds of crying, of hearing and in all between two dates, up to now. */
  #period(from, to) {
    const passed = Math.max(Math.min(to, Date.now()) - from, 0) / 1000;
    return { from, passed, crying: overlap(this.#events, from, to), heard: overlap(this.#listening, from, to) };
  }

  #drawDays() {
    const now = new Date();
    const ages = [6, 5, 4, 3, 2, 1, 0].map((days) => days + 7 * this.#week);
    const periods = ages.map((age) => this.#period(hourOf(now, -age), hourOf(now, 1 - age)));
    const hadFocus = $("days").contains(document.activeElement);
    const columns = periods.map((period, place) => {
      const { from, crying } = period;
      const amount = crying ? duration(crying).replace(/ h (\d+) min/, (_, minutes) => ` h ${minutes.padStart(2, "0")}`) : "–";
      const onclick = () => {
        this.#daysAgo = ages[place];
        this.#draw();
      };
      return element(
        "button",
        { onclick, ariaPressed: ages[place] === this.#daysAgo, ariaLabel: `${day(from)}: ${duration(crying)} of crying` },
        element("span", {}, amount),
        track(period, periods),
        element("span", {}, from.toLocaleDateString([], { weekday: "short" })),
        element("span", {}, from.toLocaleDateString([], { day: "numeric", month: "short" })),
      );
    });
    $("days").replaceChildren(...columns);
    if (hadFocus) columns[ages.indexOf(this.#daysAgo)].focus({ preventScroll: true });
  }

  #drawHours() {
    const date = hourOf(new Date(), -this.#daysAgo);
    const periods = Array.from({ length: 24 }, (_, hour) => this.#period(hourOf(date, 0, hour), hourOf(date, 0, hour + 1)));
    const columns = periods.map((period) => {
      const words = `${time(period.from)}: ${duration(period.crying)} of crying`;
      return Object.assign(track(period, periods), { role: "img", title: words });
    });
    $("hours").replaceChildren(...columns);
    const labels = [0, 6, 12, 18].map((hour) => hourOf(date, 0, hour).toLocaleTimeString([], { hour: "numeric" }));
    $("hour-labels").replaceChildren(...labels.map((label) => element("span", {}, label)));
    write($("hours-title"), `${day(date)}, by hour`);
    write($("day-summary"), summary(this.#period(date, hourOf(date, 1)), periods));
  }
}

/** Returns a period's bar, on a scale that fits all of `periods`. */
function track({ crying, heard, passed }, periods) {
  const scale = Math.max(LEAST_SCALE_S, ...periods.map((period) => period.crying));
  const bar = element("div", { className: "bar" });
  bar.style.height = crying ? `max(3px, ${(100 * crying) / scale}%)` : 0;
  const made = element("div", { className: "track" }, bar);
  made.classList.toggle("future", !passed);
  made.classList.toggle("deaf", heard < passed / 2);
  return made;
}

function summary({ crying, heard }, hours) {
  const hearing = heard ? `The monitor was hearing for ${duration(heard)}.` : "";
  if (!crying) return heard ? `No crying. ${hearing}` : "Nothing was heard on this day.";
  const worst = hours.reduce((most, hour) => (hour.crying > most.crying ? hour : most));
  return `${duration(crying)} of crying, most in the hour from ${time(worst.from)} (${duration(worst.crying)}). ${hearing}`;
}
