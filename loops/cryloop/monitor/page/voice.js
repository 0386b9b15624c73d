// Runs on the browser's audio thread, and hands the microphone's sound over in 16-bit pieces.

const PIECE = 2048; // samples: about 40 ms

registerProcessor("voice", class extends AudioWorkletProcessor {
  piece = new Int16Array(PIECE);
  filled = 0;

  process([[samples = []]]) {
    for (const sample of samples) {
      this.piece[this.filled++] = 32767 * Math.max(-1, Math.min(sample, 1));
      if (this.filled === PIECE) {
        this.port.postMessage(this.piece);
        this.filled = 0;
      }
    }
    return true;
  }
});
