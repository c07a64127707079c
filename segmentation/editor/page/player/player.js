// Plays one recording on a canvas, a numbered frame at a time. It tells of each `move`, and of each `toggle`.

import { clamp } from "../core/clock.js";
import { element, sentence } from "../core/dom.js";
import { Frames } from "./frames.js";
import { drawSignals } from "./signals.js";

// At higher rates than this, frames are left out.
const SHOWN_FPS = 30;
// A move back by no more than this is likely to be followed by another.
const NEAR_FRAMES = 10;

export class Player extends EventTarget {
  frame = 0;
  playing = false;
  speed = 1;
  #time = 0;
  #until = 0;
  #animation = null;
  #drawing = 0;
  #drawn = 0;

  /** `window` gives the times between which signals are drawn. */
  constructor(screen, recording, { side = 960, window }) {
    super();
    Object.assign(this, {
      screen,
      recording,
      window,
      canvas: element("canvas", { role: "img", ariaLabel: recording.video }),
    });
    this.notice = element("p", { role: "alert", hidden: !recording.fault }, sentence(recording.fault ?? ""));
    screen.replaceChildren(this.canvas, this.notice);
    screen.classList.toggle("signals", Boolean(recording.signals));
    screen.classList.remove("waiting");
    if (!recording.signals && !recording.fault) {
      this.frames = new Frames(
        recording,
        side,
        (jpeg) => this.draw(jpeg),
        (error) => this.#fail(error),
      );
    }
  }

  #fail(error) {
    this.pause();
    if (!this.canvas.isConnected) return;
    Object.assign(this.notice, { textContent: sentence(error.message), hidden: false });
    this.screen.classList.remove("waiting");
  }

  get #every() {
    return this.playing ? Math.max(Math.round((this.speed * this.recording.clock.fps) / SHOWN_FPS), 1) : 1;
  }

  /** Until its own frame arrives, it shows `another` picture, dimmed. */
  async draw(another) {
    if (this.recording.signals) return drawSignals(this.canvas, this.recording, this.window(), this.frame);
    if (!this.frames || !this.canvas.isConnected) return;
    const { frame, canvas, screen } = this,
      own = this.frames.get(frame),
      turn = ++this.#drawing;
    if (!own) screen.classList.add("waiting");
    if (!own && !another) return;
    const picture = await createImageBitmap(own ?? another);
    if (turn > this.#drawn && canvas.isConnected) {
      this.#drawn = turn;
      if (canvas.width !== picture.width || canvas.height !== picture.height)
        Object.assign(canvas, { width: picture.width, height: picture.height });
      canvas.getContext("2d").drawImage(picture, 0, 0);
      canvas.dataset.frame = own ? frame : "";
      this.notice.hidden = true;
      if (own && frame === this.frame) screen.classList.remove("waiting");
    }
    picture.close();
  }

  #moveTo(frame, how) {
    const back = frame < this.frame && this.frame - frame <= NEAR_FRAMES && !this.playing;
    this.frame = frame;
    const until = this.playing ? this.#until : this.recording.clock.frames;
    this.frames?.want({ frame, playing: this.playing, back, every: this.#every, until });
    this.dispatchEvent(new CustomEvent("move", { detail: how }));
    this.draw();
  }

  /** `how` is passed on with the event: it is `played` to, `stepped` to, or else `jumped` to. */
  seek(frame, how = "jumped") {
    const { clock } = this.recording;
    frame = clamp(frame, 0, clock.frames - 1);
    this.#time = clock.secondsAt(frame);
    this.#until = clock.frames;
    this.#moveTo(frame, how);
  }

  /** It stops on the frame before `until`. */
  play(until = this.recording.clock.frames) {
    if (this.recording.fault) return;
    cancelAnimationFrame(this.#animation);
    this.playing = true;
    this.seek(this.frame, "played");
    this.#until = until;
    this.dispatchEvent(new Event("toggle"));
    let last = null;
    const tick = (now) => {
      this.#animation = requestAnimationFrame(tick);
      this.#advance(Math.min((now - (last ?? now)) / 1000, 0.25) * this.speed);
      last = now;
    };
    this.#animation = requestAnimationFrame(tick);
  }

  /** Time stands still while the next frame has not arrived. */
  #advance(seconds) {
    const { clock } = this.recording,
      every = this.#every;
    const isReady = (frame) => !this.frames || this.frames.get(frame);
    let frame = this.frame;
    if (isReady(frame)) this.#time += seconds;
    while (frame + every < this.#until && clock.secondsAt(frame + every) <= this.#time && isReady(frame + every))
      frame += every;
    const next = clock.secondsAt(Math.min(frame + every, this.#until));
    if (frame + every >= this.#until && this.#time >= next) {
      this.#moveTo(this.#until - 1, "played");
      this.pause();
      return this.dispatchEvent(new Event("ended"));
    }
    const stalled = this.#time > next;
    this.#time = Math.min(this.#time, next);
    if (frame !== this.frame) this.#moveTo(frame, "played");
    else if (stalled) this.frames?.want({ frame, playing: true, every, until: this.#until });
  }

  pause() {
    if (!this.playing) return;
    cancelAnimationFrame(this.#animation);
    this.playing = false;
    this.frames?.want({ frame: this.frame, every: 1, until: this.recording.clock.frames });
    this.dispatchEvent(new Event("toggle"));
  }

  close() {
    this.pause();
    this.frames?.want(null);
  }
}
