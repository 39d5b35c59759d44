"""Our networks against outputs recorded from StableAnimator's own code, on the same synthetic weights."""

import math
from dataclasses import replace

import pytest
import torch
from support import published
from support.published import assert_matches, golden

from structvid_core.backbones import inputs
from structvid_core.camera.path import CameraPath
from structvid_core.cast.cast import Cast
from structvid_core.diffusion.interface import Control, Level, Run
from structvid_core.diffusion.sample import Sampling, draw_noise, sample
from structvid_core.diffusion.schedule import sampling_steps
from structvid_core.nn.faces import Faces
from structvid_core.scene.shot import Shot
from structvid_core.weights import stableanimator

RUN = Run(torch.device("cpu"))


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.no_grad():
        yield


def shot_of(recorded, latent, frames):
    cast = Cast.from_masks(torch.ones(frames, 1, latent.shape[-2] * 8, latent.shape[-1] * 8, dtype=torch.bool), 8)
    camera = CameraPath.static(frames, cast.size)
    return Shot(latent, recorded["in.clip_embed"][0, 0], cast.at([0]), cast, camera, recorded.get("in.face_embed"))


def give_skeletons(monkeypatch, recorded):
    """The goldens start from drawn pictures, not from keypoints."""
    monkeypatch.setattr(inputs, "skeletons", lambda _, frames, *__: recorded["in.pose_u8"][list(frames)][None] / 255)


def assert_predictions_match(backbone, recorded, control=None):
    z, reference = recorded["in.sample"].chunk(2, 2)
    shot = shot_of(recorded, reference[:, 0], z.shape[1])
    control = control or backbone.control([shot], range(len(shot)), RUN)
    level = Level(torch.zeros(1), torch.ones(1), recorded["in.timestep"])
    for name, blank in (("out.cond", False), ("out.uncond", True)):
        memory = backbone.remember([shot], RUN, blank=blank)
        v = backbone.velocity(z[:, None], level, memory, replace(control, reference=reference))
        assert_matches(v[:, 0], recorded[name])


def test_pose_net(shared, model):
    recorded = golden(shared, "stableanimator_pose_net")
    features = model.backbone.pose(recorded["in.pose_u8"][None] / 255)
    assert_matches(features[0], recorded["out.features"].movedim(1, -1))


def test_face_encoder_keeps_people_apart(shared, model):
    recorded = golden(shared, "stableanimator_face_encoder")
    faces = torch.stack([recorded["in.face_embed"], torch.zeros(1, 512)], 1)
    tokens = model.backbone.face(faces, recorded["in.clip_embed"][:, 0])
    assert_matches(tokens[:, 0], recorded["out.tokens"])
    assert_matches(tokens[:, 1], recorded["out.tokens_for_zero_face"])


def test_id_attention(shared, model):
    recorded = golden(shared, "stableanimator_id_attention")
    layer = model.backbone.denoiser.down_blocks["1"].attentions[0].attn2
    keys = layer.remember(recorded["in.clip_embed"][:, 0], Faces(recorded["in.face_tokens"][:, None]))
    hidden = recorded["in.hidden"][:, None]
    assert_matches(layer(hidden, torch.zeros_like(hidden), keys)[:, 0], recorded["out.output"])


def test_unet(shared, model, monkeypatch):
    recorded = golden(shared, "stableanimator_unet")
    monkeypatch.setattr(model.backbone, "faces", lambda *_: Faces(recorded["in.face_tokens"][:, None]))
    assert_predictions_match(model.backbone, recorded, Control(recorded["in.pose_features"].movedim(1, -1)[None, None]))


@pytest.mark.slow
def test_full_width(shared, monkeypatch):
    recorded = golden(shared, "stableanimator_full_width")
    give_skeletons(monkeypatch, recorded)
    backbone = stableanimator.build(published.weights(shared, "stableanimator", "full"), torch.float32, "full").backbone
    tokens = backbone.face(recorded["in.face_embed"][None], recorded["in.clip_embed"][:, 0])
    assert_matches(tokens[:, 0], recorded["out.face_tokens"])
    assert_predictions_match(backbone, recorded)


@pytest.mark.parametrize("count", [4, 25])
def test_schedule(shared, count):
    recorded, steps = golden(shared, "stableanimator_schedule"), sampling_steps("karras", count)
    levels = [*(step.level for step in steps), steps[-1].landing]
    ratios = torch.cat([level.sigma / level.alpha for level in levels])
    torch.testing.assert_close(ratios, recorded[f"out.sigmas_{count}"], rtol=1e-4, atol=0)
    assert_matches(torch.cat([step.level.time for step in steps]), recorded[f"out.timesteps_{count}"])
    assert math.isclose(1 / levels[0].alpha, recorded["out.init_noise_sigma"], rel_tol=1e-4)


@pytest.mark.parametrize("name", ["single", "tiles"])
def test_sampling(shared, model, host, monkeypatch, name):
    recorded = golden(shared, f"stableanimator_sample_{name}")
    give_skeletons(monkeypatch, recorded)
    tile, frames = recorded["in.tile_noise"], len(recorded["in.pose_u8"])
    shot = shot_of(recorded, recorded["in.reference_vae_mean"], frames)
    with monkeypatch.context() as patch:
        patch.setattr(torch, "randn", lambda *shape, generator: tile.view(shape))
        noise = draw_noise([shot], model.spec, 0, tile.shape[1])

    seen, velocities = {}, model.backbone.velocities

    def watch(z, level, *rest):
        seen.setdefault(level.time.item(), z[:, 0] / level.alpha)  # the first tile of each step
        return velocities(z, level, *rest)

    monkeypatch.setattr(model.backbone, "velocities", watch)
    final = sample(model.backbone, [shot], host, Sampling(steps=4), noise=noise)
    assert_matches(seen[min(seen)], recorded["out.latents_before_last_step"][:, :16])
    assert_matches(final[:, 0], recorded["out.final_latents"])
