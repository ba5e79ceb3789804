"use strict";
// The page of `plait-trace html`. Names reach the document only as text nodes and canvas text. Times are nanoseconds.

/**
 * @typedef {{label: string, named: boolean, count: number, spent: number[]}} Row
 * @typedef {{begin: number, end: number, task: number, row: number, cause: number}} Stretch
 * @typedef {{title: string, stretches: Stretch[], track: number, task: number, total: number}} Lane
 * @typedef {object} Trace
 * @property {string} headline
 * @property {string[]} warnings
 * @property {number} length
 * @property {string[]} causes
 * @property {Row[]} taskRows
 * @property {Row[]} regionRows
 * @property {{id: number, title: string, isThread: boolean}[]} tracks
 * @property {number[]} stretches in sixes: begin, length, task, row, track or -1, cause
 * @property {number[]} wakeUps in fours: track and time of the waker, and of the woken
 * @property {[number, number, string][]} incidents track, time, what
 * @property {[number, number, number, string][]} regions task, begin, end, name
 */

/** @param {string} id */
const element = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @type {Trace} */
const trace = JSON.parse(element("data").textContent || "");
const colours = ["#3f9b62", "#e5533d", "#4a90d9", "#a273c9", "#b4bcc8", "#2bb3b1", "#f0a030", "#d6569b"];
const [gutter, axisHeight, laneHeight, mostTasks, mostRows, mostArrows] = [190, 22, 22, 40, 500, 200];
const canvas = /** @type {HTMLCanvasElement} */ (element("timeline"));
const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
const extent = Math.max(trace.length, 1000);
const view = {begin: 0, span: extent};

/** @param {Row} row */
const shortLabel = (row) => row.named ? row.label : row.label.split("/").slice(-2).join("/");

/**
 * @param {number} time
 * @param {number} precision the least difference that must show
 */
function formatTime(time, precision) {
  const [unit, name] = time >= 1e9 ? [1e9, "s"] : time >= 1e6 ? [1e6, "ms"] : [1e3, "µs"];
  const digits = Math.min(Math.max(Math.ceil(Math.log10(unit / precision)), 0), 9);
  return time === 0 ? "0" : `${(time / unit).toFixed(digits)} ${name}`;
}

/**
 * @param {HTMLElement} parent
 * @param {string} tag
 * @param {string} text
 */
function addText(parent, tag, text) {
  const child = parent.appendChild(document.createElement(tag));
  child.textContent = text;
  return child;
}

/**
 * @param {string} id
 * @param {string} title
 * @param {Row[]} rows
 */
function fillTable(id, title, rows) {
  const table = /** @type {HTMLTableElement} */ (element(id));
  const head = table.createTHead().insertRow();
  addText(head, "th", rows.length > mostRows ? `${title} (the longest ${mostRows} of ${rows.length})` : title);
  addText(head, "th", "count");
  trace.causes.forEach((name, cause) => { addText(head, "th", name).style.borderColor = colours[cause]; });
  const body = table.createTBody();
  return rows.slice(0, mostRows).map((row) => {
    const line = body.insertRow();
    addText(line, "td", shortLabel(row)).title = row.label;
    addText(line, "td", String(row.count));
    const most = Math.max(...row.spent);
    row.spent.forEach((time, cause) => {
      const cell = addText(line, "td", time.toFixed(3));
      cell.className = time > 0 && time === most ? "most" : time < most / 100 ? "faint" : "";
      if (cell.className === "most") cell.style.background = `${colours[cause]}44`;
    });
    return line;
  });
}

/** @type {Map<number, Lane>} */
const trackLanes = new Map(trace.tracks.filter((track) => !track.isThread).map(
  ({id, title}) => [id, {title, stretches: [], track: id, task: -1, total: 0}]));
/** @type {Map<number, Lane>} */
const taskLanes = new Map();
for (let at = 0; at < trace.stretches.length; at += 6) {
  const [begin, span, task, row, track, cause] = trace.stretches.slice(at, at + 6);
  const stretch = {begin, end: begin + span, task, row, cause};
  trackLanes.get(track)?.stretches.push(stretch);
  const lane = taskLanes.get(task) ??
    {title: shortLabel(trace.taskRows[row]), stretches: [], track: -1, task, total: 0};
  lane.stretches.push(stretch);
  lane.total += span;
  taskLanes.set(task, lane);
}

/** @type {Lane[]} */
let lanes = [];

/** @param {number} row whose tasks to show; -1 for all */
function chooseLanes(row) {
  const tasks = [...taskLanes.values()].filter((lane) => row < 0 || lane.stretches[0].row === row);
  const longest = tasks.sort((a, b) => b.total - a.total).slice(0, mostTasks);
  lanes = [...trackLanes.values(), ...longest.sort((a, b) => a.stretches[0].begin - b.stretches[0].begin)];
}

