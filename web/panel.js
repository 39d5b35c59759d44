// HTML inside a node, in the classic renderer and in Nodes 2.0.
import { app } from "../../scripts/app.js";
import { after, ourNodes, widgetOf } from "./graph.js";

const MARGIN = 10; // that the classic renderer leaves round a DOM widget

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export function button(label, title, onclick) {
  return element("button", { type: "button", textContent: label, title, onclick });
}

export const css = ([red, green, blue], alpha = 1) => `rgba(${red}, ${green}, ${blue}, ${alpha})`;

const panels = new WeakMap(); // by node
const borrowed = new WeakMap(); // by node: the height that it has grown by for its panels

export const panelsOf = (node) => panels.get(node) ?? [];

/** Grows a node to hold its content, and gives that room back when the content goes. */
function fit(node) {
  const [width, height] = node.size;
  const own = height - (borrowed.get(node) ?? 0);
  const needed = Math.max(own, node.computeSize()[1]);
  borrowed.set(node, needed - own);
  node.setSize([width, needed]);
}

/** A widget as tall as its content. It is neither sent with the prompt nor saved with the workflow. */
export class Panel {
  constructor(node, name, content, width = 0) {
    let height = 0;
    this.frame = element("div", { className: "structvid" }, content);
    const widget = node.addDOMWidget(name, "structvid", this.frame, { serialize: false, hideOnZoom: false });
    widget.serialize = false;
    // A widget that could stretch would take the room of the node's picture, and Nodes 2.0 would grow the node.
    widget.computeLayoutSize = undefined;
    widget.computeSize = () => [0, height ? height + 2 * MARGIN : 0];
    panels.set(node, [...panelsOf(node), this]);
    // Nodes 2.0 in older frontends goes on showing the element of an earlier node with this id, as after undo.
    this.frame.dataset.panel = name;
    requestAnimationFrame(() => {
      if (app.canvas.graph?.getNodeById(node.id) !== node) return;
      const shown = document.querySelector(`[data-node-id="${CSS.escape(node.id)}"] [data-panel="${name}"]`);
      if (shown !== this.frame) shown?.replaceWith(this.frame);
    });
    if (node.size[0] < width) node.setSize([width, node.size[1]]);
    new ResizeObserver(() => {
      if (!this.frame.offsetWidth) return; // off screen, where everything measures 0
      height = content.offsetHeight;
      if (!LiteGraph.vueNodesMode) fit(node); // Nodes 2.0 grows with its content by itself.
      node.setDirtyCanvas(true, true);
    }).observe(content);
  }
}

/** One of the node's text inputs. All that an editor decides is written there, so the workflow keeps it. */
export class Field {
  constructor(node, name, changed) {
    this.widget = widgetOf(node, name);
    after(this.widget, "callback", () => changed());
  }

  get text() {
    return String(this.widget.value ?? "");
  }

  set text(value) {
    // The pair of events makes this one step of ComfyUI's undo history.
    app.canvas.emitBeforeChange();
    this.widget.value = value;
    this.widget.callback(value);
    app.canvas.emitAfterChange();
  }
}

/** Runs this node and what it depends on, and nothing after it. */
export function run(node) {
  const { id } = [...ourNodes()].find((found) => found.node === node);
  return app.queuePrompt(0, 1, [id]);
}
