// A button that copies a file into ComfyUI's input folder and chooses it.
import { api } from "../../scripts/api.js";
import { app } from "../../scripts/app.js";
import { widgetOf } from "./graph.js";
import { element } from "./panel.js";

/** The name that loaders know the file by. ComfyUI's one upload route takes any file, and never overwrites. */
async function upload(file, subfolder) {
  const body = new FormData();
  body.append("image", file);
  body.append("subfolder", subfolder);
  const reply = await api.fetchApi("/upload/image", { method: "POST", body });
  if (!reply.ok) throw new Error(reply.statusText);
  const { name } = await reply.json();
  return subfolder ? `${subfolder}/${name}` : name;
}

/** With `several`, files that are picked together get a folder of their own, so that they keep their names. */
export function addUpload(node, suffixes, { several = false } = {}) {
  const choice = widgetOf(node, "file");
  const picker = element("input", { type: "file", accept: suffixes, multiple: several });
  picker.onchange = async () => {
    const files = [...picker.files];
    picker.value = "";
    const subfolder = files.length > 1 ? `structvid/${new Date().toISOString().replace(/\D/g, "")}` : "";
    try {
      const names = await Promise.all(files.map((file) => upload(file, subfolder)));
      const name = names.find((each) => !/(\.notes|points3D\.txt|rigs\.txt|frames\.txt)$/.test(each)) ?? names[0];
      if (!choice.options.values.includes(name)) choice.options.values.push(name);
      choice.value = name;
      choice.callback?.(name);
      node.setDirtyCanvas(true);
    } catch (error) {
      app.extensionManager.toast.add({ severity: "error", summary: "The upload failed", detail: error.message });
    }
  };
  node.addWidget("button", "choose file to upload", null, () => picker.click(), { serialize: false }).serialize = false;
}
