// The sound of clips, and small spectrograms of those that are in view.

import { decodeSound, remembering } from "../labelling/sound.js";
import { fetchFrom } from "./server.js";

const KEPT_SOUNDS = 8;
const KEPT_THUMBNAILS = 300; // 130 kB each
const THUMBNAIL_COLUMNS = 128;
const AT_ONCE = 2; // thumbnails being fetched, so that a clip to be played never waits behind them

const fetchSound = async (row, columns) => decodeSound(await fetchFrom(`sound/${row}`), columns);

export const loadSound = remembering(KEPT_SOUNDS, fetchSound);

const loadThumbnail = remembering(
  KEPT_THUMBNAILS,
  async (row) => (await fetchSound(row, THUMBNAIL_COLUMNS)).image,
);

export function paint(canvas, image) {
  [canvas.width, canvas.height] = [image.width, image.height];
  canvas.getContext("2d").putImageData(image, 0, 0);
}

const waiting = new Set(); // canvases that are in view and still blank
let fetching = 0;

const observer = new IntersectionObserver((entries) => {
  for (const { target, isIntersecting } of entries) waiting[isIntersecting ? "add" : "delete"](target);
  while (fetching < AT_ONCE && waiting.size) paintWaiting();
});

async function paintWaiting() {
  fetching++;
  for (const canvas of waiting) {
    waiting.delete(canvas);
    observer.unobserve(canvas);
    if (!canvas.isConnected) continue;
    try {
      const row = Number(canvas.dataset.row);
      const isWide = canvas.clientWidth > 2 * THUMBNAIL_COLUMNS;
      paint(canvas, isWide ? (await loadSound(row)).image : await loadThumbnail(row));
      canvas.dataset.painted = "yes";
    } catch (error) {
      canvas.title = error.message; // the stage says it too, when the clip is chosen
    }
  }
  fetching--;
}

/** Has `canvas` show a clip's spectrogram once it scrolls into view. */
export function thumbnail(canvas, row) {
  canvas.dataset.row = row;
  observer.observe(canvas);
  return canvas;
}
