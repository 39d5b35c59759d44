"""SVD's VAE and CLIP model as ComfyUI runs them, against diffusers and transformers with the same files."""

from dataclasses import replace

import pytest
import torch
from safetensors.torch import load_file
from support import stock
from support.comfy import Graph, NodeError
from support.published import assert_matches, golden
from support.shots import columns
from support.together import random_backbone, small_config

from structvid_core.camera.path import CameraPath
from structvid_core.cast.cast import Cast
from structvid_core.cast.files import save_cast
from structvid_core.media.image import read_image, write_image
from structvid_core.pipeline.encoders import Encoders, clip_pixels, encoders_for
from structvid_core.pipeline.reference import Reference, build_shot
from structvid_core.scene.framing import Framing
from structvid_core.size import Size
from structvid_core.weights.checkpoint import save_model
from structvid_core.weights.model import Model


def write_temporal_vae(folder):
    """As SVD's repository has it."""
    from diffusers import AutoencoderKLTemporalDecoder

    with torch.device("meta"):
        vae = AutoencoderKLTemporalDecoder(
            down_block_types=["DownEncoderBlock2D"] * 4, block_out_channels=(128, 256, 512, 512), layers_per_block=2
        )
    vae.save_config(folder)
    torch.save(stock.synthetic(vae), folder / "diffusion_pytorch_model.bin")


def test_preprocessing(shared, model):
    recorded, given = golden(shared, "stableanimator_preprocess"), []
    photo = recorded["in.image_u8"]
    assert_matches(clip_pixels(photo, "svd")[..., ::4, ::4], recorded["out.clip_pixels_every_4th"])

    def encode(pictures):
        given.append(pictures.movedim(-1, 1) * 2 - 1)
        return torch.ones(1, 4, 16, 8)

    reference = Reference(photo, Cast.from_masks(torch.ones(1, 1, 480, 96, dtype=torch.bool), 8))
    encoders = Encoders(encode, None, lambda _: torch.ones(128))
    framing = Framing.stretch(reference.size, Size(64, 128))
    build_shot(model, encoders, reference, framing, framing.cast(reference.cast), CameraPath.static(1, framing.target))
    noise = torch.randn(128, 64, 3, generator=torch.Generator().manual_seed(0)).movedim(-1, 0)
    assert_matches(given[0] - 0.02 * noise, recorded["out.vae_input_before_noise"])


def job(vae=None):
    graph = Graph()
    image = graph.add("LoadImage", image="svd.png")[0]
    cast = graph.add("StructVidLoadCast", file="svd.cast")[0]
    loaded = graph.add("StructVidLoadModel", model="svd-small.safetensors")[0]
    connected = {"vae": graph.add("VAELoader", vae_name=vae)[0]} if vae else {}
    shot = graph.add(
        "StructVidMaskPoseConditioner", model=loaded, image=image, reference=cast, driving=cast,
        width=64, height=128, every=1, framing="stretch", **connected,
    )  # fmt: skip
    graph.add("TestKeepShot", shot=shot[0], name="svd")
    take = graph.sampler(loaded, shot[0])
    frames = graph.add(
        "SaveImage", images=graph.add("StructVidDepthNormalDecoder", take=take[0])[0], filename_prefix="svd"
    )
    return graph, graph.add("SaveLatent", samples=take[1], filename_prefix="svd"), frames


@pytest.mark.slow
def test_the_node_path(comfy, shared, host):
    recorded, folder = golden(shared, "stableanimator_preprocess"), comfy.base / "models"
    model = Model(random_backbone(replace(small_config(faces=False), embedding=1024)), "small")
    save_model(folder / "structvid/svd-small.safetensors", model)
    write_temporal_vae(folder / "vae/svd")
    stock.write_clip(folder / "clip_vision/svd", 1280, 32, 1024, "gelu")
    write_image(comfy.base / "input/svd.png", recorded["in.image_u8"])
    save_cast(comfy.base / "input/svd.cast", columns(5, 2, 96, 480))
    with pytest.raises(NodeError, match="needs SVD's VAE"):
        comfy.run(job("svd/diffusion_pytorch_model.bin")[0])
    graph, latent, frames = job()
    shown = comfy.run(graph)
    comfy.post("/free", {"unload_models": True, "free_memory": True})

    oracle = encoders_for(model, host, folder / "vae/svd", folder / "clip_vision/svd")
    shot = load_file(comfy.base / "output/svd.safetensors")
    noise = torch.randn(128, 64, 3, generator=torch.Generator().manual_seed(0))
    pixels = recorded["out.vae_input_before_noise"].movedim(1, -1) + 0.02 * noise
    assert_matches(shot["latents"], oracle.encode(pixels / 2 + 0.5))
    assert_matches(shot["embedding"], oracle.embed(recorded["in.image_u8"]))
    codes = load_file(comfy.path(shown[latent.id]["latents"][0]))["latent_tensor"]
    made = torch.stack([read_image(comfy.path(one)) for one in shown[frames.id]["images"]]) / 255
    assert made.std() > 0.05 and shot["latents"].std() > 0.05 and shot["embedding"].std() > 0.1
    torch.testing.assert_close(made, torch.cat([oracle.decode(part) for part in codes.split(4)]), atol=0.005, rtol=0)
