// The cast editor. It only writes text into the node and runs it: what it shows is always what the node made.
import { button, element, Panel, run } from "../panel.js";
import { Reel } from "./reel.js";
import { Script } from "./script.js";
import { Stage } from "./stage.js";
import { Timeline } from "./timeline.js";

// Tools wait for a click in the picture: their label, and what they ask for.
const TOOLS = {
  swap: ["Swap…", (id, frame) => `Click the person who should be ${id} from frame ${frame} on.`],
  merge: [
    "Merge…",
    (id, frame) => `Click the person, or their number below, whom ${id} really is from frame ${frame} on.`,
  ],
  mark: ["+ Mark", (id) => `Click on person ${id}, or drag a box round them. Then press Apply.`],
  unmark: ["− Unmark", (id) => `Click what is not part of person ${id}. Then press Apply.`],
};

export class CastEditor {
  frame = 0;
  selected = null;
  tool = null;

  constructor(node) {
    this.node = node;
    this.script = new Script(node, () => this.draw());
    this.stage = new Stage((place, id) => this.point(place, id));
    this.timeline = new Timeline(
      (id) => this.pick(id),
      (frame) => this.seek(frame),
    );
    this.build();
    this.view = element("div", { className: "structvid-editor" });
    new Panel(node, "structvid_editor", this.view, 520);
    this.close();
  }

  build() {
    const act = (label, title, edit) => button(label, title, () => this.edit(edit()));
    this.slider = element("input", {
      type: "range",
      min: 0,
      ariaLabel: "Frame number",
      oninput: () => this.seek(+this.slider.value),
    });
    this.counter = element("span", { className: "structvid-counter" });
    this.hint = element("span", { className: "structvid-hint", role: "status" });
    this.player = button("Play", "Play or pause.", () => this.play());
    this.doubts = button("Next doubt", "Go to where the tracker was next unsure.", () => this.nextDoubt());
    this.tools = Object.entries(TOOLS).map(([tool, [label]]) => [tool, button(label, "", () => this.take(tool))]);
    this.drops = [
      act("Drop", "Leave this person out of the whole clip.", () => `drop ${this.selected}`),
      act(
        "Drop from here",
        "Leave this person out from this frame on.",
        () => `drop ${this.selected} from ${this.frame}`,
      ),
    ];
    this.adder = button("Add person", "Someone, or a prop, that the tracker missed.", () => this.add());
    this.undoer = button("Undo", "Take back the last edit or click.", () => this.script.undo() && run(this.node));
    this.applier = button("Apply", "Run the nodes up to this one.", () => run(this.node));
    const steps = [
      button("‹", "One frame back.", () => this.seek(this.frame - 1)),
      button("›", "One frame on.", () => this.seek(this.frame + 1)),
    ];
    const row = (...children) => element("div", { className: "structvid-row" }, ...children);
    this.parts = [
      this.stage.canvas,
      row(this.player, ...steps, this.slider, this.counter, this.doubts),
      this.timeline.view,
      row(...this.tools.map(([, made]) => made), ...this.drops, this.adder),
      row(this.hint, this.undoer, this.applier),
    ];
  }

  close() {
    this.reel = this.folder = null;
    this.view.replaceChildren(button("Show the cast", "Runs the nodes up to this one.", () => run(this.node)));
  }

  async show(output) {
    const [result] = output.reel ?? [];
    if (!result || result.folder === this.folder) return;
    this.folder = result.folder;
    // ComfyUI empties its temp folder when it starts, while the browser may still hold the old output.
    const reel = await Reel.open(result.folder).catch(() => null);
    if (this.folder !== result.folder) return;
    if (!reel) return this.close();
    if (!this.reel) this.view.replaceChildren(...this.parts);
    Object.assign(this, { reel, tool: null, ids: reel.ids });
    this.script.applied = result;
    if (!this.ids.includes(this.selected)) this.selected = null;
    this.slider.max = reel.frames - 1;
    this.timeline.build(reel, this.ids);
    this.doubtful = this.ids
      .flatMap((id) => reel.spans(id, "doubts").map(([first]) => [first, id]))
      .sort(([a], [b]) => a - b);
    this.seek(this.frame);
  }

