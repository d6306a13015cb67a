"use strict";

// Text from the run only ever reaches the page as text nodes, never as markup.
function make(tag, attributes = {}, ...children) {
  const isSvg = ["svg", "line", "path", "text", "title"].includes(tag);
  const node = isSvg ? document.createElementNS("http://www.w3.org/2000/svg", tag)
                     : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

const find = (selector) => document.querySelector(selector);
const toned = (tag, [text, tone]) => make(tag, {class: tone}, text);
const largest = (values) => values.reduce((a, b) => Math.max(a, b), -Infinity);
const smallest = (values) => values.reduce((a, b) => Math.min(a, b), Infinity);

const colours = new Map([["floor", "#8a8f98"]]);
const palette = ["#1f6feb", "#e8710a", "#0f9d8a", "#b0489c", "#b39b00", "#7a5cd6"];
for (const entry of data.cases) {
  for (const {series} of [...entry.points].reverse()) {
    if (!colours.has(series)) colours.set(series, palette[(colours.size - 1) % palette.length]);
  }
}

function numberText(value) {
  const rounded = Number(value.toPrecision(3));
  return rounded !== 0 && rounded < 1e-3 ? rounded.toExponential() : rounded.toLocaleString("en");
}

function bytesText(bytes) {
  const unit = Math.max(0, Math.floor(Math.log10(bytes) / 3 + 1e-9));
  return `${numberText(bytes / 1000 ** unit)} ${["B", "kB", "MB", "GB", "TB", "PB"][unit]}`;
}

function logAxis(values, from, to) {
  const low = Math.log10(smallest(values) / 1.5);
  const high = Math.log10(largest(values) * 1.5);
  const ticks = [];
  for (let power = Math.floor(low); power <= high; ++power) {
    for (const step of high - low < 2.5 ? [1, 2, 5] : [1]) ticks.push(step * 10 ** power);
  }
  return {
    ends: [10 ** low, 10 ** high],
    ticks: ticks.filter((tick) => tick >= 10 ** low && tick <= 10 ** high),
    place: (value) => from + (to - from) * (Math.log10(value) - low) / (high - low),
  };
}

function linearAxis(values, from, to) {
  const high = largest(values) * 1.05;
  const power = 10 ** Math.floor(Math.log10(high / 6));
  const step = [1, 2, 5, 10].find((factor) => high / (factor * power) <= 8) * power;
  return {
    ticks: Array.from({length: Math.floor(high / step) + 1}, (_, i) => i * step),
    place: (value) => from + (to - from) * value / high,
  };
}

function drawPoints(svg, points, x, y, unit) {
  const mark = (point) => `M${x.place(point.x).toFixed(1)} ${y.place(point.y).toFixed(1)}h0`;
  const [floor, ...others] = colours;
  for (const [series, stroke] of [floor, ...others.reverse()]) {  // the kernel on top
    const own = points.filter((point) => point.series === series);
    // Thousands of separate marks would make the page slow, so they lose their tooltips.
    if (own.length > 2000) {
      svg.append(make("path", {d: own.map(mark).join(""), stroke}));
      continue;
    }
    for (const point of own) {
      const tip = make("title", {}, `${point.id}\n${series}: ${numberText(point.y)} ${unit}`);
      svg.append(make("path", {d: mark(point), stroke}, tip));
    }
  }
}

// `limit` gives the height of a dashed line at each x.
function chart(cases, {title, note, unit, xOf, yOf, xText, yAxis = logAxis, limit}) {
  const points = cases
      .flatMap((entry) => entry.points.map(
          (point) => ({id: entry.id, series: point.series, x: xOf(entry), y: yOf(point, entry)})))
      .filter((point) => point.x > 0 && point.y > 0 && point.y < Infinity);
  const figure = make("figure", {}, make("h2", {}, title), make("figcaption", {}, note));
  if (points.length === 0) {
    figure.append(make("p", {class: "faint"}, "Nothing to plot."));
    return figure;
  }
  const [left, right, top, bottom] = [62, 590, 10, 290];
  const x = logAxis(points.map((point) => point.x), left, right);
  const limits = limit ? x.ends.map(limit).filter((value) => value > 0) : [];
  const y = yAxis(points.map((point) => point.y).concat(limits), bottom, top);
  const svg = make("svg", {viewBox: "0 0 610 312", role: "img", "aria-label": title});
  for (const tick of x.ticks) {
    const at = x.place(tick);
    svg.append(make("line", {class: "grid", x1: at, x2: at, y1: top, y2: bottom}),
               make("text", {x: at, y: bottom + 16, "text-anchor": "middle"}, xText(tick)));
  }
  for (const tick of y.ticks) {
    const at = y.place(tick);
    svg.append(make("line", {class: "grid", x1: left, x2: right, y1: at, y2: at}),
               make("text", {x: left - 6, y: at + 4, "text-anchor": "end"}, numberText(tick)));
  }
  if (limits.length > 0) {
    const [y1, y2] = limits.map(y.place);
    svg.append(make("line", {class: "limit", x1: left, x2: right, y1, y2}));
  }
  drawPoints(svg, points, x, y, unit);
  figure.append(svg);
  return figure;
}

function drawCharts(cases) {
  const bySize = {xOf: (entry) => entry.bytes, xText: bytesText};
  const rate = (point, entry) => entry.bytes / point.us / 1e3;
  const peak = largest(cases.map((entry) => rate(entry.points[0], entry)).filter(Number.isFinite));
  find("#charts").replaceChildren(
      chart(cases, {...bySize, title: "Latency", note: "Microseconds, against bytes read and written",
                    unit: "us", yOf: (point) => point.us}),
      chart(cases, {...bySize, title: "Bandwidth", note: "GB/s, against bytes read and written",
                    unit: "GB/s", yOf: rate, yAxis: linearAxis}),
      chart(cases, {title: "Roofline", unit: "GFLOP/s", xText: numberText,
                    note: "GFLOP/s, against FLOPs a byte. Dashed: the fastest copy in these cases",
                    xOf: (entry) => entry.flops / entry.bytes,
                    yOf: (point, entry) => point.series === "floor" ? 0 : entry.flops / point.us / 1e3,
                    limit: (intensity) => intensity * peak}),
      chart(cases, {...bySize, title: "Error margin", unit: "of the bound", limit: () => 1,
                    note: "Worst error over its bound. Above the dashed line is wrong",
                    yOf: (point) => point.ratio}));
}

const view = {cases: [], column: -1, direction: 1, rows: 0};
const alignment = (column) => data.alignment[column] ?? "l";

function tableRow(entry) {
  const cells = entry.cells.map(([text, tone], i) => toned("td", [text, `${tone} ${alignment(i)}`]));
  cells[1].title = entry.reproduce;
  cells[1].append(...entry.remarks.map((remark) => toned("p", remark)));
  if (entry.failed) cells[1].append(toned("p", [entry.reproduce, "faint"]));
  return make("tr", {}, ...cells);
}

function showMoreRows() {
  const shown = view.cases.slice(view.rows, view.rows += 500);
  find("tbody").append(...shown.map(tableRow));
  find("#more").hidden = view.rows >= view.cases.length;
  find("#more").textContent = `Show more (${view.cases.length - view.rows} left)`;
}

function drawTable() {
  const {column, direction} = view;
  const collator = new Intl.Collator("en", {numeric: true});
  const byColumn = (a, b) => a.keys[column] === null
      ? collator.compare(a.cells[column][0], b.cells[column][0]) : a.keys[column] - b.keys[column];
  view.cases.sort((a, b) => column < 0 ? b.failed - a.failed : direction * byColumn(a, b));
  document.querySelectorAll("th").forEach((heading, i) => heading.setAttribute(
      "aria-sort", i !== column ? "none" : direction > 0 ? "ascending" : "descending"));
  view.rows = 0;
  find("tbody").replaceChildren();
  showMoreRows();
}

function applyFilter() {
  const words = find("#filter").value.toLowerCase().split(/\s+/);
  view.cases = data.cases.filter((entry) => words.every((w) => entry.id.toLowerCase().includes(w)));
  drawCharts(view.cases);
  drawTable();
}

const {opbench, device, driver, libraries} = data.environment;
find("#environment").textContent =
    [device, driver && `driver ${driver}`, ...Object.entries(libraries).map((pair) => pair.join(" ")),
     `opbench ${opbench}`].filter(Boolean).join(" · ");
for (const line of data.summary) find("#summary").append(toned("p", line));
for (const [series, colour] of colours) {
  find("#legend").append(make("span", {style: `color: ${colour}`}, " ● "), series, "\u2003");
}
data.columns.forEach((title, column) => {
  const button = make("button", {}, title);
  button.onclick = () => {
    view.direction = view.column === column ? -view.direction : 1;
    view.column = column;
    drawTable();
  };
  find("thead tr").append(make("th", {class: alignment(column)}, button));
});
find("#filter").oninput = applyFilter;
find("#more").onclick = showMoreRows;
applyFilter();
