"""The chain of passes, with generators that stand in for the model."""

import errno
import os
from dataclasses import dataclass, field, replace
from zipfile import ZipFile

import pytest
import torch
from support.scail import LOOKS, SIZE, WALL, boxes, filmed, job_of

from structvid_core.cast.masks import boxes as edges
from structvid_core.errors import InputError
from structvid_core.media.clip import Clip
from structvid_core.wan import plan
from structvid_core.wan.render import Rendering, plan_steps
from structvid_core.wan.scail import COLOURS, extra_views
from structvid_core.wan.store import SegmentStore, stored_bytes

PAIR = boxes([48, 144])
STILL_PAIR = boxes(*[[48, 144]] * 40)


@dataclass
class StandIn:
    make: object
    recipe: str = ""
    shown: list = field(default_factory=list)

    def __call__(self, shown):
        self.shown.append(shown)
        return self.make(shown)


def noise(shown):
    made = torch.rand(shown.pictures.shape, generator=torch.Generator().manual_seed(shown.seed + len(shown.pictures)))
    return 0.25 + made / 2


def render(job, generator, store, redo="", length=17, **options):
    rendering = Rendering(job, store, **options)
    rendering.run(plan_steps(job, 0, length, redo), generator)
    return torch.stack(list(rendering.clip().floats()))


@pytest.fixture
def store(tmp_path):
    return SegmentStore(tmp_path / "segments")


def blobs(masks):
    """Each person of coloured masks `[T,H,W,3]` as bool `[T,H,W]`, from the left as they are first seen."""
    people = [(masks == torch.tensor(colour, dtype=torch.uint8)).all(-1) for colour in COLOURS.values()]
    return sorted((one for one in people if one.any()), key=lambda one: float(first_box(one)[::2].mean()))


def first_box(masks):
    return next(box for box in edges(masks) if box.any())


def by_place_and_size(shown):
    """Gives the nth performer from the left the looks of the nth character, at that character's size if replacing."""
    made = shown.pictures.clone()
    for performer, character in zip(blobs(shown.masks), blobs(shown.reference_masks[:1]), strict=False):
        looks = shown.references[0][character[0]].median(0).values
        _, top, _, bottom = first_box(character).int().tolist()
        for picture, mask in zip(made, performer, strict=True):
            left, head, right, feet = edges(mask).int().tolist()
            picture[max(0, feet - bottom + top) if shown.replace else head : feet, left:right] = looks
    return made / 255 if shown.before is None else torch.cat([shown.before, made[5:] / 255])


def eventful():
    """Roles are crossed; 1 and 2 change sides; a distant 3 comes between them; 2 leaves; and there is a cut."""
    frames = [[160, 32, None]] * 17 + [[160, 32, (96, 32)]] * 12
    frames += [[160 - step, 32 + step, (96, 32)] for step in range(32, 129, 32)] + [[32, 160, (96, 32)]] * 20
    frames += [[32, None, (96, 32)]] * 14 + [[96, 160, 32]] * 9
    return boxes(*frames), [WALL] * (len(frames) - 9) + [70] * 9


@pytest.mark.parametrize("mode", ["animate", "replace"])
@pytest.mark.parametrize("staging", [True, False])
def test_a_generator_that_ignores_colour_keeps_the_roles_only_with_staging(store, mode, staging):
    driving, walls = eventful()
    job = replace(job_of(boxes([32, 96, 160]), driving, mode, walls), staging=staging)
    frames = render(job, StandIn(by_place_and_size), store, hold_colour=False) * 255
    right = []
    for segment in job.segments(17):
        start = segment.frames.start
        for person in job.in_view([start]):
            own = (frames[start] - LOOKS[person - 1]).abs().amax(-1) < 40
            truth = driving.unpacked(start)[person - 1]
            right.append((own & truth).sum() / (own | truth).sum() > 0.9)
    assert len(right) > 15
    assert all(right) if staging else sum(right) < len(right) / 2


def test_the_plan_says_what_was_done_to_the_photo():
    driving, walls = eventful()
    job = job_of(boxes([32, 96, 160]), driving, walls=walls)
    assert list(plan.describe(job, job.segments())) == [
        "76 frames of 192x96. SCAIL-2 generates 88 frames, overlaps included, in 4 segments.",
        "Frames 0-16: characters 2 (red), 1 (blue); moved into that order, and person 3 taken out of the photo.",
        "Frames 17-52: characters 2 (red), 3 (green), 1 (blue); moved into that order.",
        "Frames 53-66: characters 1 (blue), 3 (green); person 2 taken out of the photo.",
        "Frames 67-75, after a cut: characters 3 (green), 1 (blue), 2 (red); moved into that order.",
    ]
    assert len(plan.pictures(job, job.segments())) == len(job.segments())


