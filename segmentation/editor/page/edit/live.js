// Labelling from nothing: a step's key marks where it begins, and it lasts for as long as the recording plays on.

import { app, on } from "../core/app.js";
import { find } from "../core/dom.js";
import { correct, redraw } from "../core/sync.js";
import { bench } from "./bench.js";

// A long step is saved this often while it lasts.
const SAVE_EVERY_MS = 5000;
export const live = { on: false };
// The step under way. It runs from `start` to `end`, and is saved up to `saved`.
let run = null;

function save(end = run.end) {
  const { recording, step, saved, start } = run;
  Object.assign(run, { saved: end, time: performance.now() });
  recording.trial = null;
  correct(recording, [{ start: saved, end, step: step.label }], { joined: saved > start });
  redraw(recording);
}

export function finish(end) {
  if (run) save(end);
  run = null;
}

/** After a step back, it also takes over what the last step had overrun. */
export function begin(step, frame) {
  const end = Math.max(run?.end ?? 0, bench.player.frame + 1, frame + 1);
  finish(frame);
  run = { recording: app.recording, step, start: frame, saved: frame, end };
  save();
}

export function toggleLive() {
  finish();
  live.on = !live.on;
  find("[data-do=live]").ariaPressed = live.on;
  find("#live").hidden = !live.on;
}

on("moved", () => {
  if (!run) return;
  if (bench.moved === "jumped") return finish();
  if (bench.player.frame < run.end) return;
  run.end = bench.player.frame + 1;
  if (performance.now() - run.time > SAVE_EVERY_MS) return save();
  run.recording.trial = { strokes: [{ start: run.saved, end: run.end, step: run.step.label }], cuts: [] };
  redraw(run.recording);
});
on("toggled", () => run && save());
on("leaving view", () => finish());
addEventListener("beforeunload", () => finish(), { capture: true });
