from dataclasses import replace
from importlib.util import module_from_spec

import pytest
import torch
from support.shots import random_backbone, random_shot, small_config
from torch.nn.functional import max_pool2d, scaled_dot_product_attention

from structvid_core.diffusion.interface import UNBOUND, Binding, Run, Tags
from structvid_core.diffusion.sample import Sampling, sample
from structvid_core.nn import attention
from structvid_core.nn.attention import SelfAttention, key_tag, query_tag
from structvid_core.nn.binding import tags

CONFIG = small_config()


def shares(coverage):
    flat = coverage.flatten(3).mT
    return (flat / flat.sum(-1, keepdim=True)).nan_to_num()


@pytest.mark.parametrize("bystanders", [0, 1])
def test_extra_channels_equal_a_dense_mask(bystanders):
    torch.manual_seed(0)
    people, layer, binding = 3, SelfAttention(20, 2), Binding(strength=12, grow=0)
    frame, reference = (torch.rand(2, f, people + bystanders, 4, 5).sub(0.6).relu() for f in (3, 1))
    frame[:, :, people:] = 0
    x, bank = torch.randn(2, 3, 20, 20), torch.randn(2, 1, 20, 20)
    own, theirs = (tags(coverage, people, 4, 5, binding) for coverage in (frame, reference))
    own, theirs = (Tags(query_tag(query, 10), key_tag(key, 10)) for query, key in (own, theirs))
    ours = layer.within_frames(x, x, tags=own, remembered=layer.remember(bank, theirs))

    q, k = shares(frame), torch.cat([shares(frame), shares(reference).expand(-1, 3, -1, -1)], 2)
    mask = -12 * (q.sum(-1)[..., None] * k.sum(-1)[..., None, :] - q @ k.mT)
    query, key, value = (t.transpose(2, 3) for t in layer.project(torch.cat([x, bank.expand_as(x)], 2)))
    dense = scaled_dot_product_attention(query[..., :20, :], key, value, mask[:, :, None])
    torch.testing.assert_close(ours, x + layer.to_out(dense.transpose(2, 3).flatten(3)))
    assert not torch.allclose(ours, layer.within_frames(x, x, remembered=layer.remember(bank, None)), atol=1e-2)


def test_attention_without_a_fused_kernel_is_sliced_and_the_same(monkeypatch):
    query, key, value = torch.randn(3, 2, 50, 2, 8).unbind()
    fused = attention.attend(query, key, value)
    monkeypatch.setattr(attention, "is_fused", lambda *_: False)
    monkeypatch.setattr(attention, "SCORES", 1000)
    with torch.profiler.profile(record_shapes=True) as profile:
        torch.testing.assert_close(attention.attend(query, key, value), fused)
    scores = [torch.Size(e.input_shapes[0]).numel() for e in profile.events() if e.name == "aten::softmax"]
    assert 0 < max(scores) <= 1000


def test_one_person_is_left_as_they_are(host):
    backbone, shots = random_backbone(CONFIG), [random_shot(CONFIG, 3, people=1)]
    bound, free = (sample(backbone, shots, host, Sampling(binding=binding)) for binding in (Binding(), UNBOUND))
    assert torch.equal(bound, free)


def test_exchanged_roles_change_the_result_only_through_binding(host):
    backbone, shot = random_backbone(CONFIG), random_shot(CONFIG, 3, people=2)
    exchanged = replace(shot, driving=shot.driving.renumbered([2, 1]))

    def change(sampling):
        return (sample(backbone, [shot], host, sampling) - sample(backbone, [exchanged], host, sampling)).abs().max()

    assert change(Sampling()) > 0.01
    assert change(Sampling(binding=UNBOUND)) == 0


def test_nobody_reads_a_bystander():
    """Whatever the reference's keys hold where the bystander stands, the one person with a role reads the same."""
    backbone, shot = random_backbone(CONFIG), random_shot(CONFIG, 1, people=2)
    shot = replace(shot, driving=shot.driving.only([2]))
    run = Run(torch.device("cpu"), binding=Binding(strength=30, grow=0))
    layer = backbone.denoiser.pathways["rgb"].down.attentions[0]
    keys = backbone.remember([shot], run).layers[layer].keys
    own_tags = backbone.control([shot], [0], run).tags[0]
    bystander, player = (max_pool2d(shot.reference.unpacked(0).float(), 8) > 0).flatten(1)
    x = torch.randn(1, 1, 32, 16)

    def change_from_spoiling(cells):
        spoiled = keys._replace(value=keys.value + 10 * cells[:, None, None])
        before, after = (layer.attn1.within_frames(x, x, tags=own_tags, remembered=each) for each in (keys, spoiled))
        return (after - before).abs().amax(-1)[0, 0]

    assert change_from_spoiling(bystander)[player].max() < 1e-4
    assert change_from_spoiling(player)[player].min() > 0.1
    assert change_from_spoiling(bystander)[~player].min() > 0.1, "the background may read anyone"


def test_scores_that_overflow_half_precision_are_safe_without_a_fused_kernel(monkeypatch):
    monkeypatch.setattr(attention, "is_fused", lambda *_: False)
    query, key, value = (300 * torch.randn(3, 2, 5, 2, 8)).half().unbind()
    exact = attention.attend(query.float(), key.float(), value.float())
    torch.testing.assert_close(attention.attend(query, key, value), exact.half())


def test_attention_runs_on_a_torch_that_cannot_order_its_kernels(monkeypatch):
    sdpa_kernel = torch.nn.attention.sdpa_kernel
    monkeypatch.setattr(torch.nn.attention, "sdpa_kernel", lambda backends: sdpa_kernel(backends))  # as in 2.5
    older = module_from_spec(attention.__spec__)
    attention.__spec__.loader.exec_module(older)
    parts = torch.randn(3, 2, 5, 2, 8).unbind()
    torch.testing.assert_close(older.attend(*parts), attention.attend(*parts))
