// Records this browser's microphone, and says why when it cannot.

// The browser's voice processing would hide the very faults that the coach looks for.
const RAW_AUDIO = { autoGainControl: false, noiseSuppression: false, echoCancellation: false, channelCount: 1 };
const BITS_PER_SECOND = 128_000;
const METER_SAMPLES = 4096;

const IN_USE = "The microphone is in use by another program. Close that program, then try again.";
const NOT_ALLOWED = "The browser did not allow the microphone. Allow it for this page, then try again.";
const NOT_FOUND = "No microphone was found. Plug one in, then try again.";
const REFUSALS = {
  NotReadableError: IN_USE,
  AbortError: IN_USE,
  NotAllowedError: NOT_ALLOWED,
  SecurityError: NOT_ALLOWED,
  NotFoundError: NOT_FOUND,
  OverconstrainedError: NOT_FOUND,
};

export function whyNoMicrophone(error) {
  if (!navigator.mediaDevices) return "A browser gives the microphone only to a page on https or localhost. You can still upload a recording.";
  return REFUSALS[error.name] ?? "The microphone could not be started. Check it in your system's sound settings, or upload a recording.";
}

/**
 * Start recording. `recording` resolves with the audio after `stop()`, or if the microphone goes
 * away. `level()` gives the latest RMS in dBFS, and the latest peak from 0 to 1.
 */
export async function record() {
  const media = await navigator.mediaDevices.getUserMedia({ audio: RAW_AUDIO });
  let context;
  const release = () => {
    media.getTracks().forEach((track) => track.stop());
    context?.close();
  };
  try {
    context = new AudioContext();
    const analyser = new AnalyserNode(context, { fftSize: METER_SAMPLES });
    context.createMediaStreamSource(media).connect(analyser);
    const recorder = new MediaRecorder(media, { audioBitsPerSecond: BITS_PER_SECOND });
    const parts = [];
    recorder.ondataavailable = ({ data }) => parts.push(data);
    const recording = new Promise((resolve) => {
      recorder.onstop = () => {
        release();
        resolve(new Blob(parts, { type: parts[0]?.type }));
      };
    });
    recorder.start();
    return { recording, stop: () => recorder.stop(), level: () => levelOf(analyser) };
  } catch (error) {
    release();
    throw error;
  }
}

function levelOf(analyser) {
  const samples = new Float32Array(METER_SAMPLES);
  analyser.getFloatTimeDomainData(samples);
  const power = samples.reduce((sum, sample) => sum + sample ** 2, 0) / samples.length;
  return { dbfs: 10 * Math.log10(power + 1e-12), peak: Math.max(...samples.map(Math.abs)) };
}
