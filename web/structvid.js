// What StructVid adds to its nodes on the canvas.
import { app } from "../../scripts/app.js";
import { element, Panel } from "./panel.js";
import { CastEditor } from "./editor/editor.js";
import { RolePicker } from "./roles.js";
import { addUpload } from "./upload.js";

const EDITORS = { StructVidEditCast: CastEditor, StructVidAssignRoles: RolePicker };
const UPLOADS = { StructVidLoadCast: ".cast", StructVidLoadKeypoints: ".json" };
const viewers = new WeakMap(); // node -> the function that shows its output

/** Shows what the node said, as text. It takes no room until there is something to say. */
function report(node) {
  const text = element("div", { className: "structvid-report" });
  let panel;
  return (output) => {
    text.textContent = (output.text ?? []).join("\n");
    text.hidden = !text.textContent;
    if (text.textContent) panel ??= new Panel(node, "structvid_report", text);
  };
}

function restore(outputs) {
  for (const node of app.graph?.nodes ?? []) {
    if (outputs[node.id]) viewers.get(node)?.(outputs[node.id]);
  }
}

app.registerExtension({
  name: "StructVid",
  init() {
    document.head.append(element("link", { rel: "stylesheet", href: new URL("structvid.css", import.meta.url) }));
  },
  nodeCreated(node) {
    if (!node.comfyClass?.startsWith("StructVid")) return;
    // Nodes 2.0 would take the preview of any node with a video input for a video, and fail to play it.
    if (node.inputs.some(({ type }) => type === "VIDEO")) node.previewMediaType = "image";
    if (node.comfyClass in UPLOADS) addUpload(node, UPLOADS[node.comfyClass]);
    const editor = node.comfyClass in EDITORS ? new EDITORS[node.comfyClass](node) : null;
    const say = report(node);
    viewers.set(node, (output) => {
      editor?.show(output);
      say(output);
    });
    const onExecuted = node.onExecuted;
    node.onExecuted = function (output) {
      onExecuted?.call(this, output);
      viewers.get(node)(output ?? {});
    };
  },
  // Undo and a change of tab both build the nodes anew.
  afterConfigureGraph: () => restore(app.nodeOutputs),
  onNodeOutputsUpdated: restore,
});
