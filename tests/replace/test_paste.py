from dataclasses import replace

import pytest
import torch
from scipy.ndimage import binary_erosion
from support.floats import Largest
from support.replacing import Twice, blocks, far_from, generated_from, planned

from structvid_core.cast import keypoints as joints
from structvid_core.cast.footage import made_on
from structvid_core.cast.masks import pack
from structvid_core.errors import InputError
from structvid_core.media.clip import Clip
from structvid_core.replace.paste import pasted_cast, pasted_clip
from structvid_core.scene.framing import Framing
from structvid_core.size import Size

WIDE = Size(320, 160)


def pasted(made, generate, **options):
    return torch.stack(list(pasted_clip(made, [generate(close_up) for close_up in made], **options).frames()))


def errors(result, wanted):
    return (result.short() - wanted).abs().amax(-1)


def changed_by(change, generate):
    def generator(close_up):
        clip = generate(close_up)
        return Clip.from_images(torch.stack([change(picture) for picture in clip.frames()]), clip.fps)

    return generator


def check_against_the_second_rendering(twice, result, mean=1.5, far_off=0.005):
    either = (
        twice.filmed.clip.cast.only(twice.replaced).unpacked() | twice.wanted.clip.cast.only(twice.replaced).unpacked()
    )
    people = either.any(1)
    assert errors(twice.source, twice.wanted.clip.pictures)[people].float().mean() > 30
    wrong = errors(result, twice.wanted.clip.pictures)[people].float()
    assert wrong.mean() < mean and (wrong > 30).float().mean() < far_off
    outside = far_from(people, 16)  # The paste leaves room for a cap: about an eighth of a height.
    assert result[outside].equal(twice.source[outside])


@pytest.mark.parametrize("camera", ["static", "moving"])
@pytest.mark.parametrize("bulk", [1, 1.6])
def test_the_result_matches_a_second_rendering_and_the_rest_is_untouched(host, camera, bulk):
    twice = Twice.staged(3, bulk=bulk, camera=camera)
    check_against_the_second_rendering(twice, pasted(twice.close_ups(host), twice.generate))


def test_two_who_cross_can_be_generated_in_turns(host):
    twice = Twice.staged(3, bulk=1.6)
    alone = {(person,): Twice.staged(3, replaced=[person], bulk=1.6) for person in (1, 2)}
    made = twice.close_ups(host, largest_group=1)
    assert len(made) == 2
    result = pasted(made, lambda one: alone[one.driving.ids].generate(one))
    # The one in front now wears what the one behind wore, so a sliver of them cannot be told from the source.
    check_against_the_second_rendering(twice, result, mean=2.5, far_off=0.015)


@pytest.mark.parametrize("replaced", [1, 2])
def test_a_larger_character_hides_whoever_passes_behind_and_never_whoever_is_in_front(host, replaced):
    twice = Twice.staged(3, replaced=[replaced], bulk=1.6, frames=15)
    made = twice.close_ups(host)
    assert made[0].plate.everyone.unpacked().sum((2, 3)).float().std(0).max() > 100  # They do cross.
    check_against_the_second_rendering(twice, pasted(made, twice.generate))


def test_people_and_props_in_front_stay_although_the_generator_drew_over_them(host):
    boxes = [
        [(140, 30, 180, 130), (90 + 12 * frame, 40, 110 + 12 * frame, 150), (150, 60, 165, 75)] for frame in range(9)
    ]
    clip, cast = blocks(boxes, WIDE)
    alone = torch.stack(list(blocks([people[:1] for people in boxes], WIDE)[0].frames()))
    alone[:, 30:130, 140:180] = 255
    made = planned(clip, cast.with_props({3: "ball"}).keeping([1, 3]), host, short_side=256)
    result = pasted(made, lambda close_up: generated_from(alone, close_up))

    masks = cast.unpacked()
    others = masks[:, 1:].any(1)
    assert result[others].equal(torch.stack(list(clip.frames()))[others])
    assert result[masks[:, 0]].float().mean() > 250


def test_a_tall_hat_and_wings_are_pasted_whole(host):
    clip, cast = blocks([[(150, 50, 170, 130)]] * 2, WIDE)
    wanted = torch.stack(list(clip.frames()))
    wanted[:, 36:130, 150:170] = wanted[:, 60:85, 125:195] = 255
    result = pasted(planned(clip, cast, host, short_side=256), lambda close_up: generated_from(wanted, close_up))
    assert errors(result, wanted).max() < 50  # The scenery is 95 or more from white.


def test_the_generators_colour_shift_is_undone(host):
    twice = Twice.staged(3)

    def graded(picture):
        return (picture * torch.tensor([0.86, 0.9, 0.82]) + torch.tensor([24, 4, 14])).round().byte()

    check_against_the_second_rendering(twice, pasted(twice.close_ups(host), changed_by(graded, twice.generate)), mean=3)


