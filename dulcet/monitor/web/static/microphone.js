// Scores this browser's microphone, shown just as a supervisor would see it.

import { scoreMicrophone } from "../client/dulcet.js";
import { Card, legend } from "./card.js";
import { html, panel } from "./dom.js";

const SKIPS = {
  too_short: "That was too short to judge. Try a whole sentence.",
  too_noisy: "That was too noisy to judge.",
  too_quiet: "That was too quiet to judge.",
  clipped: "That was too loud to judge. Turn the microphone down.",
  unvoiced: "That had too little voice to judge.",
  not_speech: "That did not sound like speech.",
};
const REFUSALS = {
  NotAllowedError: "The browser did not allow the microphone. Allow it for this page, then try again.",
  NotFoundError: "No microphone was found.",
};
const PASSAGE =
  "Good morning, and thank you for calling. I have your booking in front of me now. " +
  "The train leaves at a quarter past nine, and you change once, at the coast. " +
  "Would you like a seat by the window? Is there anything else that I can do for you today?";

export function microphonePage(feed, signal) {
  const name = html("input", { maxlength: 200, placeholder: "Your name (optional)", "aria-label": "Your name" });
  const button = html("button.button.primary", "Start");
  const status = html("p", { role: "status" });
  const result = html("div", html("p.empty", "Your score appears here."));
  let callId, card, session;

  const say = (text) => status.replaceChildren(text);
  const onEvent = (event) => {
    if (event.type === "speech_start") say("Hearing you…");
    if (event.type === "skipped") say(SKIPS[event.reason]);
    if (event.type === "score") say(`Scored ${event.running.speech_seconds.toFixed(0)} seconds of speech. Carry on.`);
  };
  const onClose = (error) => {
    session = undefined;
    name.disabled = false;
    button.textContent = "Start";
    say(error ? (REFUSALS[error.name] ?? error.message) : "The microphone is off.");
  };

  async function start() {
    // The feed has every call, and this finds ours among them.
    callId = `microphone-${crypto.getRandomValues(new Uint32Array(1))[0]}`;
    card = undefined;
    const url = new URL(`v1/stream?call=${callId}`, location.href);
    session = await scoreMicrophone({ url, speaker: name.value.trim(), onEvent, onClose });
    name.disabled = true;
    button.textContent = "Stop";
    say("Listening. Speak as you would on a call.");
    if (signal.aborted) await session.stop();
  }

  function update() {
    const call = callId && [...feed.calls.values()].find((each) => each.call === callId);
    if (!call) return;
    if (!card) {
      card = new Card(call);
      result.replaceChildren(card.element, legend());
    }
    card.show(call, feed);
  }

  button.onclick = async () => {
    button.disabled = true;
    await (session ? session.stop() : start()).catch(onClose);
    button.disabled = false;
  };
  feed.addEventListener("change", update, { signal });
  signal.addEventListener("abort", () => session?.stop());
  const controls = panel(
    "Try my microphone",
    html("p", `A score needs ${feed.about.enough_speech_seconds} seconds of speech. Say anything, or read this:`),
    html("blockquote", PASSAGE),
    html("div.buttons", name, button),
    status,
    html("p.quiet", "Your audio is never stored. Your scores are, like any call's, and everyone who can open this dashboard sees them."),
  );
  return html("div.pair", controls, result);
}
