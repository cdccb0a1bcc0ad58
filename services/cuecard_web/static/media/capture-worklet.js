/** Batches microphone samples into 20 ms frames of 16-bit PCM, on the audio thread. */
class CaptureProcessor extends AudioWorkletProcessor {
  frame = new Int16Array(Math.round(sampleRate / 50));
  sampleCount = 0;

  /** @param {Float32Array[][]} inputs */
  process([[samples = new Float32Array()]]) {
    for (const sample of samples) {
      this.frame[this.sampleCount++] = Math.max(-1, Math.min(1, sample)) * 32767;
      if (this.sampleCount === this.frame.length) {
        this.port.postMessage(this.frame);
        this.sampleCount = 0;
      }
    }
    return true;
  }
}

registerProcessor("capture", CaptureProcessor);
