// The organiser's page, which follows the test as it goes.

import { byId, element, pause, request } from "./common.js";

const MODES = { rating: "7-point ratings", pairs: "Pairs", triplets: "Best of three" };
const REFRESH_MS = 3000;
const NONE = "–";

const put = (id, text) => { byId(id).textContent = text; };
const rounded = (number) => Number(number.toPrecision(2)).toLocaleString("en");
const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

function showFigures(progress) {
  const { coverage, judgements, reliability, more_judgements: more, goal } = progress;
  const voices = coverage.reduce((sum, each) => sum + each);
  put("covered", `${voices - coverage[0]} of ${count(voices, "voice")}`);
  put("covered-note", `${count(judgements, "judgement")} so far.`);
  put("goal", goal);
  put("reliability", reliability ? reliability.mean.toFixed(2) : NONE);
  put("reliability-note", reliability
    ? `How well a fresh panel would agree with this one (95% interval ${
      reliability.interval.map((end) => end.toFixed(2)).join(" to ")}).`
    : "Known once five voices have each been judged by two listeners.");
  if (more === null) {
    put("more", NONE);
    put("more-note", reliability
      ? "No telling yet: the listeners show no clear agreement."
      : "Known once the reliability is.");
  } else if (progress.at_best) {
    put("more", `At least ${rounded(more)}`);
    put("more-note", "more judgements, perhaps far more: the agreement so far could be chance.");
  } else if (more === 0) {
    put("more", "Reached");
    put("more-note", "More listeners would narrow the interval.");
  } else {
    put("more", `About ${rounded(more)}`);
    put("more-note",
      `more judgements, for ${count(reliability.ratings_needed[goal], "listener")} per voice.`);
  }
  byId("coverage").replaceChildren(...coverage.flatMap((value, listeners) => {
    const bar = element("progress", { max: voices, value, ariaHidden: "true" });
    const [left, right] = [count(listeners, "listener"), count(value, "voice")];
    return value ? element("li", {}, element("span", {}, left), bar, element("span", {}, right)) : [];
  }));
}

// Rows are kept and only their figures change, so that focus and selections survive a refresh.
function showListeners(listeners) {
  const body = byId("listeners");
  for (const [index, listener] of listeners.entries()) {
    const [, answered, repeats, agreement] = (body.rows[index] ?? addRow(listener)).cells;
    const bar = element("progress", { max: listener.total, value: listener.answered });
    bar.ariaHidden = "true";
    answered.replaceChildren(bar, `${listener.answered} of ${listener.total}`);
    repeats.textContent = listener.repeats ? `${listener.consistent} of ${listener.repeats}` : NONE;
    agreement.textContent = listener.agreement?.toFixed(2) ?? NONE;
  }
}

function addRow({ name, link }) {
  const field = element("input", { value: link, readOnly: true, ariaLabel: `Link for ${name}` });
  field.onfocus = () => field.select();
  const cells = [element("td"), element("td"), element("td"), element("td", {}, field)];
  const row = element("tr", {}, element("th", { scope: "row" }, name), ...cells);
  return byId("listeners").appendChild(row);
}

let shown = "";

async function refresh() {
  let text;
  try {
    const response = await request("progress");
    if (response.ok) text = await response.text();
  } catch {
    // The server is away, which the notice below covers.
  }
  const notice = text ? "" : "The test cannot be reached, so these figures may be out of date.";
  if (byId("offline").textContent !== notice) put("offline", notice);
  if (!text || text === shown) return;
  shown = text;
  const progress = JSON.parse(text);
  put("mode", MODES[progress.mode]);
  put("consistent", progress.mode === "rating" ? "it is within one point" : "the same voice wins");
  showFigures(progress);
  showListeners(progress.listeners);
}

byId("invite").onsubmit = async (event) => {
  event.preventDefault();
  try {
    const reply = await (await request("listeners", { name: byId("new-name").value })).json();
    put("status", reply.error ?? `The link for ${reply.name} is in the table.`);
    if (!reply.error) event.target.reset();
  } catch {
    put("status", "The test cannot be reached, so no link was made.");
  }
  await refresh();
};

for (;;) {
  await refresh();
  await pause(REFRESH_MS);
}
