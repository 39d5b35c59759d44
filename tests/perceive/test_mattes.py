"""Mattes of a result, on the trained SAM 2.1, against the stage's supersampled truth."""

from dataclasses import replace

import pytest
import torch
from support.supersampled import edge_error, matte_iou, rebuilt_scene

from structvid_core.errors import InputError
from structvid_core.perceive.mattes.edges import soft_edge
from structvid_core.perceive.mattes.follow import cast_mattes, result_mattes
from structvid_core.size import Size


@pytest.fixture(scope="module")
def scene():
    return rebuilt_scene(4, girth=1.3, stature=1.06, size=Size(240, 160), frames=8, only=[0, 1, 2])


def followed(frames, cast, host):
    return torch.stack(list(result_mattes(frames, cast, host, 256)))


def test_mattes_follow_the_character_and_beat_a_hard_mask_at_the_edges(scene, host):
    mattes = followed(scene.result.frames(), scene.driving, host)
    assert matte_iou(torch.stack(list(cast_mattes(scene.driving))), scene.truth) < 0.8
    assert matte_iou(mattes, scene.truth) > 0.93
    assert edge_error(mattes, scene.truth) < 0.8 * edge_error((mattes > 0.5).float(), scene.truth)
    assert mattes.half().float().sum(1).max() <= 1 and not host.said


def test_mattes_of_a_still_scene_do_not_boil_with_its_grain(scene, host):
    grain = torch.randn(4, 160, 240, 3, generator=torch.Generator().manual_seed(0)) * 0.008
    frames, cast = (scene.result.frame(0) / 255 + grain).clamp(0, 1), scene.driving.at([0] * 4)
    together = followed(frames, cast, host)
    apart = torch.cat([followed(frame[None], cast.at([0]), host) for frame in frames])
    assert together.diff(dim=0).abs().sum() < 0.6 * apart.diff(dim=0).abs().sum()


def test_a_character_who_is_not_in_the_result_gets_the_performers_outline(scene, host):
    cast = scene.driving.at([0])
    line = torch.zeros(1, 2, 160, 240, dtype=torch.bool)
    line[0, 0, range(20, 140), range(60, 180)] = line[0, 0, range(20, 140), range(61, 181)] = True
    line[0, 0] |= line[0, 0].roll(2, -1)
    cast = replace(cast, masks=cast.from_masks(line, 12).masks)
    mattes = followed(torch.full((1, 160, 240, 3), 0.5), cast, host)
    assert torch.equal(mattes, line.float())
    assert host.said == [
        "Character 1 could not be followed on 1 of 1 frames. There, the matte is the performer's outline."
    ]


def test_without_sam_the_mattes_are_the_casts(scene, host, monkeypatch):
    def offline(download):
        raise InputError("Could not download it.")

    monkeypatch.setattr(host, "find", offline)
    assert torch.equal(followed(scene.result.frames(), scene.driving, host), scene.driving.unpacked().float())
    assert "performers' own outlines" in host.said[0]


def test_an_edge_moves_to_where_the_colours_mix():
    alpha = ((torch.arange(24) - 9) / 3).clamp(0, 1).expand(8, -1)
    picture = torch.tensor([0.1, 0.5, 0.2]).lerp(torch.tensor([0.9, 0.2, 0.6]), alpha[..., None])
    logits = (torch.arange(24) - 11.5).expand(8, -1)
    torch.testing.assert_close(soft_edge(picture, logits, 5), alpha, atol=0.12, rtol=0)


def test_mattes_on_a_second_device(gpu_host):
    crossing = rebuilt_scene(4, girth=1.3, stature=1.06, size=Size(120, 80), frames=8, only=[0, 3])
    assert matte_iou(followed(crossing.result.frames(), crossing.driving, gpu_host), crossing.truth) > 0.8
