// The cast editor. It only writes text into the node and runs it: what it shows is always what the node made.
import { button, element, Panel, run } from "../panel.js";
import { Corrections } from "./corrections.js";
import { Pages } from "./pages.js";
import { Stage } from "./stage.js";
import { Timeline } from "./timeline.js";

// Tools wait for a click in the picture.
const TOOLS = {
  swap: { label: "Swap…", asks: (id, when) => `Click the person who should be ${id}${when}.` },
  merge: { label: "Merge…", asks: (id, when) => `Click the person, or their number, whom ${id} really is${when}.` },
  mark: { label: "+ Mark", asks: (id) => `Click on number ${id}, or drag a box round all of them. Then press Apply.` },
  unmark: { label: "− Unmark", asks: (id) => `Click what is not part of number ${id}. Then press Apply.` },
};

const row = (...children) => element("div", { className: "structvid-row" }, ...children);

export class CastEditor {
  frame = 0;
  selected = null;
  tool = null;
  addingProp = false;
  notice = ""; // about the last thing done; it stands in for the advice until the next

  constructor(node) {
    this.node = node;
    this.script = new Corrections(node, () => this.draw());
    this.stage = new Stage((place, under) => this.point(place, under));
    this.timeline = new Timeline(
      (id) => this.pick(id),
      (frame) => this.seek(frame),
    );
    this.transport = this.buildTransport();
    this.choice = this.script.choice("corrections");
    this.toolbars = this.buildToolbars();
    this.view = element("div", { className: "structvid-editor" });
    new Panel(node, "structvid_editor", this.view, 520);
    this.close();
  }

  buildTransport() {
    const oninput = () => this.seek(+this.slider.value);
    this.slider = element("input", { type: "range", min: 0, ariaLabel: "Frame number", oninput });
    this.counter = element("span", { className: "structvid-counter" });
    this.player = button("Play", "Play or pause.", () => this.play());
    this.doubts = button("Next doubt", "Go to where the tracker was next unsure.", () => this.nextDoubt());
    const back = button("‹", "One frame back.", () => this.seek(this.frame - 1));
    const on = button("›", "One frame on.", () => this.seek(this.frame + 1));
    return row(this.player, back, on, this.slider, this.counter, this.doubts);
  }

  buildToolbars() {
    this.tools = Object.entries(TOOLS).map(([tool, { label }]) => [tool, button(label, "", () => this.take(tool))]);
    this.dropper = button("Drop", "Leave this person out altogether.", () => this.drop(""));
    this.lateDropper = button("Drop from here", "Leave this person out from this frame on.", () =>
      this.drop(` from ${this.frame}`),
    );
    this.adders = [
      button("Add person", "Someone whom the tracker missed.", () => this.add(false)),
      button("Add prop", "A thing, such as a ball. It has a matte, but no pose and no role.", () => this.add(true)),
    ];
    this.kind = button("", "A prop has a matte, but no pose and no role.", (event) => this.changeKind(event));
    const onchange = () => this.rename();
    this.propName = element("input", { type: "text", maxLength: 40, ariaLabel: "Name of the prop", onchange });
    this.hint = element("span", { className: "structvid-hint", role: "status" });
    this.undoer = button("Undo", "", () => this.undo());
    this.applier = button("Apply", "Run the nodes up to this one.", () => run(this.node));
    return [
      row(...this.tools.map(([, made]) => made), this.dropper, this.lateDropper),
      row(...this.adders, this.kind, this.propName),
      row(this.hint, this.undoer, this.applier),
    ];
  }

  close() {
    this.pages = this.folder = this.playing = null;
    this.view.replaceChildren(button("Show the cast", "Runs the nodes up to this one.", () => run(this.node)));
  }

