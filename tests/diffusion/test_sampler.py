import itertools
from dataclasses import replace
from types import SimpleNamespace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support.shots import random_backbone, random_shot, small_config

from structvid_core.diffusion import denoiser
from structvid_core.diffusion.sample import Sampling, Start, sample
from structvid_core.diffusion.schedule import sampling_steps
from structvid_core.diffusion.solvers import ddim, foreign
from structvid_core.diffusion.windows import windows
from structvid_core.errors import InputError
from structvid_core.nn import layers
from structvid_core.weights.checkpoint import grow

CONFIG = small_config()
FULL = small_config(slots=8, modalities=("rgb", "depth", "normal"))


def euler(denoise, x, sigmas):
    for now, after in itertools.pairwise(sigmas):
        x = x + (x - denoise(x, now[None])) / now * (after - now)
    return x


@given(st.integers(1, 300), st.integers(2, 32), st.data(), st.sampled_from(["even", "anchored"]), st.booleans())
def test_windows_cover_every_frame(count, length, data, tiling, loop):
    overlap = data.draw(st.integers(tiling == "anchored", length - 1))
    cuts = windows(count, length, overlap, tiling, loop)
    assert {frame for cut in cuts for frame in cut.frames} == set(range(count))
    assert all(len(cut.frames) == len(cut.weights) == min(count, length) and min(cut.weights) > 0 for cut in cuts)
    if not loop:
        assert all(list(cut.frames) == sorted(set(cut.frames)) for cut in cuts), "no window wraps"
        assert all(len({*a.frames} & {*b.frames}) >= overlap for a, b in itertools.pairwise(cuts))


def test_an_overlap_as_long_as_the_window_is_refused():
    with pytest.raises(InputError, match="overlap is 24"):
        windows(48, 24, 24)
    with pytest.raises(InputError, match="2 frames or more"):
        windows(48, 1, 0, "anchored")


@pytest.mark.parametrize("frames", [1, 3, 25])
def test_as_many_frames_come_out_as_went_in(host, frames):
    config = small_config(window=24, overlap=4)
    latents = sample(random_backbone(config), [random_shot(config, frames, 2)], host, Sampling())
    assert latents.shape == (1, 1, frames, 4, 4, 8) and latents.isfinite().all()


def test_the_reference_runs_once_and_each_window_is_encoded_once(host):
    backbone, calls = random_backbone(CONFIG), []
    for name in ("pose", "camera", "reference.time_embedding"):
        backbone.get_submodule(name).register_forward_hook(lambda *_, name=name: calls.append(name))
    sample(backbone, [random_shot(CONFIG, 7, 2)], host, Sampling(steps=3))
    assert sorted(calls) == ["camera", "camera", "pose", "pose", "reference.time_embedding"]


def test_saving_memory_changes_nothing(host, monkeypatch):
    backbone, shots = random_backbone(FULL), [random_shot(FULL, 6, 2)]
    plain = sample(backbone, shots, host, Sampling())
    monkeypatch.setattr(layers, "SLICE", 700)
    monkeypatch.setattr(denoiser, "MEMORY_SHARE", 0)
    torch.testing.assert_close(sample(backbone, shots, host, Sampling()), plain, atol=1e-4, rtol=0)


def test_a_clip_whose_latents_would_not_fit_in_memory_is_refused(host, monkeypatch):
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(available=1000))
    monkeypatch.setattr("psutil.swap_memory", lambda: SimpleNamespace(free=0))
    with pytest.raises(InputError, match="Sampling 6 frames at once"):
        sample(random_backbone(FULL), [random_shot(FULL, 6, 2)], host, Sampling())


def test_new_parts_leave_the_picture_unchanged(host):
    base, shot = random_backbone(CONFIG), random_shot(FULL, 3, 2)
    noise = torch.randn(1, 3, 3, 4, 4, 8)
    before = sample(base, [replace(shot, latents=shot.latents[:1])], host, Sampling(), noise=noise[:, :1])
    after = sample(grow(base, FULL), [shot], host, Sampling(), noise=noise)
    torch.testing.assert_close(after[:, :1], before)
    assert not torch.allclose(after[:, 1], after[:, 0])


