// HTML inside a node, in the classic renderer and in Nodes 2.0.
import { app } from "../../scripts/app.js";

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

/** A widget as tall as its content. It is neither sent with the prompt nor saved with the workflow. */
export class Panel {
  constructor(node, name, content, width = 0) {
    let height = 0;
    const room = () => height + 2 * MARGIN;
    const frame = element("div", { className: "structvid" }, content);
    const options = { serialize: false, hideOnZoom: false, getMinHeight: room, getMaxHeight: room };
    const widget = node.addDOMWidget(name, "structvid", frame, options);
    widget.serialize = false;
    if (node.size[0] < width) node.setSize([width, node.size[1]]);
    new ResizeObserver(() => {
      if (!frame.offsetWidth) return; // off screen, where everything measures 0
      height = content.offsetHeight;
      // Nodes 2.0 grows with its content by itself.
      if (!LiteGraph.vueNodesMode) node.setSize([node.size[0], Math.max(node.size[1], node.computeSize()[1])]);
      node.setDirtyCanvas(true, true);
    }).observe(content);
  }
}

/** One of the node's text inputs. All that an editor decides is written there, so the workflow keeps it. */
export class Field {
  constructor(node, name, changed) {
    this.widget = node.widgets.find((widget) => widget.name === name);
    const callback = this.widget.callback;
    this.widget.callback = function (...values) {
      callback?.apply(this, values);
      changed();
    };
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
  const path = (graph) => {
    for (const other of graph.nodes) {
      if (other === node) return [other.id];
      const inside = other.subgraph && path(other.subgraph);
      if (inside) return [other.id, ...inside];
    }
  };
  return app.queuePrompt(0, 1, [path(app.rootGraph).join(":")]);
}
