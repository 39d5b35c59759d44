"""Both backbones, the solvers and the codec on a second device, whole and streamed."""

import itertools
from dataclasses import replace

import pytest
import torch
from support import shots, together

from structvid_core.cast.cast import Cast
from structvid_core.diffusion.interface import Binding, Level, Run
from structvid_core.diffusion.loss import Batch, Loss
from structvid_core.diffusion.sample import Sampling, Start, sample, working_bytes
from structvid_core.host import TorchHost
from structvid_core.nn.codec import Codec, CodecConfig
from structvid_core.placement import weight_bytes

MODELS = {
    "camanimate": (shots, shots.small_config()),
    "rehearsal": (
        shots,
        replace(
            shots.small_config(slots=4, modalities=("rgb", "depth")),
            guided_reference=True,
            ray_waves=True,
            predicts_clean=True,
        ),
    ),
    "stableanimator": (together, together.small_config()),
    "rehearsal-together": (together, replace(together.small_config(slots=4, faces=False), plate=True)),
}


def made(name, frames):
    """A backbone, and a shot of two people on 7 by 3 cells, which no level of the UNet divides."""
    kind, config = MODELS[name]
    shot = kind.random_shot(config, frames, 2)
    cast = Cast.from_masks(shot.driving.unpacked()[..., :24, :56], 8, shot.driving.keypoints)
    shot = replace(shot, latents=shot.latents[..., :3, :7], reference=cast.at([0]), driving=cast)
    return kind.random_backbone(config), shot


def assert_close_in_half_precision(ours, exact):
    assert ours.is_cpu and (ours - exact).std() < 0.01 * exact.std()


def euler(denoise, x, sigmas):
    for now, after in itertools.pairwise(sigmas):
        x = x + (x - denoise(x, now[None])) / now * (after - now)
    return x


@pytest.mark.parametrize("name", MODELS)
def test_two_people_over_several_windows(host, gpu_host, name):
    backbone, shot = made(name, frames=5)
    exact = sample(backbone, [shot], host, Sampling(steps=1))
    assert_close_in_half_precision(sample(backbone.half(), [shot], gpu_host, Sampling(steps=1)), exact)


@torch.no_grad()
@pytest.mark.parametrize("name", MODELS)
def test_both_guidance_passes_in_a_batch_equal_one_after_the_other(host, name):
    backbone, shot = made(name, frames=3)
    run = Run(host.device, binding=Binding())
    pair = [shot, replace(shot, latents=-shot.latents)]
    memories = [backbone.remember(pair, run, blank=blank) for blank in (False, True)]
    control = backbone.control(pair, range(3), run)
    level = Level(torch.tensor([0.6, 0.8]), torch.tensor([0.8, 0.6]), torch.tensor([7.0, 2.0]))
    z = torch.randn(2, len(shot.latents), 3, *shot.latents.shape[1:])
    apart = [backbone.velocity(z, level, memory, control) for memory in memories]
    assert not torch.allclose(*apart, atol=1e-3)
    torch.testing.assert_close(backbone.velocities(z, level, memories, control), apart, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("options", [{"sampler": euler}, {"sigmas": (9.0, 2.0, 0.5, 0.0), "multistep": True}])
def test_other_solvers_with_a_mask(host, gpu_host, options):
    backbone, shot = made("camanimate", frames=2)
    start = Start(torch.ones(1, 1, 2, 4, 3, 7), torch.rand(1, 1, 2, 1, 3, 7).round())
    sampling = Sampling(guidance=1, **options)
    exact = sample(backbone, [shot], host, sampling, start=start)
    assert_close_in_half_precision(sample(backbone.half(), [shot], gpu_host, sampling, start=start), exact)


@pytest.mark.parametrize("name", ["rehearsal", "rehearsal-together"])
def test_streamed_layers_give_the_same_result_and_come_back(gpu_host, name):
    backbone, shot = made(name, frames=2)
    backbone.half()
    whole = sample(backbone, [shot], gpu_host, Sampling(steps=1))
    small = TorchHost(gpu_host.device)
    room = weight_bytes(backbone.denoiser) // 2 + working_bytes(backbone, [shot], 2, torch.float16)
    small._placement.memory = room  # Given to the host, so few bytes would be all that a real card let torch have.
    assert torch.equal(sample(backbone, [shot], small, Sampling(steps=1)), whole)
    assert {weight.is_cpu for weight in backbone.denoiser.parameters()} == {True, False}
    small.load(torch.nn.Linear(1, 1))
    assert all(weight.is_cpu for weight in backbone.parameters())
    assert torch.equal(sample(backbone, [shot], TorchHost(gpu_host.device), Sampling(steps=1)), whole)


@pytest.mark.parametrize("name", ["rehearsal", "rehearsal-together"])
def test_gradients_are_those_of_the_cpu(gpu_host, name):
    backbone, shot = made(name, frames=2)
    latents, noise = torch.randn(2, 1, len(shot.latents), 2, 4, 3, 7)
    level = Level(torch.tensor([0.6]), torch.tensor([0.8]), torch.tensor([0.1]))
    batch = Batch([shot], latents, torch.ones_like(latents[:, :, :, :1]), noise, level)

    def gradients(device):
        weights = list(backbone.to(device).requires_grad_().denoiser.parameters())
        loss = Loss(backbone)(batch, Run(device, recompute=True)).sum()
        return torch.cat([part.flatten() for part in torch.autograd.grad(loss, weights)]).cpu()

    torch.testing.assert_close(gradients(gpu_host.device), gradients(torch.device("cpu")), atol=1e-3, rtol=1e-3)


@torch.no_grad()
def test_the_codec_embeds_a_photo_of_any_size(gpu_host):
    codec, photo = Codec(CodecConfig()), torch.rand(1, 3, 18, 31)
    exact = codec.embed(photo)
    gpu_host.load(codec)
    torch.testing.assert_close(codec.embed(photo.to(gpu_host.device)).cpu(), exact, atol=1e-3, rtol=0)
