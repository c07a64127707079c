// The view in which the steps are managed. Its rows are updated in place, so nothing that is being typed is lost.

import { address } from "../core/api.js";
import { app, chip, on, stepOf } from "../core/app.js";
import { durationText } from "../core/clock.js";
import { button, counted, element, find, percent, sentence, setText } from "../core/dom.js";
import { notSaved, regroup } from "../core/sync.js";
import { visit } from "../edit/bench.js";
import { overview } from "../panels/queue.js";
import { archive } from "../panels/recordings.js";
import { addStep, changeStep, mergeSteps, renameStep, splitStep } from "./changes.js";
import { compareStep } from "./compare.js";

const PICTURES = 4;
const list = find("#steps ol"),
  rows = new Map();

function figuresOf(step) {
  const own = overview.steps.find(({ name }) => name === step.name);
  const parts = own
    ? [
        `Median ${durationText(own.median, archive.timed)}`,
        `in ${counted(own.recordings, "recording")}`,
        `${percent(own.share)} of the time`,
      ]
    : ["Not in the last run"];
  if (typeof step.expected === "number") parts.push(`expected ${percent(step.expected)} right`);
  if (step.labels.length > 1) parts.push(`merges ${step.labels.join(", ")}`);
  return parts.join(" · ");
}

function picture({ index, video, frame }) {
  const image = element("img", { src: address("picture", { run: overview.run, index }), alt: `Open ${video}` });
  return button(image, () => visit(video, { frame }), { title: video });
}

class Row {
  constructor() {
    this.input = element("input", { maxLength: 200, onblur: () => this.#rename() });
    this.input.addEventListener("keydown", (event) => {
      if (event.key === "Escape") this.#resetName();
      if (event.key !== "Enter" || event.isComposing) return;
      event.preventDefault();
      this.#rename();
    });
    this.pictures = element("div", { className: "group pictures" });
    this.figures = element("p", { className: "muted" });
    this.merge = element("select", { onchange: () => this.#merge() });
    this.split = button("Split…", () => splitStep(this.step));
    this.separate = button("Separate", () => changeStep("separate", this.step), {
      title: "Take back its latest merge",
    });
    this.remove = button("Remove", () => changeStep("remove", this.step));
    this.up = button("↑", () => changeStep("move", this.step, app.steps[this.place - 2]));
    this.down = button("↓", () => changeStep("move", this.step, app.steps[this.place + 1]));
    const editing = element(
      "span",
      { className: "group editing" },
      this.split,
      this.remove,
      this.merge,
      this.up,
      this.down,
    );
    const actions = element(
      "div",
      { className: "group" },
      this.separate,
      button("Side by side", () => compareStep(this.step)),
      editing,
    );
    this.separate.className = "editing";
    this.item = element("li", {}, element("i"), this.input, this.pictures, this.figures, actions);
  }

  #resetName() {
    this.input.value = this.input.defaultValue = this.step.name;
    this.typedOver = this.step;
  }

  async #rename() {
    const typed = this.input.value;
    if (this.renaming || typed === this.input.defaultValue) return;
    this.renaming = true;
    await renameStep(this.typedOver, typed);
    this.renaming = false;
    if (this.input.value === typed) return this.#resetName();
    this.typedOver = this.step;
    if (document.activeElement !== this.input) this.#rename();
  }

  #merge() {
    const other = stepOf(this.merge.value);
    this.merge.selectedIndex = 0;
    mergeSteps(this.step, other);
  }

  #showPictures() {
    const own = overview.pictures.filter(({ label }) => this.step.labels.includes(label)).slice(0, PICTURES);
    const key = JSON.stringify([overview.run, own]);
    if (key !== this.pictured) this.pictures.replaceChildren(...own.map(picture));
    this.pictured = key;
  }

  update(step, place) {
    const isStep = step.number > 0,
      isUsed = step.labels.some((label) => app.state.activity.used.includes(label));
    Object.assign(this, { step, place });
    if (this.input.value === this.input.defaultValue) this.#resetName();
    Object.assign(this.input, {
      ariaLabel: `Name of step ${step.number}`,
      readOnly: !isStep || Boolean(app.state.readOnly),
    });
    this.item.firstChild.replaceWith(chip(step));
    this.#showPictures();
    setText(this.figures, figuresOf(step));
    const others = app.steps
      .filter((other) => other !== step)
      .map(({ label, name }) => element("option", { value: label }, name));
    this.merge.replaceChildren(element("option", { value: "", hidden: true }, "Merge into…"), ...others);
    Object.assign(this.merge, { ariaLabel: `Merge ${step.name} into`, disabled: !isStep });
    this.separate.hidden = step.labels.length < 2;
    Object.assign(this.split, { hidden: isStep && !isUsed, disabled: !isStep || !app.state.learns });
    this.remove.hidden = !this.split.hidden;
    Object.assign(this.up, { ariaLabel: `Move ${step.name} up`, disabled: !isStep || place === 0 });
    Object.assign(this.down, {
      ariaLabel: `Move ${step.name} down`,
      disabled: !isStep || !app.steps[place + 1]?.number,
    });
    this.item.hidden = !isStep && !isUsed;
  }
}

function show() {
  const focused = document.activeElement;
  for (const [label, row] of rows) {
    if (app.steps.some((step) => step.label === label)) continue;
    row.item.remove();
    rows.delete(label);
  }
  app.steps.forEach((step, place) => {
    if (!rows.has(step.label)) rows.set(step.label, new Row());
    const row = rows.get(step.label);
    row.update(step, place);
    if (list.children[place] !== row.item) list.insertBefore(row.item, list.children[place] ?? null);
  });
  if (focused !== document.activeElement) focused.focus();
}

const REGROUPINGS = {
  fewer: "Join the two steps that are most alike",
  more: "Part the step that is least uniform",
};
for (const [name, meaning] of Object.entries(REGROUPINGS)) {
  const own = find(`#${name}`);
  own.addEventListener("click", () => regroup(name === "more").catch(notSaved));
  on("state", () => {
    const whyNot = app.state?.activity?.whyNot[name];
    Object.assign(own, { disabled: Boolean(whyNot), title: whyNot ? sentence(whyNot) : meaning });
  });
}
find("#add").addEventListener("click", () => addStep("Give it to a segment or two, and it is found in the rest."));
find("#renumber").addEventListener("click", () => changeStep("renumber"));
on("steps overview learned", show);