  async show(output) {
    const [result] = output.editor ?? [];
    if (!result || result.folder === this.folder) return;
    this.folder = result.folder;
    // The browser may hold an output from before ComfyUI was restarted.
    const pages = await Pages.open(result.folder).catch(() => null);
    if (this.folder !== result.folder) return;
    if (!pages) return this.close();
    if (pages.lineup !== this.pages?.lineup) Object.assign(this, { selected: null, notice: "" });
    Object.assign(this, { pages, tool: null, ids: pages.ids });
    if (!this.ids.includes(this.selected)) this.selected = null;
    this.doubtful = this.ids
      .flatMap((id) => pages.spans(id, "doubts").map(([first]) => [first, id]))
      .sort(([a], [b]) => a - b);
    this.slider.max = pages.frames - 1;
    this.timeline.build(pages, this.ids);
    const controls = result.stop === "changed" ? [this.choice] : this.toolbars;
    this.view.replaceChildren(this.stage.canvas, this.transport, this.timeline.view, ...controls);
    this.script.show(result, { cast: pages.lineup });
    this.frame = Math.min(this.frame, pages.frames - 1);
    this.draw();
  }

  /** Changes the editor's state at the artist's request. */
  set(changes) {
    Object.assign(this, { notice: "" }, changes);
    return this.draw();
  }

  seek(frame) {
    return this.set({ frame: Math.min(this.pages.frames - 1, Math.max(0, frame)) });
  }

  async play() {
    const playing = this.playing ? null : {};
    this.set({ playing });
    while (playing && this.playing === playing && this.view.isConnected) {
      const pause = new Promise((resolve) => setTimeout(resolve, 1000 / this.pages.fps));
      await Promise.all([this.seek((this.frame + 1) % this.pages.frames), pause]);
    }
  }

  nextDoubt() {
    const [frame, selected] = this.doubtful.find(([first]) => first > this.frame) ?? this.doubtful[0];
    this.set({ frame, selected, tool: null });
  }

  take(tool) {
    this.set({ tool: this.tool === tool ? null : tool, playing: null });
  }

  add(addingProp) {
    const used = [...this.pages.tracks.map(({ id }) => id), ...this.script.marks.map(({ track }) => track)];
    this.set({ selected: Math.max(0, ...used) + 1, addingProp, tool: "mark", playing: null });
  }

  /** `under` has the ids of the mask and of the number that lie under the pointer. */
  point(place, under) {
    const marking = this.tool === "mark" || this.tool === "unmark";
    const onlyOnNumber = place.length === 2 && under.number && !under.mask;
    if (!marking || onlyOnNumber) return this.pick(under.number ?? under.mask);
    const track = this.pages.trackOf(this.selected, this.frame);
    if (!track) {
      return this.set({ notice: `An edit removes ${this.selected} from this frame. Undo it, or use Add person.` });
    }
    const isNew = !this.pages.hasTrack(track);
    const kind = isNew && this.addingProp ? "prop" : "";
    this.notice = "";
    if (isNew) this.script.admit(track);
    this.script.click(this.frame, track, place, this.tool === "mark" ? kind : "no");
  }

  pick(id) {
    if (this.tool !== "swap" && this.tool !== "merge") return this.set({ selected: id ?? null });
    const who = this.tool === "merge" ? `${this.selected} into ${id}` : `${this.selected} ${id}`;
    if (id && id !== this.selected) this.edit(`${this.tool} ${who} from ${this.frame}`);
  }

  drop(when) {
    const line = `drop ${this.selected}${when}`;
    this.selected = null; // which disables the button, so that a double click drops once
    this.edit(line);
  }

  changeKind({ detail: clicks }) {
    if (clicks < 2) this.edit(`${this.selected in this.pages.props ? "person" : "prop"} ${this.selected}`);
  }

  rename() {
    const name = this.propName.value.replace(/[^\p{L}\p{N}_ -]/gu, " ").replace(/^\P{L}+/u, "");
    if (name) this.edit(`prop ${this.selected} ${name.trim()}`);
  }

