// The listener's page. The server decides every trial and checks every answer again.

import { byId, element, pause, request } from "./common.js";

const LETTERS = ["A", "B", "C"];
const SCALE = [
  "Not at all likable", "Not likable", "Not very likable", "Neutral",
  "Somewhat likable", "Likable", "Very likable",
];
const WORDING = {
  rating: {
    task: "You will hear one voice at a time. Say how likable you find it, from 1 to 7.",
    question: "How likable is this voice?",
    keys: "Keys: P plays, 1 to 7 answer",
  },
  pairs: {
    task: "You will hear two voices at a time. Choose the one you like more.",
    question: "Which voice do you like more?",
    keys: "Keys: A and B play, 1 and 2 answer",
  },
  triplets: {
    task: "You will hear three voices at a time. Choose the one you like best.",
    question: "Which voice do you like best?",
    keys: "Keys: A, B and C play, 1 to 3 answer",
  },
};
const GAP_MS = 300;
const RETRY_MS = 1500;
const STALE = 409;
const UNHEARD = 425;

// One element for every clip: phones let only an element that was once tapped play by itself.
const audio = new Audio();
let state;
let clips = [];
let playing = null;
let gapTimer;
let busy = false;

const say = (text) => { byId("status").textContent = text; };
const allHeard = () => clips.length > 0 && clips.every((clip) => clip.heard);

// Keeps trying while the server is away. Every request is safe to repeat.
async function persist(path, body) {
  for (;;) {
    try {
      const response = await request(path, body);
      if (response.status < 500) return { status: response.status, body: await response.blob() };
    } catch {
      // The network or the server is down, which the message below covers.
    }
    say("The test cannot be reached. Trying again…");
    await pause(RETRY_MS);
  }
}

async function fetchState(path = "trial", body = undefined) {
  const reply = await persist(path, body);
  if (reply.status === STALE) return fetchState(); // another tab has moved on
  if (reply.status === UNHEARD) return null;
  if (reply.status !== 200) {
    say("This link no longer works. Ask the organiser for yours.");
    throw new Error(`refused with status ${reply.status}`);
  }
  return JSON.parse(await reply.body.text());
}

function show(id) {
  for (const section of document.querySelectorAll("section")) section.hidden = section.id !== id;
  byId("help").hidden = id === "done";
  byId(id).querySelector("h1").focus();
}

function showWelcome() {
  const left = state.total - state.answered;
  byId("task").textContent = WORDING[state.mode].task;
  byId("left").textContent = `You have ${left} question${left === 1 ? "" : "s"} to answer.`;
  byId("start").textContent = state.answered ? "Continue" : "Start";
  show("welcome");
}

async function showTrial() {
  stop();
  for (const clip of clips) URL.revokeObjectURL(clip.url);
  clips = [];
  say("");
  if (!state.trial) {
    byId("closing_note").textContent = state.closing_note;
    return show("done");
  }
  Object.assign(byId("progress"), { max: state.total, value: state.answered });
  byId("count").textContent = `${state.answered + 1} of ${state.total}`;
  byId("question").textContent = WORDING[state.mode].question;
  clips = Array.from({ length: state.trial.clips }, (_, index) => makeClip(index));
  byId("players").replaceChildren(...clips.map((clip) => clip.button));
  byId("answers").replaceChildren(...makeAnswers());
  refresh();
  show("trial");
  const paths = clips.map((_, index) => `audio/${state.trial.number}/${index + 1}`);
  const replies = await Promise.all(paths.map((path) => persist(path)));
  if (replies.some((reply) => reply.status !== 200)) {
    state = await fetchState(); // another tab has moved on
    return showTrial();
  }
  for (const [index, clip] of clips.entries()) clip.url = URL.createObjectURL(replies[index].body);
  say("");
  // A clip may have been asked for before its audio arrived.
  if (playing || byId("autoplay").checked) play(playing ?? clips[0]);
}

function makeClip(index) {
  const name = state.mode === "rating" ? "voice" : `voice ${LETTERS[index]}`;
  const clip = { name, heard: false, label: element("span"), note: element("small") };
  const icon = element("span", { className: "icon" });
  clip.button = element("button", { className: "player" }, icon, clip.label, " ", clip.note);
  clip.button.onclick = () => (playing === clip ? stop() : play(clip));
  return clip;
}

function makeAnswers() {
  const rating = state.mode === "rating";
  byId("answers").className = rating ? "scale" : "choices";
  const labels = rating ? SCALE : clips.map((_, index) => `Voice ${LETTERS[index]}`);
  return labels.map((label, index) => {
    const onclick = () => answer(index + 1);
    const key = element("b", {}, `${index + 1}`);
    return element("button", { onclick }, key, " ", element("span", {}, label));
  });
}

function refresh() {
  for (const clip of clips) {
    clip.label.textContent = `${playing === clip ? "Stop" : "Play"} ${clip.name}`;
    clip.note.textContent = clip.heard ? "Heard" : "Not heard yet";
    clip.button.classList.toggle("playing", playing === clip);
    clip.button.classList.toggle("heard", clip.heard);
  }
  // Not `disabled`, which would hide the scale from the keyboard and from screen readers.
  for (const button of byId("answers").children) button.setAttribute("aria-disabled", !allHeard());
}

function stop() {
  clearTimeout(gapTimer);
  audio.pause();
  playing = null;
  refresh();
}

function play(clip) {
  stop();
  playing = clip;
  refresh();
  if (!clip.url) return;
  audio.src = clip.url;
  audio.play().catch((error) => {
    if (error.name === "AbortError") return; // stopped, or another clip was started
    stop();
    say(error.name === "NotAllowedError" ? "Press play to listen." : "The sound cannot be played.");
  });
}

audio.onended = () => {
  if (!playing) return;
  // Media keys can skip ahead, so reaching the end is not enough.
  playing.heard ||= audio.played.length === 1 && audio.played.start(0) < 0.1;
  stop();
  if (allHeard()) say("Now choose your answer.");
  else if (byId("autoplay").checked) {
    gapTimer = setTimeout(() => play(clips.find((clip) => !clip.heard)), GAP_MS);
  }
};

async function answer(value) {
  if (busy) return;
  if (!allHeard()) return say("Listen to the end before you answer.");
  busy = true;
  byId("answers").children[value - 1].classList.add("chosen");
  const next = await fetchState("answer", { trial: state.trial.number, answer: value });
  busy = false;
  if (!next) {
    byId("answers").children[value - 1].classList.remove("chosen");
    return say("That was too soon. Listen again, then answer.");
  }
  state = next;
  await showTrial();
}

document.addEventListener("keydown", (event) => {
  if (byId("trial").hidden || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
  const key = event.key.toUpperCase();
  const position = key === "P" ? 0 : LETTERS.indexOf(key);
  (clips[position]?.button ?? byId("answers").children[Number(key) - 1])?.click();
});

byId("start").onclick = () => {
  audio.load();
  showTrial();
};

state = await fetchState();
say("");
byId("name").textContent = state.name;
byId("keys").textContent = WORDING[state.mode].keys;
if (state.trial) showWelcome();
else showTrial();