  seek(frame) {
    this.frame = Math.min(this.reel.frames - 1, Math.max(0, frame));
    return this.draw();
  }

  async play() {
    const playing = (this.playing = this.playing ? null : {});
    this.draw();
    while (playing && this.playing === playing && this.reel && this.view.isConnected) {
      const pause = new Promise((resolve) => setTimeout(resolve, 1000 / this.reel.fps));
      await Promise.all([this.seek((this.frame + 1) % this.reel.frames), pause]);
    }
  }

  nextDoubt() {
    const [frame, id] = this.doubtful.find(([first]) => first > this.frame) ?? this.doubtful[0];
    Object.assign(this, { selected: id, tool: null });
    this.seek(frame);
  }

  take(tool) {
    Object.assign(this, { tool: this.tool === tool ? null : tool, playing: null });
    this.draw();
  }

  add() {
    const used = [...this.reel.tracks.map(({ id }) => id), ...this.script.marks.map(({ track }) => track)];
    Object.assign(this, { selected: Math.max(0, ...used) + 1, tool: null });
    this.take("mark");
  }

  point(place, id) {
    if (this.tool !== "mark" && this.tool !== "unmark") return this.pick(id);
    const track = this.reel.trackOf(this.selected, this.frame);
    if (track) return this.script.click(this.frame, track, place, this.tool === "mark");
    this.hint.textContent = `An edit removes person ${this.selected} from this frame. Undo it, or use Add person.`;
  }

  pick(id) {
    if (this.tool === "swap" || this.tool === "merge") {
      const who = `${this.selected} ${this.tool === "merge" ? "into " : ""}${id}`;
      if (id && id !== this.selected) this.edit(`${this.tool} ${who} from ${this.frame}`);
      return;
    }
    this.selected = id ?? null;
    this.draw();
  }

  edit(line) {
    this.tool = null;
    this.script.edit(line);
    run(this.node);
  }

  async draw() {
    const { reel, frame, selected, tool, script } = this;
    if (!reel) return;
    this.drawControls();
    this.timeline.update(frame, selected);
    const picture = await reel.frame(frame).catch(() => null);
    if (reel !== this.reel || frame !== this.frame) return;
    if (!picture) return this.close();
    const marks = script.marks
      .filter((mark) => mark.frame === frame)
      .map((mark) => ({ ...mark, id: reel.idOf(mark.track, frame) || mark.track }));
    this.stage.draw({ reel, ...picture, selected: this.selected, marks, boxes: this.tool === "mark" });
    this.stage.canvas.style.cursor = tool ? "crosshair" : "pointer";
  }

  drawControls() {
    const { reel, frame, selected, script } = this;
    const tracked = this.ids.includes(selected);
    this.slider.value = frame;
    this.counter.textContent = `${frame} / ${reel.frames - 1}`;
    this.player.textContent = this.playing ? "Pause" : "Play";
    this.doubts.disabled = !this.doubtful.length;
    for (const [tool, made] of this.tools) {
      const possible = tool.endsWith("mark") ? selected && reel.pictures : tracked && this.ids.length > 1;
      Object.assign(made, {
        disabled: !possible,
        ariaPressed: tool === this.tool,
        title: TOOLS[tool][1](selected ?? "N", frame),
      });
    }
    for (const made of this.drops) made.disabled = !tracked;
    this.adder.disabled = !reel.pictures;
    this.undoer.disabled = !(script.edits.text + script.clicks.text).trim();
    this.applier.disabled = !script.waiting;
    this.applier.classList.toggle("structvid-due", script.waiting);
    this.hint.textContent = this.advice();
  }

  advice() {
    const { reel, frame, selected } = this;
    if (this.tool) return TOOLS[this.tool][1](selected, frame);
    if (this.script.waiting) return "The picture does not show your latest changes yet.";
    const doubted = [selected, ...this.ids].find((id) => reel.doubt(id, frame));
    if (doubted) return `Person ${doubted} is doubtful here: ${reel.doubt(doubted, frame)}.`;
    if (selected) return `Person ${selected} is selected. Go to the first wrong frame, and choose a tool.`;
    return reel.pictures
      ? "Click a person to correct them."
      : "Click a person to correct them. Connect the clip to see it here.";
  }
}
