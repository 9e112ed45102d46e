// Who needs a look this week: everyone's week beside their own earlier weeks.

import { html } from "./dom.js";
import { address, ask } from "./server.js";
import { counted, dayRange, estimate, listing, loaded, modelName, speechTime, TIME_ZONE } from "./stored.js";
import { TRAITS, who } from "./words.js";

const DAY_MS = 86_400_000;
// One bad line is bad luck; this share of a week's calls points to a headset or a room.
const TROUBLED_SHARE = 0.25;
const NAMES = new Intl.Collator(undefined, { numeric: true });
const SCORE = "Percentile, 95% interval";

const hasDropped = (row) => row.change_mark === "down";
const hasBadLine = (row) => row.line_trouble_calls >= TROUBLED_SHARE * row.calls;
const needsLook = (row) => hasDropped(row) || hasBadLine(row);

// People who cannot be told apart share a group, and are in order of name inside it.
const GROUPS = {
  Speaker: null,
  Need: (row) => (needsLook(row) ? [0, "Needs a look"] : [1, "Nothing marked"]),
  [SCORE]: ({ position }) =>
    ({
      above: [0, "Scores clearly above the team’s median"],
      middle: [1, "Cannot be told apart from the team’s median"],
      below: [2, "Scores clearly below the team’s median"],
    })[position] ?? [null, "Too little speech"],
  Change: ({ change, change_mark: mark }) =>
    change === null
      ? [null, "No baseline to compare with"]
      : ({ down: [0, "Below their own baseline"], up: [2, "Above their own baseline"] }[mark] ?? [1, "No change beyond the noise"]),
};

const shifted = (isoDate, days) => new Date(Date.parse(isoDate) + days * DAY_MS).toISOString().slice(0, 10);
const weekLink = (week, team) => `#team/${week}${team ? `/${encodeURIComponent(team)}` : ""}`;

// Kept from one week's page to the next.
let order = { by: "Need", sign: 1 };

/** `#team/DAY/TEAM`: the week that holds DAY, or else the last week with a call. */
export function teamPage(feed, signal, week, team) {
  return loaded(() => ask("team", { week, team, ...TIME_ZONE }), (answer) => weekView(answer, team), signal);
}

function weekView({ week, teams, people }, team) {
  const step = (days, label, arrow) => html("a.button", { href: weekLink(shifted(week, days), team), "aria-label": label }, arrow);
  const day = html("input", { type: "date", value: week, "aria-label": "A day of the week to show" });
  // A year that is still being typed is no week.
  day.onchange = () => day.value >= "1971" && location.assign(weekLink(day.value, team));
  const choice = html("select", { "aria-label": "Team" }, html("option", { value: "" }, "All teams"));
  choice.append(...[...new Set([...teams, team ?? []].flat())].map((name) => html("option", { value: name }, name)));
  choice.value = team ?? "";
  choice.onchange = () => location.assign(weekLink(week, choice.value));
  const tools = html(
    "div.tools",
    html("h1", `Week of ${dayRange(week, shifted(week, 6))}`),
    html(
      "div.buttons",
      step(-7, "Previous week", "←"),
      day,
      step(7, "Next week", "→"),
      choice.length > 1 && choice,
      html("a.button", { href: address("team.csv", { week, team, ...TIME_ZONE }) }, "Week CSV"),
    ),
  );
  if (!people.length) {
    const hint = html("p", "Calls appear here once they have a speaker’s name. To add recordings:");
    return html("div", tools, html("div.empty", html("h2", "No named calls in this week"), hint, html("code", "dulcet import FOLDER")));
  }
  const byModel = Map.groupBy(people, (row) => row.model);
  const changed = byModel.size > 1 && html("p.notice", "The model changed during this week. Each model’s scores stand apart, since they cannot be compared.");
  const tables = [...byModel.values()].map((rows) =>
    html("section.panel", html("h2", headline(rows)), changed && html("p.quiet", `Scored by ${modelName(rows[0])}`), sortable(rows)),
  );
  return html("div", tools, html("div.stack", changed, tables, notes()));
}

function headline(rows) {
  const count = rows.filter(needsLook).length;
  if (!count) return `Nobody needs a look, of ${counted(rows.length, "speaker")}`;
  return `${count} of ${counted(rows.length, "speaker")} ${count === 1 ? "needs" : "need"} a look`;
}

