"""Writes workflows/*.json with ComfyUI's own frontend: `PYTHONPATH=tests python tools/workflows/build.py`."""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

from graphs import MODELS, WORKFLOWS
from support.browser import open_canvas
from support.comfy import ROOT, Comfy

GROUPS = {
    "Photo and clip": "LoadImage LoadVideo",
    "Camera": "StructVidPluckerCamera",
    "Who plays whom": "StructVidStage StructVidIDMaskTracker StructVidEditCast StructVidAddPoses StructVidAssignRoles",
    "Models": "StructVidLoadModel VAELoader CLIPVisionLoader ImageOnlyCheckpointLoader UNETLoader CLIPLoader "
    "LoraLoaderModelOnly ModelSamplingSD3",
    "Generate": "StructVidMaskPoseConditioner StructVidMultiModalSampler StructVidCastToWan CLIPTextEncode "
    "CLIPVisionEncode StructVidScailSampler StructVidDepthNormalDecoder",
    "Save": "CreateVideo SaveVideo StructVidSavePasses",
}
# Room for what a node shows once it has run.
PREVIEWS = dict.fromkeys(
    "LoadImage LoadVideo SaveVideo StructVidIDMaskTracker StructVidAddPoses StructVidPluckerCamera "
    "StructVidMaskPoseConditioner StructVidCastToWan".split(),
    260,
) | {"StructVidEditCast": 520, "StructVidAssignRoles": 620, "StructVidLoadModel": 140, "CLIPTextEncode": 60}


def main() -> None:
    settings = {
        "models": {name: {"url": url, "directory": folder} for name, (url, folder) in MODELS.items()},
        "groups": {title: types.split() for title, types in GROUPS.items()},
        "previews": PREVIEWS,
    }
    settings["widths"] = {"StructVidEditCast": 520, "StructVidAssignRoles": 440}
    layout = Path(__file__).with_name("layout.js").read_text()
    with (
        TemporaryDirectory() as base,
        Comfy(ROOT / ".cache/host/ComfyUI", Path(base)) as comfy,
        open_canvas(comfy) as canvas,
    ):
        for make, note in WORKFLOWS.items():
            canvas.load_prompt(make(), make.__name__)
            saved = canvas.page.evaluate(layout, settings | {"note": note})
            saved.pop("id")
            text = json.dumps(saved, ensure_ascii=False).replace('}, {"id"', '},\n{"id"')
            (ROOT / f"workflows/{make.__name__}.json").write_text(text + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
