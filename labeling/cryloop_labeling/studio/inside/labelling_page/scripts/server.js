// Requests to the server, and the outbox that keeps answers until the server has them.

import { say } from "./dom.js";

export const setup = JSON.parse(document.getElementById("setup").textContent);

const GIVE_UP_AFTER_MS = 30_000; // a request that hangs is tried again
const OUTBOX_PREFIX = `cryloop answer ${setup.account} `;

/** The server will never take this request. Any other error is worth another try. */
export class Refusal extends Error {}

/** The login has ended. */
export class LoggedOut extends Error {}

/** The response to a GET of `url`, or to a POST if there is a `body`. */
export async function request(url, body) {
  const response = await fetch(url, {
    method: body ? "POST" : "GET",
    headers: { "Content-Type": "application/json" },
    body: body && JSON.stringify(body),
    signal: AbortSignal.timeout(GIVE_UP_AFTER_MS),
  });
  if (response.ok && !response.redirected) return response;
  const { refusal } = await response.json().catch(() => ({}));
  if (refusal) throw new Refusal(refusal);
  if (response.redirected || [401, 403].includes(response.status)) throw new LoggedOut();
  throw new Error(`The server answered ${response.status}.`);
}

/** As `request`, for a route of this queue that replies in JSON. */
export async function ask(route, body) {
  return (await request(setup.api + route, body)).json();
}

/** Keeps an answer in the browser, through reloads and restarts, until it has been sent. */
export function keepAnswer(ticket, answer) {
  const entry = { url: `${setup.api}answers`, body: { ticket, ...answer }, at: Date.now() };
  localStorage.setItem(OUTBOX_PREFIX + ticket, JSON.stringify(entry));
}

/** Calls `listener(url)` when this person answers in another tab, with where that answer goes. */
export function onAnswerElsewhere(listener) {
  addEventListener("storage", ({ key, newValue }) => {
    if (key?.startsWith(OUTBOX_PREFIX) && newValue) listener(JSON.parse(newValue).url);
  });
}

/** The answers that are still to be sent, oldest first. */
export function unsentAnswers() {
  return Object.entries(localStorage)
    .filter(([key]) => key.startsWith(OUTBOX_PREFIX))
    .map(([key, text]) => ({ key, text, ...JSON.parse(text) }))
    .sort((one, other) => one.at - other.at);
}

/** Sends every kept answer. `onRefusal(reason, answer)` hears of each that the server refuses. */
export async function sendAnswers(onRefusal) {
  for (const { key, text, url, body } of unsentAnswers()) {
    try {
      const { notice } = await (await request(url, body)).json(); // a proxy's page is no receipt
      if (notice) say(notice);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      onRefusal(error.message, body);
    }
    const wasCorrectedMeanwhile = localStorage.getItem(key) !== text;
    if (!wasCorrectedMeanwhile) localStorage.removeItem(key);
  }
}
