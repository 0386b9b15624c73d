// The camera's picture. One that has stopped is covered, or it would pass for a sleeping baby.

import { $, hangUp, openSocket, write } from "./dom.js";

const FROZEN_MS = 2500; // without a new picture
const SILENT_MS = 4000; // without any answer, after which the socket is opened again

export class Looking {
  isOn = false;
  #socket = null;
  #heardAt = 0;
  #shownAt = 0;
  #trouble = "";

  start() {
    this.isOn = true;
    this.#heardAt = this.#shownAt = 0;
    this.#trouble = "";
    this.keepUp();
  }

  stop() {
    this.isOn = false;
    hangUp(this.#socket);
    $("picture").getContext("2d").clearRect(0, 0, $("picture").width, $("picture").height);
    this.keepUp();
  }

  /** Reconnects if need be, and says whether the picture is live. */
  keepUp() {
    $("view").hidden = !this.isOn;
    if (!this.isOn) return;
    if (Date.now() - this.#heardAt > SILENT_MS) this.#dial();
    const isLive = Date.now() - this.#shownAt < FROZEN_MS;
    $("view").classList.toggle("live", isLive);
    write($("view-note"), isLive ? "Live, not recorded" : this.#excuse());
  }

  #excuse() {
    if (this.#trouble) return `No picture: ${this.#trouble}.`;
    return this.#shownAt ? "The picture has stopped. Waiting for it." : "Opening the camera…";
  }

  #dial() {
    hangUp(this.#socket);
    this.#heardAt = Date.now();
    const socket = (this.#socket = openSocket("camera"));
    const askForNext = () => socket.readyState === WebSocket.OPEN && socket.send("next");
    socket.onopen = askForNext;
    socket.onmessage = async ({ data }) => {
      this.#heardAt = Date.now();
      if (typeof data === "string") this.#trouble = JSON.parse(data).trouble;
      else await this.#draw(data);
      askForNext();
    };
  }

  async #draw(jpeg) {
    const picture = await createImageBitmap(new Blob([jpeg], { type: "image/jpeg" }));
    if (this.isOn) {
      Object.assign($("picture"), { width: picture.width, height: picture.height });
      $("picture").getContext("2d").drawImage(picture, 0, 0);
      this.#shownAt = Date.now();
      this.#trouble = "";
      this.keepUp();
    }
    picture.close();
  }
}
