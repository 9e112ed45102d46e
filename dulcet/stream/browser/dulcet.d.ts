/// <reference lib="dom" />

import type { DulcetEvent, ReadyEvent, SummaryEvent } from "./events.js";

export type * from "./events.js";

/** Why scoring failed. `code` is the server's, or one of the client's own. */
export class DulcetError extends Error {
  constructor(code: string, message: string, options?: { cause?: unknown });
  code: string;
}

export interface Options {
  /** The server. By default the site that served this module, or in Node 127.0.0.1:8765. */
  url?: string | URL;
  /** In a page, use the send token: visitors can read it. */
  token?: string;
  /** The name that scores are kept under. */
  speaker?: string;
  call?: string;
  team?: string;
  /** `false` keeps the scores out of history and alerts. */
  store?: boolean;
  /** The silence that ends an utterance. */
  endSilenceMs?: number;
}

export interface StreamOptions extends Options {
  /** Gets each event from `ready` to the last `summary`. Ignore types that you do not know. */
  onEvent?: (event: DulcetEvent) => void;
  /** How long the server may take to start the stream. 10 s by default. */
  connectTimeoutMs?: number;
  /** How long the server may stay silent once the stream is ended. 5 s by default. */
  stopTimeoutMs?: number;
}

export interface TrackOptions extends StreamOptions {
  /** Called once when a started stream is over, with an error unless it ended well. */
  onClose?: (error?: DulcetError) => void;
}

export interface MicrophoneOptions extends TrackOptions {
  /** Such as `deviceId`. Echo cancellation is on; gain control and noise suppression are off. */
  audio?: MediaTrackConstraints;
}

export interface PcmFormat {
  sampleRate: number;
  encoding?: "pcm_s16le" | "pcm_f32le" | "mulaw" | "alaw";
  /** How many are interleaved. Each is scored on its own. */
  channels?: number;
  /** Score only this channel. */
  channel?: number;
}

export interface PcmOptions extends StreamOptions, PcmFormat {
  /** The class to connect with, in place of the platform's. */
  WebSocket?: new (url: string) => unknown;
}

/** With a `sampleRate`, the file is raw samples. */
export interface FileOptions extends Options, Partial<PcmFormat> {
  /** Its suffix identifies a headerless format, such as `.ulaw`. By default the file's own name. */
  filename?: string;
  /** Gets a message for damage in the file that was passed over. By default it is logged. */
  onWarning?: (message: string) => void;
  /** For the whole request. Five minutes by default. */
  timeoutMs?: number;
  signal?: AbortSignal;
}

export interface LiveScoring {
  /** End the current utterance now. */
  flush(): void;
  /** Send silence in place of the audio, until `resume`. */
  pause(): void;
  resume(): void;
  /** Resolves with the summaries, the main talker's last. A failure goes to `onClose`. */
  stop(): Promise<SummaryEvent[]>;
}

export interface PcmStream {
  readonly ready: ReadyEvent;
  /** Bytes in the stream's encoding, or samples (floats scaled to ±1). Resolves once there is room. */
  send(audio: Uint8Array | ArrayBuffer | Int16Array | Float32Array): Promise<void>;
  /** End the current utterance now. */
  flush(): void;
  /** Resolves with the summaries, each channel's main talker last. Rejects if the stream failed. */
  end(): Promise<SummaryEvent[]>;
}

/**
 * Score the microphone until `stop()`. Call it from a click, or the browser may withhold audio.
 * Rejects, with the microphone released, if the user or the server refuses.
 */
export function scoreMicrophone(options?: MicrophoneOptions): Promise<LiveScoring>;

/** Score a track, or a stream's first audio track, until it ends or `stop()`. It is left playing. */
export function scoreTrack(
  source: MediaStreamTrack | MediaStream,
  options?: TrackOptions,
): Promise<LiveScoring>;

/** Open a stream for raw audio. Resolves once the server is ready. */
export function openStream(options: PcmOptions): Promise<PcmStream>;

/** All events of an audio file in any format that `dulcet score` reads. A path works in Node. */
export function scoreFile(
  file: Blob | ArrayBuffer | ArrayBufferView | string | URL,
  options?: FileOptions,
): Promise<DulcetEvent[]>;
