// Starts the page, and keeps its place in the address, so that a reload comes back to it.

import { get } from "./core/api.js";
import { app, emit, on, setSteps, showView } from "./core/app.js";
import { element, find, markCurrent, toast } from "./core/dom.js";
import { keepLooking, redraw } from "./core/sync.js";
import { bench, open, setView } from "./edit/bench.js";
import "./edit/controls.js";
import "./edit/timeline.js";
import "./panels/header.js";
import { archive } from "./panels/recordings.js";
import "./steps/list.js";

const VIEWS = ["edit", "steps", "compare"],
  REMEMBER_MS = 300;
const activities = find("#activity");
let timer = null,
  started = false;

function rememberPlace() {
  timer = null;
  const { from, to } = bench.view;
  const place = {
    view: app.view,
    video: app.recording.video,
    frame: bench.player.frame,
    from: from.toFixed(3),
    to: to.toFixed(3),
  };
  history.replaceState(null, "", `#${new URLSearchParams(place)}`);
}

async function start() {
  const place = new URLSearchParams(location.hash.slice(1)),
    view = place.get("view");
  find("header").hidden = false;
  showView("edit");
  if (place.has("video") && (await open(place.get("video"), { frame: Math.floor(Number(place.get("frame"))) || 0 }))) {
    setView(Number(place.get("from")) || 0, Number(place.get("to")) || Infinity);
  } else {
    await open(archive.all[0].video);
  }
  if (VIEWS.includes(view)) showView(view);
  find("#timeline").focus();
}

/** After a run, or in another activity, the open recording may be gone or be other footage. */
function keepRecording() {
  const { video, key } = app.recording,
    now = app.state.recording;
  if (now?.video === video && now.key !== key) return open(video, { frame: bench.player.frame, again: true });
  if (archive.all.some((one) => one.video === video)) return;
  if (app.recording.activity === app.activity) toast(`${video} has left the archive.`);
  open(archive.all[0].video);
}

on("listed", () => {
  const { activities: names } = app.state;
  activities.replaceChildren(
    ...names.map((name) => element("option", { value: name, selected: name === app.activity }, name)),
  );
  activities.hidden = names.length < 2;
  if (!started) start();
  else if (app.recording) keepRecording();
  started = true;
});
on("view", () => {
  markCurrent("view", app.view);
  for (const main of document.querySelectorAll("main")) main.hidden = main.id !== app.view;
});
on("moved zoomed view", () => {
  if (bench.player) timer ??= setTimeout(rememberPlace, REMEMBER_MS);
});
for (const one of document.querySelectorAll("[data-view]"))
  one.addEventListener("click", () => showView(one.dataset.view));
activities.addEventListener("change", async () => {
  const { videos } = await get("recordings", { activity: activities.value });
  await open(videos[0]);
  showView(app.view);
});
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
  if (!app.recording) return;
  setSteps(app.state.activity.steps, app.state.colours);
  redraw(app.recording);
  emit("steps");
});
keepLooking();
