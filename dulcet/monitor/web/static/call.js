// What happened in one call: each talker's timeline, and the moments most worth hearing.

import { activeAlerts } from "./card.js";
import { gauge, traitBars } from "./charts.js";
import { conversationPanel, liveConversation, namedTalkers, storedConversation } from "./conversation.js";
import { html, panel } from "./dom.js";
import { Naming } from "./naming.js";
import { Player } from "./player.js";
import { ask } from "./server.js";
import { counted, loaded, modelName, speechTime, whyUnscored } from "./stored.js";
import { Timeline } from "./timeline.js";
import { ALERTS, alertTag, duration, endedTag, errorWords, playButton, protocolName, SKIPS, verdictSentence, who } from "./words.js";

const REFRESH_MS = 2000;
const STARTED = new Intl.DateTimeFormat(undefined, { dateStyle: "full", timeStyle: "short" });
const NAMED_BY = {
  track: "Nearly all of the scored speech is theirs.",
  voice: "This voice recurs across their imported calls.",
  supervisor: "A supervisor picked this talker.",
  stream: "The call was stored before talkers were told apart.",
};

export function callPage(feed, signal, stream = "", at) {
  async function read() {
    try {
      return await ask("call", { stream });
    } catch (error) {
      // A call that has just begun is not in history yet.
      if (error.isLasting && feed.calls.get(stream)?.store) throw new Error("this call has only just begun");
      throw error;
    }
  }
  return loaded(read, (call) => callView(call, feed, signal, Number(at)), signal);
}

function callView(first, feed, signal, at) {
  const [{ stream, file }] = first.channels;
  const recording = { stream, file, seconds: lengthOf(first) };
  const player = new Player(recording, signal, feed.about.viewer);
  const naming = feed.about.viewer.role !== "person" && new Naming(first, (answer) => (picks += 1) && show(answer));
  const [header, notices, conversation, moments, timelines] = ["header", "div.stack", "div", "div", "div.stack"].map((each) => html(each));
  const hearing = html("div.hearing", panel("Worth hearing", moments), panel("Recording", player.element));
  const page = html("div.call.stack", header, notices, naming && naming.element, conversation, hearing, timelines);
  let [call, shown, timeline, picks] = [first, "", null, 0];

  // The player is left alone, so that it goes on playing.
  function show(answer) {
    call = answer;
    const view = feed.calls.get(stream);
    const live = view && !view.ended_ms ? view : null;
    const state = JSON.stringify([call, live && [activeAlerts(live), live.parties, live.conversation]]);
    if (state === shown) return;
    shown = state;
    recording.seconds = lengthOf(call);
    timeline = new Timeline(recording.seconds, (place) => player.play(place), Boolean(live));
    if (naming) naming.update(call);
    const figures = storedConversation(call) ?? (live && liveConversation(live));
    header.replaceChildren(...heading(call, live));
    notices.replaceChildren(...noticesOn(call, live, naming).map((words) => html("p.notice", words)));
    conversation.replaceChildren(...(figures ? [conversationPanel(figures, talkerName.bind(null, call), timeline)] : []));
    moments.replaceChildren(momentList(call, timeline));
    hearing.hidden = !recording.seconds || (!naming && !call.scores.length);
    timelines.replaceChildren(...call.channels.flatMap((row) => channelPanels(call, row, timeline, naming)));
  }

  async function refresh() {
    const before = picks;
    const answer = await ask("call", { stream }).catch(() => call);
    // An answer from before a pick would undo it, and a redraw would lose a click that has begun.
    if (!signal.aborted && picks === before && !page.querySelector("button:active")) keepingFocus(page, () => show(answer));
  }

  // A call can reach history before the feed. It stays in the feed for a while after its end, by when history has all of it.
  async function follow() {
    while (!signal.aborted) {
      const mayChange = feed.calls.has(stream) || !feed.isConnected;
      await new Promise((done) => setTimeout(done, REFRESH_MS));
      if (mayChange && !signal.aborted) await refresh();
    }
  }

  show(first);
  follow();
  player.follow((place) => timeline.showCursor(page, place));
  if (at >= 0) timeline.showCursor(page, at);
  return page;
}

const lengthOf = ({ channels }) => Math.max(...channels.map((row) => row.seconds));

/** Redrawing replaces the buttons, so the focus goes to the one that has taken its place. */
function keepingFocus(page, redraw) {
  const buttons = () => [...page.querySelectorAll("button")];
  const focused = document.activeElement;
  const alike = () => buttons().filter((button) => button.textContent === focused.textContent);
  const place = alike().indexOf(focused);
  redraw();
  alike()[place]?.focus({ preventScroll: true });
}

function heading(call, live) {
  const [{ speaker, call: id, team, protocol, file, started_ms: started, dated_by: datedBy }] = call.channels;
  const length = lengthOf(call) > 0 && `${duration(lengthOf(call))}${live ? " so far" : ""}`;
  const facts = [datedBy === "unknown" ? "Date unknown" : STARTED.format(started), length, id, team, file ? "Imported" : protocolName(protocol), `Model ${modelName(call.channels[0])}`];
  const named = call.channels.find((row) => row.is_named);
  const isTheirs = ({ channel, talker }) => !named || talker === null || (channel === named.channel && talker === named.talker);
  const active = live ? activeAlerts(live) : [];
  const past = [...new Set(call.alerts.filter(isTheirs).map((alert) => alert.kind))].filter((kind) => !active.includes(kind));
  const tags = [live && html("span.tag.in-progress", "In progress"), active.map(alertTag), past.length > 0 && [html("span.quiet", live ? "Earlier:" : "Alerts during the call:"), past.map(endedTag)]];
  return [html("h1", "Call: ", who({ speaker })), html("p.facts.quiet", facts.filter(Boolean).map((fact) => html("bdi", fact))), html("p.tags", tags)];
}

