"use strict";
// The page of `plait-trace html`. Names reach the document only as text nodes and canvas text. Times are nanoseconds,
// and those in a view count from its beginning. A text is given as its position in `texts`.

/**
 * @typedef {{label: number, count: number, durations: number[], spent: number[], slowest: number[]}} Row
 * @typedef {{total: number, rows: Row[]}} Table
 * @typedef {object} PackedLane
 * @property {number} title
 * @property {number} track -1 for a task
 * @property {number[]} cells in sevens: begin, length, idle time, number of stretches, cause, name, await
 * @property {number[]} regions in threes: begin, length, name
 * @typedef {object} View
 * @property {number} begin
 * @property {number} length
 * @property {PackedLane[]} lanes processors first
 * @property {number[]} wakeUps in fours: track and time of the waker, and of the woken
 * @property {number[]} incidents in threes: track, time, what
 * @typedef {{label: number, spent: number[], heading: string, findings: string[], wait: string, await: number}} Why
 * @typedef {object} Trace
 * @property {string} headline
 * @property {string[]} warnings
 * @property {string[]} causes
 * @property {string[]} texts
 * @property {Table} tasks
 * @property {Table} regions
 * @property {View} overview
 * @property {(View & Why)[]} views of occurrences
 * @property {number[]} slowest positions in `views`
 * @typedef {{begin: number, end: number, idle: number, count: number, cause: number, name: string, at: string}} Cell
 * @typedef {{title: string, track: number, cells: Cell[], regions: number[][]}} Lane
 */

/** @param {string} id */
const element = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @type {Trace} */
const trace = JSON.parse(element("data").textContent || "");
const colours = ["#3f9b62", "#e5533d", "#4a90d9", "#a273c9", "#b4bcc8", "#2bb3b1", "#f0a030", "#d6569b"];
const [gutter, axisHeight, laneHeight, mostArrows] = [190, 22, 22, 200];
const canvas = /** @type {HTMLCanvasElement} */ (element("timeline"));
const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));

/** The view that the timeline has, and the part of it that is in sight. */
let shown = trace.overview;
const sight = {begin: 0, span: 0};
/** @type {Lane[]} */
let lanes = [];

/** @param {string} text without the folders, if it is a line of the source */
const shorten = (text) => /\.\w+:\d+$/.test(text) ? text.split("/").slice(-2).join("/") : text;
/** @param {number} time */
const milliseconds = (time) => (time / 1e6).toFixed(3);

/**
 * @param {number[]} flat
 * @param {number} size
 */
const inGroups = (flat, size) =>
  Array.from({length: flat.length / size}, (_, at) => flat.slice(at * size, (at + 1) * size));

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