def test_frames_with_nobody_to_replace_are_the_clips_own(store):
    driving = boxes(*[[None]] * 20, *[[96]] * 9)
    generator = StandIn(noise)
    frames = render(job_of(boxes([96]), driving, "replace"), generator, store)
    assert len(generator.shown) == 1
    torch.testing.assert_close(frames[:20], filmed(driving)[:20] / 255)


def test_an_empty_scene_is_animated_from_the_photo_with_nobody_in_it(store):
    job = job_of(PAIR, boxes(*[[None, None]] * 17, *[[48, 144]] * 12))
    generator = StandIn(noise)
    render(job, generator, store)
    empty, _ = generator.shown
    assert (empty.references == WALL).all() and (empty.reference_masks == 255).all() and not empty.masks.any()
    assert "Frames 0-16: nobody; people 1 and 2 taken out of the photo." in plan.describe(job, job.segments())
    assert len(plan.pictures(job, job.segments())) == 2


def test_eight_people_are_refused_at_once_and_taken_in_turn(store):
    eight = boxes(list(range(12, 192, 24)))
    with pytest.raises(InputError, match=r"8 people with roles are in view on frame 0.*Close Up"):
        job_of(eight, eight).segments()
    in_turn = boxes(*[[160, 120, 80, 40, *[None] * 4]] * 17, *[[*[None] * 4, 160, 120, 80, 40]] * 12)
    frames = render(job_of(eight, in_turn, "replace"), StandIn(by_place_and_size), store, hold_colour=False)
    seen = frames[[0, 17]][:, 50, [160, 120, 80, 40]].flatten(0, 1)
    torch.testing.assert_close(seen, LOOKS / 255, atol=0.03, rtol=0)


def test_extra_views_go_only_to_the_segments_of_their_characters(store, host):
    reference = boxes([48, 144], [None, 96], [None, None])
    job = job_of(reference, boxes(*[[48, None]] * 17, *[[48, 144]] * 12))
    views = extra_views(Clip.from_images(filmed(reference, LOOKS)), reference, job.shot, host)
    generator = StandIn(noise)
    render(replace(job, views=views), generator, store)
    assert [len(shown.references) for shown in generator.shown] == [1, 2]
    assert generator.shown[1].references[1, 50, 96].equal(LOOKS[1])
    assert generator.shown[1].reference_masks[1, 50, 96].tolist() == [255, 0, 0]
    assert host.said == ["Picture 3 of the photo's batch shows no character who has a role, so it is not used."]


def test_a_trial_has_its_frames_and_no_anchor_across_a_gap():
    job = job_of(PAIR, STILL_PAIR, trial="4-8, 20-30")
    assert [(job.named(segment.frames), segment.before) for segment in job.segments()] == [
        ("frames 0-4", []),
        ("frames 5-15", []),
    ]
    assert job.shot.driving.origin.frames == (*range(4, 9), *range(20, 31))


def test_redo_counts_a_trials_frames_as_its_result_does():
    job = job_of(PAIR, STILL_PAIR, trial="20-30")
    _, redone = plan_steps(job, seed=0, redo="2-4")
    assert redone.segment.frames == range(2, 5)


def drifting(shown):
    """Goes on from its anchor, which the VAE brightens, and grows warmer and harder with each frame."""
    start = shown.pictures[0] / 255 if shown.before is None else shown.before[-1] + 0.01
    age = (torch.arange(len(shown.pictures)) - 4).clamp(min=0).view(-1, 1, 1, 1)
    return (0.5 + (start - 0.5) * (1 + 0.002 * age) + age * torch.tensor([0.002, 0, -0.001])).clamp(0, 1)


def with_clip(job, pictures):
    return replace(job, shot=replace(job.shot, clip=Clip.from_images(pictures)))


@pytest.mark.parametrize("mode", ["animate", "replace"])
def test_colour_does_not_drift_along_a_clip(store, mode):
    scene = torch.linspace(0.2, 0.8, SIZE.width)[None, :, None].expand(SIZE.height, -1, 3)
    job = with_clip(job_of(boxes([96]), boxes(*[[96]] * 101), mode), scene.expand(101, -1, -1, -1))
    held, free = (render(job, StandIn(drifting), store, hold_colour=hold) for hold in (True, False))
    assert (held - scene).abs().max() < 2 / 255
    assert (free - scene).abs().max() > 40 / 255


@pytest.mark.parametrize("mode", ["animate", "replace"])
def test_light_that_changes_in_the_clip_is_no_drift(store, mode):
    job = job_of(PAIR, STILL_PAIR, mode, walls=list(range(80, 160, 2)))
    frames = render(job, StandIn(lambda shown: shown.pictures / 255), store)
    torch.testing.assert_close(frames, torch.stack(list(job.shot.clip.floats())), atol=1e-3, rtol=0)


