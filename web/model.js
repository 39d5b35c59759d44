// Load Model's list of missing files, and its button that downloads them.
import { api } from "../../scripts/api.js";
import { isConnected, ourNodes, sourceOf, watch, widgetOf } from "./graph.js";
import { button, element, Panel } from "./panel.js";

const POLL_MS = 1000;

const inUnits = (bytes) =>
  bytes >= 1e9 ? `${(bytes / 1e9).toFixed(1)} GB` : `${Math.max(1, Math.round(bytes / 1e6))} MB`;

async function ask(action, body) {
  const headers = { "Content-Type": "application/json" };
  const reply = await api.fetchApi(`/structvid/model/${action}`, {
    method: "POST",
    headers,
    body: JSON.stringify(body),
  });
  return reply.json();
}

/** The files of one folder: their names, each a link to where it is published, and their sizes. */
function folderRow([folder, files]) {
  const links = files.map(({ name, size, link }) =>
    element("a", { href: link, target: "_blank", rel: "noreferrer", textContent: `${name} (${inUnits(size)})` }),
  );
  const shortened = folder.replace(/^.*[\\/](?=models[\\/])/, "");
  return element(
    "div",
    { className: "structvid-folder" },
    element("b", { textContent: shortened, title: folder }),
    ...links,
  );
}

export class ModelFiles {
  constructor(node, onWhole) {
    this.node = node;
    this.onWhole = onWhole;
    this.list = element("div", { className: "structvid-missing" });
    // No script can make a trusted click, so only a person starts a download.
    this.start = button(
      "",
      "From huggingface.co, into the folders above",
      (event) => event.isTrusted && this.send("download"),
    );
    this.start.className = "structvid-due";
    this.stop = button("Stop", "What has arrived is kept", () => this.send("stop"));
    this.bar = element("progress");
    this.note = element("div", { className: "structvid-report" });
    const controls = element("div", { className: "structvid-row" }, this.start, this.stop, this.bar);
    this.view = element("div", { className: "structvid-files" }, this.list, controls, this.note);
    watch(node, () => requestAnimationFrame(() => this.refreshIfChanged()));
  }

  /** The model, and which encoders all of its conditioners get from other nodes. */
  get choice() {
    const conditioners = [...ourNodes()].filter(({ node, holders }) => {
      if (node.comfyClass !== "StructVidMaskPoseConditioner") return false;
      return (
        sourceOf(
          node,
          node.inputs.find(({ name }) => name === "model"),
          holders,
        )?.node === this.node
      );
    });
    const supplied = (name) => conditioners.length > 0 && conditioners.every(({ node }) => isConnected(node, name));
    return { model: widgetOf(this.node, "model").value, vae: supplied("vae"), clip_vision: supplied("clip_vision") };
  }

  async send(action) {
    await ask(action, this.choice);
    await this.refresh();
  }

  refreshIfChanged() {
    if (JSON.stringify(this.choice) !== this.asked) this.refresh();
  }

  async refresh() {
    clearTimeout(this.timer);
    if (!this.node.graph) return;
    const choice = this.choice;
    const asked = (this.asked = JSON.stringify(choice));
    const status = await ask("status", choice).catch(() => null); // The server may be restarting.
    if (!status || asked !== this.asked) return;
    this.draw(status, choice.model);
    clearTimeout(this.timer);
    if (status.download.running) this.timer = setTimeout(() => this.refresh(), POLL_MS);
  }

  draw({ missing, problem, download }, model) {
    const total = missing.reduce((sum, { size }) => sum + size, 0);
    const folders = [...new Set(missing.map(({ folder }) => folder))];
    const rows = folders.map((folder) => folderRow([folder, missing.filter((file) => file.folder === folder)]));
    const heading = element("div", { textContent: "Missing files, under the folders that they go in:" });
    this.list.replaceChildren(...(missing.length ? [heading, ...rows] : []));

    this.start.textContent = `Download ${inUnits(total)}`;
    this.start.hidden = download.running || !missing.length;
    this.stop.hidden = this.bar.hidden = !download.running;
    this.bar.value = download.total ? download.done / download.total : 0;
    const arriving = download.file
      ? `${download.file}: ${inUnits(download.done)} of ${inUnits(download.total)}`
      : "Starting…";
    const failure = problem || (download.model === model && missing.length ? download.problem : "");
    this.note.textContent = download.running ? arriving : failure;
    this.note.hidden = !this.note.textContent;
    this.note.classList.toggle("structvid-problem", !download.running);

    const wasShown = this.panel && !this.view.hidden;
    this.view.hidden = !missing.length && !problem;
    if (!this.view.hidden) this.panel ??= new Panel(this.node, "structvid_files", this.view, 380);
    if (wasShown && this.view.hidden) this.onWhole();
  }
}