const plotWidth = () => Math.max(canvas.clientWidth - gutter, 1);
/** @param {number} time */
const xOf = (time) => gutter + (time - view.begin) / view.span * plotWidth();
/** @param {number} x */
const timeAt = (x) => view.begin + (x - gutter) / plotWidth() * view.span;
/** @param {number} place */
const yOf = (place) => axisHeight + place * laneHeight + (place >= trackLanes.size ? laneHeight / 2 : 0);

/**
 * The position of the first stretch that ends after `time`.
 * @param {Stretch[]} stretches
 * @param {number} time
 */
function firstAfter(stretches, time) {
  let [low, high] = [0, stretches.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (stretches[middle].end > time) high = middle; else low = middle + 1;
  }
  return low;
}

/**
 * Draws as much of the text as fits.
 * @param {string} text
 * @param {number} x
 * @param {number} y
 * @param {number} width
 */
function drawText(text, x, y, width) {
  if (width < 30) return;
  let shown = text.slice(0, width / 4);
  while (pen.measureText(shown).width > width) shown = shown.slice(0, -1);
  pen.fillStyle = "#1d2430";
  pen.fillText(shown === text ? text : `${shown.slice(0, -1)}…`, x, y + laneHeight / 2 - 1);
}

/** @param {number} height */
function drawAxis(height) {
  const least = view.span / plotWidth() * 110;
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * ([1, 2, 5].find((factor) => power * factor >= least) ?? 10);
  for (let time = Math.ceil(view.begin / step) * step; time < view.begin + view.span; time += step) {
    pen.fillStyle = "#e4e7ec";
    pen.fillRect(Math.round(xOf(time)), 0, 1, height);
    drawText(formatTime(time, step), xOf(time) + 4, 0, 105);
  }
}

/**
 * @param {Lane} lane
 * @param {number} y
 */
function drawLane(lane, y) {
  drawText(lane.title, 0, y, gutter - 8);
  const {stretches} = lane;
  // Stretches that fall into a pixel already drawn are skipped, so a frame costs the same for any trace.
  for (let at = firstAfter(stretches, view.begin); at < stretches.length;) {
    const stretch = stretches[at];
    if (stretch.begin > view.begin + view.span) break;
    const left = Math.max(xOf(stretch.begin), gutter);
    const width = Math.max(Math.min(xOf(stretch.end), gutter + plotWidth()) - left, 1);
    pen.fillStyle = colours[stretch.cause];
    pen.fillRect(left, y, width, laneHeight - 4);
    const text = lane.task < 0 ? shortLabel(trace.taskRows[stretch.row]) : trace.causes[stretch.cause];
    drawText(text, left + 4, y, width - 6);
    at = Math.max(at + 1, firstAfter(stretches, timeAt(left + width)));
  }
}

/**
 * @param {number} fromX
 * @param {number} fromY
 * @param {number} x
 * @param {number} y
 */
function drawArrow(fromX, fromY, x, y) {
  const bendY = (fromY + y) / 2 - (fromY === y ? laneHeight : 0);
  const angle = Math.atan2(y - bendY, (x - fromX) / 2);
  pen.beginPath();
  pen.moveTo(fromX, fromY);
  pen.quadraticCurveTo((fromX + x) / 2, bendY, x, y);
  for (const side of [-0.45, 0.45]) {
    pen.moveTo(x, y);
    pen.lineTo(x - 7 * Math.cos(angle + side), y - 7 * Math.sin(angle + side));
  }
  pen.stroke();
}

/** Regions, steals, hand-offs, preemptions and wake-ups. */
function drawMarks() {
  const trackY = new Map(lanes.map((lane, place) => [lane.track, yOf(place)]));
  const taskY = new Map(lanes.map((lane, place) => [lane.task, yOf(place)]));
  /** @type {(begin: number, end: number) => boolean} */
  const visible = (begin, end) => end >= view.begin && begin <= view.begin + view.span;
  pen.fillStyle = pen.strokeStyle = "#1d2430";
  for (const [task, begin, end] of trace.regions) {
    const y = taskY.get(task);
    if (y !== undefined && visible(begin, end)) pen.fillRect(xOf(begin), y + laneHeight - 5, xOf(end) - xOf(begin), 2);
  }
  for (const [track, time] of trace.incidents) {
    const y = trackY.get(track);
    if (y !== undefined && visible(time, time)) pen.fillRect(xOf(time) - 1, y - 3, 2, 6);
  }
  /** @type {number[][]} */
  const arrows = [];
  for (let at = 0; at < trace.wakeUps.length && arrows.length <= mostArrows; at += 4) {
    if (visible(trace.wakeUps[at + 1], trace.wakeUps[at + 3])) arrows.push(trace.wakeUps.slice(at, at + 4));
  }
  for (const [from, sent, to, ran] of arrows.length > mostArrows ? [] : arrows) {
    const [fromY, y] = [trackY.get(from), trackY.get(to)];
    if (fromY !== undefined && y !== undefined && xOf(ran) - xOf(sent) >= 3)
      drawArrow(xOf(sent), fromY + laneHeight / 2, xOf(ran), y + laneHeight / 2);
  }
}

