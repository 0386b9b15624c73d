// Making and finding elements. Text only ever goes in as text, never as HTML.

const BRIEF_MS = 4000; // long enough to read a sentence twice

export const byId = (id) => document.getElementById(id);

/** A new element with these properties and children. */
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Lays `box` over a span of a track that is `duration` seconds long. */
export function placeSpan(box, { start, end }, duration) {
  box.style.left = `${(100 * start) / duration}%`;
  box.style.width = `${(100 * (end - start)) / duration}%`;
}

/** Tells the annotator something, until their next step. */
export function say(text) {
  byId("notice").getAnimations().forEach((fading) => fading.cancel());
  byId("notice").textContent = text;
}

/** As `say`, but it soon fades, because it covers part of the sound. */
export function sayBriefly(text) {
  say(text);
  byId("notice").animate({ opacity: 0 }, { delay: BRIEF_MS, duration: 300, fill: "forwards" });
}

/** For example "1 region" or "3 regions". */
export const many = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;
