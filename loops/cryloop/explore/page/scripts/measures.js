// Acoustic measures of some groups of clips, side by side. A dot is a clip, and plays when chosen.

import { byId, element } from "../labelling/dom.js";
import { chip, figure, themed } from "./columns.js";
import { clips } from "./server.js";
import { list, onChange, playClip } from "./state.js";

const ROW_PX = 28; // of one group, as in page.css
const AXIS_PX = 22;

const area = byId("measures-area");
let shown = [];

function median(values) {
  const sorted = Float64Array.from(values).sort();
  return (sorted[(sorted.length - 1) >> 1] + sorted[sorted.length >> 1]) / 2;
}

/** The rows of a sample that have a measure, each with its value. */
const measured = ({ rows, measures }, id) =>
  rows.map((row, at) => ({ row, value: measures[at][id] })).filter(({ value }) => value !== null);

function plot(node, groups) {
  const data = groups.map(({ colour, points }, at) => ({
    type: "box",
    orientation: "h",
    y0: at,
    x: points.map(({ value }) => value),
    customdata: points.map(({ row }) => row),
    boxpoints: "all",
    pointpos: 0,
    jitter: 0.9,
    width: 0.72,
    whiskerwidth: 0,
    hoveron: "points",
    hoverinfo: "none",
    fillcolor: `${colour}22`,
    line: { color: colour, width: 1.4 },
    marker: { color: colour, size: 4, opacity: 0.6 },
  }));
  const layout = {
    width: node.offsetWidth,
    height: groups.length * ROW_PX + AXIS_PX,
    margin: { l: 6, r: 6, t: 0, b: AXIS_PX },
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    font: { size: 10, color: themed("muted"), family: "system-ui, sans-serif" },
    xaxis: { gridcolor: themed("soft"), zeroline: false, fixedrange: true, nticks: 5 },
    yaxis: { visible: false, range: [groups.length - 0.5, -0.5], fixedrange: true },
    showlegend: false,
    hovermode: "closest",
  };
  Plotly.newPlot(node, data, layout, { displayModeBar: false });
  node.on("plotly_click", ({ points }) => playClip(points[0].customdata));
}

function card({ id, title, unit, meaning }) {
  const groups = shown.map((sample) => ({
    name: sample.name,
    colour: sample.colour,
    points: measured(sample, id),
  }));
  const listAll = () => {
    const points = groups.flatMap((group) => group.points).sort((a, b) => b.value - a.value);
    const notes = points.map(({ value }) => `${figure(value)} ${unit}`);
    list(`${title}, highest first`, points.map(({ row }) => row), notes);
  };
  const side = (content) => element("div", { className: "side" }, ...groups.map(content));
  const names = side(({ name, colour }) => chip(name, colour));
  const medians = side(({ points }) =>
    element("span", {}, points.length ? figure(median(points.map(({ value }) => value))) : "none"),
  );
  const boxes = element("div");
  const heading = element("button", { title: `${meaning} Choose it to list the clips by it.`, onclick: listAll }, title);
  const node = element(
    "section",
    { className: "measure" },
    element("h3", {}, heading, element("small", {}, unit), element("small", {}, "median")),
    element("div", { className: "boxes" }, names, boxes, medians),
  );
  return { node, draw: () => plot(boxes, groups) };
}

function draw() {
  if (!area.offsetWidth) return;
  area.querySelectorAll(".js-plotly-plot").forEach((old) => Plotly.purge(old));
  const cards = shown.length ? clips.measures.filter(({ unit }) => unit).map(card) : [];
  area.replaceChildren(...cards.map(({ node }) => node));
  cards.forEach((one) => one.draw());
}

/** Shows samples, each of which has a `name`, a `colour`, `rows` and their `measures`. */
export function showMeasures(samples) {
  shown = samples;
  draw();
}

onChange(["colour"], draw);
addEventListener("resize", draw);
