from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given, strategies

from structvid_core.backbones.structural import Structural
from structvid_core.diffusion.interface import Run
from structvid_core.diffusion.loss import Loss, region_weights
from structvid_core.metrics.image import psnr
from structvid_core.nn.codec import CodecConfig
from structvid_core.pipeline.encoders import encoders_for, own_encoders
from structvid_core.size import Size
from structvid_core.stage.scene import make_scene
from structvid_core.train.config import read_config
from structvid_core.train.data.batches import Recordings, steps_from
from structvid_core.train.data.examples import ExampleMaker
from structvid_core.train.data.loss_weights import around_hands
from structvid_core.train.data.source import Request
from structvid_core.train.data.staged import Staged
from structvid_core.train.rehearsal.fit_codec import fit_codec
from structvid_core.train.rehearsal.muon import orthogonalised
from structvid_core.weights.load import load_model


@pytest.fixture
def batches(tiny, trained, host):
    """The first batches of the tiny recipe, with all three modalities."""

    def first(*changes, source=None):
        config = read_config(tiny, ["out=a", *changes])
        model = load_model(trained)
        spec = replace(model.spec, modalities=("rgb", "depth", "normal"), slots=8)
        recordings = Recordings(config, source or config.data.stage, spec, range(config.batch))
        model = replace(model, backbone=Structural(replace(model.backbone.config, spec=spec)))
        maker = ExampleMaker(model, encoders_for(model, host))
        return [batch for _, (batch,) in steps_from(0, recordings, maker)]

    return first


class Knowing(torch.nn.Module):
    """Works out v from the noisy latent and the truth, and then errs by `error`."""

    def __init__(self, clean, error):
        super().__init__()
        self.clean, self.error = clean, error
        self.remember = self.control = lambda *_, **__: None

    def velocity(self, z, level, memory, control):
        alpha, sigma = (part.view(-1, 1, 1, 1, 1, 1) for part in (level.alpha, level.sigma))
        return (alpha * z - self.clean) / sigma + self.error


def test_the_loss_is_the_weighted_error_of_v(batches):
    batch, run = batches()[0], Run(torch.device("cpu"))
    assert Loss(Knowing(batch.latents, 0))(batch, run).max() < 1e-8
    torch.testing.assert_close(Loss(Knowing(batch.latents, 2))(batch, run), 4 * batch.weights.mean((0, 2, 3, 4, 5)))


def test_region_weights_are_the_papers_averaged_over_people():
    bodies = torch.tensor([[0.0, 1, 1], [0, 0, 0]])[None, :, None]
    faces = torch.tensor([[0.0, 0, 1], [0, 0, 0]])[None, :, None]
    assert region_weights(bodies[:, :1], faces[:, :1]).flatten().tolist() == [1, 4, 16]
    assert region_weights(bodies, faces).flatten().tolist() == [1, 2.5, 8.5]
    assert region_weights(bodies[:, :0], faces[:, :0]).flatten().tolist() == [1, 1, 1]


def test_normals_count_only_inside_people_and_each_modality_has_its_own_noise(batches):
    for batch in batches():
        for shot, weights in zip(batch.shots, batch.weights, strict=True):
            inside = torch.nn.functional.avg_pool2d(shot.driving.unpacked().any(1).float(), 4)
            torch.testing.assert_close(weights[:, :, 0], torch.stack([inside * 0 + 1, inside * 0 + 1, inside]))
        assert (batch.noise[:, 0] * batch.noise[:, 1]).mean().abs() < 0.2


def test_a_map_that_a_clip_lacks_does_not_count(batches):
    class NoDepth:
        def draw(self, rng, request):
            return replace(Staged().draw(rng, request), depth=None)

    weights = batches("steps=1", source=NoDepth())[0].weights
    assert weights[:, 0].all() and not weights[:, 1].any()


def test_batches_mix_orientations_slots_and_dropouts(batches):
    drawn = batches("steps=20", "loss.drop_maps=0.5")
    shots = [shot for batch in drawn for shot in batch.shots]
    assert {shot.size for shot in shots} == {Size(32, 24), Size(24, 32)}
    assert {slot for shot in shots for slot in shot.slots} == set(range(8))
    assert 0.3 < np.mean([shot.latents[1:].any() for shot in shots]) < 0.7
    assert {batch.blank for batch in drawn} == {True, False}


@given(*(strategies.integers(low, 30) for low in (1, 0, 1, 0)))
def test_a_request_picks_frames_that_exist(frames, stride, available, seed):
    rows = Request(Size(8, 8), frames, stride).pick(np.random.default_rng(seed), available)
    assert len(rows) == 1 + frames and min(rows) >= 0 and max(rows) < available
    if stride and (frames - 1) * stride < available:
        assert set(np.diff(rows[1:])) <= {stride}


@pytest.mark.parametrize("shape", [(2, 16, 48), (2, 48, 16)])
def test_muon_evens_out_singular_values(shape):
    matrices = torch.randn(shape, generator=torch.Generator().manual_seed(0)) * torch.logspace(-1, 0, shape[2])
    values = torch.linalg.svdvals(orthogonalised(matrices).float())
    assert values.min() > 0.6 and values.max() < 1.3


def test_a_fitted_codec_keeps_colours_and_has_unit_variance(host):
    request = Request(Size(96, 64), 1, 0)
    encoders = own_encoders(fit_codec(CodecConfig(), Staged(), request, steps=1, seed=0), host)
    pictures = torch.cat([Staged().draw(np.random.default_rng(seed), request).frames for seed in range(1, 9)]) / 255
    latents = encoders.encode(pictures)
    assert 0.7 < latents.std() < 1.4
    assert psnr(encoders.decode(latents), pictures) > 24


def test_the_weight_around_hands_finds_most_of_a_held_object():
    views = [make_scene(seed, people=1, frames=2, kind="object").clip for seed in range(8)]
    reach = torch.cat([around_hands(view.cast, 1) for view in views])
    assert reach[torch.cat([view.object for view in views])].float().mean() > 0.6
    assert reach.float().mean() < 0.15
