// Fetching a task's sound.

import { request, setup } from "./server.js";
import { decodeSound, remembering } from "./sound.js";

const KEPT_SOUNDS = 8; // enough to go back a few tasks while the server is away

/** The sound of the task with a ticket, as `decodeSound` gives it, fetched once. */
export const loadSound = remembering(KEPT_SOUNDS, async (ticket) =>
  decodeSound(await request(`${setup.api}sound/${ticket}`)),
);
