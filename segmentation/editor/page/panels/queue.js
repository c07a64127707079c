// What to check next: the stretches that would teach most, and the last run's findings.

import { get } from "../core/api.js";
import { app, chip, emit, on } from "../core/app.js";
import { clockText } from "../core/clock.js";
import { element, find, markCurrent, named, sentence, toast } from "../core/dom.js";
import { inTurn } from "../core/sync.js";
import { visit } from "../edit/bench.js";
import { archive, shortName, showChecked } from "./recordings.js";

const SHOWN_QUESTIONS = 12;
/** The last run's figures, pictures and findings. It tells of each new `overview`. */
export const overview = { steps: [], pictures: [], findings: [] };
const seen = new Set();
let questions = [],
  asking = Promise.resolve(),
  askedFor = null,
  described = null;

const keyOf = (question) => `${question.start_frame} ${question.video}`;

function showList(name) {
  markCurrent("list", name);
  find("#recordings").hidden = name !== "recordings";
  find("#queue").hidden = name !== "queue";
}

function fill(box, items, otherwise) {
  const focused = [...box.children].indexOf(document.activeElement);
  box.replaceChildren(...(items.length ? items : [element("p", {}, otherwise)]));
  box.children[focused]?.focus();
}

function entry(video, when, detail, onclick) {
  const line = element("span", { className: "group" }, shortName(video), element("small", { className: "push" }, when));
  return element("button", { className: "item", onclick }, line, detail);
}

function goTo(question) {
  seen.add(keyOf(question));
  visit(question.video, { frame: question.start_frame, end: question.end_frame });
}

function questionEntry(question) {
  const step = app.steps.find(({ name }) => name === question.label);
  const when =
    question.start_s === null ? `frame ${question.start_frame.toLocaleString()}` : clockText(question.start_s);
  const detail = element("p", { className: "group muted" }, step && chip(step), named(`Is it ${question.label}?`));
  return entry(question.video, when, detail, () => goTo(question));
}

function findingEntry({ video, kind, reason, start }) {
  const place = archive.timed ? { seconds: start } : { frame: start };
  const detail = element("p", { className: "muted" }, element("b", {}, sentence(`${kind} `)), reason);
  return entry(video, archive.timed ? clockText(start) : `frame ${start.toLocaleString()}`, detail, () =>
    visit(video, place),
  );
}

function showQuestions() {
  if (askedFor)
    fill(find("#questions"), questions.slice(0, SHOWN_QUESTIONS).map(questionEntry), "Everything is checked.");
}

/** However many changes come meanwhile, only one request is under way. */
function askSoon() {
  asking = asking
    .then(async () => {
      const { name: activity, stamp } = app.state.activity;
      if (askedFor === activity + stamp) return;
      const answer = await get("queue", { activity });
      askedFor = activity + stamp;
      ({ questions } = answer);
      showQuestions();
      showChecked(answer.checked);
    })
    .catch(() => {});
}

async function describe() {
  const { run, activity } = app.state;
  const mine = JSON.stringify([run, activity.name, app.steps.map(({ name, labels }) => [name, labels]).sort()]);
  if (mine === described) return;
  described = mine;
  const answer = await get("overview", { activity: activity.name }).catch(() => null);
  if (!answer || mine !== described) return;
  Object.assign(overview, answer, { run });
  fill(find("#findings"), overview.findings.map(findingEntry), "None.");
  emit("overview");
}

export async function nextQuestion() {
  await inTurn(() => {});
  await asking;
  showList("queue");
  if (questions.every((question) => seen.has(keyOf(question)))) seen.clear();
  const question = questions.find((one) => !seen.has(keyOf(one)));
  if (question) goTo(question);
  else toast("Everything is checked.");
}

for (const one of document.querySelectorAll("[data-list]"))
  one.addEventListener("click", () => showList(one.dataset.list));
showList("recordings");
on("learned", askSoon);
on("listed", showQuestions);
on("listed steps", () => archive.all.length && describe());
