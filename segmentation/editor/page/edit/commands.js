// Every command of the editing view, with its keys. The buttons and the help are made from this list.

import { app, on, stepOf } from "../core/app.js";
import { ask, element, find, toast } from "../core/dom.js";
import { travel } from "../core/sync.js";
import { nextQuestion } from "../panels/queue.js";
import { openNeighbour } from "../panels/recordings.js";
import { addStep } from "../steps/changes.js";
import { bench, open, reveal, select, setView, zoom } from "./bench.js";
import * as gestures from "./gestures.js";
import { begin, finish, live, toggleLive } from "./live.js";

export const SPEEDS = [0.25, 0.5, 1, 1.5, 2, 4, 8];
// How long a first digit waits for a second, where there is a step that both could mean.
const DIGIT_MS = 450;

function play() {
  const { player } = bench;
  if (player.playing) return player.pause();
  const { start, end } = bench.selection ?? { start: 0, end: app.recording.clock.frames };
  if (player.frame >= end - 1) player.seek(start, bench.selection ? "stepped" : "jumped");
  player.play(end);
}

function step(frames) {
  bench.player.pause();
  bench.player.seek(bench.player.frame + frames, "stepped");
}

export function setSpeed(speed) {
  if (speed) find("#speed").value = bench.player.speed = speed;
}

function previous() {
  const { start, index } = bench.segment,
    grace = bench.player.playing ? app.recording.clock.fps / 2 : 0;
  bench.player.seek(bench.player.frame > start + grace ? start : (app.recording.segments[index - 1]?.start ?? 0));
}

const here = () => ({ frame: bench.player.frame, stretch: bench.chosen });

/** `place` is where the playhead was when the key went down. */
export function useStep(chosen, place = here()) {
  if (live.on) begin(chosen, place.frame);
  else gestures.relabel(chosen, place.stretch);
}

async function add() {
  bench.player.pause();
  const place = here(),
    label = await addStep(live.on ? "It begins here." : "The outlined stretch becomes this step.");
  if (label && live.on) begin(stepOf(label), place.frame);
  else if (label) gestures.relabel(stepOf(label), place.stretch, { joined: true });
  find("#timeline").focus();
}

async function goBack(from, to) {
  finish();
  const place = await travel(from, to);
  if (!place || app.view !== "edit") return;
  if (place.video !== app.recording.video) await open(place.video, place);
  else reveal(bench.segment.end > place.frame ? Math.max(place.frame, bench.player.frame) : place.frame);
}

function showHelp() {
  const rows = [
    ["0 to 99", "Give it that step; 0 is background"],
    ...Object.values(COMMANDS).map(({ keys, help }) => [keys[0], help]),
  ];
  const list = element(
    "dl",
    {},
    ...rows.flatMap(([key, help]) => [element("dt", {}, KEY_NAMES[key] ?? key), element("dd", {}, help)]),
  );
  ask("Keys", [
    element(
      "p",
      { className: "muted" },
      "An edit acts on the outlined stretch: the selection, or else the segment under the playhead.",
    ),
    list,
  ]);
}

const second = () => Math.max(Math.round(app.recording.clock.fps), 1);
const zoomHere = (factor) => zoom(factor, app.recording.clock.secondsAt(bench.player.frame + 0.5));
const command = (keys, help, run, traits = {}) => ({ keys: keys.split(" "), help, run, ...traits });
const edit = (keys, help, run, traits) => command(keys, help, run, { edits: true, ...traits });
const REPEATS = { repeats: true },
  ANYWHERE = { anywhere: true };
const KEY_NAMES = {
  ArrowLeft: "←",
  ArrowRight: "→",
  ArrowUp: "↑",
  ArrowDown: "↓",
  "Shift+ArrowLeft": "Shift+←",
  "Shift+ArrowRight": "Shift+→",
};

