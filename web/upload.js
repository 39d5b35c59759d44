// A button that copies a file into ComfyUI's input folder and chooses it.
import { api } from "../../scripts/api.js";
import { app } from "../../scripts/app.js";
import { element } from "./panel.js";

export function addUpload(node, suffix) {
  const choice = node.widgets.find((widget) => widget.name === "file");
  const picker = element("input", { type: "file", accept: suffix });
  picker.onchange = async () => {
    const body = new FormData();
    body.append("image", picker.files[0]); // ComfyUI's one upload route takes any file, and never overwrites.
    picker.value = "";
    const reply = await api.fetchApi("/upload/image", { method: "POST", body });
    if (!reply.ok) {
      app.extensionManager.toast.add({ severity: "error", summary: "The upload failed", detail: reply.statusText });
      return;
    }
    const { name } = await reply.json();
    if (!choice.options.values.includes(name)) choice.options.values.push(name);
    choice.value = name;
    choice.callback?.(name);
    node.setDirtyCanvas(true);
  };
  node.addWidget("button", "choose file to upload", null, () => picker.click(), { serialize: false }).serialize = false;
}
