// The lines of Edit Cast's `edits` and `clicks`, as the editor reads and writes them.
import { Script } from "./script.js";

const KEEP = /\bkeep(?:[ ,]+\d+)+/gi;

/** A click as { frame, track, place, positive }, or null. The node reports the lines that cannot be read. */
function markOf(statement) {
  const [numbers] = statement.split(/[a-z]/i);
  const [frame, track, ...place] = (numbers.match(/[\d.]+/g) ?? []).map(Number);
  const positive = !/^\W*no\b/i.test(statement.slice(numbers.length));
  return track > 0 && [2, 4].includes(place.length) ? { frame, track, place, positive } : null;
}

export class Corrections extends Script {
  constructor(node, changed) {
    super(node, ["clicks", "edits"], changed);
  }

  get marks() {
    return this.texts.clicks.replace(/#.*/g, "").split(/[\n;]/).map(markOf).filter(Boolean);
  }

  edit(line) {
    this.append("edits", line);
  }

  /** A blank line starts a new round, so that the clicks already followed are not followed again. */
  click(frame, track, place, ending) {
    const line = [frame, track, ...place.map((value) => value.toFixed(3)), ending].join(" ").trim();
    this.append("clicks", line, this.texts.clicks === this.result.used?.clicks ? "\n\n" : "\n");
  }

  /** Names a newcomer in every `keep` line, which would otherwise drop them at once. */
  admit(id) {
    this.#changeKeeps((kept) => [...new Set([...kept, id])]);
  }

  /** Takes a newcomer whose last click was undone out of the `keep` lines again. */
  dismiss(id) {
    this.#changeKeeps((kept) => (kept.length > 1 ? kept.filter((other) => other !== id) : kept));
  }

  #changeKeeps(change) {
    const edits = this.texts.edits.replace(KEEP, (line) => `keep ${change(line.match(/\d+/g).map(Number)).join(" ")}`);
    if (edits !== this.texts.edits) this.rewrite("edits", edits);
  }

  /** Takes back the latest line. Returns it, with its mark if it was a click. */
  undo() {
    const [name, line] = super.undo();
    return { line, mark: name === "clicks" ? markOf(line) : null };
  }
}
