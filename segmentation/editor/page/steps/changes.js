// Changing the steps, and asking first where that is called for.

import { get } from "../core/api.js";
import { app } from "../core/app.js";
import { ask, button, element, toast } from "../core/dom.js";
import { Recording } from "../core/recording.js";
import { change, notSaved } from "../core/sync.js";
import { Player } from "../player/player.js";

const seen = (step) => step && { name: step.name, labels: step.labels };
const spelling = (name) =>
  name
    .normalize("NFKC")
    .replace(/\p{Cf}/gu, "")
    .trim()
    .replace(/\s+/g, " ")
    .toLowerCase()
    .replace(/\.$/, "");
const request = (action, step, other, name = "") =>
  change("step", { activity: app.activity, action, step: seen(step), other: seen(other), name });

/** The server refuses if either step is no longer as it is given here. */
export const changeStep = (...parts) => request(...parts).catch(notSaved);

export async function mergeSteps(step, other) {
  const text = `Every segment of ${step.name} becomes ${other.name}, in all recordings. They can be separated again.`;
  if (await ask(`Merge ${step.name} into ${other.name}?`, [element("p", {}, text)], { accept: "Merge" }))
    await changeStep("merge", step, other);
}

export function renameStep(step, name) {
  const other = app.steps.find((one) => one.label !== step.label && spelling(one.name) === spelling(name));
  return other ? mergeSteps(step, other) : changeStep("rename", step, null, name);
}

function nameField(text) {
  const input = element("input", { required: true, maxLength: 200, autofocus: true });
  return [input, element("label", {}, text, input)];
}

/** Resolves to the new step's label, unless it is cancelled. */
export async function addStep(consequence) {
  const [input, field] = nameField("Name");
  let done = null;
  const attempt = async () => (done = await request("add", null, null, input.value));
  await ask("Add a step", [field, element("p", { className: "muted" }, consequence)], { accept: "Add", attempt });
  return done?.added;
}

export async function splitStep(step) {
  const all = (await get("examples", { activity: app.activity, step: step.name })).examples.filter(
    ([, start, end]) => end - start > 1,
  );
  if (!all.length) return toast(`${step.name} has no segment to split.`);
  const screen = element("div", { className: "screen" }),
    caption = element("span", { className: "name muted" });
  const slider = element("input", { type: "range", ariaLabel: "Where the second part begins" });
  const [input, field] = nameField("Name of the second part");
  let shown = -1,
    player = null,
    example = null;

  function seek() {
    const { video, start, end } = example,
      { clock } = player.recording,
      frame = slider.valueAsNumber;
    player.seek(frame);
    caption.textContent = `${clock.duration(start, frame)} and ${clock.duration(frame, end)}, in ${video}`;
  }

  async function showNext() {
    const [video, start, end] = all[++shown % all.length],
      recording = await Recording.load(video);
    const window = () => ({ from: recording.clock.secondsAt(start), to: recording.clock.secondsAt(end) });
    player?.close();
    player = new Player(screen, recording, { window });
    example = { video, start, end };
    Object.assign(slider, { min: start + 1, max: end - 1, value: (start + end) >> 1 });
    seek();
  }

  slider.addEventListener("input", seek);
  const text =
    "Slide to where the second part begins. Every other segment of this step is then divided, and counts as a guess.";
  const row = element(
    "div",
    { className: "group" },
    caption,
    button("Another example", showNext, { className: "push" }),
  );
  const attempt = () =>
    change("split", {
      activity: app.activity,
      step: seen(step),
      name: input.value,
      frame: slider.valueAsNumber,
      ...example,
    });
  const asked = ask(`Split ${step.name} in two`, [element("p", {}, text), screen, slider, row, field], {
    accept: "Split",
    attempt,
  });
  await showNext();
  await asked;
  player.close();
}
