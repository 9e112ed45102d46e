// Every chart has percentiles from 0 to 100, with the typical voice marked at 50.

import { html, svg } from "./dom.js";
import { duration, interval, TRAITS, verdictSentence } from "./words.js";

const path = (points) => `M${points.map(([x, y]) => `${x.toFixed(1)} ${100 - y}`).join("L")}`;
// A line of no length with round caps stays a circle however the chart is stretched.
const dots = (points) => points.map((point) => `${path([point])}h0`).join("");

function plot(label, marks, firstLabel, lastLabel) {
  const frame = { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img" };
  return html(
    "div.chart",
    html("div.levels", [100, 50, 0].map((level) => html("span", level))),
    svg(
      "svg",
      { ...frame, "aria-label": label },
      svg("path.edges", { d: "M0 0H100M0 100H100" }),
      svg("path.median", { d: "M0 50H100" }),
      marks,
    ),
    html("div.span", html("span", firstLabel), html("span", lastLabel)),
  );
}

/** `points` are [seconds, the utterance's percentile, then the running one with its interval]. */
export function trace(points) {
  const [first, last] = [points[0][0], points.at(-1)[0]];
  const x = ([seconds]) => (last > first ? (100 * (seconds - first)) / (last - first) : 100);
  const judged = points.filter((point) => point.length > 2);
  const [utterances, running] = [points.map((p) => [x(p), p[1]]), judged.map((p) => [x(p), p[2]])];
  const band = [...judged.map((p) => [x(p), p[3]]), ...judged.map((p) => [x(p), p[4]]).reverse()];
  const marks = [
    svg("path.band", { d: `${path(band)}Z` }),
    svg("path.utterances", { d: dots(utterances) }),
    svg("path.running", { d: path(running) }),
    svg("path.estimates", { d: dots(running.slice(-1)) }),
  ];
  return plot("The score over the call", marks, duration(first), duration(last));
}

/** `rows`, oldest first, each with a `standing`. They are spaced evenly. */
export function series(rows, label) {
  const x = (index) => (100 * (index + 0.5)) / rows.length;
  const bars = rows.map(({ standing }, i) => path([[x(i), standing.low], [x(i), standing.high]]));
  const marks = [
    svg("path.bars", { d: bars.join("") }),
    svg("path.estimates", { d: dots(rows.map((row, i) => [x(i), row.standing.percentile])) }),
  ];
  return plot("Percentiles with their 95% intervals", marks, label(rows[0]), label(rows.at(-1)));
}

/** One estimate and its interval, small enough for a table's cell. */
export function gauge(standing) {
  if (!standing) return html("span.quiet", "Too little speech");
  const { low, high, percentile } = standing;
  return html(
    "span.gauge",
    { title: `${verdictSentence(standing)} The range is of the model’s own score, not of listeners’ ratings.` },
    html("b", Math.round(percentile)),
    html("span.track", { style: `--low:${low}%;--high:${high}%;--at:${percentile}%` }),
    html("span.quiet", interval(standing)),
  );
}

/** Each trait's percentile as a mark on a line, with no number, since each is a rough guide. */
export function traitBars(traits) {
  const bar = ([trait, percentile]) => {
    const { name = trait, low = "low", high = "high" } = TRAITS[trait] ?? {};
    const label = `${name}, from ${low} to ${high}: percentile ${Math.round(percentile)}. It describes the sound, not a mood.`;
    const mark = html("span.track", { style: `--low:0%;--high:0%;--at:${percentile}%` });
    return html("span.trait", { role: "img", title: label, "aria-label": label }, html("span", name), mark);
  };
  return html("div.traits", Object.entries(traits).map(bar));
}
