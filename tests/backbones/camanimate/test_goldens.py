"""Our networks against outputs recorded from the original code, on the same synthetic weights."""

import copy

import pytest
import torch
from scipy.spatial.transform import Rotation
from support import published
from support.pretend_gpu import PretendGpu
from support.published import assert_matches, golden

from structvid_core.backbones import inputs
from structvid_core.camera.path import CameraPath
from structvid_core.cast.cast import Cast
from structvid_core.diffusion.denoiser import Denoiser
from structvid_core.diffusion.interface import Control, Level, Run
from structvid_core.diffusion.sample import Sampling, sample
from structvid_core.diffusion.schedule import sampling_steps, signal_power
from structvid_core.diffusion.windows import windows
from structvid_core.scene.shot import Shot
from structvid_core.weights import camanimate

RUN = Run(torch.device("cpu"))


def ours(video):
    """The original's `[B,C,F,h,w]` as `[B,M,F,C,h,w]`."""
    return video.transpose(1, 2)[:, None]


def camera_of(lines, reference_row):
    to_world = torch.eye(4, dtype=torch.float64).repeat(len(lines), 1, 1)
    to_world[:, :3, :3] = torch.from_numpy(Rotation.from_quat(lines[:, 4:8].numpy()).as_matrix())
    to_world[:, :3, 3] = lines[:, 1:4] * lines[:, 10:]
    intrinsics = torch.cat([lines[:, 8:10], torch.full((len(lines), 2), 0.5)], 1).float()
    return CameraPath(to_world, intrinsics).relative_to(to_world[reference_row])


def shot_of(recorded, latent, frames, reference_row=0):
    masks = torch.ones(frames, 1, latent.shape[-2] * 8, latent.shape[-1] * 8, dtype=torch.bool)
    cast = Cast.from_masks(masks, 8)
    lines = recorded.get("in.camera_lines")
    camera = CameraPath.static(frames, cast.size) if lines is None else camera_of(lines, reference_row)
    return Shot(latent, recorded["in.clip_embed"][0, 0], cast.at([0]), cast, camera)


def give_skeletons(monkeypatch, recorded):
    """The goldens start from drawn pictures, not from keypoints."""
    monkeypatch.setattr(inputs, "skeletons", lambda _, frames, *__: recorded["in.pose_u8"][list(frames)][None] / 255)


def assert_predictions_match(backbone, recorded, shot, control, run=RUN):
    level = Level(torch.zeros(1), torch.ones(1), recorded["in.timestep"])
    for name, blank in (("out.cond", False), ("out.uncond", True)):
        memory = backbone.remember([shot], run, blank=blank)
        v = backbone.velocity(ours(recorded["in.latents"]).to(run.device), level, memory, control.to(run.device))
        assert_matches(v.cpu(), ours(recorded[name]))


def test_pose_guider(shared, model):
    recorded = golden(shared, "camanimate_pose_guider")
    assert_matches(model.backbone.pose(recorded["in.pose_u8"][None] / 255), recorded["out.features"].movedim(1, -1))


def test_camera_encoder(shared, model):
    recorded = golden(shared, "camanimate_camera_encoder")
    features = model.backbone.camera(recorded["in.plucker"].movedim(1, -1))
    assert_matches(features[0], recorded["out.features"].movedim(1, -1))


@pytest.mark.parametrize("name", ["camanimate_unet", "camanimate_unet_odd_size"])
def test_unets(shared, model, name):
    recorded = golden(shared, name)
    shot = shot_of(recorded, recorded["in.reference_latent"], recorded["in.latents"].shape[2])
    control = Control(recorded["in.condition_features"].movedim(1, -1)[:, None])
    assert_predictions_match(model.backbone, recorded, shot, control)


def test_unets_in_the_forms_that_cuda_takes(shared, model):
    recorded = golden(shared, "camanimate_unet")
    shot = shot_of(recorded, recorded["in.reference_latent"], recorded["in.latents"].shape[2])
    control = Control(recorded["in.condition_features"].movedim(1, -1)[:, None])
    with PretendGpu("cuda") as gpu:
        assert_predictions_match(copy.deepcopy(model.backbone).to(gpu.device), recorded, shot, control, Run(gpu.device))


@pytest.mark.slow
def test_full_width(shared, monkeypatch):
    recorded = golden(shared, "camanimate_full_width")
    give_skeletons(monkeypatch, recorded)
    backbone = camanimate.build(published.weights(shared, "camanimate", "full"), torch.float32, "full").backbone
    shot = shot_of(recorded, recorded["in.reference_latent"], 2)
    assert_predictions_match(backbone, recorded, shot, backbone.control([shot], range(2), RUN))


def test_schedule(shared):
    recorded = golden(shared, "camanimate_schedule")
    assert_matches(signal_power("linear").float(), recorded["out.alphas_cumprod"])
    for count in (3, 4, 25, 30):
        times = [step.level.time.item() for step in sampling_steps("linear", count)]
        assert times == recorded[f"out.timesteps_{count}"].tolist()


@pytest.mark.parametrize(("name", "steps", "reference_row"), [("single", 4, 2), ("windows", 3, 0)])
def test_sampling(shared, model, host, monkeypatch, name, steps, reference_row):
    recorded = golden(shared, f"camanimate_sample_{name}")
    give_skeletons(monkeypatch, recorded)
    noise = ours(recorded["in.initial_latents"])
    shot = shot_of(recorded, recorded["in.reference_vae_mean"] * 0.18215, noise.shape[2], reference_row)

    level, landing = sampling_steps("linear", steps)[0]
    denoiser = Denoiser(model.backbone, [shot], RUN, 3.5)
    first = landing.sigma * noise - landing.alpha * denoiser.velocity(
        noise, level, windows(len(shot), 24, 4, loop=True)
    )
    assert_matches(first, ours(recorded["out.latents_after_step_1"]))

    final = sample(model.backbone, [shot], host, Sampling(steps=steps, loop=True), noise=noise)
    assert_matches(final, ours(recorded["out.final_latents"]))
