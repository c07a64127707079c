// The timeline: when to draw it, and what the pointer does on it.

import { app, on } from "../core/app.js";
import { clamp } from "../core/clock.js";
import { find } from "../core/dom.js";
import { correct, redraw } from "../core/sync.js";
import { bench, select, setView, zoom } from "./bench.js";
import { boundaryAt } from "./gestures.js";
import { OVERVIEW, TRACK, drawRibbon } from "./ribbon.js";

// How near a boundary is grabbed, how wide one of its segments must be for that, and how far a click may slip.
const GRIP_PIXELS = 6,
  ROOMY_PIXELS = 14,
  SLIP_PIXELS = 3;
const box = find("#timeline"),
  canvas = find("canvas", box),
  playhead = find(".playhead", box);
let waiting = false,
  outlined = null,
  drag = null;

const pixelsPerSecond = () => box.clientWidth / (bench.view.to - bench.view.from);
const xOf = (event) => event.clientX - box.getBoundingClientRect().left;
const yOf = (event) => event.clientY - box.getBoundingClientRect().top;
const timeOf = (event) => bench.view.from + xOf(event) / pixelsPerSecond();
const edgeOf = (event) => Math.round(app.recording.clock.position(timeOf(event)));
const frameOf = (event) => app.recording.clock.frameAt(timeOf(event));

function placePlayhead() {
  const { clock } = app.recording,
    { frame } = bench.player;
  const [left, right] = [frame, frame + 1].map((edge) => (clock.secondsAt(edge) - bench.view.from) * pixelsPerSecond());
  playhead.style.translate = `${clamp(left, -1e4, 1e4) - 1}px`;
  playhead.style.width = `${Math.min(right - left, 1e4) + 1}px`;
  Object.assign(box, {
    ariaValueMax: clock.frames - 1,
    ariaValueNow: frame,
    ariaValueText: `frame ${frame}, ${bench.segment.step.name}`,
  });
}

function drawSoon() {
  if (waiting || !bench.player) return;
  waiting = true;
  requestAnimationFrame(() => {
    waiting = false;
    if (!box.clientWidth) return;
    drawRibbon(canvas, app.recording, bench.view, (outlined = bench.chosen));
    placePlayhead();
    if (app.recording.signals) bench.player.draw();
  });
}

/** The segment whose start the pointer is on. */
function gripped(event) {
  const y = yOf(event),
    time = timeOf(event),
    { segments } = app.recording;
  if (!bench.editable || event.shiftKey || y < TRACK.top || y > TRACK.top + TRACK.height) return null;
  const under = app.recording.segmentAt(frameOf(event));
  const right = time - under.from < under.to - time ? under : segments[under.index + 1],
    left = segments[right?.index - 1];
  if (!left || Math.abs(time - right.from) * pixelsPerSecond() > GRIP_PIXELS) return null;
  return Math.max(left.to - left.from, right.to - right.from) * pixelsPerSecond() >= ROOMY_PIXELS ? right : null;
}

function boundaryDrag(right, first) {
  const { recording } = app,
    left = recording.segments[right.index - 1],
    { usualLength } = recording;
  bench.player.pause();
  bench.player.seek(right.start);
  return {
    move(event) {
      if (!recording.trial && Math.abs(event.clientX - first.clientX) < SLIP_PIXELS) return;
      const frame = clamp(edgeOf(event), left.start, right.end);
      recording.trial = boundaryAt(left, right, frame, usualLength);
      redraw(recording);
      bench.player.seek(frame);
    },
    end(kept) {
      const { trial } = recording;
      recording.trial = null;
      if (kept && trial) correct(recording, trial.strokes, { cuts: trial.cuts });
      redraw(recording);
    },
  };
}

function selectionDrag(first) {
  const anchor = edgeOf(first);
  return {
    move(event) {
      const edge = edgeOf(event);
      bench.player.seek(edge > anchor ? edge - 1 : edge);
      select(edge === anchor ? null : { start: Math.min(anchor, edge), end: Math.max(anchor, edge) });
    },
  };
}

function pan(event) {
  const middle = (xOf(event) / box.clientWidth) * app.recording.clock.seconds,
    half = (bench.view.to - bench.view.from) / 2;
  setView(middle - half, middle + half);
}

function endDrag(kept) {
  app.holding = false;
  drag?.end?.(kept);
  drag = null;
}

box.addEventListener("pointerdown", (event) => {
  if (event.button || !bench.player) return;
  box.setPointerCapture(event.pointerId);
  app.holding = true;
  const grip = gripped(event);
  if (grip) drag = boundaryDrag(grip, event);
  else if (yOf(event) > OVERVIEW.top - 4) drag = { move: pan };
  else drag = event.shiftKey ? selectionDrag(event) : { move: (at) => bench.player.seek(frameOf(at)) };
  drag.move(event);
});
box.addEventListener("pointermove", (event) => {
  if (drag) drag.move(event);
  else if (bench.player) box.style.cursor = gripped(event) ? "col-resize" : yOf(event) > OVERVIEW.top - 4 ? "grab" : "";
});
box.addEventListener("pointerup", () => endDrag(true));
box.addEventListener("pointercancel", () => endDrag(false));
box.addEventListener("keydown", (event) => event.key === "Escape" && endDrag(false));
box.addEventListener("dblclick", () => {
  const { from, to } = bench.segment;
  setView(from - (to - from) / 2, to + (to - from) / 2);
});
box.addEventListener(
  "wheel",
  (event) => {
    event.preventDefault();
    const { from, to } = bench.view,
      { deltaX, deltaY } = event;
    const sideways = Math.abs(deltaX) > Math.abs(deltaY) ? deltaX : event.shiftKey ? deltaY : 0;
    if (sideways) setView(from + sideways / pixelsPerSecond(), to + sideways / pixelsPerSecond());
    else zoom(Math.exp(deltaY / (event.ctrlKey ? 100 : 300)), timeOf(event));
  },
  { passive: false },
);

on("opened segments zoomed", drawSoon);
on("moved", () => (bench.chosen === outlined ? placePlayhead() : drawSoon()));
new ResizeObserver(drawSoon).observe(box);
new ResizeObserver(drawSoon).observe(find("#screen"));
