// A recording of features, as traces over its steps.

import { indexAt } from "../core/clock.js";
import { fitted, themeColour } from "../core/dom.js";

const POINTS_PER_PIXEL = 2;

export function drawSignals(canvas, recording, { from, to }, frame) {
  const { context, width, height } = fitted(canvas);
  const {
    clock,
    signals: { names, frames, values },
  } = recording;
  const x = (seconds) => ((seconds - from) / (to - from)) * width;
  context.globalAlpha = 0.22;
  for (const segment of recording.between(from, to)) {
    context.fillStyle = segment.step.colour;
    context.fillRect(x(segment.from), 0, x(segment.to) - x(segment.from), height);
  }
  context.globalAlpha = 1;

  const [first, last] = [from, to].map((seconds) => indexAt(frames.length, (i) => frames[i], clock.position(seconds)));
  const every = Math.ceil((last - first + 1) / (POINTS_PER_PIXEL * width)) || 1,
    points = [];
  for (let row = first - (first % every); row <= Math.min(last + every, frames.length - 1); row += every) {
    points.push([row, x(clock.secondsAt(frames[row]))]);
  }
  const band = height / names.length;
  context.strokeStyle = themeColour("text");
  names.forEach((name, trace) => {
    context.beginPath();
    for (const [row, left] of points) {
      context.lineTo(left, band * (trace + 0.92 - (0.84 * values[trace * frames.length + row]) / 255));
    }
    context.stroke();
    if (band < 18) return;
    context.fillStyle = themeColour("card");
    context.fillRect(0, band * trace + 1, context.measureText(name).width + 10, 15);
    context.fillStyle = themeColour("muted");
    context.fillText(name, 5, band * trace + 9);
  });
  context.fillStyle = themeColour("playhead");
  context.fillRect(x(clock.secondsAt(frame)) - 1, 0, 2, height);
}
