// Keeping the page and the server in step: asking how things stand, and saving each change in its turn.

import { STOPPED, get, post } from "./api.js";
import { app, emit, setSteps } from "./app.js";
import { toast } from "./dom.js";

const BUSY_MS = 150,
  IDLE_MS = 1000;
let turn = Promise.resolve(),
  timer,
  wantedActivity = "";
export const sync = { unsaved: 0, fault: null };

/** One thing at a time, so that no answer arrives after a newer one. */
export function inTurn(task) {
  const result = turn.then(task);
  turn = result.catch(() => {});
  return result;
}

export function redraw(recording) {
  recording.rebuild();
  if (recording === app.recording) emit("segments");
}

function take(state) {
  const before = app.state;
  app.state = state;
  if (state.run) {
    const differs = (part) => !before?.run || JSON.stringify(part(before)) !== JSON.stringify(part(state));
    if (differs(({ activity }) => activity.steps)) {
      setSteps(state.activity.steps, state.colours);
      if (app.recording) redraw(app.recording);
      emit("steps");
    }
    if (differs(({ run, activity }) => [run, activity.name])) emit("archive");
    if (differs(({ activity }) => [activity.name, activity.stamp])) emit("learned");
  }
  emit("state");
}

/** Only for a task that has the turn. */
export async function look({ activity = wantedActivity, recording = app.recording } = {}) {
  wantedActivity = activity;
  const state = await get("state", { activity, video: recording?.video ?? "" });
  sync.fault = null;
  if (app.holding) return;
  take(state);
  const stale = recording && state.recording?.key === recording.key && state.recording.stamp !== recording.saved.stamp;
  const saved = stale && (await get("recording", { video: recording.video }));
  if (saved && !app.holding) {
    recording.saved = saved;
    redraw(recording);
  }
}

export async function keepLooking() {
  try {
    if (!document.hidden || !app.state) await inTurn(look);
  } catch (error) {
    sync.fault = error.message;
    emit("state");
  }
  const busy = app.state?.recording?.learning || app.state?.job?.status === "running";
  clearTimeout(timer);
  timer = setTimeout(keepLooking, busy && !sync.fault ? BUSY_MS : IDLE_MS);
}

/** The numbers of the changes to undo and to redo. They outlast a reload. Each entry is all that one gesture did. */
export const history = JSON.parse(sessionStorage.getItem(location.pathname)) ?? { undo: [], redo: [] };

async function saving(task) {
  sync.unsaved += 1;
  emit("state");
  try {
    return await inTurn(async () => {
      try {
        return await task();
      } finally {
        sessionStorage.setItem(location.pathname, JSON.stringify(history));
        await look().catch((error) => (sync.fault = error.message));
      }
    });
  } finally {
    sync.unsaved -= 1;
    emit("state");
    keepLooking();
  }
}

/** With `joined`, it is undone together with the change before. */
function remember(change, joined) {
  history.undo.push([...(joined ? (history.undo.pop() ?? []) : []), change]);
  history.redo = [];
}

/** Throws if the server refuses. */
export const change = (name, body) =>
  saving(async () => {
    const done = await post(name, body);
    remember(done.change);
    return done;
  });

/** It is no part of the history, since the opposite takes it back. */
export const regroup = (more) => saving(() => post("regroup", { activity: app.activity, run: app.state.run, more }));

export const notSaved = ({ message }) =>
  toast(message === STOPPED ? `Not saved: ${message}` : `Not saved: ${message}.`);

/** It shows at once. If it cannot be saved it is taken back, with those that built on it. */
export function correct(recording, strokes, { cuts = [], joined = false } = {}) {
  const correction = { strokes: strokes.filter(({ start, end }) => end > start), cuts };
  if (!correction.strokes.length && !cuts.length) return;
  recording.pending.push(correction);
  redraw(recording);
  saving(async () => {
    if (!recording.pending.includes(correction)) return;
    const { video, saved } = recording;
    try {
      const done = await post("correct", { video, version: saved.version, ...correction });
      remember(done.change, joined);
      recording.saved = done.recording;
      recording.pending.shift();
    } catch (error) {
      recording.pending = [];
      notSaved(error);
    }
    redraw(recording);
  });
}

/** Takes the latest entry `from` one side of the history to the other. Resolves to where that changed a recording. */
export const travel = (from, to, recording = app.recording) =>
  saving(async () => {
    const changes = history[from].at(-1),
      inverse = [];
    let place = null;
    try {
      while (changes?.length) {
        const done = await post("undo", { change: changes.at(-1) });
        changes.pop();
        inverse.push(done.change);
        if (done.video) place = done;
      }
      // At once, since the next edit may be waiting to build on it.
      recording.saved = await get("recording", { video: recording.video });
      redraw(recording);
    } catch (error) {
      toast(error.message);
      if (changes && error.lasting) changes.length = 0;
    }
    if (changes?.length === 0) history[from].pop();
    if (inverse.length) history[to].push(inverse);
    return place;
  });

document.addEventListener("visibilitychange", keepLooking);
addEventListener("beforeunload", (event) => {
  document.activeElement?.blur();
  if (sync.unsaved) event.preventDefault();
});
