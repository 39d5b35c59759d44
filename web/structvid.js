// What StructVid adds to its nodes on the canvas.
import { api } from "../../scripts/api.js";
import { app } from "../../scripts/app.js";
import { CastEditor } from "./editor/editor.js";
import { after, isOurs, ourNodes, outputKey, widgetOf } from "./graph.js";
import { ModelFiles } from "./model.js";
import { followMode, showInputsOfMode } from "./modes.js";
import { element } from "./panel.js";
import { RolePicker } from "./roles.js";
import { addReport, followRuns, markOld, reportOf } from "./runs.js";
import { addUpload } from "./upload.js";

const EDITORS = { StructVidEditCast: CastEditor, StructVidAssignRoles: RolePicker };
const UPLOADS = { StructVidLoadCast: ".cast", StructVidLoadKeypoints: ".json" };
const editors = new WeakMap(); // by node
const modelFiles = new WeakMap(); // by node

function show(node, output) {
  editors.get(node)?.show(output);
  reportOf(node)?.show(output);
}

/** Undo and a change of tab both build the nodes anew. */
function restore(outputs) {
  for (const { node } of ourNodes()) {
    const output = outputs[outputKey(node)];
    if (output && output !== reportOf(node)?.output) show(node, output);
  }
  markOld();
}

function followChanges() {
  for (const { node } of ourNodes()) {
    showInputsOfMode(node);
    modelFiles.get(node)?.refreshIfChanged();
  }
}

function refreshModelFiles() {
  for (const { node } of ourNodes()) modelFiles.get(node)?.refresh();
}

/** `%date:yyyy-MM-dd%` and `%Node.widget%`, which the frontend fills in only for its own savers. */
function fillInPrefix(node) {
  const prefix = widgetOf(node, "filename_prefix");
  if (prefix) prefix.serializeValue = () => window.comfyAPI.utils.applyTextReplacements(app, prefix.value);
}

app.registerExtension({
  name: "StructVid",
  init() {
    for (const name of ["structvid.css", "report.css"]) {
      document.head.append(element("link", { rel: "stylesheet", href: new URL(name, import.meta.url) }));
    }
    followRuns();
    api.addEventListener("graphChanged", followChanges);
    // Files may have been added or removed by hand.
    api.addEventListener("promptQueueing", refreshModelFiles);
    window.addEventListener("focus", refreshModelFiles);
  },
  nodeCreated(node) {
    if (!isOurs(node)) return;
    // Nodes 2.0 would take the preview of any node with a video input for a video, and fail to play it.
    if (node.inputs.some(({ type }) => type === "VIDEO")) node.previewMediaType = "image";
    if (node.comfyClass in UPLOADS) addUpload(node, UPLOADS[node.comfyClass]);
    if (node.comfyClass in EDITORS) editors.set(node, new EDITORS[node.comfyClass](node));
    if (node.comfyClass === "StructVidLoadModel") {
      modelFiles.set(node, new ModelFiles(node, () => reportOf(node).showProblem("")));
    }
    addReport(node);
    followMode(node);
    fillInPrefix(node);
    after(node, "onExecuted", (output) => show(node, output ?? {}));
    after(node, "onAdded", () => requestAnimationFrame(followChanges));
  },
  afterConfigureGraph() {
    restore(app.nodeOutputs);
    followChanges();
  },
  onNodeOutputsUpdated: restore,
  refreshComboInNodes: refreshModelFiles,
});
