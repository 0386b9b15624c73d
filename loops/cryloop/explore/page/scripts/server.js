// Questions to cryloop. The first answer, `clips`, is what every other script starts from.

import { byId } from "../labelling/dom.js";

const OUTDATED = 410;
const FOLLOWS = "cryloop follows"; // set while the page loads again because it was outdated

async function request(address, options) {
  const response = await fetch(address, options).catch(() => {
    throw new Error("cryloop explore has stopped. Start it again, and open its address.");
  });
  if (response.status === OUTDATED) {
    // Taking a fresh snapshot here would outdate another tab, which would do the same to this one.
    sessionStorage.setItem(FOLLOWS, "yes");
    location.reload();
  }
  if (response.ok) return response;
  const { detail } = await response.json().catch(() => ({}));
  throw new Error(detail ?? `cryloop could not answer (error ${response.status}).`);
}

async function loadClips() {
  const isFresh = !sessionStorage.getItem(FOLLOWS);
  sessionStorage.removeItem(FOLLOWS);
  try {
    return await (await request(`api/clips?fresh=${isFresh}`)).json();
  } catch (error) {
    Object.assign(byId("loading"), { className: "why-not", textContent: error.message });
    throw error;
  }
}

/** The snapshot: `x`, `y` and `columns` have a value for each clip, which is known by its row. */
export const clips = await loadClips();

export const fetchFrom = (path, options) => request(`api/${clips.id}/${path}`, options);

export const ask = async (path) => (await fetchFrom(path)).json();

export async function send(path, content) {
  const headers = { "Content-Type": "application/json" };
  return (await fetchFrom(path, { method: "POST", headers, body: JSON.stringify(content) })).json();
}
