// A node's text inputs, which are an editor's only lasting state, and the memo that goes with them.
// The memo holds the order in which lines were written, and the casts that were on show (see cast/remember/carry.py).
import { api } from "../../../scripts/api.js";
import { app } from "../../../scripts/app.js";
import { button, element, Field, run } from "../panel.js";

// A run's new numbers are written into the text once, so that ComfyUI's own undo can go back past that.
const rewritten = new Set();
api.addEventListener("execution_start", () => rewritten.clear());

const linesOf = (text) => text.split(/\r?\n/).map((line) => line.trim());
const isStep = (line) => line && !line.startsWith("#");
const alike = (first, second) => Object.keys(first).every((name) => first[name] === second?.[name]);

export class Script {
  result = {}; // of the last run: the text that it was `given` and that it `used`, or why it had to `stop`
  lineups = null; // the casts that new lines are about

  constructor(node, names, changed) {
    this.node = node;
    this.fields = new Map(names.map((name) => [name, new Field(node, name, changed)]));
    this.memo = new Field(node, "memo", () => {});
    // Each renderer has a flag of its own.
    this.memo.widget.hidden = this.memo.widget.options.hidden = true;
  }

  show(result, lineups) {
    this.result = result;
    this.shown = lineups;
    this.lineups = (result.stop && this.#noted.lineups) || lineups;
    const key = JSON.stringify([this.node.id, result.given, lineups]);
    if (!this.#renumbered || rewritten.has(key)) return;
    rewritten.add(key);
    this.write({});
  }

  get #typed() {
    return Object.fromEntries([...this.fields].map(([name, field]) => [name, field.text]));
  }

  /** Whether the run gave the people in the text other numbers, which the text does not have yet. */
  get #renumbered() {
    return alike(this.#typed, this.result.given) && !alike(this.#typed, this.result.used);
  }

  get #noted() {
    try {
      const { steps, lineups } = JSON.parse(this.memo.text);
      return { steps: steps.map(([name, line]) => [name, line]), lineups };
    } catch {
      return { steps: [] };
    }
  }

  /** Each input's text, by name, in the numbers of the cast on show. */
  get texts() {
    return this.#renumbered ? this.result.used : this.#typed;
  }

  get waiting() {
    return !alike(this.texts, this.result.used);
  }

  /** Every line as [input, line], oldest first. Typed lines count as the latest. */
  get steps() {
    const { given, used } = this.result;
    const noted = this.#renumbered ? followed(this.#noted.steps, given, used) : this.#noted.steps;
    const rest = Object.entries(this.texts).flatMap(([name, text]) =>
      linesOf(text)
        .filter(isStep)
        .map((line) => [name, line]),
    );
    const ordered = noted.flatMap((step) => {
      const at = rest.findIndex((other) => alike(step, other));
      return at < 0 ? [] : rest.splice(at, 1);
    });
    return [...ordered, ...rest];
  }

  /** Changes some inputs, as one step of ComfyUI's undo history. `steps` gives the order of their lines. */
  write(changes, steps = this.steps) {
    const texts = { ...this.texts, ...changes };
    app.canvas.emitBeforeChange();
    this.memo.text = steps.length ? JSON.stringify({ steps, lineups: this.lineups }) : "";
    for (const [name, field] of this.fields) if (field.text !== texts[name]) field.text = texts[name];
    app.canvas.emitAfterChange();
  }

  append(name, line, gap = "\n") {
    const text = this.texts[name].trimEnd();
    this.write({ [name]: text ? text + gap + line : line }, [...this.steps, [name, line]]);
  }

  /** Changes an input line for line, so that the lines keep their order. */
  rewrite(name, text) {
    this.write({ [name]: text }, followed(this.steps, this.texts, { ...this.texts, [name]: text }));
  }

  /** Takes back the latest line, and returns it as [input, line]. */
  undo() {
    const steps = this.steps;
    const [name, line] = steps.pop();
    const lines = this.texts[name].split(/\r?\n/);
    lines.splice(linesOf(this.texts[name]).lastIndexOf(line), 1);
    this.write({ [name]: lines.join("\n").trimEnd() }, steps);
    return [name, line];
  }

  /** The choice to offer once a run has stopped because the cast is another. */
  choice(what) {
    const decide = (changes, steps) => () => {
      this.lineups = this.shown;
      this.write(changes, steps());
      run(this.node);
    };
    const empty = Object.fromEntries([...this.fields.keys()].map((name) => [name, ""]));
    return element(
      "div",
      { className: "structvid-row structvid-stop", role: "alert" },
      element("span", { className: "structvid-hint" }, `Your ${what} were made on another cast. This is the new one.`),
      button(
        "Clear",
        `Remove the ${what}, and start afresh.`,
        decide(empty, () => []),
      ),
      button(
        "Keep",
        `Apply the ${what} to whoever has those numbers now.`,
        decide({}, () => this.steps),
      ),
    );
  }
}

/** The steps after their texts were changed line for line. */
function followed(steps, before, after) {
  return steps.map(([name, line]) => [name, linesOf(after[name] ?? "")[linesOf(before[name] ?? "").indexOf(line)]]);
}
