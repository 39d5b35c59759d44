// The camera nodes on the canvas.
import { app } from "../../scripts/app.js";
import { after, widgetOf } from "./graph.js";
import { addUpload } from "./upload.js";

const SUFFIXES = ".tum,.txt,.json,.chan,.csv,.notes";

/** Moves differ in unit, so choosing one also chooses its usual amount: 30 suits an orbit, but not a dolly. */
function followMove(node) {
  const move = widgetOf(node, "move");
  const amount = widgetOf(node, "amount");
  const { usual, units } = node.constructor.nodeData.input.required.move[1];
  const showUnit = () => {
    amount.label = units[move.value] ? `amount (${units[move.value]})` : "amount";
  };
  after(move, "callback", (chosen) => {
    amount.value = usual[chosen];
    showUnit();
  });
  after(node, "onConfigure", showUnit);
  showUnit();
}

app.registerExtension({
  name: "StructVid.Camera",
  nodeCreated(node) {
    if (node.comfyClass === "StructVidPluckerCamera") followMove(node);
    if (node.comfyClass === "StructVidLoadCamera") addUpload(node, SUFFIXES, { several: true });
  },
});
