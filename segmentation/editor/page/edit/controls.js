// What surrounds the timeline: the time, the current step, the speed, and the list of steps.

import { app, chip, on } from "../core/app.js";
import { clockText } from "../core/clock.js";
import { element, find, named, setText } from "../core/dom.js";
import { isChecked } from "../core/recording.js";
import { bench } from "./bench.js";
import { SPEEDS, mayEdit, setSpeed, useStep } from "./commands.js";

const palette = find("#palette .scroll"),
  speed = find("#speed");
let described = null;

function standing(segment) {
  if (isChecked(segment)) return "✓ checked";
  return segment.parts.some((part) => part.checked) ? "partly checked" : "guessed";
}

function showPlace() {
  const { clock } = app.recording,
    { frame } = bench.player,
    { segment } = bench;
  const time = clock.timed ? `${clockText(clock.secondsAt(frame), 3)} of ${clockText(clock.seconds)} · ` : "";
  setText(find("#time"), `${time}frame ${frame.toLocaleString()}`);
  if (segment === described) return;
  described = segment;
  find("#current").replaceChildren(
    chip(segment.step),
    named(segment.step.name),
    element("small", {}, `${clock.duration(segment.start, segment.end)} ·`),
    element("small", { className: isChecked(segment) ? "done" : "" }, standing(segment)),
  );
  app.steps.forEach((step, index) => palette.children[index]?.setAttribute("aria-current", step === segment.step));
}

function showSteps() {
  const focused = [...palette.children].indexOf(document.activeElement);
  palette.replaceChildren(
    ...app.steps.map((step) =>
      element("button", { className: "item", onclick: () => mayEdit() && useStep(step) }, chip(step), named(step.name)),
    ),
  );
  palette.children[focused]?.focus();
  described = null;
  if (bench.player) showPlace();
}

function showLearning() {
  const { learning, fault } = app.state?.recording ?? {};
  setText(find("#learning"), fault ? `Nothing was learned: ${fault}` : learning ? "Learning…" : "");
}

speed.append(...SPEEDS.map((one) => element("option", { value: one, selected: one === 1 }, `${one}×`)));
speed.addEventListener("change", () => {
  setSpeed(Number(speed.value));
  find("#timeline").focus();
});
on("steps", showSteps);
on("state", showLearning);
on("opened moved segments", showPlace);
on("opened toggled", () => setText(find("#play"), bench.player.playing ? "Pause" : "Play"));
on("opened", () => Object.assign(find("#video"), { textContent: app.recording.video, title: app.recording.video }));
on("view", () => app.view !== "edit" && bench.player?.pause());
