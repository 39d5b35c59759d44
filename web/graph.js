// Finding our nodes, and what they depend on, across subgraphs.
import { app } from "../../scripts/app.js";

export const isOurs = (node) => node?.comfyClass?.startsWith("StructVid") ?? false;

export const widgetOf = (node, name) => node.widgets?.find((widget) => widget.name === name);

export const isConnected = (node, name) => node.inputs.some((input) => input.name === name && input.link != null);

/** Each of our nodes, with the subgraph nodes that hold it and the id by which the server knows it. */
export function* ourNodes(graph = app.rootGraph, holders = []) {
  for (const node of graph?.nodes ?? []) {
    if (isOurs(node)) yield { node, holders, id: [...holders, node].map(({ id }) => id).join(":") };
    if (node.subgraph) yield* ourNodes(node.subgraph, [...holders, node]);
  }
}

export const nodeWithId = (id) => [...ourNodes()].find((found) => found.id === String(id))?.node;

/** Under which `app.nodeOutputs` has what a node showed. */
export const outputKey = (node) => (node.graph === app.rootGraph ? node.id : `${node.graph.id}:${node.id}`);

/** Where an input comes from: `{node, slot, holders}`, or the `{value}` of a subgraph's widget, or nothing. */
export function sourceOf(node, input, holders) {
  return follow(node.graph.getLink(input.link), node.graph, holders);
}

function follow(link, graph, holders) {
  if (!link) return undefined;
  if (link.originIsIoNode) {
    const holder = holders.at(-1);
    const input = holder.inputs[link.origin_slot];
    if (input.link == null) return { value: widgetOf(holder, input.name)?.value };
    return sourceOf(holder, input, holders.slice(0, -1));
  }
  const node = graph.getNodeById(link.origin_id);
  if (!node?.subgraph) return node && { node, slot: link.origin_slot, holders };
  return follow(node.subgraph.outputs[link.origin_slot].getLinks()[0], node.subgraph, [...holders, node]);
}

/** Calls `changed` after each change to the node's widgets or connections. */
export function watch(node, changed) {
  for (const widget of node.widgets ?? []) after(widget, "callback", changed);
  after(node, "onConnectionsChange", changed);
}

/** Adds `then` to one of ComfyUI's callbacks. */
export function after(owner, name, then) {
  const earlier = owner[name];
  owner[name] = function (...values) {
    const result = earlier?.apply(this, values);
    then(...values);
    return result;
  };
}
