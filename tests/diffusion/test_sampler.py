import itertools
from dataclasses import replace

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support.shots import random_backbone, random_shot, small_config

from structvid_core import compiling
from structvid_core.diffusion import denoiser
from structvid_core.diffusion.sample import Sampling, sample
from structvid_core.diffusion.schedule import sampling_steps
from structvid_core.diffusion.solvers import ddim, foreign
from structvid_core.diffusion.windows import windows
from structvid_core.errors import InputError
from structvid_core.host import TorchHost
from structvid_core.nn import layers
from structvid_core.placement import weight_bytes
from structvid_core.weights.checkpoint import grow

CONFIG = small_config()
FULL = small_config(slots=8, modalities=("rgb", "depth", "normal"))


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
    monkeypatch.setattr(denoiser, "CONTROL_BYTES", 0)
    torch.testing.assert_close(sample(backbone, shots, host, Sampling()), plain, atol=1e-4, rtol=0)


def test_streamed_layers_give_the_same_result_and_come_back(host):
    backbone, shots = random_backbone(FULL), [random_shot(FULL, 2, 2)]
    plain = sample(backbone, shots, host, Sampling())
    small = TorchHost("cpu", memory=weight_bytes(backbone) // 3)
    assert torch.equal(sample(backbone, shots, small, Sampling()), plain)
    assert any(parameter.is_meta for parameter in backbone.parameters()), "some layers were left off the device"
    small.load(torch.nn.Linear(1, 1))
    assert torch.equal(sample(backbone, shots, host, Sampling()), plain)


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
        (sample(backbone, shots, host, Sampling(steps=10, denoise=denoise), start=start) - start).std()
        for denoise in (0.1, 1)
    ]
    assert change[0] < 0.5 * change[1]


def test_fast_runs_under_a_third_of_the_passes(host):
    config, passes = small_config(steps=30), []
    backbone = random_backbone(config)
    backbone.denoiser.register_forward_hook(lambda *_: passes.append(1))
    sample(backbone, [random_shot(config, 1, 1)], host, Sampling().fast(config.spec))
    assert len(passes) == 2 * 9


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
    def euler(denoise, x, sigmas):
        for now, after in itertools.pairwise(sigmas):
            x = x + (x - denoise(x, now[None])) / now * (after - now)
        return x

    one, steps = torch.ones(1), sampling_steps("karras", 10)
    torch.testing.assert_close(foreign(euler, gaussian, one, steps, "karras"), ddim(gaussian, one, steps))


def test_a_failing_compiler_falls_back_to_the_same_result(host, monkeypatch):
    def broken(*_):
        raise torch._dynamo.exc.Unsupported("no compiler")

    monkeypatch.setattr(compiling, "_process", compiling._Process())
    monkeypatch.setattr(torch, "compile", lambda *_, **__: broken)
    double = compiling.fusable(lambda x: 2 * x)
    with compiling.tuning(True, host.say):
        assert [double(1), double(2)] == [2, 4]
    assert "uncompiled" in host.said[0]


@pytest.mark.slow
def test_compiled_layers_agree_with_eager_ones_and_serve_other_lengths(host):
    backbone = random_backbone(CONFIG)
    graphs = []
    for frames in (3, 4):
        shots = [random_shot(CONFIG, frames, 2)]
        eager, tuned = (sample(backbone, shots, host, Sampling(tuned=on)) for on in (False, True))
        torch.testing.assert_close(tuned, eager, atol=1e-4, rtol=0)
        graphs.append(torch._dynamo.utils.counters["stats"]["unique_graphs"])
    assert not host.said and graphs[0] > 0
    assert graphs[1] == graphs[0], "another frame count compiles nothing"
