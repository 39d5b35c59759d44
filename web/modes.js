// Hides the inputs that do nothing in a node's current mode. nodes/modes.py declares them.
import { isConnected, watch, widgetOf } from "./graph.js";

function holds(node, name, condition) {
  if (condition === "connected") return isConnected(node, name);
  if (condition === "unconnected") return !isConnected(node, name);
  return isConnected(node, name) || condition.includes(widgetOf(node, name)?.value); // Another node may supply any value.
}

function hide(widget, hidden) {
  widget.hidden = hidden;
  // Nodes 2.0 reads the options, and prefers those that it stored for an earlier node with the same id.
  for (const options of [widget.options, widget._state?.options]) if (options) options.hidden = hidden;
}

export function showInputsOfMode(node) {
  const { required, optional } = node.constructor.nodeData.input;
  let changed = false;
  for (const [name, [, options]] of Object.entries({ ...required, ...optional })) {
    const widget = widgetOf(node, name);
    if (!widget || !options?.structvid_shown_when) continue;
    const applies = options.structvid_shown_when.some((conditions) =>
      Object.entries(conditions).every(([other, condition]) => holds(node, other, condition)),
    );
    const hidden = !applies && !isConnected(node, name);
    changed ||= hidden !== Boolean(widget.hidden);
    for (const each of [widget, ...(widget.linkedWidgets ?? [])]) hide(each, hidden); // such as a seed's control
  }
  if (!changed) return;
  node.widgets.push(node.widgets.pop()); // Nodes 2.0 looks again only when the list changes.
  if (!LiteGraph.vueNodesMode) node.setSize([node.size[0], Math.max(node.size[1], node.computeSize()[1])]);
  node.setDirtyCanvas(true, true);
}

export function followMode(node) {
  showInputsOfMode(node);
  watch(node, () => queueMicrotask(() => showInputsOfMode(node))); // once a connection is complete
}
