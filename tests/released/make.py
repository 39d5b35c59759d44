"""How files/ was made. It is never made again: it stands for what users stored with release 697b23f.

In a checkout of that release: PYTHONPATH=.:tests python make.py files COMFYUI
"""

import json
import shutil
import sys
import tempfile
from contextlib import chdir
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from structvid_core.scene.cast import Doubt
from structvid_core.scene.files import save_cast
from structvid_core.scene.size import Size
from support.browser import open_canvas
from support.comfy import ROOT, Comfy
from support.staged import FLAGS, lay_out

from structvid_core.cli import main
from structvid_core.diffusion.sample import Sampling
from structvid_core.host import TorchHost
from structvid_core.media.image import write_image
from structvid_core.pipeline.condition import Layout, condition
from structvid_core.pipeline.encoders import encoders_for
from structvid_core.pipeline.reference import Reference
from structvid_core.pipeline.take import shoot
from structvid_core.weights.adapter import stack_adapter
from structvid_core.weights.load import load_model

SIZE = Size(48, 32)


def make_models(scratch):
    """A dataset, a model of each backbone, an adapter's run, two casts, and what the models make of those."""
    scene = lay_out(scratch / "footage", "crossing", frames=4, size=SIZE)
    assert main(["dataset", str(scratch / "footage"), "--out", "dataset", *FLAGS]) == 0
    shutil.copy(scratch / "footage/videos/crossing.mp4", ".")
    for name in ("structural", "together"):
        assert main(["train", f"{name}.toml", f"out={scratch / name}"]) == 0
        shutil.copy(scratch / name / "model.safetensors", f"{name}.safetensors")
    assert main(["train", "adapter.toml"]) == 0
    shutil.rmtree("run/tensorboard")
    for lock in Path("dataset").rglob(".lock"):
        lock.unlink()

    photo = scene.reference.pictures[0]
    characters = scene.reference.cast.renumbered([2, 5])
    performers = replace(scene.clip.cast.renumbered([2, 5]), doubts=(Doubt(1, 5, "crossing"),))
    write_image(Path("photo.png"), photo)
    save_cast(Path("photo.cast"), characters)
    save_cast(Path("clip.cast"), performers)
    expected = {"masks": performers.unpacked(), "keypoints": performers.keypoints}

    host = TorchHost("cpu")
    models = {name: load_model(f"{name}.safetensors") for name in ("structural", "together")}
    models["adapter"] = stack_adapter(models["structural"], Path("run/adapter.safetensors"))
    for name, model in models.items():
        setup = condition(
            model, encoders_for(model, host), Reference(photo, characters), performers, host, Layout(*SIZE)
        )
        expected[name] = shoot(model, setup, host, Sampling()).latents.to(torch.float16)
    np.savez_compressed("expected.npz", **{name: tensor.numpy() for name, tensor in expected.items()})


def make_workflows(scratch, comfyui):
    """The templates, and what pressing Run sent for each."""
    shutil.copytree(ROOT / "workflows", "workflows", ignore=shutil.ignore_patterns("*.jpg"))
    prompts = {}
    with Comfy(comfyui, scratch / "comfy") as comfy, open_canvas(comfy) as canvas:
        for path in sorted(Path("workflows").iterdir()):
            canvas.load(json.loads(path.read_text()))
            prompts[path.stem] = canvas.prompt()
    Path("prompts.json").write_text(json.dumps(prompts))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, chdir(sys.argv[1]):
        make_models(Path(scratch))
        make_workflows(Path(scratch), Path(sys.argv[2]))
