// One live call: the named talker or, where that is not clear, each talker; and the line.

import { trace, traitBars } from "./charts.js";
import { html, setText } from "./dom.js";
import { ALERTS, alertTag, callLink, duration, errorWords, protocolName, SKIPS, verdictSentence, who } from "./words.js";

const mainVoice = (call) => call.voices.find((voice) => voice.is_named);

/** Those beside a named talker said little, and are nobody's concern here. */
export const shownVoices = (call) => (mainVoice(call) ? [mainVoice(call)] : call.voices);
export const voiceAlerts = (call) => shownVoices(call).flatMap((voice) => voice.alerts);

/** Each thing that is wrong with the call's lines, including those that raise no alert. */
export const lineFaults = (call) =>
  [...call.lines.flatMap((line) => [...line.alerts, line.hint]), call.error].filter(Boolean);

export class Card {
  #clock = html("span");
  #body = html("div.body");

  constructor(call) {
    const link = { href: callLink(call.stream), title: `Open this call ${call.call ?? ""}` };
    const source = html("a.quiet", link, `${protocolName(call.protocol)} · `, this.#clock);
    const team = call.team && html("bdi.quiet.team", { title: call.team }, call.team);
    this.element = html("article.card", html("header", html("h3", who(call)), team, source), this.#body);
  }

  show(call, { nowMs, about }) {
    setText(this.#clock, call.ended_ms ? "ended" : duration((nowMs - call.started_ms) / 1000));
    if (call === this.call) return;
    this.call = call;
    this.element.classList.toggle("ended", Boolean(call.ended_ms));
    this.element.classList.toggle("voice", voiceAlerts(call).length > 0);
    this.element.classList.toggle("line", lineFaults(call).length > 0);
    const isShared = shownVoices(call).length > 1;
    const parts = [
      ...(isShared ? severalTalkers(call, about) : oneTalker(call, about)),
      ...(call.lines.length ? call.lines.map((line) => lineRow(line, call)) : [row("Line", "–")]),
      call.error && row("Ended", html("span.fault", { title: call.error.message }, errorWords(call.error.code))),
    ];
    this.#body.replaceChildren(...parts.filter(Boolean));
  }
}

function oneTalker(call, about) {
  const voice = mainVoice(call);
  const others = call.voices.filter((each) => each !== voice);
  const seconds = others.reduce((sum, each) => sum + each.speech_seconds, 0);
  return [
    voice?.standing ? html("div.score", figures(voice, call), trace(voice.trace)) : waiting(voice, about),
    voice?.standing && Object.keys(voice.traits).length > 0 && row("Sound", traitBars(voice.traits)),
    row("Voice", voice ? voiceNotes(voice) : "–"),
    others.length > 0 && row("Others", `${Math.ceil(seconds)} s of other voices, kept apart`),
  ];
}

function severalTalkers(call, about) {
  const doubt = call.speaker && ["Not clear which is ", html("bdi", call.speaker), ", so none counts as theirs."];
  const talker = (voice) => {
    const channel = call.lines.length > 1 ? `Channel ${voice.channel}, talker` : "Talker";
    return html(
      "section.talker",
      html("h4", `${channel} ${voice.talker + 1}`, html("span.quiet", ` · ${duration(voice.speech_seconds)} of speech`)),
      voice.standing ? figures(voice, call) : html("p.quiet", `No verdict before ${about.enough_speech_seconds} seconds of speech`),
      voice.standing && traitBars(voice.traits),
      alertNotes(voice),
    );
  };
  return [html("p.doubt", html("b", `${call.voices.length} talkers. `), doubt), ...call.voices.map(talker)];
}

function figures({ standing, channel }, call) {
  const hasBadLine = call.lines.some((line) => line.channel === channel && line.alerts.length);
  const meaning = "Where the model puts this voice among its reference voices. 50 is typical.";
  return html(
    "div.figures",
    html("p.reading", hasBadLine ? "Line may skew this, so there is no verdict." : verdictSentence(standing)),
    html("span.rank", { title: meaning }, html("b.percentile", Math.round(standing.percentile)), "model’s percentile"),
  );
}

function waiting(voice, { enough_speech_seconds: enough }) {
  const seconds = voice?.speech_seconds ?? 0;
  return html(
    "div.score.waiting",
    html("b", "No verdict yet"),
    html("progress", { value: seconds, max: enough, "aria-label": "Speech heard" }),
    html("span.quiet", `${Math.floor(seconds)} of ${enough} seconds of speech scored`),
  );
}

function voiceNotes(voice) {
  const pace = `${voice.syllables_per_s.toFixed(1)} syllables/s`;
  return [measures(pace, `${Math.round(voice.pitch_range_st)} semitone range`), ...alertNotes(voice)];
}

function lineRow(line, call) {
  const level = `${Math.round(line.level_dbfs)} dBFS`.replace("-", "−");
  return row(call.lines.length > 1 ? `Line ${line.channel}` : "Line", [
    line.level_dbfs === null ? "–" : measures(level, `${Math.round(line.snr_db)} dB above noise`),
    line.skip_reason && html("div.quiet", `Not scored: ${(SKIPS[line.skip_reason] ?? line.skip_reason).toLowerCase()}`),
    line.hint && html("div", html("span.tag.line", "Unusable audio"), " ", line.hint),
    ...alertNotes(line),
  ]);
}

function alertNotes({ alerts, cleared }) {
  return [
    ...alerts.map((kind) => html("div", alertTag(kind), " ", ALERTS[kind].advice)),
    ...Object.entries(cleared).map(([kind, at]) =>
      html("div.quiet", html("span.tag.cleared", ALERTS[kind].name), ` cleared at ${duration(at)}`),
    ),
  ];
}

const measures = (...parts) => html("div", { title: "In the latest utterance" }, parts.join(" · "));
const row = (title, content) => html("div.side", html("span.quiet", title), html("div", content));

export function legend() {
  return html(
    "p.legend.quiet",
    html("span.running", "Model’s score so far"),
    html("span.band", "How far it may vary"),
    html("span.utterances", "One utterance"),
    html("span.median", "Typical voice"),
  );
}