  edit(line) {
    this.script.edit(line);
    this.set({ tool: null });
    run(this.node);
  }

  undo() {
    const { line, mark } = this.script.undo();
    this.set({ notice: `Undid ${described(line, mark)}.` });
    if (!mark) return run(this.node);
    const stillClicked = this.script.marks.some(({ track }) => track === mark.track);
    if (!stillClicked && !this.pages.tracked.includes(mark.track)) this.script.dismiss(mark.track);
  }

  async draw() {
    const { pages, frame, script } = this;
    if (!pages) return;
    this.drawControls();
    this.timeline.update(frame, this.selected);
    this.stage.takesBoxes = this.tool === "mark";
    this.stage.canvas.style.cursor = this.tool ? "crosshair" : "pointer";
    const picture = await pages.frame(frame).catch(() => null);
    if (pages !== this.pages || frame !== this.frame) return;
    if (!picture) return this.close();
    const marks = script.marks
      .filter((mark) => mark.frame === frame && script.result.stop !== "changed")
      .map((mark) => ({ ...mark, id: pages.idOf(mark.track, frame) || mark.track }));
    this.stage.draw({ pages, ...picture, selected: this.selected, marks });
  }

  drawControls() {
    const { pages, frame, selected, script } = this;
    const tracked = this.ids.includes(selected);
    const isProp = selected in pages.props;
    this.transport.hidden = this.lateDropper.hidden = pages.frames === 1;
    this.slider.value = frame;
    this.counter.textContent = `${frame} / ${pages.frames - 1}`;
    this.player.textContent = this.playing ? "Pause" : "Play";
    this.doubts.disabled = !this.doubtful.length;
    for (const [tool, made] of this.tools) {
      const possible = tool.endsWith("mark") ? selected && pages.pictures : tracked && this.ids.length > 1;
      Object.assign(made, { disabled: !possible, ariaPressed: tool === this.tool, title: this.request(tool) });
    }
    this.dropper.disabled = this.lateDropper.disabled = this.kind.disabled = !tracked;
    for (const made of this.adders) made.disabled = !pages.pictures;
    this.kind.textContent = isProp ? "Is a person" : "Is a prop";
    this.propName.hidden = !isProp;
    if (document.activeElement !== this.propName) this.propName.value = pages.props[selected] ?? "";
    const [, latest] = script.steps.at(-1) ?? [];
    Object.assign(this.undoer, { disabled: !latest, title: latest ? `Take back “${latest}”.` : "" });
    this.applier.disabled = !script.waiting;
    this.applier.classList.toggle("structvid-due", script.waiting);
    this.hint.textContent = this.notice || this.advice();
  }

  request(tool) {
    return TOOLS[tool].asks(this.selected ?? "N", this.pages.frames > 1 ? ` from frame ${this.frame} on` : "");
  }

  advice() {
    const { pages, frame, selected } = this;
    if (this.tool) return this.request(this.tool);
    if (this.script.result.stop) return "The picture does not show your corrections, since one of them failed.";
    if (this.script.waiting) return "The picture does not show your latest changes yet.";
    const doubted = [selected, ...this.ids].find((id) => pages.doubt(id, frame));
    if (doubted) return `${pages.name(doubted)} is doubtful here: ${pages.doubt(doubted, frame)}.`;
    if (selected && pages.frames === 1) return `${pages.name(selected)} is selected. To redraw them, use + Mark.`;
    if (selected) return `${pages.name(selected)} is selected. Go to the first wrong frame, and choose a tool.`;
    if (!pages.pictures) return "Click a person to correct them. Connect the clip or the photo to see it here.";
    return this.ids.length ? "Click a person to correct them." : "Press Add person, and drag a box round them.";
  }
}

function described(line, mark) {
  if (!mark) return `“${line}”`;
  return `the ${mark.place.length > 2 ? "box" : "click"} on number ${mark.track}, frame ${mark.frame}`;
}
