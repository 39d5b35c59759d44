// A node's settings in short, to tell whether what it shows was made with those that it has now.
import { sourceOf, widgetOf } from "./graph.js";

function hash(value) {
  const text = JSON.stringify(value);
  let sum = 0;
  for (let index = 0; index < text.length; index++) sum = (Math.imul(sum, 31) + text.charCodeAt(index)) | 0;
  return sum;
}

/** A seed that ComfyUI changes after each run would mark every result as old at once. */
function isMovingSeed(node, name) {
  return name.endsWith("seed") && (widgetOf(node, "control_after_generate")?.value ?? "fixed") !== "fixed";
}

function ownSettings(node) {
  const widgets = (node.widgets ?? []).filter(
    ({ options, serialize }) => options?.serialize !== false && serialize !== false,
  );
  const kept = widgets.filter(({ name }) => !isMovingSeed(node, name));
  return [node.type, node.mode, kept.map(({ name, value }) => [name, value])];
}

/** Hashes of the node's own widgets, and of all that comes before it. `known` saves work between calls. */
export function settingsOf(node, holders, known = new Map()) {
  const id = [...holders, node].map(({ id }) => id).join(":");
  if (!known.has(id)) {
    known.set(id, null); // in case the graph has a cycle
    const connected = (node.inputs ?? []).filter(({ link }) => link != null);
    const sources = connected.map((input) => {
      const source = sourceOf(node, input, holders);
      if (!source?.node) return [input.name, isMovingSeed(node, input.name) ? null : source?.value];
      return [input.name, source.slot, settingsOf(source.node, source.holders, known)];
    });
    known.set(id, { own: hash(ownSettings(node)), before: hash(sources) });
  }
  return known.get(id);
}