def test_other_scenery_neither_tints_the_character_nor_spreads(host):
    clip, cast = blocks([[(140, 30, 180, 130)]] * 2, WIDE)
    studio = torch.tensor([0, 220, 0], dtype=torch.uint8).repeat(2, 160, 320, 1)
    studio[:, 30:130, 140:180] = 128
    result = pasted(planned(clip, cast, host), lambda close_up: generated_from(studio, close_up))
    assert (result[:, 35:125, 145:175] == 128).all()
    far = far_from(cast.unpacked()[:, 0], 6)
    assert result[far].equal(torch.stack(list(clip.frames()))[far])


def test_the_joints_find_the_hands_feet_and_head_that_a_mask_missed(host):
    twice = Twice.staged(3, replaced=[1], kind="dance", frames=4)
    cast = twice.filmed.clip.cast
    masks = cast.unpacked()
    ends = cast.keypoints[:, 0, [joints.NOSE, joints.LEFT_WRIST, joints.RIGHT_WRIST, joints.LEFT_ANKLE], :2]
    places = torch.stack(torch.meshgrid(torch.arange(320), torch.arange(180), indexing="xy"), -1)
    missed = masks[:, 0] & ((places - ends[:, :, None, None]).norm(dim=-1).amin(1) < 7)
    masks[:, 0] &= ~missed
    made = twice.close_ups(host, replace(cast, masks=pack(masks)))
    # With nothing but white, the comparison with the source cannot find them.
    result = pasted(made, changed_by(lambda picture: torch.full_like(picture, 255), twice.generate))
    assert missed.sum() > 400 and (result[missed] > 240).float().mean() > 0.99


@pytest.mark.parametrize("thinned", ["by the generator", "by the tracker"])
def test_the_result_has_the_sources_rate_and_moves_on_every_frame(host, thinned):
    boxes = [[(60 + 3 * frame, 30, 100 + 3 * frame, 130)] for frame in range(14)]
    clip, cast = blocks(boxes, WIDE)
    wanted = torch.stack(list(clip.frames())).masked_fill(cast.unpacked()[:, 0, ..., None], 255)
    made = planned(clip, cast.every(3 if thinned == "by the tracker" else 1), host, short_side=256)
    generated = generated_from(wanted, made[0]).every(3 if thinned == "by the generator" else 1)
    result = pasted_clip(made, [generated])
    assert (len(generated), len(result), result.fps, result.size) == (5, 14, 12, WIDE)
    assert (errors(torch.stack(list(result.frames())), wanted) > 60).sum(
        (1, 2)
    ).max() < 100  # of 600, if it stood still
    assert result.frame(7).equal(list(result.frames([9, 7]))[1])
    after = pasted_cast(made)
    assert (len(after), after.fps, after.size) == (14, 12, WIDE)


@pytest.mark.parametrize("size", [Size(512, 512), Size(448, 256), Size(256, 480)])
def test_a_result_of_another_shape_padded_to_4n_plus_1_is_understood(host, size):
    twice = Twice.staged(3, kind="dance")

    def generator(close_up):
        framed = changed_by(Framing.around(close_up.driving, size).image, twice.generate)(close_up)
        return framed.at([*range(10), 9, 9, 9])

    check_against_the_second_rendering(twice, pasted(twice.close_ups(host), generator, has_rate=False), mean=4)


def test_results_that_do_not_fit_are_refused_before_any_frame_is_read(host):
    made = planned(*blocks([[(40, 30, 70, 130), (240, 30, 270, 130)]] * 20, WIDE), host)
    with pytest.raises(InputError, match="Each close-up needs one result"):
        pasted_clip(made, [made[0].clip])
    with pytest.raises(InputError, match="has 9 frames"):
        pasted_clip(made, [close_up.clip.at(range(9)) for close_up in made])


def test_a_long_4k_clip_is_read_as_it_is_asked_for_and_never_as_floats(host):
    small, cast = blocks([[(140, 50, 160, 110)]], Size(320, 180))
    picture = Framing.stretch(small.size, Size(3840, 2160)).image(small.frame(0))
    read = []
    clip = Clip(Size(3840, 2160), 24, 60, lambda frames: (read.append(frame) or picture for frame in frames))

    proxy = made_on(replace(cast.at([0] * 60), fps=24, record=None), replace(small.at([0] * 60), fps=24))
    with Largest() as largest:
        made = planned(clip, proxy, host, short_side=512)
        result = pasted_clip(made, [made[0].clip])
        read.clear()
        frame = result.frame(40)
    assert set(read) == {40} and largest.floats < picture.numel()
    inside = torch.from_numpy(binary_erosion(picture[..., 0].numpy() > 240, iterations=8))
    assert errors(frame, picture)[inside].max() <= 3
