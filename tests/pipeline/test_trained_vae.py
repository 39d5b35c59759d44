"""The trained sd-vae-ft-mse through both hosts. With `-s`, the figures are printed."""

import pytest
import torch
from safetensors.torch import load_file
from support import stock
from support.comfy import Graph
from support.shots import random_backbone, small_config

from structvid_core.host import TorchHost
from structvid_core.media.image import read_image, write_image
from structvid_core.pipeline.encoders import VAE, encoders_for
from structvid_core.scene.framing import Framing
from structvid_core.size import Size
from structvid_core.weights.model import Model

SMALL = Size(96, 64)
TWO_TILES = Size(640, 128)


@pytest.fixture(scope="module")
def encoders_on(tmp_path_factory):
    clip = stock.write_clip(tmp_path_factory.mktemp("clip"), width=32, layers=1).parent
    model = Model(random_backbone(small_config()), "any")
    return lambda host: encoders_for(model, host, clip=clip)


@pytest.fixture(scope="module")
def photo(shared):
    """A real photo, stretched to a size, as `[1,H,W,3]` in 0..1."""
    whole = read_image(shared / "clips/photos/footballers.jpg")
    height, width, _ = whole.shape
    return lambda size: Framing.stretch(Size(width, height), size).image(whole)[None] / 255


@pytest.fixture(scope="module")
def exact(encoders_on, photo):
    """The small photo's latents and picture, from diffusers in float32."""
    encoders = encoders_on(TorchHost("cpu"))
    latents = encoders.encode(photo(SMALL))
    return latents, encoders.decode(latents)


def psnr(what, one, other):
    decibels = float(-10 * (one - other).square().mean().log10())
    print(f"{what}: {decibels:.1f} dB")
    return decibels


def in_comfyui(comfy, picture, mode=""):
    write_image(comfy.base / "input/round_trip.png", (picture[0] * 255).round().byte())
    graph = Graph()
    image = graph.add("LoadImage", image="round_trip.png")[0]
    probe = graph.add("TestVaeRoundTrip", image=image, file=str(VAE.fetch() / VAE.files[-1]), mode=mode)
    (dtype,) = comfy.run(graph)[probe.id]["dtype"]
    made = load_file(comfy.base / "output/round_trip.safetensors")
    return made["latents"].clone(), made["pictures"].clone(), dtype


def test_both_hosts_give_the_photo_back_alike(comfy, photo, exact):
    latents, picture = exact
    flat = photo(SMALL).mean((1, 2), keepdim=True)
    assert psnr("round trip", picture, photo(SMALL)) > psnr("its mean colour", flat, photo(SMALL)) + 3
    assert 0.5 < latents.std() * 0.18215 < 1.5
    theirs = in_comfyui(comfy, photo(SMALL))
    torch.testing.assert_close(theirs[:2], exact, atol=1e-3, rtol=0)


@pytest.mark.slow
def test_half_precision_on_a_second_device(exact, encoders_on, photo, gpu_host):
    encoders = encoders_on(gpu_host)
    assert psnr("float16 against float32", encoders.decode(encoders.encode(photo(SMALL))), exact[1]) > 45


@pytest.mark.slow
def test_half_precision_in_comfyui(comfy, photo, exact):
    """ComfyUI chooses bfloat16 or float32 for this VAE, never float16."""
    _, picture, dtype = in_comfyui(comfy, photo(SMALL), "bf16_vae")
    assert dtype == "torch.bfloat16"
    assert psnr("ComfyUI's bfloat16 against float32", picture, exact[1]) > 38


@pytest.mark.slow
def test_frames_decode_the_same_together_as_alone(encoders_on, exact, host):
    latents, picture = exact
    together = encoders_on(host).decode(torch.cat([latents, latents.flip(-1)]))
    torch.testing.assert_close(together[:1], picture, atol=1e-4, rtol=0)


@pytest.mark.slow
def test_a_frame_that_does_not_fit_is_decoded_in_tiles(comfy, encoders_on, photo, host, monkeypatch):
    from diffusers.models.autoencoders.vae import Decoder

    encoders = encoders_on(host)
    latents = encoders.encode(photo(TWO_TILES))
    whole = encoders.decode(latents)
    forward = Decoder.forward

    def with_little_memory(decoder, latents):
        if latents.shape[-1] > 64:
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return forward(decoder, latents)

    monkeypatch.setattr(Decoder, "forward", with_little_memory)
    assert psnr("round trip", whole, photo(TWO_TILES)) > 24
    assert psnr("tiled against whole", encoders.decode(latents), whole) > 30
    assert "tiles" in host.said[0]
    assert 30 < psnr("ComfyUI's tiled against whole", in_comfyui(comfy, photo(TWO_TILES), "tiled")[1], whole) < 80
