// The open recording: its player, the part of it that is in view, and the stretch that is selected.

import { app, emit, showView } from "../core/app.js";
import { clamp } from "../core/clock.js";
import { find, toast } from "../core/dom.js";
import { Recording } from "../core/recording.js";
import { inTurn, look } from "../core/sync.js";
import { Player } from "../player/player.js";

const FEWEST_FRAMES = 20;
let latest = 0;

// Its own events are `moved`, `toggled`, `zoomed` and `leaving`.
export const bench = {
  player: null,
  view: { from: 0, to: 1 },
  selection: null,
  // How the playhead came to where it is.
  moved: "jumped",
  get segment() {
    return app.recording.segmentAt(this.player.frame);
  },
  /** What an edit acts on. */
  get chosen() {
    return this.selection ?? this.segment;
  },
  get editable() {
    return !app.state.readOnly && !app.recording.fault;
  },
};

export function setView(from, to) {
  const { clock } = app.recording;
  const span = clamp(to - from, Math.min(FEWEST_FRAMES / clock.fps, clock.seconds), clock.seconds);
  from = clamp(from, 0, clock.seconds - span);
  bench.view = { from, to: from + span };
  emit("zoomed");
}

/** The time `around` stays where it is on the screen. */
export function zoom(factor, around) {
  const { from, to } = bench.view,
    least = FEWEST_FRAMES / app.recording.clock.fps / (to - from);
  factor = Math.max(factor, Math.min(least, 1));
  setView(around - (around - from) * factor, around + (to - around) * factor);
}

export function reveal(frame) {
  const seconds = app.recording.clock.secondsAt(frame),
    { from, to } = bench.view;
  const before = (to - from) * (bench.player.playing ? 0.1 : 0.5);
  if (seconds < from || seconds >= to) setView(seconds - before, seconds - before + to - from);
}

export function select(selection) {
  bench.selection = selection;
  emit("segments");
}

function put(recording) {
  const speed = bench.player?.speed ?? 1;
  if (bench.player) emit("leaving");
  bench.player?.close();
  app.recording = recording;
  recording.rebuild();
  bench.player = Object.assign(new Player(find("#screen"), recording, { window: () => bench.view }), { speed });
  bench.player.addEventListener("toggle", () => emit("toggled"));
  bench.player.addEventListener("move", ({ detail }) => {
    bench.moved = detail;
    if (detail === "jumped" && bench.selection) select(null);
    if (!app.holding) reveal(bench.player.frame);
    emit("moved");
  });
  Object.assign(bench, { selection: null, view: { from: 0, to: recording.clock.seconds } });
  emit("opened");
}

/** At a `frame`, or at some `seconds`. With an `end`, it selects up to that frame and plays that far. */
export async function open(video, { frame = 0, seconds, end, again = false } = {}) {
  const mine = ++latest;
  try {
    if (again || video !== app.recording?.video) {
      const recording = await inTurn(() => Recording.load(video));
      if (mine !== latest) return false;
      await inTurn(async () => {
        await look({ activity: recording.activity, recording });
        put(recording);
      });
    }
  } catch (error) {
    toast(error.message);
    return false;
  }
  const { player } = bench,
    { clock } = app.recording;
  player.pause();
  player.seek(seconds === undefined ? frame : clock.frameAt(seconds));
  if (end) {
    const [from, to] = [clock.secondsAt(frame), clock.secondsAt(end)];
    if (bench.view.to - bench.view.from > 40 * (to - from)) setView(from - 5 * (to - from), to + 5 * (to - from));
    select({ start: frame, end });
    player.play(end);
  }
  return true;
}

/** For a click on something that stands for a place in a recording. */
export async function visit(video, place) {
  showView("edit");
  await open(video, place);
  find("#timeline").focus();
}
