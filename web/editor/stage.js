// The picture: one frame with coloured, numbered masks. It reports clicks and dragged boxes as fractions of the frame.
import { css, element } from "../panel.js";

const LONG_SIDE = 960; // canvas pixels: twice the preview's, for the sake of the numbers
const TALLEST = 420; // on the page
const NUMBER = 18; // the radius of the disc above a head, in canvas pixels
const MARK = 12;
const DRAG = 5; // pixels on the screen: a press that moves less is a click
const THINNEST = 0.003; // of the frame: a box needs sides that differ in three decimals

export class Stage {
  takesBoxes = false;

  constructor(pointed) {
    this.canvas = element("canvas", { className: "structvid-stage", ariaLabel: "Frame" });
    this.canvas.onpointerdown = (event) => {
      if (event.button) return;
      this.pressed = event;
      this.canvas.setPointerCapture(event.pointerId);
    };
    this.canvas.onpointermove = (event) => {
      const box = this.pressed && this.boxTo(event);
      if (box) this.draw(this.scene, box);
    };
    this.canvas.onpointerup = (event) => {
      if (!this.pressed || !this.scene) return;
      const start = this.place(this.pressed);
      const box = this.boxTo(event);
      this.pressed = null;
      pointed(box ?? start, { mask: this.maskAt(start), number: this.numberAt(start) });
    };
  }

  place({ clientX, clientY }) {
    const { left, top, width, height } = this.canvas.getBoundingClientRect();
    return [(clientX - left) / width, (clientY - top) / height].map((value) => Math.min(1, Math.max(0, value)));
  }

  /** Left, top, right and bottom of what has been dragged since the press, or null if that is a click. */
  boxTo(event) {
    const moved = Math.hypot(event.clientX - this.pressed.clientX, event.clientY - this.pressed.clientY);
    if (!this.takesBoxes || !this.scene || moved < DRAG) return null;
    const start = this.place(this.pressed);
    const end = this.place(event);
    const near = start.map((value, axis) => Math.min(value, end[axis], 1 - THINNEST));
    const far = start.map((value, axis) => Math.max(value, end[axis], near[axis] + THINNEST));
    return [...near, ...far];
  }

  maskAt([x, y]) {
    const { pages, people } = this.scene;
    const row = Math.floor(y * pages.height);
    const column = x * pages.width;
    const covers = (runs) =>
      triples(runs).some(([top, left, length]) => top === row && left <= column && column < left + length);
    return people.findLast(({ runs }) => covers(runs))?.id;
  }

  numberAt([x, y]) {
    const { width, height } = this.canvas;
    return this.numbers.findLast((number) => Math.hypot(number.x - x * width, number.y - y * height) <= NUMBER + 2)?.id;
  }

  draw(scene, dragged) {
    this.scene = scene;
    const { pages, strip, top, people, selected, marks } = scene;
    const zoom = LONG_SIDE / Math.max(pages.width, pages.height);
    const width = Math.round(pages.width * zoom);
    const height = Math.round(pages.height * zoom);
    Object.assign(this.canvas, { width, height });
    this.canvas.style.maxWidth = height > width ? `${(TALLEST * width) / height}px` : "";
    const pen = this.canvas.getContext("2d");
    if (strip) pen.drawImage(strip, 0, top, pages.width, pages.height, 0, 0, width, height);
    for (const { id, runs } of people) {
      pen.beginPath();
      for (const [row, left, length] of triples(runs)) pen.rect(left * zoom, row * zoom, length * zoom, zoom);
      pen.fillStyle = css(pages.colour(id), id === selected ? 0.65 : 0.42);
      pen.fill();
    }
    const margin = NUMBER + 2;
    this.numbers = people.map(({ id, runs: [row, left, length] }) => ({
      id,
      x: Math.min(width - margin, Math.max(margin, (left + length / 2) * zoom)),
      y: Math.max(margin, row * zoom - margin),
    }));
    for (const { id, x, y } of this.numbers) disc(pen, x, y, NUMBER, css(pages.colour(id)), id, id === selected);
    for (const { id, place, positive } of dragged ? [...marks, { id: selected, place: dragged }] : marks) {
      const [x, y, right, bottom] = place.map((value, axis) => value * (axis % 2 ? height : width));
      const ink = css(pages.colour(id));
      if (right === undefined) disc(pen, x, y, MARK, ink, positive ? "+" : "−", true);
      else Object.assign(pen, { strokeStyle: ink, lineWidth: 4 }).strokeRect(x, y, right - x, bottom - y);
    }
  }
}

/** A mask's runs of pixels, each as [row, first column, length]. */
function triples(runs) {
  return Array.from({ length: runs.length / 3 }, (_, run) => runs.slice(3 * run, 3 * run + 3));
}

function disc(pen, x, y, radius, fill, label, lit) {
  pen.beginPath();
  pen.arc(x, y, radius, 0, 2 * Math.PI);
  Object.assign(pen, { fillStyle: fill, strokeStyle: lit ? "white" : "black", lineWidth: lit ? 4 : 2 });
  pen.fill();
  pen.stroke();
  Object.assign(pen, { fillStyle: "black", font: "bold 24px sans-serif", textAlign: "center", textBaseline: "middle" });
  pen.fillText(label, x, y + 2);
}
