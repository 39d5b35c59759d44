// What a node says: its last result's text, its error, a picture while it works, and whether all that is out of date.
import { element, Panel, panelsOf } from "./panel.js";

const OLD = "From an earlier run. Run to update.";

export class Report {
  constructor(node) {
    this.node = node;
    this.output = null; // of the last run
    this.problem = "";
    this.old = false;
    this.notice = element("div", { className: "structvid-notice", textContent: OLD });
    this.text = element("div", { className: "structvid-report" });
    this.picture = element("img", { className: "structvid-progress", alt: "Work in progress", hidden: true });
    this.view = element("div", {}, this.notice, this.text, this.picture);
  }

  show(output) {
    this.output = output;
    this.problem = "";
    this.showProgress(null);
  }

  /** In place of the last text, until `problem` is "". */
  showProblem(problem) {
    this.problem = problem;
    this.showProgress(null);
  }

  /** ComfyUI's own progress picture would stay over the result, so we show ours here. */
  showProgress(address) {
    this.picture.hidden = !address;
    if (address) this.picture.src = address;
    this.draw();
  }

  /** `now` is what settings.js gives for the node. An editor is dimmed only by a change before its node. */
  compare(now) {
    const then = this.output?.structvid_settings;
    const changedBefore = Boolean(then) && then.before !== now.before;
    this.old = changedBefore || (Boolean(then) && then.own !== now.own);
    this.draw();
    for (const panel of panelsOf(this.node)) panel.frame.classList.toggle("structvid-old", changedBefore);
  }

  draw() {
    const said = (this.output?.text ?? []).join("\n");
    const showsSomething = Boolean(said) || Object.keys(this.output ?? {}).length > 2; // besides text and settings
    const text = this.problem || said;
    if (this.text.textContent !== text) this.text.textContent = text;
    this.text.hidden = !text;
    this.text.classList.toggle("structvid-problem", Boolean(this.problem));
    this.notice.hidden = !(this.old && showsSomething) || Boolean(this.problem) || !this.picture.hidden;
    // It takes no room until there is something to show.
    if ([...this.view.children].some((part) => !part.hidden)) {
      this.panel ??= new Panel(this.node, "structvid_report", this.view);
    }
  }
}
