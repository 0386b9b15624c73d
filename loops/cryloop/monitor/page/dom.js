// Small helpers for the page's elements and sockets.

export const $ = (id) => document.getElementById(id);

/** Returns a new element. Strings among its children stay text. */
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Changes an element's text only if it differs, or a screen reader would say it again. */
export function write(target, text) {
  if (target.textContent !== text) target.textContent = text;
}

/** Shows one of the controls as on or off, with its label. */
export function press(id, isPressed, label) {
  $(id).setAttribute("aria-pressed", isPressed);
  write($(id).querySelector("span"), label);
}

export function openSocket(path) {
  const socket = new WebSocket(`${location.origin.replace("http", "ws")}/${path}`);
  socket.binaryType = "arraybuffer";
  return socket;
}

/** Closes a socket, if there is one, and hears no more from it. */
export function hangUp(socket) {
  if (!socket) return;
  socket.onopen = socket.onmessage = socket.onclose = null;
  socket.close();
}

/** Returns what `remember` saved in this browser under a key, or null. */
export function recall(key) {
  try {
    return JSON.parse(localStorage.getItem(key));
  } catch {
    return null; // storage may be switched off, and the alarm must work without it
  }
}

export function remember(key, value) {
  try {
    localStorage.setItem(key, JSON.stringify(value));
  } catch {
    // As in `recall`.
  }
}
