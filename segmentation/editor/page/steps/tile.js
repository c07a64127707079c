// One of several players that each play a stretch of a recording.

import { chip } from "../core/app.js";
import { button, element, named } from "../core/dom.js";
import { visit } from "../edit/bench.js";
import { shortName } from "../panels/recordings.js";
import { Player } from "../player/player.js";

export class Tile {
  stretch = null;
  finished = true;

  /** `ended` is called when it has played its stretch. */
  constructor(recording, side, ended) {
    const screen = element("div", { className: "screen" }),
      { clock, video } = recording;
    const window = () => ({ from: clock.secondsAt(this.shown.start), to: clock.secondsAt(this.shown.end) });
    this.shown = recording.segments[0];
    this.player = new Player(screen, recording, { side, window });
    this.caption = element("span", { className: "group push" });
    this.bar = element("progress", { value: 0, ariaLabel: `Place in ${video}` });
    const edit = button("Edit", () => visit(video, { frame: this.player.frame }));
    this.figure = element(
      "figure",
      {},
      element("figcaption", { className: "group" }, shortName(video), this.caption, edit),
      screen,
      this.bar,
    );
    this.player.addEventListener("move", () => {
      const { start, end } = this.shown;
      this.bar.value = (this.player.frame + 1 - start) / (end - start);
    });
    this.player.addEventListener("ended", () => {
      this.finished = true;
      ended();
    });
  }

  /** With no stretch, it waits where it is. */
  cue(stretch) {
    const { player } = this;
    player.pause();
    this.finished = !stretch || Boolean(player.recording.fault);
    this.stretch = stretch;
    if (!stretch) {
      player.seek(player.frame);
      return this.caption.replaceChildren(element("small", { className: "muted" }, "has no such step here"));
    }
    const { start, end, step } = (this.shown = stretch);
    this.caption.replaceChildren(
      chip(step),
      named(step.name),
      element("small", { className: "muted" }, player.recording.clock.duration(start, end)),
    );
    player.seek(start);
  }

  play() {
    if (!this.finished) this.player.play(this.stretch.end);
  }
}
