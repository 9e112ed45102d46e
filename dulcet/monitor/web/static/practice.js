// Record or upload takes, hear them again, and compare them with the coach's advice.

import { html, panel, setText } from "./dom.js";
import { record, whyNoMicrophone } from "./microphone.js";
import { MAX_TAKES, takes } from "./takes.js";
import { duration } from "./words.js";

// Just under the longest take that the coach accepts.
const MAX_SECONDS = 595;
const METER = { min: -70, max: 0, low: -37, high: -8, optimum: -22 };
const METER_MS = 100;
const FULL_SCALE = 0.98;
// The meter's words go by the loudest moment in this many readings, so that a pause is not "too quiet".
const RECENT_READINGS = 25;
const FULL = `${MAX_TAKES} takes are as many as fit. Remove one to add another.`;
const SAMPLE_SCRIPT =
  "Good morning, and thank you for calling. I have your booking in front of me now. " +
  "The train leaves at a quarter past nine, and you change once, at the coast. " +
  "Would you like a seat by the window? Is there anything else that I can do for you today?";

export function practicePage(feed, signal) {
  const waiting = html("div.waiting-takes");
  const report = html("div");
  let shown;

  function update() {
    waiting.replaceChildren(...takes.waiting.map(waitingTake));
    if (shown === takes.reported) return;
    const isLonger = shown && takes.reported.length > shown.length;
    shown = takes.reported;
    report.innerHTML = takes.report;
    const cards = [...report.querySelectorAll(".take")];
    cards.forEach((card, index) => addPlayer(card, shown[index]));
    if (!cards.length) report.append(html("p.empty", "Your takes appear here, side by side."));
    // Where takes are stacked, the new one would be out of sight below the old advice.
    if (isLonger && !document.querySelector(".recording")) cards.at(-1).children[1].scrollIntoView({ block: "nearest" });
  }

  takes.addEventListener("change", update, { signal });
  update();
  return html("div.practice", html("div.practice-controls", scriptPanel(), recorderPanel(signal)), waiting, report);
}

function scriptPanel() {
  const text = html("textarea", { rows: 4, "aria-label": "Script", placeholder: "Paste the words that you will read, in English, or leave this empty and say anything." });
  const sample = html("button.button", "Use a sample script");
  text.value = takes.script;
  text.oninput = () => {
    takes.script = text.value;
    sample.hidden = Boolean(text.value.trim());
  };
  sample.onclick = () => {
    text.value = SAMPLE_SCRIPT;
    text.oninput();
  };
  text.oninput();
  return panel("Script (optional)", text, html("div.buttons", sample));
}

function recorderPanel(signal) {
  const button = html("button.button.primary", "Record");
  const upload = html("button.button", "Upload");
  const chooser = html("input", { type: "file", multiple: "", hidden: "", "aria-label": "Recordings" });
  const meter = html("meter", { ...METER, value: METER.min, "aria-label": "Microphone level" });
  const clock = html("span.quiet", duration(0));
  const status = html("p", { role: "status" }, "Speak for ten seconds or more.");
  const say = (text) => setText(status, text);
  let session;

  async function recordTake() {
    const started = performance.now();
    const recent = [];
    const timer = setInterval(() => {
      const seconds = (performance.now() - started) / 1000;
      const level = session.level();
      if (recent.push(level) > RECENT_READINGS) recent.shift();
      meter.value = level.dbfs;
      setText(clock, duration(seconds));
      say(levelWords(recent));
      if (seconds >= MAX_SECONDS) session.stop();
    }, METER_MS);
    button.textContent = "Stop";
    button.classList.add("recording");
    const audio = await session.recording;
    clearInterval(timer);
    session = undefined;
    meter.value = METER.min;
    button.textContent = "Record";
    button.classList.remove("recording");
    say("The microphone is off.");
    takes.add(audio);
  }

  button.onclick = async () => {
    if (session) return session.stop();
    if (takes.isFull) return say(FULL);
    document.querySelectorAll("audio").forEach((audio) => audio.pause());
    button.disabled = true;
    session = await record().catch((error) => say(whyNoMicrophone(error)));
    button.disabled = false;
    if (!session) return;
    if (signal.aborted) return session.stop();
    upload.disabled = true;
    await recordTake();
    upload.disabled = false;
  };
  upload.onclick = () => chooser.click();
  chooser.onchange = () => {
    say("");
    for (const file of chooser.files) {
      if (takes.isFull) say(FULL);
      else takes.add(file);
    }
    chooser.value = "";
  };
  signal.addEventListener("abort", () => session?.stop());
  return panel(
    "Practice",
    html("div.buttons", button, upload, chooser),
    html("div.level", meter, clock),
    status,
    html("p.quiet", "Takes are sent for analysis and never stored. Nobody else sees them, and they do not count in history or alerts. They go when you close or reload this tab."),
  );
}

function levelWords(recent) {
  if (recent.some(({ peak }) => peak >= FULL_SCALE)) return "Recording. Too loud: turn the microphone down.";
  const isQuiet = recent.length === RECENT_READINGS && recent.every(({ dbfs }) => dbfs < METER.low);
  return isQuiet ? "Recording, but hearing very little." : "Recording.";
}

function player(take) {
  const audio = html("audio", { controls: "", src: take.url, "aria-label": take.file.name });
  const remove = html("button.button", "Remove");
  audio.onplay = () => document.querySelectorAll("audio").forEach((other) => other !== audio && other.pause());
  audio.onerror = () => audio.replaceWith(html("p.quiet", "This browser cannot play this file."));
  remove.onclick = () => takes.remove(take);
  return html("div.player", audio, html("a.button", { href: take.url, download: take.file.name }, "Save"), remove);
}

function waitingTake(take) {
  const again = html("button.button", "Send again");
  again.onclick = () => takes.send(take);
  const state = take.problem
    ? [html("p.problem", { role: "alert" }, take.problem), player(take), html("div.buttons", again)]
    : [html("p.quiet", { role: "status" }, "Listening to this take…")];
  return panel(html("bdi", take.file.name), ...state);
}

/** Adds playback to a take's card: of all of it, from a word, or of where its advice points. */
function addPlayer(card, take) {
  card.querySelector("header").append(player(take));
  const audio = card.querySelector("audio");
  const play = ({ start, end = Infinity }) => {
    audio.ontimeupdate = () => {
      if (audio.currentTime < Number(end)) return;
      audio.ontimeupdate = null;
      audio.pause();
    };
    audio.currentTime = Number(start);
    // A pause can overtake this, and the player reports a file that it cannot play.
    audio.play().catch(() => {});
  };
  for (const advice of card.querySelectorAll("li[data-start]")) {
    const listen = html("button.listen", "Listen");
    listen.onclick = () => play(advice.dataset);
    advice.append(" ", listen);
  }
  for (const word of card.querySelectorAll("span[data-start]")) word.onclick = () => play(word.dataset);
}
