// ComfyUI zooms out until all of a template shows. Ours open on the part that an artist must touch.
import { app } from "../../scripts/app.js";

const MARGIN = { left: 80, top: 110, right: 20, bottom: 50 }; // pixels that ComfyUI's bars cover

app.registerExtension({
  name: "StructVid.OpeningView",
  afterConfigureGraph() {
    const { extra } = app.rootGraph;
    if (!extra?.structvid_opening) return;
    const [left, top, width, height] = extra.structvid_opening;
    delete extra.structvid_opening; // From now on the view is the artist's, and is saved with their workflow.
    const { clientWidth, clientHeight } = app.canvas.canvas;
    const across = (clientWidth - MARGIN.left - MARGIN.right) / width;
    const down = (clientHeight - MARGIN.top - MARGIN.bottom) / height;
    const scale = Math.min(1, across, down);
    if (scale <= 0) return; // The canvas is hidden.
    app.canvas.ds.scale = scale;
    app.canvas.ds.offset = [MARGIN.left / scale - left, MARGIN.top / scale - top];
    app.canvas.setDirty(true, true);
  },
});
