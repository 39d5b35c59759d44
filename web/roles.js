// Assign Roles by thumbnail: click someone in the photo, then the performer whom they play.
import { Script } from "./editor/script.js";
import { button, css, element, Panel, run } from "./panel.js";

export class RolePicker {
  casting = null; // from the last run
  chosen = null; // the character who waits for a performer

  constructor(node) {
    this.node = node;
    this.script = new Script(node, ["roles"], () => this.draw());
    this.view = element("div", { className: "structvid-roles" });
    new Panel(node, "structvid_roles", this.view, 440);
    this.draw();
  }

  show(output) {
    const casting = output.casting?.[0] ?? null;
    if (casting?.lineups.reference !== this.casting?.lineups.reference) this.chosen = null;
    this.casting = casting;
    if (casting) this.script.show(casting, casting.lineups);
    this.draw();
  }

  /** Each character's performer: as typed, or else as the node paired them. */
  get pairs() {
    const { stop, used, pairs } = this.casting;
    if (stop === "changed") return new Map();
    const typed = [...this.script.texts.roles.matchAll(/(\d+)\s*=\s*(\d+)/g)].map((role) => [+role[1], +role[2]]);
    return new Map(typed.length || used?.roles.trim() ? typed : pairs);
  }

  write(pairs) {
    const roles = [...pairs]
      .sort(([a], [b]) => a - b)
      .map((pair) => pair.join("="))
      .join(", ");
    this.chosen = null;
    this.script.write({ roles }, roles ? [["roles", roles]] : []);
    this.draw();
    run(this.node);
  }

  /** Whoever had this performer takes over the chosen person's old one. */
  cast(performer) {
    // Typed roles may name someone who is not there, and who has no card to be recast by.
    const has = (side, number) => this.casting[side].some(({ id }) => id === number);
    const pairs = new Map([...this.pairs].filter(([own, played]) => has("reference", own) && has("driving", played)));
    const rival = playerOf(pairs, performer);
    if (pairs.has(this.chosen) && rival !== undefined) pairs.set(rival, pairs.get(this.chosen));
    else pairs.delete(rival);
    this.write(pairs.set(this.chosen, performer));
  }

  choose(character) {
    this.chosen = this.chosen === character ? null : character;
    this.draw();
  }

  draw() {
    if (!this.casting) {
      this.view.replaceChildren(button("Show the people", "Runs the nodes up to this one.", () => run(this.node)));
      return;
    }
    const { reference, driving } = this.casting;
    const pairs = this.pairs;
    const characters = reference.map((character) => {
      const role = pairs.has(character.id) ? `plays ${pairs.get(character.id)}` : "no role";
      const colour = pairs.has(character.id) && character.colour;
      const made = card("Character", character, role, colour, () => this.choose(character.id));
      made.ariaPressed = character.id === this.chosen;
      return made;
    });
    const performers = driving.map((performer) => {
      const character = reference.find(({ id }) => id === playerOf(pairs, performer.id));
      const role = character ? `played by ${character.id}` : "left out";
      const made = card("Performer", performer, role, character?.colour, () => this.cast(performer.id));
      if (character) made.append(element("img", { className: "structvid-inset", src: source(character), alt: "" }));
      made.disabled = this.chosen === null;
      return made;
    });
    const groups = element(
      "div",
      { className: "structvid-row" },
      group("In the photo", characters),
      group("In the clip", performers),
    );
    const changed = this.casting.stop === "changed";
    for (const made of characters) made.disabled = changed;
    this.view.replaceChildren(groups, changed ? this.script.choice("roles") : this.footer(pairs));
  }

  footer(pairs) {
    const others = [...pairs].filter(([character]) => character !== this.chosen);
    const hint =
      this.chosen === null
        ? "To recast, click someone in the photo."
        : `Now click the performer whom ${this.chosen} plays.`;
    const leaveOut = button("No role", "Leave this person out.", () => this.write(others));
    leaveOut.disabled = !pairs.has(this.chosen) || !others.length;
    const automatic = button("Automatic", "Forget these roles, and let the node pair people.", () => this.write([]));
    automatic.disabled = !this.script.texts.roles.trim();
    const refresh = button("Refresh", "These pictures are of an earlier run. Run up to here.", () => run(this.node));
    refresh.className = "structvid-due structvid-if-old";
    return element(
      "div",
      { className: "structvid-row" },
      element("span", { className: "structvid-hint" }, hint),
      refresh,
      leaveOut,
      automatic,
    );
  }
}

const playerOf = (pairs, performer) => [...pairs].find(([, played]) => played === performer)?.[0];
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
    { type: "button", className: "structvid-card", ariaLabel: `${side} ${person.id}`, onclick },
    element("img", { src: source(person), alt: "", draggable: false }),
    element("b", {}, person.id),
    element("span", {}, caption),
  );
  if (colour) made.style.borderColor = css(colour);
  return made;
}
