// The list of recordings. Only the rows in view exist, so its length does not matter.

import { get } from "../core/api.js";
import { app, emit, on, stepOf } from "../core/app.js";
import { clockText } from "../core/clock.js";
import { counted, element, find, named, percent, setText } from "../core/dom.js";
import { open, visit } from "../edit/bench.js";

const ROW_PIXELS = 42,
  SPARE_ROWS = 4,
  RIBBON_WAIT_MS = 60,
  LONGEST_SHARED = 8;
const panel = find("#recordings"),
  scroll = find(".scroll", panel),
  rows = find(".rows", panel);
const filter = find("input", panel),
  sort = find("select", panel);
const byName = new Intl.Collator(undefined, { numeric: true }).compare;
const KEYS = {
  name: () => 0,
  doubt: (one) => one.confidence,
  length: (one) => -one.length,
  checked: (one) => -shareOf(one),
};

/** `all` are in order of their names, and `checked` has the share of each that is. Its event is `listed`. */
export const archive = { all: [], timed: true, checked: new Map() };
const made = new Map();
let listed = [],
  shared = "",
  ribbonTimer,
  latest = 0;

const shareOf = (one) => archive.checked.get(one.video) ?? 0;

/** What all names begin with, up to a separator, if that is long enough to hide where they differ. */
function sharedStart(videos) {
  let start = videos[0];
  for (const video of videos) while (!video.startsWith(start)) start = start.slice(0, -1);
  start = videos.length > 1 ? start.replace(/[^/ _-]*$/, "") : "";
  return start.length > LONGEST_SHARED ? start : "";
}

export function shortName(video) {
  return Object.assign(named(video.startsWith(shared) && shared ? `…${video.slice(shared.length)}` : video), {
    title: video,
  });
}

function mark(row, one) {
  const share = shareOf(one);
  row.ariaCurrent = one.video === app.recording?.video;
  setText(find(".done", row), share === 1 ? "✓" : share ? `✓ ${percent(Math.min(Math.max(share, 0.01), 0.99))}` : "");
}

function rowOf(one) {
  const length = archive.timed ? clockText(one.length) : one.length.toLocaleString();
  const line = element(
    "span",
    { className: "group" },
    shortName(one.video),
    element("small", { className: "done push" }),
    element("small", {}, length),
  );
  return element(
    "button",
    { className: "item", onclick: () => visit(one.video) },
    line,
    element("canvas", { height: 1 }),
  );
}

async function drawRibbons() {
  const wanted = [...made].filter(([, row]) => !row.dataset.drawn);
  if (!wanted.length) return;
  const places = wanted.map(([one]) => one.place).join();
  const ribbons = new Map(Object.entries(await get("ribbons", { activity: app.activity, places }).catch(() => ({}))));
  for (const [{ video }, row] of wanted.filter(([one]) => ribbons.has(one.video))) {
    const context = Object.assign(find("canvas", row), { width: ribbons.get(video).length }).getContext("2d");
    ribbons.get(video).forEach((label, cell) => {
      context.fillStyle = stepOf(label).colour;
      context.fillRect(cell, 0, 1, 1);
    });
    row.dataset.drawn = true;
  }
}

function showRows() {
  const first = Math.max(Math.floor(scroll.scrollTop / ROW_PIXELS) - SPARE_ROWS, 0);
  const shown = listed.slice(first, first + Math.ceil(scroll.clientHeight / ROW_PIXELS) + 2 * SPARE_ROWS);
  for (const [one, row] of made) {
    if (shown.includes(one)) continue;
    row.remove();
    made.delete(one);
  }
  shown.forEach((one, index) => {
    if (!made.has(one)) made.set(one, rowOf(one));
    const row = made.get(one);
    if (rows.children[index] !== row) rows.insertBefore(row, rows.children[index] ?? null);
    row.style.top = `${(first + index) * ROW_PIXELS}px`;
    mark(row, one);
  });
  clearTimeout(ribbonTimer);
  ribbonTimer = setTimeout(drawRibbons, RIBBON_WAIT_MS);
}

function list() {
  const wanted = filter.value.trim().toLowerCase(),
    key = KEYS[sort.value],
    total = archive.all.length;
  listed = archive.all.filter((one) => one.lower.includes(wanted)).sort((a, b) => key(a) - key(b));
  rows.style.height = `${listed.length * ROW_PIXELS}px`;
  setText(find("p", panel), `${wanted ? `${listed.length.toLocaleString()} of ` : ""}${counted(total, "recording")}`);
  showRows();
}

function showOpen() {
  const top = listed.findIndex((one) => one.video === app.recording?.video) * ROW_PIXELS;
  if (top >= 0) scroll.scrollTop = Math.min(Math.max(scroll.scrollTop, top + ROW_PIXELS - scroll.clientHeight), top);
  showRows();
}

export function openNeighbour(side) {
  const other = listed[listed.findIndex((one) => one.video === app.recording.video) + side];
  if (other) open(other.video);
}

export function showChecked(shares) {
  archive.checked = new Map(Object.entries(shares));
  for (const row of made.values()) delete row.dataset.drawn;
  showRows();
}

on("archive", async () => {
  const mine = ++latest,
    answer = await get("recordings", { activity: app.activity }).catch(() => null);
  if (!answer || mine !== latest) return;
  const { videos, lengths, confidence, timed } = answer;
  const all = videos.map((video, place) => ({
    video,
    place,
    lower: video.toLowerCase(),
    length: lengths[place],
    confidence: confidence[place],
  }));
  Object.assign(archive, { timed, all: all.sort((a, b) => byName(a.video, b.video)) });
  shared = sharedStart(videos);
  list();
  emit("listed");
});
on("opened", showOpen);
for (const control of [filter, sort]) {
  control.addEventListener("input", () => {
    scroll.scrollTop = 0;
    list();
  });
}
scroll.addEventListener("scroll", showRows);
new ResizeObserver(showRows).observe(scroll);
