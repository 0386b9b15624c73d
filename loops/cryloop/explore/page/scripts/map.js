// The map. Plotly is given numbers and colours only: it would read a user's text as markup.

import { byId, element } from "../labelling/dom.js";
import { chipOf, colouring, count, rowsByValue, textOf, themed } from "./columns.js";
import { clips } from "./server.js";
import { allRows, list, onChange, playClip, state } from "./state.js";

const MOST_AS_SVG = 3000; // points; more need WebGL
const hasWebGl = () => Boolean(document.createElement("canvas").getContext("webgl"));
const usesWebGl = allRows.length > MOST_AS_SVG && hasWebGl();
// Rows are in random order, so the first in view are a fair sample. Zooming in brings the rest.
const MOST_DRAWN = usesWebGl ? 12_000 : MOST_AS_SVG;
const WHOLE = [-0.05, 1.05]; // the range of both axes
const FEW_LISTED = 200; // these are drawn larger
const DIMMED = 0.24; // the opacity of clips that are not listed
const REDRAW_AFTER_MS = 120; // of rest, after a move or a zoom
const TIP_OFFSET_PX = 14;

const map = byId("map");
let ranges = { x: WHOLE, y: WHOLE };
let tool = "pan";
let redraw = 0;

const within = (value, [low, high]) => low <= value && value <= high;
const isInView = (row) => within(clips.x[row], ranges.x) && within(clips.y[row], ranges.y);

function traces(rows, size, opacity, isOutlined) {
  const { colours, shade } = colouring(state.colour);
  // Clips with no value lie at the bottom, and rare colours on top.
  const order = ([one, many], [other, more]) => (other < 0) - (one < 0) || more.length - many.length;
  return [...Map.groupBy(rows, shade)].sort(order).map(([place, own]) => ({
    type: usesWebGl ? "scattergl" : "scatter",
    mode: "markers",
    x: own.map((row) => clips.x[row]),
    y: own.map((row) => clips.y[row]),
    customdata: own,
    hoverinfo: "none",
    marker: {
      color: colours[place] ?? themed("none"),
      size,
      opacity,
      line: { width: isOutlined ? 1 : 0, color: themed("surface") },
    },
    unselected: { marker: { opacity } },
  }));
}

/** The number of each kind of sound, at the middle of its clips. */
function kindNumbers(rows) {
  if (state.colour !== "kind") return [];
  const median = (own, axis) => Float32Array.from(own, (row) => axis[row]).sort()[own.length >> 1];
  return [...rowsByValue("kind", rows)].map(([kind, own]) => ({
    x: median(own, clips.x),
    y: median(own, clips.y),
    text: `<b>${kind + 1}</b>`,
    showarrow: false,
    width: 16,
    font: { size: 12, color: themed("ink"), family: "system-ui, sans-serif" },
    bgcolor: themed("surface"),
    bordercolor: themed("line"),
    opacity: 0.92,
  }));
}

export async function drawMap() {
  if (!map.offsetWidth) return;
  const inView = allRows.filter(isInView);
  const isListed = new Uint8Array(allRows.length);
  for (const row of state.listed.rows) isListed[row] = 1;
  const isAll = !state.listed.rows.length || state.listed.rows.length === allRows.length;
  const sample = inView.slice(0, MOST_DRAWN);
  const isFew = !isAll && state.listed.rows.length <= FEW_LISTED;
  const lit = isAll ? sample : inView.filter((row) => isListed[row]).slice(0, MOST_DRAWN);
  const dim = isAll ? [] : sample.filter((row) => !isListed[row]);
  const size = Math.min(Math.max(220 / Math.sqrt(sample.length), 3), 10);
  const data = [...traces(dim, size, DIMMED), ...traces(lit, isFew ? 11 : size, isFew ? 1 : 0.85, isFew)];
  const layout = {
    xaxis: { visible: false, range: [...ranges.x] },
    yaxis: { visible: false, range: [...ranges.y] },
    width: map.offsetWidth,
    height: map.offsetHeight,
    margin: { l: 0, r: 0, t: 0, b: 0 },
    paper_bgcolor: "rgba(0,0,0,0)",
    plot_bgcolor: "rgba(0,0,0,0)",
    showlegend: false,
    dragmode: tool,
    hovermode: "closest",
    selections: [],
    annotations: kindNumbers(sample),
  };
  const isFirst = !map.on;
  await Plotly.react(map, data, layout, { displayModeBar: false, scrollZoom: true, doubleClick: false, showTips: false });
  if (isFirst) listen();
  byId("drawn").textContent =
    sample.length < inView.length
      ? `${sample.length.toLocaleString("en")} of ${count(inView.length, "clip")} drawn. Zoom in for the rest; the lasso takes all.`
      : "";
  placeRing();
  map.dataset.drawings = Number(map.dataset.drawings ?? 0) + 1;
}