function draw() {
  const height = yOf(lanes.length);
  canvas.style.height = `${height}px`;
  canvas.width = canvas.clientWidth * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "12px system-ui, sans-serif";
  pen.textBaseline = "middle";
  drawAxis(height);
  lanes.forEach((lane, place) => drawLane(lane, yOf(place)));
  pen.beginPath();
  pen.rect(gutter, 0, plotWidth(), height);
  pen.clip();
  drawMarks();
  element("range").textContent =
    [view.begin, view.begin + view.span].map((time) => formatTime(time, view.span / 100)).join(" to ");
}

/**
 * Scales the span by `factor`, and puts `time` at `x`.
 * @param {number} factor
 * @param {number} time
 * @param {number} x
 */
function zoom(factor, time, x) {
  view.span = Math.min(Math.max(view.span * factor, 100), extent);
  view.begin = Math.min(Math.max(time - (x - gutter) / plotWidth() * view.span, 0), extent - view.span);
  draw();
}

/** @param {MouseEvent} pointer */
function describe(pointer) {
  const lane = lanes.find((_, place) => pointer.offsetY >= yOf(place) && pointer.offsetY < yOf(place) + laneHeight);
  if (lane === undefined || pointer.offsetX < gutter) return lane?.title ?? "";
  const [from, to] = [timeAt(pointer.offsetX - 1), timeAt(pointer.offsetX + 1)];
  const lines = trace.incidents.filter(([track, time]) => track === lane.track && time >= from && time <= to)
    .map(([, , what]) => what);
  const stretch = lane.stretches[firstAfter(lane.stretches, from)];
  if (stretch !== undefined && stretch.begin <= to) {
    const span = stretch.end - stretch.begin;
    lines.push(`${trace.taskRows[stretch.row].label} (task ${stretch.task})`,
      `${trace.causes[stretch.cause]}: ${formatTime(span, Math.max(span / 100, 1))}`);
    for (const [task, begin, end, name] of trace.regions) {
      if (task === stretch.task && begin <= to && end >= from) lines.push(`in region ${name}`);
    }
  }
  return [...new Set(lines)].join("\n");
}

let grabbedTime = 0;
canvas.addEventListener("pointerdown", (pointer) => {
  grabbedTime = timeAt(pointer.offsetX);
  canvas.setPointerCapture(pointer.pointerId);
});
canvas.addEventListener("pointermove", (pointer) => {
  if (pointer.buttons !== 0) zoom(1, grabbedTime, pointer.offsetX);
  const tip = element("tip");
  tip.textContent = describe(pointer);
  tip.hidden = tip.textContent === "";
  tip.style.left = `${Math.min(pointer.clientX + 12, innerWidth - 260)}px`;
  tip.style.top = `${pointer.clientY + 14}px`;
});
canvas.addEventListener("pointerleave", () => { element("tip").hidden = true; });
canvas.addEventListener("wheel", (wheel) => {
  if (wheel.offsetX < gutter) return;
  wheel.preventDefault();
  zoom(1.002 ** wheel.deltaY, timeAt(wheel.offsetX), wheel.offsetX);
}, {passive: false});
for (const [id, factor] of Object.entries({"zoom-in": 0.5, "zoom-out": 2, "zoom-all": Infinity}))
  element(id).addEventListener("click", () => zoom(factor, view.begin + view.span / 2, gutter + plotWidth() / 2));
addEventListener("resize", draw);

element("headline").textContent = trace.headline;
for (const warning of trace.warnings) addText(element("warnings"), "p", `Warning: ${warning}.`);
const taskLines = fillTable("tasks", "Task name or spawn site", trace.taskRows);
taskLines.forEach((line, row) => line.addEventListener("click", () => {
  const chosen = !line.classList.contains("chosen");
  for (const each of taskLines) each.classList.toggle("chosen", chosen && each === line);
  chooseLanes(chosen ? row : -1);
  draw();
}));
if (trace.regionRows.length !== 0) fillTable("regions", "Region", trace.regionRows);
chooseLanes(-1);
draw();