function sortable(rows) {
  const traits = [...new Set(rows.flatMap((row) => Object.keys(row.traits)))];
  const rounded = (value, digits) => value?.toFixed(digits) ?? html("span.quiet", "–");
  // Each column's cell, and what it is sorted by.
  const columns = {
    Speaker: [(row) => html("div.person", who(row), row.team && html("bdi.quiet.clipped", row.team))],
    Calls: [callsCell, (row) => row.calls],
    Speech: [(row) => speechTime(row.speech_seconds), (row) => row.speech_seconds],
    [SCORE]: [(row) => estimate(row.standing)],
    Change: [changeCell],
    ...Object.fromEntries(
      traits.map((trait) => [traitName(trait), [(row) => rounded(row.traits[trait], 0), (row) => row.traits[trait]]]),
    ),
    Pace: [(row) => rounded(row.syllables_per_s, 1), (row) => row.syllables_per_s],
    "Line problems": [lineCell, (row) => (row.line_trouble_calls + row.failed_calls) / row.calls],
  };
  const cells = Object.fromEntries(Object.entries(columns).map(([name, [cell]]) => [name, cell]));
  const box = html("div");
  const byNeed = html("button.button.by-need", "Put those who need a look first");
  byNeed.onclick = () => {
    order = { by: "Need", sign: 1 };
    show();
  };

  function heading(name) {
    const button = html("button", name);
    button.onclick = () => {
      order = { by: name, sign: order.by === name ? -order.sign : 1 };
      show();
      box.querySelector("[aria-sort] button").focus();
    };
    const isRising = (order.sign > 0) === (name === "Speaker" || name === "Change");
    return html("th", order.by === name && { "aria-sort": isRising ? "ascending" : "descending" }, button);
  }

  function show() {
    const group = GROUPS[order.by];
    const measure = columns[order.by]?.[1];
    const key = (row) => (group ? group(row)[0] : measure && -(measure(row) ?? NaN)) ?? NaN;
    const byName = (a, b) => NAMES.compare(a.speaker, b.speaker);
    const compare = (a, b) => Number.isNaN(key(a)) - Number.isNaN(key(b)) || order.sign * (key(a) - key(b)) || byName(a, b);
    const sorted = rows.toSorted(order.by === "Speaker" ? (a, b) => order.sign * byName(a, b) : compare);
    const divider = (row, above) => group && group(row)[1] !== (above && group(above)[1]) && group(row)[1];
    byNeed.hidden = order.by === "Need";
    box.replaceChildren(byNeed, listing(cells, sorted, { divider, heading }));
  }

  show();
  return box;
}

const traitName = (trait) => (Object.hasOwn(TRAITS, trait) ? TRAITS[trait].name : `${trait} (trait)`);

function callsCell({ speaker, calls, unclear_calls: unclear }) {
  const link = { href: `#history/${encodeURIComponent(speaker)}/unclear`, title: "These stay out of the averages until a talker is picked" };
  return html("div", calls, unclear > 0 && html("a.pick", link, `${unclear} to pick`));
}

function changeCell(row) {
  if (!row.standing) return html("span.quiet", "–");
  if (row.change === null) return html("span.quiet", row.had_other_model ? "No baseline: the model changed" : "No baseline");
  const before = Math.round(row.baseline_percentile);
  if (!row.change_mark) return html("span.quiet", `Within noise of ${before}`);
  return html(`span.tag.${row.change_mark}`, hasDropped(row) ? `▼ Down from ${before}` : `▲ Up from ${before}`);
}

function lineCell(row) {
  const { calls, line_trouble_calls: troubled, failed_calls: failed } = row;
  if (!troubled && !failed) return html("span.quiet", "None");
  return html(
    "div",
    troubled > 0 && html(hasBadLine(row) ? "span.tag.line" : "span", `${troubled} of ${counted(calls, "call")}`),
    failed > 0 && html("div.quiet", `${failed} refused or cut off`),
  );
}

function notes() {
  return html(
    "ul.notes.quiet",
    html("li", "Someone needs a look if their score has clearly dropped, or a quarter of their calls had a bad line."),
    html("li", "Change compares a person with their own four weeks before, under the same model. It is marked only beyond what noise would do to anyone in a table of this size."),
    html("li", "The interval is of the model’s own score, not of listeners’ ratings. People whom it cannot tell apart are listed by name, not ranked."),
    html("li", "Traits are rough percentiles that describe the sound, never a mood. Pace is in syllables a second."),
    html("li", `Weeks run from Monday, in ${TIME_ZONE.time_zone} time.`),
  );
}
