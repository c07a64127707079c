// What each edit does, as strokes. Whatever a person changes counts as checked.

import { app } from "../core/app.js";
import { toast } from "../core/dom.js";
import { isChecked } from "../core/recording.js";
import { correct } from "../core/sync.js";
import { bench, select } from "./bench.js";

// Moving a boundary checks its two segments, but only this many usual lengths away: nobody has seen the rest.
const REACH = 2;
const stroke = (start, end, step) => ({ start, end, step: step?.label ?? null });

/** The correction that moves the boundary between two segments. At the far end of either, that one goes. */
export function boundaryAt(left, right, frame, usualLength) {
  const start = Math.max(left.start, Math.min(frame, right.start) - REACH * usualLength);
  const end = Math.min(right.end, Math.max(frame, right.start) + REACH * usualLength);
  const strokes = [stroke(start, frame, left.step), stroke(frame, end, right.step)].filter(
    (one) => one.end > one.start,
  );
  return { strokes, cuts: left.step === right.step && strokes.length === 2 ? [frame] : [] };
}

/** The one at the start of that segment. */
function moveBoundary(index, frame) {
  const { segments, usualLength } = app.recording,
    [left, right] = [segments[index - 1], segments[index]];
  if (!left || !right) return toast(`No segment comes ${left ? "after" : "before"} this one. Split it instead.`);
  const { strokes, cuts } = boundaryAt(left, right, frame, usualLength);
  correct(app.recording, strokes, { cuts });
}

export const startHere = () => moveBoundary(bench.segment.index, bench.player.frame);
export const endHere = () => moveBoundary(bench.segment.index + 1, bench.player.frame);

/** Moves the nearest boundary by some frames, and shows the frame that then begins its segment. */
export function nudge(frames) {
  const { segments } = app.recording,
    { start, end, index } = bench.segment,
    { frame } = bench.player;
  const later = index === 0 || (index < segments.length - 1 && end - frame < frame - start);
  const right = segments[later ? index + 1 : index],
    to = right?.start + frames;
  if (!right || to <= segments[right.index - 1].start || to >= right.end) return;
  moveBoundary(right.index, to);
  bench.player.seek(to, "stepped");
}

/**
 * With no step, it is the model's to guess again. Where one part of a split segment gets another step, a boundary has
 * been placed, so the other part counts as checked too.
 */
export function relabel(step, chosen = bench.chosen, options = {}) {
  const { recording } = app,
    { start, end } = chosen,
    reach = REACH * recording.usualLength;
  const isSplitOff = (other) =>
    step && chosen.step && step.label !== chosen.step.label && other.step.label === chosen.step.label;
  const [before, after] = [start - 1, end].map((frame) => recording.segmentAt(frame)),
    strokes = [stroke(start, end, step)];
  if (before.end === start && isSplitOff(before))
    strokes.unshift(stroke(Math.max(before.start, start - reach), start, before.step));
  if (after.start === end && isSplitOff(after)) strokes.push(stroke(end, Math.min(after.end, end + reach), after.step));
  correct(recording, strokes, options);
  select(null);
}

function confirmBetween(start, end) {
  const within = app.recording.segments.filter((segment) => segment.end > start && segment.start < end);
  correct(
    app.recording,
    within.map((one) => stroke(Math.max(one.start, start), Math.min(one.end, end), one.step)),
  );
}

/** It goes on to the next segment that nobody has checked. */
export function confirm() {
  const { start, end } = bench.chosen,
    wasSelected = bench.selection;
  confirmBetween(start, end);
  select(null);
  const next = app.recording.segments.find((segment) => segment.start >= end && !isChecked(segment));
  if (next && !wasSelected) bench.player.seek(next.start);
}

export const confirmAll = () => confirmBetween(0, app.recording.clock.frames);

export function split() {
  const { frame } = bench.player;
  if (frame === bench.segment.start) return toast("A segment begins here already.");
  correct(app.recording, [], { cuts: [frame] });
}

/** The segment takes over its neighbour on that side. */
export function merge(side) {
  const own = bench.segment,
    other = app.recording.segments[own.index + side];
  if (!other) return toast(`No segment comes ${side > 0 ? "after" : "before"} this one.`);
  relabel(own.step, { start: Math.min(own.start, other.start), end: Math.max(own.end, other.end) });
}
