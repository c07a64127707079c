// Playing several recordings together: one step side by side, or two recordings that wait for each other at each step.

import { get } from "../core/api.js";
import { app, on, showView, stepOf } from "../core/app.js";
import { element, find, markCurrent, setText, toast } from "../core/dom.js";
import { Recording } from "../core/recording.js";
import { bench } from "../edit/bench.js";
import { archive } from "../panels/recordings.js";
import { MOST_SEGMENTS, align } from "./align.js";
import { Tile } from "./tile.js";

const SIDE_BY_SIDE = 4,
  SHOWN_ROUNDS = 16,
  SUGGESTIONS = 50;
const stepChoice = find("#of-step select"),
  names = [...document.querySelectorAll("#of-pair input")];
// Each round has a stretch for each tile, or null. The next begins when all have played theirs.
let mode = "step",
  tiles = [],
  rounds = [],
  round = 0,
  playing = false,
  skipped = 0,
  latest = 0;

function setPlaying(wanted) {
  playing = wanted && tiles.some(({ player }) => !player.recording.fault);
  setText(find("#together"), playing ? "Pause" : "Play");
  for (const tile of tiles) {
    if (playing) tile.play();
    else tile.player.pause();
  }
}

function bar(stretch, longest) {
  if (!stretch) return element("i", { className: "muted" }, "–");
  const made = element("i", {}, `${stretch.step.number || ""}`);
  Object.assign(made.style, {
    background: stretch.step.colour,
    color: stretch.step.ink,
    width: `${(100 * (stretch.to - stretch.from)) / longest}%`,
  });
  return made;
}

function roundButton(stretches, index) {
  const longest = Math.max(...stretches.map((one) => (one ? one.to - one.from : 0)));
  const [first, second] = stretches.map((one, side) =>
    element("span", {}, one ? tiles[side].player.recording.clock.duration(one.start, one.end) : "none"),
  );
  const { name } = stretches.find(Boolean).step;
  const made = element(
    "button",
    { title: name, ariaCurrent: index === round, onclick: () => cue(index) },
    first,
    ...stretches.map((one) => bar(one, longest)),
    second,
  );
  made.style.flex = `${longest} 1 0`;
  return made;
}

function cue(index) {
  round = index;
  tiles.forEach((tile, side) => tile.cue(rounds[round][side]));
  if (mode === "pair") {
    const strip = find("#alignment"),
      hadFocus = strip.contains(document.activeElement);
    const first = Math.max(Math.min(round - SHOWN_ROUNDS / 4, rounds.length - SHOWN_ROUNDS), 0);
    strip.replaceChildren(
      ...rounds.slice(first, first + SHOWN_ROUNDS).map((one, offset) => roundButton(one, first + offset)),
    );
    if (hadFocus) strip.children[round - first].focus();
  }
  setPlaying(playing);
}

function ended() {
  if (!tiles.every((tile) => tile.finished)) return;
  if (mode === "pair" && round === rounds.length - 1) playing = false;
  cue((round + 1) % rounds.length);
}

async function ofStep() {
  const step = stepOf(stepChoice.value),
    { examples } = await get("examples", { activity: app.activity, step: step.name });
  if (skipped >= examples.length) skipped = 0;
  const chosen = examples.slice(skipped, skipped + SIDE_BY_SIDE);
  const recordings = await Promise.all(chosen.map(([video]) => Recording.load(video)));
  return [recordings, [chosen.map(([, start, end]) => ({ start, end, step }))]];
}

/** The recording that is open begins at its playhead, if it is too long to be aligned whole. */
async function ofPair() {
  const recordings = await Promise.all(names.map(({ value }) => Recording.load(value)));
  const segments = recordings.map((one) => {
    const isLongAndOpen = one.segments.length > MOST_SEGMENTS && one.video === app.recording.video;
    return one.segments.slice(isLongAndOpen ? one.segmentAt(bench.player.frame).index : 0).slice(0, MOST_SEGMENTS);
  });
  return [recordings, align(...segments)];
}

async function load() {
  const mine = ++latest;
  for (const tile of tiles) tile.player.close();
  setPlaying(false);
  if (app.view !== "compare") return;
  markCurrent("mode", mode);
  find("#of-step").hidden = mode !== "step";
  find("#of-pair").hidden = find("#alignment").hidden = mode !== "pair";
  const loaded = await (mode === "step" ? ofStep() : ofPair()).catch((error) => toast(error.message));
  if (mine !== latest) return;
  const [recordings, found] = loaded ?? [[], []];
  [rounds, tiles] = [found, recordings.map((recording) => new Tile(recording, mode === "step" ? 480 : 960, ended))];
  find("#alignment").replaceChildren();
  find("#tiles").replaceChildren(
    ...(tiles.length
      ? tiles.map((tile) => tile.figure)
      : [element("p", { className: "muted" }, "There is nothing to play.")]),
  );
  playing = true;
  if (tiles.length) cue(0);
}

export function compareStep(step) {
  [mode, skipped, stepChoice.value] = ["step", 0, step.label];
  showView("compare");
}

function suggest({ value }) {
  const isWhole = archive.all.some(({ video }) => video === value),
    wanted = isWhole ? "" : value.trim().toLowerCase();
  const matching = archive.all.filter(({ lower }) => lower.includes(wanted)).slice(0, SUGGESTIONS);
  find("#names").replaceChildren(...matching.map(({ video }) => element("option", { value: video })));
}

function choosePair() {
  const { all } = archive,
    place = all.findIndex(({ video }) => video === app.recording?.video);
  if (place < 0) return;
  names[0].value = all[place].video;
  if (!all.some(({ video }) => video === names[1].value && video !== names[0].value))
    names[1].value = all[(place + 1) % all.length].video;
}

for (const one of document.querySelectorAll("[data-mode]")) {
  one.addEventListener("click", () => {
    ({ mode } = one.dataset);
    load();
  });
}
for (const input of names) {
  for (const event of ["input", "focus"]) input.addEventListener(event, () => suggest(input));
  input.addEventListener("change", load);
}
stepChoice.addEventListener("change", () => compareStep(stepOf(stepChoice.value)));
find("#of-step button").addEventListener("click", () => {
  skipped += SIDE_BY_SIDE;
  load();
});
find("#together").addEventListener("click", () => setPlaying(!playing));
on("steps", () => {
  const chosen = stepChoice.value;
  stepChoice.replaceChildren(
    ...app.steps.map(({ label, name, number }) =>
      element("option", { value: label, selected: label === chosen }, `${number} ${name}`),
    ),
  );
});
on("opened listed", choosePair);
on("view", load);