function listen() {
  map.on("plotly_click", ({ points }) => playClip(points[0].customdata));
  map.on("plotly_hover", ({ points }) => showTip(points[0].customdata));
  map.on("plotly_unhover", () => (byId("tip").hidden = true));
  map.on("plotly_relayouting", () => (byId("ring").hidden = byId("tip").hidden = true));
  map.on("plotly_relayout", (changed) => {
    if (!("xaxis.range[0]" in changed || "yaxis.range[0]" in changed)) return;
    ranges = { x: [...map.layout.xaxis.range], y: [...map.layout.yaxis.range] };
    clearTimeout(redraw);
    redraw = setTimeout(drawMap, REDRAW_AFTER_MS);
  });
  map.on("plotly_selected", (selection) => {
    const outline = selection?.lassoPoints;
    // Plotly is still busy with its own selection, which holds only the drawn clips.
    if (outline) setTimeout(() => list("Inside the lasso", allRows.filter((row) => isInside(row, outline))));
  });
}

/** Whether a ray from a clip crosses the outline an odd number of times. */
function isInside(row, { x: xs, y: ys }) {
  const [x, y] = [clips.x[row], clips.y[row]];
  let isOdd = false;
  for (let to = 0, from = xs.length - 1; to < xs.length; from = to++) {
    if (ys[to] > y === ys[from] > y) continue;
    if (x < xs[to] + ((xs[from] - xs[to]) * (y - ys[to])) / (ys[from] - ys[to])) isOdd = !isOdd;
  }
  return isOdd;
}

/** Puts `node` at a clip's place, and returns that place as shares of the width and the height. */
function placeAt(node, row) {
  const share = (value, [low, high]) => (value - low) / (high - low);
  const [left, top] = [share(clips.x[row], ranges.x), 1 - share(clips.y[row], ranges.y)];
  Object.assign(node.style, { left: `${100 * left}%`, top: `${100 * top}%` });
  node.hidden = false;
  return [left, top];
}

function placeRing() {
  if (state.clip) placeAt(byId("ring"), state.clip.row);
}

function showTip(row) {
  const line = (id) =>
    element("span", { className: "muted clipped" }, `${state.columns[id].title}: ${textOf(id, row)}`);
  const others = new Set([state.colour, "infant"].filter((id) => id !== "label"));
  byId("tip").replaceChildren(chipOf("label", row), ...[...others].map(line));
  const inwards = (share) => (share > 0.5 ? `calc(-100% - ${TIP_OFFSET_PX}px)` : `${TIP_OFFSET_PX}px`);
  byId("tip").style.translate = placeAt(byId("tip"), row).map(inwards).join(" ");
}

const tools = document.querySelectorAll("[data-tool]");
for (const button of tools) {
  button.onclick = () => {
    tool = button.dataset.tool;
    tools.forEach((other) => (other.ariaPressed = other === button));
    Plotly.relayout(map, { dragmode: tool });
  };
}

byId("whole").onclick = map.ondblclick = () => {
  ranges = { x: WHOLE, y: WHOLE };
  drawMap();
};

/** Draws once, after all the changes that one step makes. */
function drawSoon() {
  clearTimeout(redraw);
  redraw = setTimeout(drawMap);
}

onChange(["colour", "listed"], drawSoon);
onChange(["clip"], placeRing);
new ResizeObserver(drawSoon).observe(map);
