// The audio thread's half of dulcet.js: posts the input as 16-bit little-endian frames.

const FRAME_SECONDS = 0.02;
// A track that has gone quiet may give no samples at all, and its utterance would never end.
const SILENCE = new Float32Array(128);

class Capture extends AudioWorkletProcessor {
  #frame = new DataView(new ArrayBuffer(2 * Math.round(sampleRate * FRAME_SECONDS)));
  #filled = 0;

  process([[samples = SILENCE]]) {
    for (const sample of samples) {
      const level = Math.max(-32768, Math.min(32767, Math.round(sample * 32768)));
      this.#frame.setInt16(this.#filled, level, true);
      this.#filled += 2;
      if (this.#filled === this.#frame.byteLength) {
        this.port.postMessage(this.#frame.buffer);
        this.#filled = 0;
      }
    }
    return true;
  }
}

registerProcessor("dulcet-capture", Capture);
