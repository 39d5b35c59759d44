// Runs in ComfyUI's frontend: lays the open graph out in titled groups, and returns what Save would write.
({ note, models, groups, previews, widths }) => {
  const [WIDTH, GAP, TITLE] = [340, 40, 40];
  const graph = app.graph;
  const sources = (node) => node.inputs.map((_, slot) => node.getInputNode(slot)).filter(Boolean);

  const text = LiteGraph.createNode("MarkdownNote");
  graph.add(text);
  Object.assign(text, { title: "About", pos: [0, TITLE], size: [400, 440] });
  text.widgets[0].value = note;

  let left = 400 + GAP;
  for (const [title, types] of Object.entries(groups)) {
    const members = graph.nodes.filter((node) => types.includes(node.type));
    if (!members.length) continue;
    const depth = (node) => Math.max(-1, ...sources(node).filter((s) => members.includes(s)).map(depth)) + 1;
    const columns = [];
    for (const node of members) (columns[depth(node)] ??= []).push(node);
    let [x, bottom] = [left + GAP / 2, 0];
    for (const column of columns) {
      let [y, widest] = [2 * TITLE, 0];
      for (const node of column) {
        const [width, height] = node.computeSize();
        node.setSize([Math.max(widths[node.type] ?? WIDTH, width), height + (previews[node.type] ?? 0)]);
        node.pos = [x, y];
        [y, widest] = [y + node.size[1] + GAP + TITLE, Math.max(widest, node.size[0])];
        const files = (node.widgets ?? []).map(({ value }) => value).filter((value) => Object.hasOwn(models, value));
        if (files.length) node.properties.models = files.map((name) => ({ name, ...models[name] }));
        // A new seed on each run would redo the sampling whenever anything else is tried.
        for (const widget of node.widgets ?? []) if (widget.name === "control_after_generate") widget.value = "fixed";
      }
      [x, bottom] = [x + widest + GAP, Math.max(bottom, y - TITLE)];
    }
    const group = new LiteGraph.LGraphGroup(title);
    graph.add(group);
    Object.assign(group, { pos: [left, 0], size: [x - left - GAP / 2, bottom] });
    left = x + GAP / 2;
  }
  const saved = JSON.parse(JSON.stringify(graph.serialize()));
  return { ...saved, id: undefined, extra: { ds: { scale: 0.6, offset: [140, 220] } } };
}
