// A row for each person: where they are seen, and where the tracker was in doubt.
import { button, css, element } from "../panel.js";

export class Timeline {
  constructor(picked, sought) {
    Object.assign(this, { picked, sought, view: element("div", { className: "structvid-timeline" }) });
  }

  build(pages, ids) {
    this.frames = pages.frames;
    this.badges = new Map(ids.map((id) => [id, this.badge(pages, id)]));
    this.view.replaceChildren(...ids.flatMap((id) => [this.badges.get(id), this.lane(pages, id)]));
  }

  update(frame, selected) {
    this.view.style.setProperty("--now", `${(100 * (frame + 0.5)) / this.frames}%`);
    for (const [id, badge] of this.badges) badge.ariaPressed = id === selected;
  }

  badge(pages, id) {
    const badge = button(`${id} ${pages.props[id] ?? ""}`.trim(), pages.name(id), () => this.picked(id));
    badge.ariaLabel = pages.name(id);
    badge.style.background = css(pages.colour(id));
    return badge;
  }

  lane(pages, id) {
    const bar = ([first, last], className, title, colour = "") => {
      const made = element("span", { className, title });
      Object.assign(made.style, {
        left: `${(100 * first) / pages.frames}%`,
        width: `${(100 * (last + 1 - first)) / pages.frames}%`,
        background: colour,
      });
      return made;
    };
    const trimmed = [
      [0, pages.kept[0] - 1],
      [pages.kept[1] + 1, pages.frames - 1],
    ].filter(([first, last]) => first <= last);
    const lane = element(
      "div",
      { className: "structvid-lane" },
      ...pages.spans(id, "present").map((span) => bar(span, "", "", css(pages.colour(id)))),
      ...pages
        .spans(id, "doubts")
        .map((span) => bar(span, "structvid-doubt", `Doubtful from frame ${span[0]}: ${span[2]}`)),
      ...trimmed.map((span) => bar(span, "structvid-trimmed", "Trimmed away")),
    );
    const seek = (event) => {
      const { left, width } = lane.getBoundingClientRect();
      this.sought(Math.floor(((event.clientX - left) / width) * pages.frames));
    };
    lane.onpointerdown = (event) => {
      lane.setPointerCapture(event.pointerId);
      seek(event);
    };
    lane.onpointermove = (event) => lane.hasPointerCapture(event.pointerId) && seek(event);
    return lane;
  }
}
