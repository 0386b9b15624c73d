// Drawing regions. The chosen class is a pen: it stays chosen, and changes no region by itself.

import { byId, element, placeSpan } from "./dom.js";

const LEAST_DRAG_PX = 4; // a shorter drag is a click
const LEAST_REGION_S = 0.01;

export class RegionEditor {
  pen = null; // the name of the class that is drawn next
  selected = null;
  #layer = byId("regions");
  #regions = [];
  #earlier = []; // the regions as they were before each change, latest last
  #duration = 0;
  #classes = [];

  /** `onEdit()` follows every change, and `onPick(region)` a click on a region. */
  constructor({ onEdit, onPick }) {
    Object.assign(this, { onEdit, onPick });
    this.#layer.onpointerdown = (event) => this.#press(event);
  }

  /** Edits the array `regions` in place, on a sound of `duration` seconds. */
  open(regions, duration) {
    this.#regions = regions;
    this.#earlier = [];
    this.#duration = duration;
    this.select(null);
  }

  setClasses(classes) {
    this.#classes = classes;
    if (!classes.some(({ name }) => name === this.pen)) this.pen = classes[0].name;
    this.#draw();
  }

  select(region) {
    this.selected = region;
    this.#draw();
  }

  removeSelected() {
    if (!this.selected) return;
    this.#remember();
    this.#regions.splice(this.#regions.indexOf(this.selected), 1);
    this.select(null);
    this.onEdit();
  }

  clear() {
    if (!this.#regions.length) return;
    this.#remember();
    this.#regions.length = 0;
    this.select(null);
    this.onEdit();
  }

  relabelSelected() {
    if (!this.selected) return;
    this.#remember();
    this.selected.label = this.pen;
    this.#draw();
    this.onEdit();
  }

  /** Takes back the latest change. */
  undo() {
    if (!this.#earlier.length) return;
    this.#regions.splice(0, Infinity, ...this.#earlier.pop());
    this.select(null);
    this.onEdit();
  }

  #remember() {
    this.#earlier.push(structuredClone(this.#regions));
  }

  #press(event) {
    if (event.button !== 0 || !event.isPrimary) return;
    const region = event.target.closest(".region")?.region;
    const edge = event.target.dataset.edge;
    if (edge) {
      this.select(region);
      this.#drag(event, region, edge === "start" ? region.end : region.start);
    } else if (region) {
      this.select(region);
      this.onPick(region);
    } else {
      const time = this.#timeAt(event);
      this.select(null);
      this.#drag(event, { start: time, end: time, label: this.pen }, time);
    }
  }

  /** Stretches `region` from the time `anchor` to the pointer, as far as its neighbours allow. */
  #drag(press, region, anchor) {
    const regions = this.#regions;
    const others = regions.filter((other) => other !== region);
    const earliest = Math.max(0, ...others.map(({ end }) => end).filter((end) => end <= anchor));
    const laterStarts = others.map(({ start }) => start).filter((start) => start >= anchor);
    const latest = Math.min(this.#duration, ...laterStarts);
    let hasMoved = false;
    let hasChanged = false;
    this.#layer.setPointerCapture(press.pointerId);
    this.#layer.onpointermove = (event) => {
      hasMoved ||= Math.abs(event.clientX - press.clientX) >= LEAST_DRAG_PX;
      const time = Math.min(Math.max(this.#timeAt(event), earliest), latest);
      const isStillOpen = regions === this.#regions;
      if (!hasMoved || !isStillOpen || Math.abs(time - anchor) < LEAST_REGION_S) return;
      if (!hasChanged) this.#remember();
      hasChanged = true;
      [region.start, region.end] = [Math.min(anchor, time), Math.max(anchor, time)];
      if (!regions.includes(region)) regions.push(region);
      this.select(region);
      this.onEdit();
    };
    this.#layer.onlostpointercapture = () => (this.#layer.onpointermove = null);
  }

  #timeAt(event) {
    const { left, width } = this.#layer.getBoundingClientRect();
    return ((event.clientX - left) / width) * this.#duration;
  }

  #draw() {
    this.#layer.replaceChildren(...this.#regions.map((region) => this.#box(region)));
    byId("remove").disabled = byId("relabel").disabled = !this.selected;
    byId("undo").disabled = !this.#earlier.length;
  }

  #box(region) {
    const name = element("span", { textContent: region.label });
    const box = element("div", { className: "region", title: region.label, region }, name);
    for (const edge of ["start", "end"]) box.appendChild(element("i")).dataset.edge = edge;
    box.classList.toggle("selected", region === this.selected);
    const option = this.#classes.find((option) => option.name === region.label);
    box.style.setProperty("--colour", option?.colour ?? "");
    placeSpan(box, region, this.#duration);
    return box;
  }
}
