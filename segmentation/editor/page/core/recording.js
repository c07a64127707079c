// One recording as the page shows it: what the server has, under the corrections that are on their way there.

import { get } from "./api.js";
import { stepOf } from "./app.js";
import { Clock, indexAt } from "./clock.js";

function painted(pieces, strokes) {
  if (!strokes.length) return pieces;
  const [start, end] = [strokes[0].start, strokes.at(-1).end];
  const within = (from, to) =>
    pieces
      .filter((piece) => piece.end > from && piece.start < to)
      .map((piece) => ({ ...piece, start: Math.max(piece.start, from), end: Math.min(piece.end, to) }));
  const own = strokes.flatMap(({ start, end, step }) =>
    step === null
      ? within(start, end).map((piece) => ({ ...piece, checked: false }))
      : [{ start, end, label: step, checked: true }],
  );
  return [...within(0, start), ...own, ...within(end, Infinity)].filter((piece) => piece.end > piece.start);
}

/** A segment is a run of one step, up to any cut. It has the `parts` that are `checked` or not. */
function segmentsOf(pieces, cuts, clock) {
  const segments = [],
    waiting = [...cuts].sort((a, b) => b - a);
  for (const piece of pieces) {
    for (let start = piece.start; start < piece.end;) {
      let isCut = false;
      while (waiting.at(-1) <= start) isCut = waiting.pop() === start;
      const end = Math.min(piece.end, waiting.at(-1) ?? Infinity),
        step = stepOf(piece.label);
      const [from, to] = [clock.secondsAt(start), clock.secondsAt(end)];
      if (isCut || segments.at(-1)?.step !== step)
        segments.push({ index: segments.length, start, from, step, parts: [] });
      Object.assign(segments.at(-1), { end, to });
      segments.at(-1).parts.push({ from, to, checked: piece.checked });
      start = end;
    }
  }
  return segments;
}

export const isChecked = (segment) => segment.parts.every((part) => part.checked);

export class Recording {
  static async load(video) {
    const [footage, saved] = await Promise.all([get("footage", { video }), get("recording", { video })]);
    return new Recording(video, footage, saved);
  }

  constructor(video, { activity, key, frames, seconds, signals, fault }, saved) {
    Object.assign(this, { video, activity, key, fault, saved, clock: new Clock(frames, seconds) });
    this.signals = signals && { ...signals, values: Uint8Array.from(atob(signals.values), (c) => c.charCodeAt(0)) };
    this.pending = [];
    // What a gesture that is still under way would do.
    this.trial = null;
    this.rebuild();
  }

  rebuild() {
    const { edges, labels, checked } = this.saved;
    let pieces = labels.map((label, i) => ({ start: edges[i], end: edges[i + 1], label, checked: checked[i] }));
    let cuts = this.saved.cuts;
    for (const { strokes, cuts: added } of this.trial ? [...this.pending, this.trial] : this.pending) {
      pieces = painted(pieces, strokes);
      cuts = [...cuts.filter((cut) => !(cut > strokes[0]?.start && cut < strokes.at(-1).end)), ...added];
    }
    this.segments = segmentsOf(pieces, cuts, this.clock);
  }

  segmentAt(frame) {
    return this.segments[indexAt(this.segments.length, (i) => this.segments[i].start, frame)];
  }

  /** Those that have a part between these times. */
  between(from, to) {
    const [first, last] = [from, to].map((time) => indexAt(this.segments.length, (i) => this.segments[i].from, time));
    return this.segments.slice(first, last + 1);
  }

  /** The median length of a segment, in frames. */
  get usualLength() {
    const lengths = Float64Array.from(this.segments, ({ start, end }) => end - start).sort();
    return lengths[lengths.length >> 1];
  }
}
