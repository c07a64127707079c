// A recording's frames and their times.

// Features with no rate count in frames, and play at this one.
const NOMINAL_FPS = 30;

/** The last index whose value is at most `value`, or 0. */
export function indexAt(length, valueAt, value) {
  let [low, high] = [0, length - 1];
  while (low < high) {
    const middle = (low + high + 1) >> 1;
    if (valueAt(middle) <= value) low = middle;
    else high = middle - 1;
  }
  return low;
}

export const clamp = (value, low, high) => Math.max(low, Math.min(high, value));

function interpolate(value, from, to) {
  const index = indexAt(from.length - 1, (i) => from[i], value);
  return to[index] + ((to[index + 1] - to[index]) * (value - from[index])) / (from[index + 1] - from[index]);
}

export function clockText(seconds, decimals = 0) {
  const units = Math.round(seconds * 10 ** decimals),
    whole = Math.floor(units / 10 ** decimals);
  const pad = (number, width = 2) => String(number).padStart(width, "0");
  const minutes =
    whole < 3600 ? Math.floor(whole / 60) : `${Math.floor(whole / 3600)}:${pad(Math.floor(whole / 60) % 60)}`;
  return `${minutes}:${pad(whole % 60)}${decimals ? `.${pad(units % 10 ** decimals, decimals)}` : ""}`;
}

export function durationText(length, timed) {
  if (!timed) return `${Math.round(length).toLocaleString()} frames`;
  return length < 120 ? `${length.toFixed(1)} s` : clockText(length);
}

export class Clock {
  constructor(frames, seconds) {
    this.timed = seconds !== null;
    this.knownFrames = frames;
    this.knownSeconds = seconds ?? frames.map((frame) => frame / NOMINAL_FPS);
    this.frames = frames.at(-1);
    this.seconds = this.knownSeconds.at(-1);
    this.fps = this.frames / this.seconds;
  }

  secondsAt(frame) {
    return interpolate(frame, this.knownFrames, this.knownSeconds);
  }

  /** With a fraction. */
  position(seconds) {
    return interpolate(clamp(seconds, 0, this.seconds), this.knownSeconds, this.knownFrames);
  }

  /** The frame that is on the screen then. */
  frameAt(seconds) {
    return Math.min(Math.floor(this.position(seconds) + 1e-3), this.frames - 1);
  }

  duration(start, end) {
    return durationText(this.timed ? this.secondsAt(end) - this.secondsAt(start) : end - start, this.timed);
  }
}
