// Keeps each node's report in step with the runs of the workflow, and with changes to it.
import { api } from "../../scripts/api.js";
import { app } from "../../scripts/app.js";
import { nodeWithId, ourNodes, outputKey, watch } from "./graph.js";
import { Report } from "./report.js";
import { settingsOf } from "./settings.js";

const reports = new WeakMap(); // by node
const queued = new Map(); // by prompt id: the tab and each node's settings when Run was pressed
let queueing = Promise.resolve(); // A short run may report before its id has come back.

const currentTab = () => app.extensionManager.workflow.activeWorkflow;

export const reportOf = (node) => reports.get(node);

export function addReport(node) {
  reports.set(node, new Report(node));
  watch(node, () => requestAnimationFrame(markOld));
}

function currentSettings() {
  const known = new Map();
  return new Map([...ourNodes()].map(({ node, holders, id }) => [id, settingsOf(node, holders, known)]));
}

export function markOld() {
  const settings = currentSettings();
  for (const { node, id } of ourNodes()) reportOf(node)?.compare(settings.get(id));
}

function forEachReport(action) {
  for (const { node } of ourNodes()) if (reports.has(node)) action(reportOf(node));
}

/** ComfyUI repeats a node's own refusal for each of its inputs, after that input's name. */
function showRefusals(errorsByNode) {
  for (const [id, { errors }] of Object.entries(errorsByNode ?? {})) {
    const sentences = errors.map(({ type, message, details }) =>
      type === "custom_validation_failed" ? details.replace(/^\S+ - /, "") : `${message}: ${details}`,
    );
    showProblem(id, [...new Set(sentences)].join("\n"));
  }
}

function showProblem(id, message) {
  // A list of missing files follows the first line, and Load Model's own panel has it.
  const node = nodeWithId(id);
  reportOf(node)?.showProblem(node.comfyClass === "StructVidLoadModel" ? message.split("\n- ")[0] : message.trim());
}

async function follow(request) {
  const job = { settings: currentSettings(), tab: currentTab() };
  forEachReport((report) => report.problem && report.showProblem(""));
  try {
    const reply = await request;
    queued.set(reply.prompt_id, job);
    showRefusals(reply.node_errors);
  } catch (error) {
    showRefusals(error.response?.node_errors);
  }
}

async function noteOutput({ detail }) {
  await queueing;
  const job = queued.get(detail.prompt_id);
  const id = String(detail.display_node ?? detail.node);
  if (!job?.settings.has(id) || !detail.output) return;
  // ComfyUI keeps this very object through undo and a change of tab.
  detail.output.structvid_settings = job.settings.get(id);
  const node = job.tab === currentTab() && nodeWithId(id);
  if (node) {
    // Newer frontends keep a copy from before now, and drop the outputs of a run quicker than their reply to Run.
    app.nodeOutputs[outputKey(node)] = detail.output;
    if (reportOf(node).output !== detail.output) {
      node.onExecuted(detail.output);
      app.nodeOutputs = { ...app.nodeOutputs }; // Only an assignment brings its pictures to Nodes 2.0.
    }
  }
  markOld();
}

async function finish({ detail }) {
  forEachReport((report) => report.showProgress(null));
  await queueing;
  queued.delete(detail.prompt_id);
}

export function followRuns() {
  // No event carries the server's answer to Run.
  const queuePrompt = api.queuePrompt;
  api.queuePrompt = function (...values) {
    const request = queuePrompt.apply(this, values);
    queueing = follow(request);
    return request;
  };
  api.addEventListener("executed", noteOutput);
  api.addEventListener("execution_error", async ({ detail }) => {
    await queueing;
    const isThatNode = nodeWithId(detail.node_id)?.comfyClass === detail.node_type; // Another tab may be open by now.
    if (isThatNode) showProblem(detail.node_id, detail.exception_message);
  });
  for (const end of ["execution_success", "execution_error", "execution_interrupted"])
    api.addEventListener(end, finish);
  api.addEventListener("structvid.problem", async ({ detail }) => {
    await queueing;
    showProblem(detail.node, detail.message);
  });
  api.addEventListener("structvid.progress", ({ detail }) =>
    reportOf(nodeWithId(detail.node))?.showProgress(detail.picture),
  );
  api.addEventListener("graphChanged", markOld);
}
