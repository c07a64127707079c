// Drawing the timeline: a ruler, the segments in view, and below them the whole recording.

import { clockText } from "../core/clock.js";
import { isChecked } from "../core/recording.js";
import { fitted, themeColour } from "../core/dom.js";

export const TRACK = { top: 24, height: 58 },
  OVERVIEW = { top: 94, height: 12 };
const TICKS_S = [0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14400];
const TICK_PIXELS = 80,
  FRAME_PIXELS = 7,
  LABEL_PIXELS = 16,
  BAND = 5;

function drawRuler(context, clock, { from, to }, x) {
  const least = (TICK_PIXELS * (to - from)) / (x(to) - x(from)),
    ticks = [];
  if (clock.timed) {
    const step = TICKS_S.find((seconds) => seconds >= least) ?? TICKS_S.at(-1),
      decimals = step < 0.1 ? 2 : step < 1 ? 1 : 0;
    for (let n = Math.floor(from / step); n * step < to; n += 1) ticks.push([n * step, clockText(n * step, decimals)]);
  } else {
    const power = 10 ** Math.max(Math.floor(Math.log10(least * clock.fps)), 0);
    const step = power * [1, 2, 5, 10].find((times) => times * power >= least * clock.fps);
    for (let n = Math.floor(clock.position(from) / step); n * step < clock.position(to); n += 1) {
      ticks.push([clock.secondsAt(n * step), (n * step).toLocaleString()]);
    }
  }
  context.fillStyle = themeColour("muted");
  for (const [seconds, text] of ticks) {
    context.fillRect(Math.round(x(seconds)), 2, 1, 13);
    context.fillText(text, x(seconds) + 5, 9);
  }
  if (x(from + 1 / clock.fps) - x(from) < FRAME_PIXELS) return;
  for (let frame = clock.frameAt(from); frame <= clock.frameAt(to); frame += 1) {
    context.fillRect(Math.round(x(clock.secondsAt(frame))), TRACK.top - 6, 1, 5);
  }
}

function stripes(context) {
  const tile = new OffscreenCanvas(8, 8),
    pen = tile.getContext("2d");
  Object.assign(pen, { fillStyle: themeColour("wash"), strokeStyle: themeColour("hatch"), lineWidth: 2 });
  pen.fillRect(0, 0, 8, 8);
  pen.stroke(new Path2D("M-2 10L10-2M-2 2L2-2M6 10L10 6"));
  return context.createPattern(tile, "repeat");
}

/** Whatever is narrower than a pixel gives way to its neighbour, so the work is bounded by the width. */
function eachSpan(spans, x, width, draw) {
  for (const span of spans) {
    const left = Math.max(Math.round(x(span.from)), -2),
      right = Math.min(Math.round(x(span.to)), width + 2);
    if (right > left) draw(span, left, right - left);
  }
}

function fillSteps(context, segments, x, width, { top, height }) {
  eachSpan(segments, x, width, ({ step }, left, size) => {
    context.fillStyle = step.colour;
    context.fillRect(left, top, size, height);
  });
}

function joinedParts(segments) {
  const joined = [];
  for (const { from, to, checked } of segments.flatMap((segment) => segment.parts)) {
    if (joined.at(-1)?.checked === checked) joined.at(-1).to = to;
    else joined.push({ from, to, checked });
  }
  return joined;
}

function drawLabel(context, segment, left, size, colour) {
  context.save();
  context.beginPath();
  context.rect(left, TRACK.top, size - 2, TRACK.height);
  context.clip();
  context.fillStyle = colour;
  context.font = "600 12px system-ui, sans-serif";
  context.fillText(
    `${segment.step.number || ""}${isChecked(segment) && size > 36 ? " ✓" : ""}`,
    Math.max(left, 0) + 5,
    TRACK.top + 19,
  );
  context.font = "12px system-ui, sans-serif";
  if (size > 40) context.fillText(segment.step.name, Math.max(left, 0) + 5, TRACK.top + 37);
  context.restore();
}

function drawTrack(context, segments, x, width) {
  const [card, text, checked, guessed] = [
    themeColour("card"),
    themeColour("text"),
    themeColour("checked"),
    stripes(context),
  ];
  const bottom = TRACK.top + TRACK.height;
  fillSteps(context, segments, x, width, TRACK);
  eachSpan(joinedParts(segments), x, width, (part, left, size) => {
    context.fillStyle = part.checked ? checked : guessed;
    if (part.checked) context.fillRect(left, bottom + 2, size, 4);
    else context.fillRect(left, TRACK.top + BAND, size, TRACK.height - BAND);
  });
  eachSpan(segments, x, width, (segment, left, size) => {
    context.fillStyle = card;
    if (size > 5) context.fillRect(left - 1, TRACK.top, 2, TRACK.height);
    const underLabel = segment.parts.find((part) => x(part.to) > Math.max(left, 0) + LABEL_PIXELS) ?? segment.parts[0];
    if (size > LABEL_PIXELS) drawLabel(context, segment, left, size, underLabel.checked ? segment.step.ink : text);
  });
}

function drawOverview(context, { clock, segments }, view, width) {
  const x = (seconds) => (seconds / clock.seconds) * width,
    { top, height } = OVERVIEW;
  fillSteps(context, segments, x, width, OVERVIEW);
  context.fillStyle = themeColour("card");
  context.globalAlpha = 0.65;
  context.fillRect(0, top, x(view.from), height);
  context.fillRect(x(view.to), top, width, height);
  context.globalAlpha = 1;
  context.strokeStyle = themeColour("text");
  context.lineWidth = 1;
  context.strokeRect(x(view.from) + 0.5, top - 1.5, Math.max(x(view.to) - x(view.from) - 1, 2), height + 3);
}

/** `view` has the times in view, and `chosen` the frames that the next key acts on. */
export function drawRibbon(canvas, recording, view, chosen) {
  const { context, width } = fitted(canvas),
    { clock } = recording;
  const x = (seconds) => ((seconds - view.from) / (view.to - view.from)) * width;
  drawRuler(context, clock, view, x);
  drawTrack(context, recording.between(view.from, view.to), x, width);
  const [left, right] = [chosen.start, chosen.end].map((frame) =>
    Math.max(-4, Math.min(width + 4, x(clock.secondsAt(frame)))),
  );
  context.strokeStyle = context.fillStyle = themeColour(chosen.step ? "text" : "accent");
  context.lineWidth = 2;
  context.strokeRect(left + 1, TRACK.top + 1, Math.max(right - left - 2, 1), TRACK.height - 2);
  if (!chosen.step) context.fillRect(left, TRACK.top - 5, right - left, 5);
  drawOverview(context, recording, view, width);
}
