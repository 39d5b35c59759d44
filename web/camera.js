// The camera nodes on the canvas.
import { app } from "../../scripts/app.js";
import { addUpload } from "./upload.js";

/** Moves differ in unit, so choosing one also chooses its usual amount: 30 suits an orbit, but not a dolly. */
function followMove(node) {
  const [move, amount] = ["move", "amount"].map((name) => node.widgets.find((widget) => widget.name === name));
  const { usual, units } = node.constructor.nodeData.input.required.move[1];
  const showUnit = () => {
    amount.label = units[move.value] ? `amount (${units[move.value]})` : "amount";
  };
  const callback = move.callback;
  move.callback = function (chosen, ...rest) {
    callback?.call(this, chosen, ...rest);
    amount.value = usual[chosen];
    showUnit();
  };
  const onConfigure = node.onConfigure;
  node.onConfigure = function (...args) {
    onConfigure?.apply(this, args);
    showUnit();
  };
  showUnit();
}

app.registerExtension({
  name: "StructVid.Camera",
  nodeCreated(node) {
    if (node.comfyClass === "StructVidPluckerCamera") followMove(node);
    if (node.comfyClass === "StructVidLoadCamera") addUpload(node, ".tum,.txt,.json,.chan,.csv,.notes", { several: true });
  },
});
