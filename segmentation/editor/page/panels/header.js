// How things stand: saving, the expected accuracy, a run and its progress, and anything that the user must know.

import { post } from "../core/api.js";
import { app, on } from "../core/app.js";
import { button, counted, element, find, percent, sentence, setText, toast } from "../core/dom.js";
import { history, inTurn, keepLooking, sync } from "../core/sync.js";
import { finish } from "../edit/live.js";

const STAGES = {
  features: "Reading the recordings",
  describe: "Finding the pace",
  fit: "Learning the steps",
  vote: "Learning the steps",
  procedures: "Parting the procedures",
  label: "Labelling",
  pictures: "Taking pictures",
};
const dismissed = new Set();
let noticed = "",
  wasRunning = false;

async function start(name) {
  finish();
  await inTurn(() => post(name)).catch((error) => toast(error.message));
  keepLooking();
}

function showProgress(text, bar, job) {
  const counts = job.total > 1 ? `: ${job.done.toLocaleString()} of ${job.total.toLocaleString()}` : "";
  setText(text, (Object.hasOwn(STAGES, job.text) ? STAGES[job.text] : sentence(job.text)) + counts);
  if (job.total > 1) Object.assign(bar, { max: job.total, value: job.done });
  else bar.removeAttribute("value");
}

function showStart({ job, out }) {
  const [title, place, bar, status, again] = find("#start .card").children,
    failed = job.status === "failed";
  setText(title, failed ? "The steps could not be found" : "Finding the steps");
  setText(place, `The result goes to ${out}`);
  showProgress(status, bar, job);
  bar.hidden = failed;
  again.hidden = !failed;
}

function notices() {
  const { readOnly, aside, job, activity } = app.state ?? {},
    shown = [];
  if (sync.fault) shown.push({ text: sync.fault });
  if (!activity) return shown;
  if (readOnly) shown.push({ text: `Read only: ${readOnly}` });
  if (aside && !readOnly) {
    const text = `A run with --labels none set aside the corrections to ${counted(aside, "recording")}.`;
    shown.push({ text, action: "Bring them back", run: () => start("bring-back") });
  }
  const failure = job?.status === "failed" ? [`The run failed, and the corrections are kept: ${job.text}`] : [];
  for (const text of new Set([...failure, ...activity.warnings, ...(job?.warnings ?? [])])) {
    if (!dismissed.has(text)) shown.push({ text, action: "Dismiss", run: () => dismissed.add(text) && showNotices() });
  }
  return shown;
}

function showNotices() {
  const shown = notices(),
    key = JSON.stringify(shown);
  if (key === noticed) return;
  noticed = key;
  find("#notices").replaceChildren(
    ...shown.map(({ text, action, run }) =>
      element("p", { role: "alert" }, sentence(text), action && button(action, run)),
    ),
  );
}

function accuracy({ activity, learns, unapplied }) {
  if (activity.expected !== null)
    return [
      `Expected accuracy ${percent(activity.expected)}`,
      "Of the frames that nobody has checked. It is rough until a few recordings are checked from end to end",
    ];
  if (!learns) return ["Not learning", "This result's model is fixed. Corrections are kept as they are."];
  if (unapplied) return ["", ""];
  const next = "Check a few segments, and it says how accurate it expects to be";
  if (activity.trust === null) return ["Draft", next];
  return [`Draft · trust ${percent(activity.trust)}`, `How far two halves of the recordings agree. ${next}`];
}

function showHeader(state) {
  const { source, job, unapplied } = state,
    running = job?.status === "running";
  document.body.classList.toggle("read-only", Boolean(state.readOnly));
  document.body.classList.toggle("of-features", !state.videos);
  const name = source.split("/").findLast(Boolean),
    [expected, meaning] = accuracy(state);
  document.title = `${name} · actionseg`;
  setText(Object.assign(find("#source"), { title: source }), name);
  setText(Object.assign(find("#expected"), { title: meaning }), expected);
  setText(find("#saving"), sync.unsaved ? "Saving…" : sync.fault ? "" : "Saved");
  find("#undo").disabled = !history.undo.length;
  find("#redo").disabled = !history.redo.length;
  const apply = Object.assign(find("#apply"), { hidden: running });
  apply.title = unapplied
    ? `The corrections to ${counted(unapplied, "recording")} are saved, and wait for this or the next run`
    : "Nothing waits";
  apply.classList.toggle("primary", unapplied > 0);
  find("#job").hidden = !running;
  if (running) showProgress(find("#job span"), find("#job progress"), job);
  else if (wasRunning && job.status === "done")
    toast(job.text === "published" ? "The archive is up to date." : "Nothing has changed.");
  if (running && !wasRunning) dismissed.clear();
  wasRunning = running;
}

on("state", () => {
  showNotices();
  if (app.state?.run) showHeader(app.state);
  else if (app.state) showStart(app.state);
});
for (const one of [find("#apply"), find("#start button")]) one.addEventListener("click", () => start("run"));
find("#job button").addEventListener("click", () => post("stop").catch((error) => toast(error.message)));
