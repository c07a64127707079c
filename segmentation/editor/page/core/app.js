// What all parts of the page share, and the events by which they hear of a change.
//
//   state     the server was asked how things stand
//   steps     the steps, their names or their order changed
//   archive   the run or the activity changed
//   learned   the steps, what is checked, or what was learned from it changed
//   opened    another recording is open
//   segments  the open recording's segments changed
//   view      another of the views is shown

import { element, themeColour } from "./dom.js";

const events = new EventTarget();
export const emit = (name) => events.dispatchEvent(new Event(name));

export function on(names, listener) {
  for (const name of names.split(" ")) events.addEventListener(name, listener);
}

export const app = {
  state: null,
  view: "edit",
  steps: [],
  recording: null,
  // While the pointer holds a boundary, nothing is redrawn under it.
  holding: false,
  get activity() {
    return this.state.activity.name;
  },
};

let byLabel = new Map();

export function setSteps(steps, colours) {
  app.steps = steps.map((step) => {
    const [colour, ink] = step.number
      ? colours[(step.number - 1) % colours.length]
      : [themeColour("idle"), themeColour("text")];
    return { ...step, colour, ink, label: step.labels[0] };
  });
  byLabel = new Map(app.steps.flatMap((step) => step.labels.map((label) => [label, step])));
}

/** The step that has this own label. One that the page has yet to hear of stands for itself. */
export function stepOf(label) {
  if (!byLabel.has(label))
    byLabel.set(label, { name: label, number: "", labels: [label], label, colour: "#888", ink: "#fff" });
  return byLabel.get(label);
}

export function chip(step) {
  const made = element("i", { className: "chip" }, step.number);
  Object.assign(made.style, { background: step.colour, color: step.ink });
  return made;
}

export function showView(view) {
  app.view = view;
  emit("view");
}
