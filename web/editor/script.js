// The text of Edit Cast's `edits` and `clicks`, which is the editor's only lasting state.
import { Field } from "../panel.js";

export class Script {
  constructor(node, changed) {
    this.edits = new Field(node, "edits", changed);
    this.clicks = new Field(node, "clicks", changed);
    this.applied = { edits: "", clicks: "" }; // as of the last run
    this.written = []; // the fields that lines were added to, in order
  }

  get waiting() {
    return this.edits.text !== this.applied.edits || this.clicks.text !== this.applied.clicks;
  }

  /** Every click, as { frame, track, place, positive }. The node reports the lines that cannot be read. */
  get marks() {
    return this.clicks.text.split(/[\n;]/).flatMap((line) => {
      const [frame, track, ...place] = (line.match(/[\d.]+/g) ?? []).map(Number);
      return track > 0 && [2, 4].includes(place.length) ? [{ frame, track, place, positive: !/no/i.test(line) }] : [];
    });
  }

  edit(line) {
    this.append(this.edits, line, "\n");
  }

  /** A blank line starts a new round, so that the clicks already followed are not followed again. */
  click(frame, track, place, positive) {
    const line = [frame, track, ...place.map((value) => value.toFixed(3)), ...(positive ? [] : ["no"])].join(" ");
    this.append(this.clicks, line, this.clicks.text === this.applied.clicks ? "\n\n" : "\n");
  }

  append(field, line, gap) {
    this.written.push(field);
    field.text = field.text.trim() ? field.text.trimEnd() + gap + line : line;
  }

  /** Takes back the latest line, and says whether it was an edit. */
  undo() {
    const field = this.written.pop() ?? (this.edits.text.trim() ? this.edits : this.clicks);
    field.text = field.text.trimEnd().replace(/\s*[^\n]*$/, "");
    return field === this.edits;
  }
}