const COMMANDS = {
  play: command("Space", "Play or pause", play),
  back: command("ArrowLeft", "One frame back", () => step(-1), REPEATS),
  forward: command("ArrowRight", "One frame on", () => step(1), REPEATS),
  secondBack: command("Shift+ArrowLeft", "One second back", () => step(-second()), REPEATS),
  secondOn: command("Shift+ArrowRight", "One second on", () => step(second()), REPEATS),
  previous: command("ArrowUp", "Previous boundary", previous, REPEATS),
  next: command("ArrowDown", "Next boundary", () => bench.player.seek(bench.segment.end), REPEATS),
  first: command("Home", "First frame", () => bench.player.seek(0)),
  last: command("End", "Last frame", () => bench.player.seek(Infinity)),
  slower: command("<", "Slower", () => setSpeed(SPEEDS.findLast((speed) => speed < bench.player.speed))),
  faster: command(">", "Faster", () => setSpeed(SPEEDS.find((speed) => speed > bench.player.speed))),
  zoomIn: command("+ =", "Zoom in", () => zoomHere(0.5), REPEATS),
  zoomOut: command("-", "Zoom out", () => zoomHere(2), REPEATS),
  fit: command("F", "Show the whole recording", () => setView(0, Infinity)),
  confirm: edit("Enter", "It is right; go to the next", gestures.confirm),
  confirmAll: edit("Shift+Enter", "The whole recording is right", gestures.confirmAll),
  background: edit("B", "Background", () => useStep(stepOf("background"))),
  add: edit("N", "Give it a new step", add),
  split: edit("S", "Split at the playhead", gestures.split),
  merge: edit("M", "Take over the next segment", () => gestures.merge(1)),
  mergeBack: edit("Shift+M", "Take over the one before", () => gestures.merge(-1)),
  startHere: edit("I [", "Start this segment here", gestures.startHere),
  endHere: edit("O ]", "Start the next segment here", gestures.endHere),
  earlier: edit(",", "Nearest boundary a frame earlier", () => gestures.nudge(-1), REPEATS),
  later: edit(".", "Nearest boundary a frame later", () => gestures.nudge(1), REPEATS),
  uncheck: edit("U Delete Backspace", "Let the model guess it again", () => gestures.relabel(null)),
  live: edit("L", "Label as it plays", toggleLive),
  deselect: command("Escape", "Drop the selection", () => (live.on ? toggleLive() : select(null))),
  question: command("Q", "Next stretch to check", nextQuestion),
  previousRecording: command("PageUp", "Previous recording", () => openNeighbour(-1)),
  nextRecording: command("PageDown", "Next recording", () => openNeighbour(1)),
  undo: command("Ctrl+Z", "Undo", () => goBack("undo", "redo"), ANYWHERE),
  redo: command("Ctrl+Shift+Z Ctrl+Y", "Redo", () => goBack("redo", "undo"), ANYWHERE),
  help: command("?", "These keys", showHelp, ANYWHERE),
};
const BY_KEY = new Map(Object.values(COMMANDS).flatMap((one) => one.keys.map((key) => [key, one])));

export function mayEdit() {
  if (!bench.editable) toast(`This cannot be edited: ${app.state.readOnly ?? app.recording.fault}.`);
  return bench.editable;
}

let typed = null;

function takeDigits() {
  if (!typed) return;
  const { digits, place, timer } = typed,
    chosen = app.steps.find(({ number }) => number === Number(digits));
  clearTimeout(timer);
  typed = null;
  if (chosen) useStep(chosen, place);
  else toast(`No step has the number ${digits}. N adds one.`);
}

function typeDigit(digit) {
  const begins = (digits) => app.steps.filter(({ number }) => String(number).startsWith(digits));
  if (typed && !begins(typed.digits + digit).length) takeDigits();
  clearTimeout(typed?.timer);
  const digits = (typed?.digits ?? "") + digit;
  typed = { digits, place: typed?.place ?? here(), timer: setTimeout(takeDigits, DIGIT_MS) };
  if (begins(digits).every(({ number }) => String(number) === digits)) takeDigits();
}

function run(chosen) {
  takeDigits();
  if (!chosen.edits || mayEdit()) chosen.run();
}

function keyName({ key, ctrlKey, metaKey, shiftKey }) {
  const name = key === " " ? "Space" : key.length === 1 ? key.toUpperCase() : key;
  return `${ctrlKey || metaKey ? "Ctrl+" : ""}${shiftKey && /^[A-Z]/.test(name) ? "Shift+" : ""}${name}`;
}

document.addEventListener("keydown", (event) => {
  const { target } = event,
    name = keyName(event),
    chosen = BY_KEY.get(name);
  const isTyping =
    target.matches("input") && !(chosen?.anywhere && name !== "?" && target.value === target.defaultValue);
  const isPressing = target.matches("button, a") && (name === "Space" || name === "Enter");
  if (!bench.player || app.holding || event.altKey || isTyping || isPressing || find("dialog")) return;
  if (!chosen?.anywhere && (app.view !== "edit" || target.matches("select"))) return;
  // On some keyboards the digits need Shift, and on all the number pad has them.
  const digit = /^\d$/.test(name)
    ? name
    : !chosen && !event.shiftKey && !name.startsWith("Ctrl") && event.code.match(/^Digit(\d)$/)?.[1];
  if (!digit && !chosen) return;
  event.preventDefault();
  if (event.repeat && !chosen?.repeats) return;
  if (!digit) run(chosen);
  else if (mayEdit()) typeDigit(digit);
});

for (const one of document.querySelectorAll("[data-do]")) {
  const chosen = COMMANDS[one.dataset.do];
  one.title = `${chosen.help} (${KEY_NAMES[chosen.keys[0]] ?? chosen.keys[0]})`;
  one.addEventListener("click", () => bench.player && run(chosen));
}
// After a click the keys belong to the timeline again, and Space does not press that button a second time.
document.addEventListener("click", ({ detail, target }) => {
  if (detail && app.view === "edit" && target.closest("button") && !find("dialog")) find("#timeline").focus();
});
on("leaving", takeDigits);
