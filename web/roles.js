// Assign Roles by thumbnail: click someone in the photo, then the dancer whom they play.
import { button, css, element, Field, Panel, run } from "./panel.js";

export class RolePicker {
  constructor(node) {
    this.node = node;
    this.casting = null; // from the last run
    this.chosen = null; // the reference person who waits for a dancer
    this.roles = new Field(node, "roles", () => this.draw());
    this.view = element("div", { className: "structvid-roles" });
    new Panel(node, "structvid_roles", this.view, 440);
    this.draw();
  }

  show(output) {
    this.casting = output.casting?.[0] ?? null;
    this.draw();
  }

  /** Reference id to driving id: as typed, or else as the node paired them. */
  get pairs() {
    const typed = [...this.roles.text.matchAll(/(\d+)\s*=\s*(\d+)/g)].map((role) => [+role[1], +role[2]]);
    return new Map(typed.length || this.casting.roles.trim() ? typed : this.casting.pairs);
  }

  write(pairs) {
    this.chosen = null;
    this.roles.text = [...pairs]
      .sort(([a], [b]) => a - b)
      .map((pair) => pair.join("="))
      .join(", ");
    run(this.node);
  }

  /** Whoever had this dancer takes over the chosen person's old one. */
  cast(dancer) {
    const pairs = this.pairs;
    const rival = playerOf(pairs, dancer);
    if (pairs.has(this.chosen) && rival !== undefined) pairs.set(rival, pairs.get(this.chosen));
    else pairs.delete(rival);
    this.write(pairs.set(this.chosen, dancer));
  }

  choose(actor) {
    this.chosen = this.chosen === actor ? null : actor;
    this.draw();
  }

  draw() {
    if (!this.casting) {
      this.view.replaceChildren(button("Show the people", "Runs the nodes up to this one.", () => run(this.node)));
      return;
    }
    const { reference, driving } = this.casting;
    const pairs = this.pairs;
    const actors = reference.map((actor) => {
      const role = pairs.has(actor.id) ? `plays ${pairs.get(actor.id)}` : "no role";
      const made = card("Reference", actor, role, pairs.has(actor.id) && actor.colour, () => this.choose(actor.id));
      made.ariaPressed = actor.id === this.chosen;
      return made;
    });
    const dancers = driving.map((dancer) => {
      const actor = reference.find(({ id }) => id === playerOf(pairs, dancer.id));
      const made = card("Driving", dancer, actor ? `played by ${actor.id}` : "left out", actor?.colour, () =>
        this.cast(dancer.id),
      );
      if (actor) made.append(element("img", { className: "structvid-inset", src: source(actor), alt: "" }));
      made.disabled = this.chosen === null;
      return made;
    });
    const groups = element(
      "div",
      { className: "structvid-row" },
      group("In the photo", actors),
      group("In the clip", dancers),
    );
    this.view.replaceChildren(groups, this.footer(pairs));
  }

  footer(pairs) {
    const others = [...pairs].filter(([actor]) => actor !== this.chosen);
    const hint =
      this.chosen === null
        ? "To recast, click someone in the photo."
        : `Now click the dancer whom ${this.chosen} plays.`;
    const leaveOut = button("No role", "Leave this person out.", () => this.write(others));
    leaveOut.disabled = !pairs.has(this.chosen) || !others.length;
    const automatic = button("Automatic", "Forget these roles, and let the node pair people.", () => this.write([]));
    automatic.disabled = !this.roles.text.trim();
    return element(
      "div",
      { className: "structvid-row" },
      element("span", { className: "structvid-hint" }, hint),
      leaveOut,
      automatic,
    );
  }
}

const playerOf = (pairs, dancer) => [...pairs].find(([, played]) => played === dancer)?.[0];
const source = (person) => `data:image/jpeg;base64,${person.jpeg}`;

function group(title, cards) {
  return element(
    "div",
    { className: "structvid-group" },
    title,
    element("div", { className: "structvid-row" }, ...cards),
  );
}

function card(side, person, caption, colour, onclick) {
  const made = element(
    "button",
    { type: "button", className: "structvid-card", ariaLabel: `${side} person ${person.id}`, onclick },
    element("img", { src: source(person), alt: "", draggable: false }),
    element("b", {}, person.id),
    element("span", {}, caption),
  );
  if (colour) made.style.borderColor = css(colour);
  return made;
}
