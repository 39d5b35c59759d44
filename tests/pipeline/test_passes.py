import torch
from support.exr import channels

from structvid_core.diffusion.sample import Sampling
from structvid_core.media.clip import to_bytes
from structvid_core.pipeline.condition import Layout, condition
from structvid_core.pipeline.encoders import encoders_for
from structvid_core.pipeline.passes import passes_for
from structvid_core.pipeline.reference import Reference
from structvid_core.pipeline.take import shoot
from structvid_core.stage.scene import make_scene
from structvid_core.weights.load import load_model


def test_a_takes_passes_keep_more_than_eight_bits_on_a_second_device(gpu_host, tmp_path):
    scene = make_scene(0, frames=2)
    model = load_model("rehearsal", gpu_host.dtype)
    reference = Reference(scene.reference.pictures[0], scene.reference.cast)
    setup = condition(model, encoders_for(model, gpu_host), reference, scene.clip.cast, gpu_host, Layout(144, 96))
    take = shoot(model, setup, gpu_host, Sampling(steps=1))
    passes = passes_for(take, gpu_host)
    assert torch.equal(passes.clip.frame(1), to_bytes(list(take.pictures("rgb", gpu_host))[1]))
    found = channels(passes.save(tmp_path / "passes", matte_size=256) / "frame.0002.exr")
    assert len(found["G"].unique()) > 1000 and found["Z"].min() > 0 and found["person2.A"].max() == 1
