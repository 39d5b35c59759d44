"""Our networks and encoders under a real ComfyUI."""

import time

import pytest
import torch
from safetensors.torch import load_file
from support.comfy import Graph, NodeError
from support.published import assert_matches, golden
from support.shots import random_backbone, small_config
from support.stock import CLIP, VAE

from structvid_core.media.image import write_image
from structvid_core.nn.codec import Codec, CodecConfig
from structvid_core.pipeline.encoders import clip_pixels, encoders_for
from structvid_core.scene.framing import Framing
from structvid_core.size import Size
from structvid_core.weights.checkpoint import save_model
from structvid_core.weights.load import load_model
from structvid_core.weights.model import Model


def staged(model, frames=2, image=None, stock=False, size=(64, 96), framing="crop or pad"):
    graph = Graph()
    stage = graph.add(
        "StructVidStage", seed=1, people=2, scene="cross", frames=frames, width=100, height=150, crossings=1
    )
    loaded = graph.add("StructVidLoadModel", model=model)[0]
    encoders = {}
    if stock:
        encoders["vae"] = graph.add("VAELoader", vae_name=VAE)[0]
        encoders["clip_vision"] = graph.add("CLIPVisionLoader", clip_name=CLIP)[0]
    photo = stage[0] if image is None else graph.add("LoadImage", image=image)[0]
    shot = graph.add(
        "StructVidMaskPoseConditioner", model=loaded, image=photo, reference=stage[2], driving=stage[3],
        width=size[0], height=size[1], every=1, framing=framing, **encoders,
    )  # fmt: skip
    return graph, loaded, shot[0]


@pytest.fixture(scope="module")
def small(comfy):
    """A model file with every optional part, and its own codec."""
    config = small_config(slots=8, modalities=("rgb", "depth"), pixels=32 * 48)
    model = Model(random_backbone(config), "small", Codec(CodecConfig(8, 4, 8, 8)))
    save_model(comfy.base / "models/structvid/small.safetensors", model)
    return "small.safetensors"


def test_the_node_path_matches_the_preprocessing_goldens(equipped, shared, models, host):
    recorded = golden(shared, "camanimate_preprocess")
    photo = recorded["in.image_u8"]
    assert_matches(clip_pixels(photo)[..., ::4, ::4], recorded["out.clip_pixels_every_4th"])
    stretched = Framing.stretch(Size(100, 150), Size(48, 96)).image(photo).movedim(-1, 0)[None] / 255
    assert_matches(stretched, recorded["out.pose_input"])

    write_image(equipped.base / "input/golden.png", photo)
    graph, _, shot = staged("camanimate", image="golden.png", stock=True, size=(48, 96), framing="stretch")
    graph.add("TestKeepShot", shot=shot, name="golden")
    equipped.run(graph)
    made = load_file(equipped.base / "output/golden.safetensors")
    # The same files through diffusers and transformers, given the recorded pixels.
    folders = (models / "vae" / VAE).parent, (models / "clip_vision" / CLIP).parent
    oracle = encoders_for(load_model(models / "structvid"), host, *folders)
    assert_matches(made["latents"], oracle.encode(recorded["out.vae_input"].movedim(1, -1) / 2 + 0.5) * 0.18215)
    assert_matches(made["embedding"], oracle.embed(photo))
    assert made["latents"].std() > 0.01 and made["embedding"].std() > 0.1


def test_encoders_that_are_not_connected_are_found(equipped):
    shots = []
    for name, stock in (("connected", True), ("found", False)):
        graph, _, shot = staged("camanimate", stock=stock)
        graph.add("TestKeepShot", shot=shot, name=name)
        equipped.run(graph)
        shots.append(load_file(equipped.base / f"output/{name}.safetensors"))
    torch.testing.assert_close(*shots)


@pytest.mark.parametrize("flags", ["", "novram", "lowvram", "highvram fp8_e4m3fn_unet", "lowvram bf16_unet"])
@pytest.mark.parametrize("kind", ["cuda", "mps"])
def test_the_memory_manager_on_a_second_device(comfy, small, kind, flags):
    graph, model, shot = staged(small)
    probe = graph.add("TestOnPretendGpu", model=model, shot=shot, kind=kind, flags=flags)
    (report,) = comfy.run(graph)[probe.id]["report"]
    assert report["dtype"] == ("torch.bfloat16" if "bf16" in flags else "torch.float16")
    assert report["whole"] == ("novram" not in flags and "lowvram" not in flags)
    assert report["helpers_on_device"]
    assert report["error"] < (0.1 if "bf16" in flags else 0.02)


def test_a_partly_loaded_model_gives_the_same_output_and_leaves_no_tensor_behind(comfy, small):
    graph, model, shot = staged(small)
    probe = graph.add("TestPartlyLoaded", model=model, shot=shot)
    (report,) = comfy.run(graph)[probe.id]["report"]
    assert report["streamed"] > 20 and report["off_device"] > 20
    assert report["equal"] and report["stranded"] == []


def latent_of(comfy, graph, link):
    saved = graph.add("SaveLatent", samples=link, filename_prefix="latent")
    return load_file(comfy.path(comfy.run(graph)[saved.id]["latents"][0]))["latent_tensor"]


def test_comfyuis_own_samplers_and_sigmas(comfy, small):
    def sampled(name):
        graph, model, shot = staged(small)
        chosen = {"sigmas": graph.add("KarrasScheduler", steps=3, sigma_max=14.6, sigma_min=0.1, rho=7)[0]}
        if name:
            chosen["sampler"] = graph.add("KSamplerSelect", sampler_name=name)[0]
        return latent_of(comfy, graph, graph.sampler(model, shot, **chosen)[1])

    ddim = sampled(None)
    torch.testing.assert_close(sampled("euler"), ddim, atol=1e-3, rtol=1e-3)
    for name in ("euler_ancestral", "dpmpp_2m_sde", "heun", "uni_pc"):
        other = sampled(name)
        assert other.isfinite().all() and not torch.allclose(other, ddim, atol=1e-2)
    with pytest.raises(NodeError, match="cfg_pp"):
        sampled("euler_cfg_pp")


def test_a_missing_modality_blocks_only_the_node_that_uses_it(comfy, small):
    graph, model, shot = staged(small)
    take = graph.sampler(model, shot)
    assert latent_of(comfy, graph, take[2]).shape == (2, 4, 6, 4)
    saved = graph.add("SaveLatent", samples=take[3], filename_prefix="normal")
    assert saved.id not in comfy.run(graph)


def test_cancel_stops_the_sampler_and_unloading_frees_the_model(comfy, small):
    graph, model, shot = staged(small, frames=8)
    graph.add("TestWatch", model=model)
    for seed in range(3):
        latent_of(comfy, graph, graph.sampler(model, shot, seed=seed)[1])
    take = graph.sampler(model, shot, steps=1000)
    graph.add("SaveLatent", samples=take[1], filename_prefix="never")
    prompt = comfy.queue(graph)
    time.sleep(2)
    comfy.post("/interrupt")
    with pytest.raises(NodeError, match="execution_interrupted") as raised:
        comfy.result(prompt)
    assert raised.value.node == "StructVidMultiModalSampler"

    def alive(nonce):
        check = Graph()
        node = check.add("TestStillAlive", nonce=nonce)
        return comfy.run(check)[node.id]["alive"][0]

    comfy.post("/free", {"unload_models": True, "free_memory": True})
    assert any(alive(nonce) == 0 for nonce in range(5))