function noticesOn({ channels, skips, alerts, is_cut: isCut }, live, mayPick) {
  const [{ error, speaker, named_by: namedBy }] = channels;
  const isScored = channels.some((row) => row.talkers.length);
  // A person is not sent the talkers of a call until one is known to be theirs.
  const isLeftOut = (isScored || (!mayPick && namedBy !== "track")) && speaker && !channels.some((row) => row.is_named);
  const unscored = channels.find((row) => row.is_listed);
  const isSilent = alerts.some((alert) => alert.kind === "dead_microphone");
  const whyNone = isSilent ? "The microphone was silent" : whyUnscored(unscored);
  return [
    !isScored && !isLeftOut && (live ? "Nothing has been scored yet." : `This call has no score. ${whyNone}.`),
    error && (isScored || skips.length > 0) && `The call had an error: ${errorWords(error)}.`,
    ...new Set(skips.map((skip) => skip.hint)),
    isLeftOut && [
      namedBy ? "A supervisor found that no talker here is " : "It is not clear which talker is ",
      html("bdi", speaker),
      `, so this call stays out of their averages until ${mayPick ? "you pick" : "a supervisor picks"} one.`,
    ],
    isCut && "This call is too long to show whole. Its speaker’s Utterances CSV has the rest.",
  ].filter(Boolean);
}

function talkerName({ channels }, channel, talker) {
  const row = channels.find((each) => each.channel === channel);
  if (!row) return "The other party";
  const place = channels.length > 1 ? `, channel ${channel}` : "";
  const isSpeaker = namedTalkers(row).includes(talker) || (!row.talkers.length && channels.length === 1 && !talker);
  return isSpeaker && row.speaker ? [html("bdi", row.speaker), place] : `Talker ${talker + 1}${place}`;
}

function momentList(call, timeline) {
  if (!call.moments.length) return html("p.quiet", "Nothing about the voice or the line stands out.");
  const hasSeveral = call.channels.flatMap((row) => row.talkers).length > 1;
  const item = (moment) => {
    const whose = hasSeveral && moment.talker !== null && [talkerName(call, moment.channel, moment.talker), ": "];
    return html("li", playButton(moment.start, timeline.play), html("span", whose, momentWords(moment)));
  };
  return html("ul.moments", call.moments.map(item));
}

function momentWords({ reason, kind, start, end, is_clear: isClear }) {
  if (reason === "alert") return [html("b", ALERTS[kind]?.name ?? kind), ` (alert at ${duration(end)})`];
  if (reason === "skipped") return [html("b", SKIPS[kind] ?? kind), ` for ${Math.round(end - start)} s`];
  const noise = isClear ? ", clearly unlike the rest" : ", though within the call’s ordinary variation";
  return [html("b", reason === "lowest" ? "Lowest-scoring stretch" : "Highest-scoring stretch"), html("span.quiet", noise)];
}

function channelPanels(call, row, timeline, naming) {
  const of = (rows, talker) => rows.filter((each) => each.channel === row.channel && (each.talker ?? null) === talker);
  // In the order of their numbers, so that a pick moves nothing from under the pointer.
  const panels = row.talkers.toSorted((a, b) => a.talker - b.talker).map((totals) =>
    html(
      "section.panel.voice-panel",
      html(
        "div.tools",
        html("h2", talkerName(call, row.channel, totals.talker)),
        html("div.naming", whyNamed(row, totals), naming && naming.buttons(row, totals.talker), sample(of(call.scores, totals.talker), timeline)),
      ),
      talkerFigures(totals),
      timeline.talker(of(call.scores, totals.talker), of(call.alerts, totals.talker)),
    ),
  );
  const [skips, alerts] = [of(call.skips, null), of(call.alerts, null)];
  const title = call.channels.length > 1 ? `The line, channel ${row.channel}` : "The line";
  return skips.length || alerts.length ? [...panels, panel(title, timeline.line(skips, alerts))] : panels;
}

function whyNamed(row, { talker, parts }) {
  if (row.talker !== talker || !row.speaker) return null;
  return html("span.quiet", parts ? `A supervisor picked talkers ${new Intl.ListFormat("en").format(parts.map((each) => String(each.talker + 1)))}.` : NAMED_BY[row.named_by]);
}

/** Plays a talker's longest utterance, by which a supervisor can tell who it is. */
function sample(scores, timeline) {
  const [longest] = scores.toSorted((a, b) => b.speech_seconds - a.speech_seconds);
  const button = html("button.button", "▶ Hear this talker");
  button.onclick = () => timeline.play(longest.start);
  return longest && button;
}

function talkerFigures({ standing, utterances, speech_seconds: seconds, syllables_per_s: pace, traits = {} }) {
  const amount = `${speechTime(seconds)} of speech in ${counted(utterances, "utterance")}`;
  return html(
    "div.summary",
    html("div", standing && html("p.reading", verdictSentence(standing)), html("p.quiet", amount, pace && `, at ${pace.toFixed(1)} syllables a second`)),
    gauge(standing),
    standing && traitBars(traits),
  );
}