def test_a_start_latent_is_kept_by_a_low_denoise(host):
    backbone, shots, start = random_backbone(CONFIG), [random_shot(CONFIG, 2, 1)], torch.randn(1, 1, 2, 4, 4, 8)
    change = [
        (sample(backbone, shots, host, Sampling(steps=10, denoise=denoise), start=Start(start)) - start).std()
        for denoise in (0.1, 1)
    ]
    assert change[0] < 0.5 * change[1]


def test_fast_runs_under_a_third_of_the_passes(host):
    config, passes = small_config(steps=30), []
    backbone = random_backbone(config)
    backbone.denoiser.register_forward_hook(lambda _net, _inputs, batch: passes.append(len(batch)))
    sample(backbone, [random_shot(config, 1, 1)], host, Sampling().fast(config.spec))
    assert sum(passes) == 2 * 9


def gaussian(z, level):
    """The exact v for data of standard deviation 0.5, whose samples are therefore half the initial noise."""
    alpha, sigma = level.alpha.item(), level.sigma.item()
    return z * alpha * sigma * (1 - 0.25) / (0.25 * alpha**2 + sigma**2)


@pytest.mark.parametrize("kind", ["linear", "karras"])
def test_the_multistep_solver_is_closer_to_the_exact_answer(kind):
    one, steps = torch.ones(1), sampling_steps(kind, 25)
    first, second = (abs(ddim(gaussian, one, steps, multistep=on) - 0.5) for on in (False, True))
    assert second < 0.6 * first


def test_a_foreign_euler_sampler_is_ddim():
    one, steps = torch.ones(1), sampling_steps("karras", 10)
    torch.testing.assert_close(foreign(euler, gaussian, one, steps, "karras"), ddim(gaussian, one, steps))


@pytest.mark.parametrize("kind", ["scaled_linear", "karras"])
@pytest.mark.parametrize("options", [{}, {"multistep": True}, {"sampler": euler}, {"denoise": 0.5}])
def test_a_mask_keeps_what_it_leaves_out_and_the_model_sees_that(host, kind, options):
    config = small_config(sample_levels=kind)
    backbone, shots = random_backbone(config), [random_shot(config, 3, 2)]
    mask = torch.zeros(1, 1, 3, 1, 4, 8)
    mask[:, :, 1, :, :, :4] = 1
    new = mask.expand(1, 1, 3, 4, 4, 8) > 0
    start = torch.randn(new.shape)
    other_surroundings = torch.where(new, start, -start)
    sampling = Sampling(steps=4, **options)
    made, other = (sample(backbone, shots, host, sampling, start=Start(x, mask)) for x in (start, other_surroundings))
    assert torch.equal(made[~new], start[~new])
    assert (made - start)[new].std() > 0.2
    assert (made - other)[new].std() > 0.01


def test_windows_that_a_mask_leaves_alone_are_not_run(host):
    backbone, encoded = random_backbone(CONFIG), []
    backbone.pose.register_forward_hook(lambda *_: encoded.append(1))
    mask = torch.zeros(1, 1, 16, 1, 4, 8)
    mask[:, :, 7] = 1
    made = sample(
        backbone, [random_shot(CONFIG, 16, 1)], host, Sampling(), start=Start(torch.ones(1, 1, 16, 4, 4, 8), mask)
    )
    assert len(encoded) == 1 and made.isfinite().all()


@pytest.mark.parametrize("sampler", [None, euler])
def test_numbers_that_overflow_stop_the_run_at_that_step(host, sampler):
    backbone, passes = random_backbone(CONFIG), []

    def overflow_in_the_third(layer, inputs, out):
        passes.append(1)
        return out * torch.inf if len(passes) == 3 else out

    backbone.denoiser.register_forward_hook(overflow_in_the_third)
    with pytest.raises(InputError, match=r"at step 3.*Lower the cfg"):
        sample(backbone, [random_shot(CONFIG, 2, 1)], host, Sampling(steps=9, guidance=1, sampler=sampler))
    assert len(passes) == 3
