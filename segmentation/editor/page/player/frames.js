// The frames of one video that have arrived, and fetching those that will be wanted next.

import { getBytes } from "../core/api.js";

const KEPT = 400;
// A frame this far from the last one takes a seek, which begins with a glimpse of a picture near it.
const FAR_S = 2;
// How many frames are fetched at a time, and how many are kept ready: while playing, at rest, and going back.
const PLAYING = { batch: 8, ready: 48 },
  RESTING = { batch: 3, ready: 3 },
  BACK = { batch: 12, ready: 3 };

function* jpegsIn(bytes) {
  const lengths = new DataView(bytes);
  for (let at = 0; at < bytes.byteLength; at += 4 + lengths.getUint32(at)) {
    yield new Blob([new Uint8Array(bytes, at + 4, lengths.getUint32(at))], { type: "image/jpeg" });
  }
}

export class Frames {
  #jpegs = new Map();
  #wish = null;
  #busy = false;
  #reached = 0;
  /** `arrived` is given the first picture of each batch, and `failed` the error if the wanted frame cannot be had. */
  constructor(recording, side, arrived, failed) {
    Object.assign(this, { recording, side, arrived, failed });
  }

  get(frame) {
    return this.#jpegs.get(frame);
  }

  /** Only the latest wish counts. It is `playing` in steps of `every` frames up to `until`, or going `back`, or neither. */
  want(wish) {
    this.#wish = wish;
    this.#fetch();
  }

  #next() {
    const { frame, playing, back, every, until } = this.#wish;
    const isFar = Math.abs(frame - this.#reached) > FAR_S * this.recording.clock.fps;
    if (!this.get(frame) && !back) return { first: frame, count: 1, glimpse: isFar && !playing };
    const { batch, ready } = back ? BACK : playing ? PLAYING : RESTING;
    for (let distance = 0; distance <= ready; distance += 1) {
      const other = frame + distance * (back ? -1 : every);
      if (other < 0 || other >= until) return null;
      if (this.get(other)) continue;
      const count = Math.min(batch, back ? other + 1 : Math.ceil((until - other) / every));
      return back ? { first: other - count + 1, count } : { first: other, count, every };
    }
    return null;
  }

  async #fetch() {
    const wish = this.#wish,
      batch = !this.#busy && wish && this.#next();
    if (!batch) return;
    this.#busy = true;
    try {
      const bytes = await getBytes("frames", { video: this.recording.video, side: this.side, ...batch });
      const jpegs = [...jpegsIn(bytes)];
      this.#reached = batch.first;
      if (!batch.glimpse) jpegs.forEach((jpeg, index) => this.#keep(batch.first + index * (batch.every ?? 1), jpeg));
      this.arrived(jpegs[0]);
    } catch (error) {
      if (this.#wish?.frame === wish.frame) {
        this.#wish = null;
        if (wish.playing || !this.get(wish.frame)) this.failed(error);
      }
    }
    this.#busy = false;
    this.#fetch();
  }

  #keep(frame, jpeg) {
    this.#jpegs.delete(frame);
    this.#jpegs.set(frame, jpeg);
    if (this.#jpegs.size > KEPT) this.#jpegs.delete(this.#jpegs.keys().next().value);
  }
}
