// What test_browsers.py does in a page, the same in each browser.

import { scoreFile, scoreMicrophone, scoreTrack } from "./node_modules/dulcet/dulcet.js";

const PATIENT = { connectTimeoutMs: 60_000, stopTimeoutMs: 60_000 };

function listener() {
  const heard = { events: [], onEvent: (event) => heard.events.push(event) };
  heard.closed = new Promise(
    (resolve) => (heard.onClose = (error) => resolve(error?.code ?? "well")),
  );
  return heard;
}

async function until(condition) {
  while (!condition()) await new Promise((resolve) => setTimeout(resolve, 20));
}

/** A bot's playback: voice.wav, over and over, as a track. */
async function playback() {
  const context = new AudioContext();
  const buffer = await context.decodeAudioData(await (await fetch("voice.wav")).arrayBuffer());
  const source = new AudioBufferSourceNode(context, { buffer, loop: true });
  const { stream } = source.connect(context.createMediaStreamDestination());
  return { stream, start: () => source.start(), close: () => context.close() };
}

/** `stream` as a WebRTC peer receives it. */
async function overWebRtc(stream) {
  const [near, far] = [new RTCPeerConnection(), new RTCPeerConnection()];
  near.addTrack(stream.getAudioTracks()[0]);
  for (const [from, to] of [
    [near, far],
    [far, near],
  ]) {
    await from.setLocalDescription();
    await until(() => from.iceGatheringState === "complete");
    await to.setRemoteDescription(from.localDescription);
  }
  await until(() => far.connectionState === "connected");
  return {
    track: far.getReceivers()[0].track,
    close: () => [near, far].map((each) => each.close()),
  };
}

export async function tracks(options) {
  const bot = await playback();
  const peer = await overWebRtc(bot.stream);
  const [played, received, paused] = [listener(), listener(), listener()];
  const score = (source, { onEvent, onClose }) =>
    scoreTrack(source, { ...PATIENT, ...options, onEvent, onClose });
  await score(bot.stream, played);
  const remote = await score(peer.track, received);
  const muted = await score(bot.stream, paused);
  muted.pause();
  bot.start();
  await until(() =>
    [played, received].every(({ events }) => events.some((e) => e.type === "score")),
  );

  await Promise.all([remote.stop(), muted.stop()]);
  const states = [peer.track.readyState, bot.stream.getAudioTracks()[0].readyState];
  bot.stream.getAudioTracks()[0].stop();
  const endings = await Promise.all([played.closed, received.closed, paused.closed]);
  peer.close();
  await bot.close();
  return {
    played: played.events,
    received: received.events,
    paused: paused.events,
    states,
    endings,
  };
}

/** Score the microphone for a moment, and say how it was opened and what became of it. */
export async function microphone(options) {
  const { mediaDevices } = navigator;
  let track, asked;
  mediaDevices.getUserMedia = async (constraints) => {
    const media = await MediaDevices.prototype.getUserMedia.call(mediaDevices, constraints);
    [track] = media.getAudioTracks();
    asked = constraints.audio;
    return media;
  };
  const { events, onEvent, onClose, closed } = listener();
  const ending = await scoreMicrophone({ ...PATIENT, ...options, onEvent, onClose }).then(
    (mic) => mic.stop().then(() => closed),
    (error) => error.code,
  );
  return { ending, asked, state: track.readyState, types: events.map((event) => event.type) };
}

export async function file(options) {
  return scoreFile(await (await fetch("voice.wav")).blob(), options);
}

export async function servedCopy({ url, token }) {
  const served = await import(`${url}/client/dulcet.js`);
  const mic = await served.scoreMicrophone({ ...PATIENT, token });
  return mic.stop();
}