const plotWidth = () => Math.max(canvas.clientWidth - gutter, 1);
/** @param {number} time */
const xOf = (time) => gutter + (time - sight.begin) / sight.span * plotWidth();
/** @param {number} x */
const timeAt = (x) => sight.begin + (x - gutter) / plotWidth() * sight.span;
/** @param {number} place */
const yOf = (place) => axisHeight + place * laneHeight + (lanes[place]?.track >= 0 ? 0 : laneHeight / 2);
/** @type {(begin: number, end: number) => boolean} */
const inSight = (begin, end) => end >= sight.begin && begin <= sight.begin + sight.span;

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
  const least = sight.span / plotWidth() * 110;
  const power = 10 ** Math.floor(Math.log10(least));
  const step = power * ([1, 2, 5].find((factor) => power * factor >= least) ?? 10);
  for (let time = Math.ceil(sight.begin / step) * step; time < sight.begin + sight.span; time += step) {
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
  drawText(shorten(lane.title), 0, y, gutter - 8);
  for (const cell of lane.cells.filter(({begin, end}) => inSight(begin, end))) {
    const left = Math.max(xOf(cell.begin), gutter);
    const width = Math.max(Math.min(xOf(cell.end), gutter + plotWidth()) - left, 1);
    const height = Math.max((laneHeight - 4) * (1 - cell.idle / (cell.end - cell.begin)), 2);
    pen.fillStyle = colours[cell.cause];
    pen.fillRect(left, y + laneHeight - 4 - height, width, height);
    const doing = trace.causes[cell.cause] + (cell.at && ` at ${shorten(cell.at)}`);
    if (cell.count === 1) drawText(lane.track >= 0 ? shorten(cell.name) : doing, left + 4, y, width - 6);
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
  pen.fillStyle = pen.strokeStyle = "#1d2430";
  lanes.forEach((lane, place) => {
    for (const [begin, length] of lane.regions)
      pen.fillRect(xOf(begin), yOf(place) + laneHeight - 5, xOf(begin + length) - xOf(begin), 2);
  });
  for (const [track, time] of inGroups(shown.incidents, 3)) {
    const y = trackY.get(track);
    if (y !== undefined) pen.fillRect(xOf(time) - 1, y - 3, 2, 6);
  }
  const arrows = inGroups(shown.wakeUps, 4).filter(([, sent, , ran]) => inSight(sent, ran));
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
    [sight.begin, sight.begin + sight.span].map((time) => formatTime(time, sight.span / 100)).join(" to ");
}

/**
 * Scales the span by `factor`, and puts `time` at `x`.
 * @param {number} factor
 * @param {number} time
 * @param {number} x
 */
function zoom(factor, time, x) {
  const extent = Math.max(shown.length, 1000);
  sight.span = Math.min(Math.max(sight.span * factor, 100), extent);
  sight.begin = Math.min(Math.max(time - (x - gutter) / plotWidth() * sight.span, 0), extent - sight.span);
  draw();
}

/** @param {MouseEvent} pointer */
function describe(pointer) {
  const lane = lanes.find((_, place) => pointer.offsetY >= yOf(place) && pointer.offsetY < yOf(place) + laneHeight);
  if (lane === undefined || pointer.offsetX < gutter) return lane?.title ?? "";
  const [from, to] = [timeAt(pointer.offsetX - 1), timeAt(pointer.offsetX + 1)];
  const lines = inGroups(shown.incidents, 3)
    .filter(([track, time]) => track === lane.track && time >= from && time <= to).map(([, , what]) => trace.texts[what]);
  const cell = lane.cells.find(({begin, end}) => end > from && begin <= to);
  if (cell !== undefined) {
    const busy = cell.end - cell.begin - cell.idle;
    const doing = `${trace.causes[cell.cause]}: ${formatTime(busy, Math.max(busy / 100, 1))}`;
    lines.push(cell.name, cell.count === 1 ? doing : `${cell.count} stretches, mostly ${doing}`);
    if (cell.at) lines.push(`at ${cell.at}`);
  }
  for (const [begin, length, name] of lane.regions) {
    if (begin <= to && begin + length >= from) lines.push(`in region ${trace.texts[name]}`);
  }
  return [...new Set(lines)].join("\n");
}

/** @param {(View & Why) | null} occurrence null for the whole trace */
function showTimeline(occurrence) {
  shown = occurrence ?? trace.overview;
  lanes = shown.lanes.map(({title, track, cells, regions}) => ({
    title: trace.texts[title], track, regions: inGroups(regions, 3),
    cells: inGroups(cells, 7).map(([begin, length, idle, count, cause, name, at]) =>
      ({begin, end: begin + length, idle, count, cause, name: trace.texts[name], at: trace.texts[at]})),
  }));
  element("heading").textContent = occurrence?.heading ?? "The whole trace: processors, and the longest tasks";
  element("findings").textContent = occurrence?.findings.join("\n") ?? "";
  element("whole-trace").hidden = occurrence === null;
  Object.assign(sight, {begin: 0, span: 1});
  zoom(Infinity, 0, gutter);
}

/**
 * Marks one of the lines that `selector` finds, or none.
 * @param {string} selector
 * @param {Element | null} line
 */
function highlight(selector, line) {
  document.querySelectorAll(selector).forEach((each) => each.classList.toggle("chosen", each === line));
}

/**
 * Adds a line that a click or the Enter key chooses.
 * @param {HTMLTableSectionElement} body
 * @param {number} label
 * @param {(line: HTMLElement) => void} choose
 */
function addLine(body, label, choose) {
  const line = body.insertRow();
  addText(line, "td", shorten(trace.texts[label])).title = trace.texts[label];
  line.tabIndex = 0;
  line.addEventListener("click", () => choose(line));
  line.addEventListener("keydown", ({key}) => key === "Enter" && choose(line));
  return line;
}

/**
 * Empties the table, and returns its new body.
 * @param {string} id
 * @param {string[]} titles
 */
function startTable(id, titles) {
  const table = /** @type {HTMLTableElement} */ (element(id));
  table.textContent = "";
  const head = table.createTHead().insertRow();
  for (const title of titles) addText(head, "th", title).style.borderColor = colours[trace.causes.indexOf(title)] ?? "";
  return table.createTBody();
}

/** @param {Row | null} row whose occurrences to list; null for all requests */
function listSlowest(row) {
  const views = (row?.slowest ?? trace.slowest).map((position) => trace.views[position]);
  const absent = row && views.length === 0 ? ": not in this page, but plait-trace slowest --name has them" : "";
  element("listed").textContent = row ? `Slowest of ${shorten(trace.texts[row.label])}${absent}` : "Slowest";
  element("all-names").hidden = row === null;
  const body = startTable("slowest", ["name", "took", "from", "where the time went", "longest wait"]);
  for (const view of views) {
    const line = addLine(body, view.label, (chosen) => {
      highlight("#slowest tr", chosen);
      showTimeline(view);
      element("chosen").scrollIntoView({block: "nearest"});
    });
    addText(line, "td", milliseconds(view.length));
    addText(line, "td", milliseconds(view.begin));
    const shares = addText(addText(line, "td", ""), "div", "");
    shares.className = "shares";
    shares.style.width = `${Math.max(100 * view.length / Math.max(views[0].length, 1), 3)}%`;
    const total = view.spent.reduce((sum, time) => sum + time, 1e-9);
    view.spent.forEach((time, cause) => {
      const share = addText(shares, "span", "");
      share.title = `${trace.causes[cause]} ${time.toFixed(3)}`;
      Object.assign(share.style, {width: `${100 * time / total}%`, background: colours[cause]});
    });
    addText(line, "td", view.wait + (trace.texts[view.await] && ` at ${shorten(trace.texts[view.await])}`));
  }
  return body;
}

/**
 * @param {string} id
 * @param {string} title
 * @param {Table} table
 */
function fillTable(id, title, {total, rows}) {
  const first = rows.length < total ? `${title} (the longest ${rows.length} of ${total})` : title;
  const body = startTable(id, [first, "count", "median", "p99", "max", ...trace.causes]);
  for (const row of rows) {
    const line = addLine(body, row.label, (chosen) => {
      highlight("#tasks tr, #regions tr", chosen);
      listSlowest(row).rows[0]?.click();
      scrollTo(0, 0);
    });
    addText(line, "td", String(row.count));
    for (const time of row.durations) addText(line, "td", milliseconds(time));
    const most = Math.max(...row.spent);
    row.spent.forEach((time, cause) => {
      const cell = addText(line, "td", time.toFixed(time < 1e4 ? 3 : 0));
      cell.className = time > 0 && time === most ? "most" : time < most / 100 ? "faint" : "";
      if (cell.className === "most") cell.style.background = `${colours[cause]}44`;
    });
  }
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
  element(id).addEventListener("click", () => zoom(factor, sight.begin + sight.span / 2, gutter + plotWidth() / 2));
addEventListener("resize", draw);
element("all-names").addEventListener("click", () => {
  highlight("#tasks tr, #regions tr", null);
  listSlowest(null);
});
element("whole-trace").addEventListener("click", () => {
  highlight("#slowest tr", null);
  showTimeline(null);
});

element("headline").textContent = trace.headline;
for (const warning of trace.warnings) addText(element("warnings"), "p", `Warning: ${warning}.`);
trace.causes.forEach((name, cause) => { addText(element("legend"), "span", name).style.borderColor = colours[cause]; });
fillTable("tasks", "name or spawn site", trace.tasks);
if (trace.regions.total !== 0) fillTable("regions", "region", trace.regions);
const worst = listSlowest(null).rows[0];
highlight("#slowest tr", worst ?? null);
showTimeline(worst ? trace.views[trace.slowest[0]] : null);
