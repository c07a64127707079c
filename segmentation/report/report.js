// Draws the ribbons a page at a time.
"use strict";
const PAGE = 100;
const byName = new Intl.Collator(undefined, { numeric: true }).compare;

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function* segments(runs) {
  for (let i = 0; i < runs.length; i += 2) yield [runs[i], runs[i - 1] ?? 0, runs[i + 1]];
}

function clock(thousandths) {
  const whole = Math.round(thousandths / 1000), two = (n) => String(n).padStart(2, "0");
  const minutes = whole < 3600 ? Math.floor(whole / 60) : `${Math.floor(whole / 3600)}:${two(Math.floor(whole / 60) % 60)}`;
  return `${minutes}:${two(whole % 60)}`;
}

function setUp(section) {
  const { unit, labels, ribbons } = JSON.parse(section.querySelector("script").textContent);
  const all = ribbons.map(([video, confidence, deviation, runs, truth]) =>
    ({ video, confidence, deviation, runs, truth, length: runs.at(-1) }));
  all.sort((a, b) => byName(a.video, b.video));
  const longest = all.reduce((most, one) => Math.max(most, one.length), 0);
  const when = unit === "s" ? clock : (frames) => frames.toLocaleString();
  const find = (selector) => section.querySelector(`.recordings ${selector}`);
  const [filter, sort, stretch, rows, next] = ["[type=search]", "select", "[type=checkbox]", ".rows", ".next"].map(find);

  function fill(ribbon, { length }, runs, width, pixels) {
    ribbon.style.width = `${100 * width}%`;
    for (const [step, start, end] of segments(runs)) {
      const roomy = step > 0 && ((end - start) / length) * width * pixels > 15;
      const title = `${labels[step] ?? "not labelled"}: ${when(start)} to ${when(end)}`;
      const part = element("i", { className: `s${step}`, title }, roomy ? step : "");
      part.style.flex = `${(1000 * (end - start)) / length} 0 0`;
      ribbon.append(part);
    }
    return ribbon;
  }

  function row(one, pixels) {
    const ribbon = (runs) =>
      fill(element("div", { className: "ribbon" }), one, runs, stretch.checked ? 1 : one.length / longest, pixels);
    const cells = [element("span", { title: one.video }, one.video), ribbon(one.runs), element("span", {}, when(one.length))];
    if (one.truth) cells.push(element("span", {}, "true labels"), ribbon(one.truth));
    return element("div", { className: "row" }, ...cells);
  }

  let waiting = [];
  function more() {
    const pixels = rows.clientWidth * 0.7;
    let room = 50 * PAGE;
    const some = waiting.slice(0, PAGE).filter((one, index) => (room -= one.runs.length / 2) > 0 || !index);
    rows.append(...waiting.splice(0, some.length).map((one) => row(one, pixels)));
    next.hidden = !waiting.length;
    next.textContent = `Show more (${waiting.length.toLocaleString()} left)`;
  }

  function draw() {
    const timeIn = (one) => [...segments(one.runs)].reduce((sum, [s, a, b]) => sum + (s === +sort.value) * (b - a), 0);
    const keys = { name: () => 0, deviation: (one) => one.deviation, length: (one) => one.length, confidence: (one) => -one.confidence };
    const key = keys[sort.value] ?? timeIn, wanted = filter.value.toLowerCase();
    const keyed = all.filter((one) => one.video.toLowerCase().includes(wanted)).map((one) => [key(one), one]);
    waiting = keyed.sort((a, b) => b[0] - a[0]).map(([, one]) => one);
    rows.replaceChildren();
    more();
  }

  for (const control of [filter, sort, stretch]) control.addEventListener("input", draw);
  next.addEventListener("click", more);
  stretch.checked = longest > 4 * all.map((one) => one.length).sort((a, b) => a - b)[all.length >> 1];
  draw();
  for (const ribbon of section.querySelectorAll("[data-of]")) {
    const one = all.find(({ video }) => video === ribbon.dataset.of);
    if (one) fill(ribbon, one, one.runs, 1, 350);
  }
}

document.querySelectorAll("section").forEach(setUp);
