// The picture: one frame with coloured, numbered masks. It reports clicks and dragged boxes as fractions of the frame.
import { css, element } from "../panel.js";

const SHARPNESS = 2; // canvas pixels for each pixel of the preview, for the sake of the numbers
const DRAG = 0.03; // of the frame: a shorter drag is a click
const TALLEST = 420;

export class Stage {
  constructor(pointed) {
    this.canvas = element("canvas", { className: "structvid-stage", ariaLabel: "Frame" });
    this.canvas.onpointerdown = (event) => {
      if (event.button) return;
      this.start = this.place(event);
      this.canvas.setPointerCapture(event.pointerId);
    };
    this.canvas.onpointermove = (event) =>
      this.start && this.scene?.boxes && this.draw(this.scene, [...this.start, ...this.place(event)]);
    this.canvas.onpointerup = (event) => {
      const [start, end] = [this.start, this.place(event)];
      this.start = null;
      if (!start || !this.scene) return;
      const box = this.scene.boxes && end.every((value, axis) => Math.abs(value - start[axis]) > DRAG);
      pointed(box ? [...start, ...end] : start, this.personAt(start));
    };
  }

  place({ clientX, clientY }) {
    const { left, top, width, height } = this.canvas.getBoundingClientRect();
    return [(clientX - left) / width, (clientY - top) / height].map((value) => Math.min(1, Math.max(0, value)));
  }

  personAt([x, y]) {
    const { reel, people } = this.scene;
    const [row, column] = [Math.floor(y * reel.height), x * reel.width];
    const covers = (runs) =>
      runs.some(
        (run, at) => at % 3 === 0 && run === row && runs[at + 1] <= column && column < runs[at + 1] + runs[at + 2],
      );
    return people.findLast(({ runs }) => covers(runs))?.id;
  }

  draw(scene, dragged) {
    const { reel, strip, top, people, selected, marks } = (this.scene = scene);
    const zoom = (SHARPNESS * 480) / Math.max(reel.width, reel.height);
    const [width, height] = [Math.round(reel.width * zoom), Math.round(reel.height * zoom)];
    Object.assign(this.canvas, { width, height });
    this.canvas.style.maxWidth = reel.height > reel.width ? `${(TALLEST * reel.width) / reel.height}px` : "";
    const pen = this.canvas.getContext("2d");
    if (strip) pen.drawImage(strip, 0, top, reel.width, reel.height, 0, 0, width, height);
    for (const { id, runs } of people) {
      pen.beginPath();
      for (let at = 0; at < runs.length; at += 3)
        pen.rect(runs[at + 1] * zoom, runs[at] * zoom, runs[at + 2] * zoom, zoom);
      pen.fillStyle = css(reel.colour(id), id === selected ? 0.65 : 0.42);
      pen.fill();
    }
    for (const { id, runs } of people) {
      const x = Math.min(width - 20, Math.max(20, (runs[1] + runs[2] / 2) * zoom));
      disc(pen, x, Math.max(20, runs[0] * zoom - 20), 18, css(reel.colour(id)), id, id === selected);
    }
    for (const { id, place, positive } of dragged ? [...marks, { id: selected, place: dragged }] : marks) {
      const [x, y, right, bottom] = place.map((value, axis) => value * (axis % 2 ? height : width));
      if (right === undefined) disc(pen, x, y, 12, css(reel.colour(id)), positive ? "+" : "−", true);
      else
        Object.assign(pen, { strokeStyle: css(reel.colour(id)), lineWidth: 4 }).strokeRect(x, y, right - x, bottom - y);
    }
  }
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
