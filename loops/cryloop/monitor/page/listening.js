// Listening in. The sound has a socket of its own, so that it cannot hold up an alarm.

import { RATE } from "./alarm.js";
import { hangUp, openSocket } from "./dom.js";

const SILENT_MS = 5000; // after which the socket is opened again; it also carries the state
const LEAD_S = 0.3; // of waiting before a stretch starts, which covers the network's jitter
const SPARE_S = 1.5; // a queue that never gets shorter than this is a needless delay
const WATCHED_S = 15; // how long the queue is watched for that, which outlasts any burst
const LONGEST_QUEUE_S = 25; // only a source that is faster than real time fills this
const CATCH_UP = 1.04; // the speed at which a needless delay is played off

export class Listening {
  isOn = false;
  #socket = null;
  #heardAt = 0;
  #volume = null;
  #playAt = 0; // when the queued sound runs out
  #wasShortAt = 0; // when the queue was last short

  start(output) {
    this.isOn = true;
    this.#volume = new GainNode(output);
    this.#volume.connect(output.destination);
    this.#playAt = this.#heardAt = 0;
    this.keepUp(false);
  }

  stop() {
    this.isOn = false;
    hangUp(this.#socket);
    this.#volume.disconnect();
  }

  /** Reconnects if need be. It is muted during talk-back, which would otherwise howl. */
  keepUp(isMuted) {
    if (!this.isOn) return;
    this.#volume.gain.value = isMuted ? 0 : 1;
    if (Date.now() - this.#heardAt < SILENT_MS) return;
    hangUp(this.#socket);
    this.#heardAt = Date.now();
    this.#socket = openSocket("ws?listen");
    this.#socket.onmessage = ({ data }) => {
      this.#heardAt = Date.now();
      if (typeof data !== "string") this.#play(new Int16Array(data));
    };
  }

  /** Queues a piece behind the others, so that a burst is played whole. */
  #play(samples) {
    const output = this.#volume.context;
    if (!samples.length || output.state !== "running") return;
    const now = output.currentTime;
    if (this.#playAt - now > LONGEST_QUEUE_S) return;
    if (this.#playAt <= now) this.#playAt = now + LEAD_S;
    if (this.#playAt - now < SPARE_S) this.#wasShortAt = now;
    const playbackRate = now - this.#wasShortAt > WATCHED_S ? CATCH_UP : 1;
    const buffer = new AudioBuffer({ length: samples.length, sampleRate: RATE });
    buffer.copyToChannel(Float32Array.from(samples, (sample) => sample / 32768), 0);
    const piece = new AudioBufferSourceNode(output, { buffer, playbackRate });
    piece.connect(this.#volume);
    piece.start(this.#playAt);
    this.#playAt += buffer.duration / playbackRate;
  }
}
