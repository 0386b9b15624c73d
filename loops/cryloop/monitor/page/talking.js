// Talking back. The phone's microphone is open only while the button is held.

import { openSocket } from "./dom.js";

const MICROPHONE_TROUBLE = {
  NotAllowedError: "Allow this page to use the microphone, then hold the button again.",
  NotFoundError: "This device has no microphone.",
};

export class Talking {
  /** "off", "opening" or "on". */
  phase = "off";
  #held = null; // an AbortController, which ends all that this press has opened

  /** `onTrouble` is given words for the user. */
  constructor(onTrouble) {
    this.onTrouble = onTrouble;
  }

  async start() {
    if (this.phase !== "off") return;
    if (!navigator.mediaDevices) return this.onTrouble("A browser gives the microphone only to an HTTPS page.");
    this.phase = "opening";
    const { signal } = (this.#held = new AbortController());
    try {
      await this.#open(signal);
    } catch (error) {
      if (signal.aborted) return;
      this.stop();
      this.onTrouble(MICROPHONE_TROUBLE[error.name] ?? "The microphone could not be opened.");
    }
  }

  stop() {
    this.phase = "off";
    this.#held?.abort();
  }

  async #open(signal) {
    // The button may be let go at any await, such as while the browser asks for permission.
    const onRelease = (end) => {
      if (signal.aborted) end();
      signal.throwIfAborted();
      signal.addEventListener("abort", end);
    };
    if (navigator.audioSession) {
      navigator.audioSession.type = "play-and-record";
      onRelease(() => (navigator.audioSession.type = "playback"));
    }
    const context = new AudioContext();
    onRelease(() => context.close());
    const microphone = await navigator.mediaDevices.getUserMedia({ audio: true });
    onRelease(() => microphone.getTracks().forEach((track) => track.stop()));
    await context.audioWorklet.addModule("voice.js");
    const socket = openSocket(`talk?rate=${Math.round(context.sampleRate)}`);
    onRelease(() => socket.close());
    socket.onclose = ({ reason }) => {
      if (!signal.aborted) this.stop();
      else if (!reason) return;
      this.onTrouble(reason || "Your voice is not reaching the monitor.");
    };
    const voice = new AudioWorkletNode(context, "voice", { numberOfOutputs: 0, channelCount: 1, channelCountMode: "explicit" });
    voice.port.onmessage = ({ data }) => {
      if (socket.readyState !== WebSocket.OPEN) return;
      socket.send(data);
      this.phase = "on";
    };
    context.createMediaStreamSource(microphone).connect(voice);
  }
}