def test_a_generator_may_answer_on_the_gpu(store, gpu_host):
    job = job_of(PAIR, STILL_PAIR)
    frames = render(job, StandIn(lambda shown: noise(shown).to(gpu_host.device, gpu_host.dtype)), store)
    torch.testing.assert_close(frames, render(job, StandIn(noise, "cpu"), store), atol=2e-3, rtol=0)


def test_the_result_is_not_rounded_to_eight_bits(store):
    generator = StandIn(noise)
    frames = render(job_of(PAIR, STILL_PAIR), generator, store, length=41, hold_colour=False)
    torch.testing.assert_close(frames, noise(generator.shown[0])[:40], atol=1e-5, rtol=0)


def test_a_pass_that_overflows_is_an_error_and_is_not_kept(store):
    with pytest.raises(InputError, match="no picture for frames 0-16"):
        render(job_of(PAIR, STILL_PAIR), StandIn(lambda shown: noise(shown) * torch.nan), store)
    assert not list(store.folder.glob("*"))


def test_each_line_of_a_redo_costs_one_pass_and_changes_only_its_frames(store):
    job = job_of(PAIR, STILL_PAIR)
    before = render(job, StandIn(noise), store, length=21)
    for redo, changed in [("18-24", range(18, 25)), ("18-24\n\n0-2", range(3)), ("18-24\n0-2\n18-24", range(18, 25))]:
        generator = StandIn(noise)
        after = render(job, generator, store, redo, length=21)
        (shown,) = generator.shown
        assert [frame for frame in range(40) if not after[frame].equal(before[frame])] == list(changed)
        assert shown.after.equal(before[changed.stop :][:4])
        assert changed.start == 0 or shown.before.equal(before[: changed.start][-5:])
        before = after
    with pytest.raises(InputError, match="no frame 40"):
        plan_steps(job, 0, redo="30-40")


@pytest.mark.parametrize(
    "damage",
    [lambda data: b"", lambda data: data[:-5000], lambda data: data[:9999] + bytes(64) + data[9999 + 64 :]],
    ids=["empty", "cut short", "zeroed"],
)
def test_a_damaged_segment_is_named_or_rendered_again(store, damage):
    job = job_of(PAIR, STILL_PAIR)
    rendering = Rendering(job, store)
    rendering.run(plan_steps(job, 0, 17), StandIn(noise))
    whole = torch.stack(list(rendering.clip().floats()))
    path = rendering.frames[20].path
    path.write_bytes(damage(path.read_bytes()))
    generator = StandIn(noise)
    assert render(job, generator, store).equal(whole) and len(generator.shown) == 1
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match="missing or damaged"):
        list(rendering.clip().frames())
    assert not rendering.is_whole()


def test_a_full_disk_is_named_before_the_work_or_loses_only_that_segment(store, monkeypatch):
    job = job_of(PAIR, STILL_PAIR)
    generator = StandIn(noise)
    with monkeypatch.context() as patch:
        patch.setattr("shutil.disk_usage", lambda _: type("Usage", (), {"free": stored_bytes(39, SIZE)}))
        with pytest.raises(InputError, match="Make room"):
            render(job, generator, store)
    assert not generator.shown

    def write(archive, *args, write=ZipFile.writestr):
        if len(generator.shown) == 2:
            raise OSError(errno.ENOSPC, "No space left on device")
        write(archive, *args)

    monkeypatch.setattr(ZipFile, "writestr", write)
    with pytest.raises(InputError, match="the disk is full"):
        render(job, generator, store)
    assert len(list(store.folder.iterdir())) == 1


def test_the_store_drops_its_oldest_segments_and_nothing_else(tmp_path):
    picture = torch.zeros(1, SIZE.height, SIZE.width, 3)
    one = stored_bytes(1, SIZE)
    old, used, recent = (SegmentStore(tmp_path).add(key * 64, picture)[0].path for key in "abc")
    theirs = [tmp_path / name for name in ("take.mp4", "best.segment", f"{old.stem} copy.segment")]
    for path in theirs:
        path.write_bytes(bytes(3 * one))
    for age, path in enumerate([*theirs, used, old, recent]):
        os.utime(path, (age, age))
    SegmentStore(tmp_path).find(used.stem, 1, SIZE)

    SegmentStore(tmp_path, round(3.5 * one)).make_room(one)
    assert set(tmp_path.iterdir()) == {*theirs, used, recent}
    tiny = SegmentStore(tmp_path, 0)
    tiny.find(recent.stem, 1, SIZE)
    tiny.make_room(one)
    assert set(tmp_path.iterdir()) == {*theirs, recent}
