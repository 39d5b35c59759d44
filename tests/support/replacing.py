"""Scenes for replacing people: stage performances rendered twice, and flat figures that go where they are told."""

from dataclasses import dataclass, replace
from unittest.mock import patch

import torch
from scipy.ndimage import distance_transform_edt

from structvid_core.cast.cast import Cast
from structvid_core.cast.roles import with_roles
from structvid_core.media.clip import Clip
from structvid_core.replace.close_up import close_ups
from structvid_core.size import Size
from structvid_core.stage.looks import Builds
from structvid_core.stage.scene import Scene, make_scene


@dataclass
class Twice:
    """One performance as it was filmed, and as it should look once the `replaced` people wear other looks."""

    filmed: Scene
    wanted: Scene
    replaced: list

    @classmethod
    def staged(cls, seed, replaced=(1, 2), bulk=1.0, frames=10, **options):
        """`bulk` makes the characters that much thicker than their performers, in the body, limbs and head."""
        draw = Builds.draw

        def bulkier(rng, people):
            builds = draw(rng, people)
            builds.radii[[person - 1 for person in replaced]] *= bulk
            return builds

        options = {"frames": frames, "size": Size(320, 180), "camera": "static"} | options
        filmed = make_scene(seed, **options)
        ids = filmed.clip.cast.ids
        looks = [person % len(ids) + 1 if person in replaced else person for person in ids]
        with patch.object(Builds, "draw", bulkier):
            return cls(filmed, make_scene(seed, looks=looks, **options), list(replaced))

    @property
    def source(self):
        return self.filmed.clip.pictures

    def close_ups(self, host, cast=None, **options):
        reference = self.filmed.reference
        _, driving = with_roles(reference.cast, cast or self.filmed.clip.cast, {one: one for one in self.replaced})
        clip = Clip.from_images(self.source, self.filmed.clip.cast.fps)
        return close_ups(reference.pictures, reference.cast, driving, clip, host, **{"short_side": 256} | options)

    def generate(self, close_up):
        return generated_from(self.wanted.clip.pictures, close_up)


def generated_from(pictures, close_up):
    """A generator that returns these pictures of the whole frame, as the close-up sees them."""
    frames = [close_up.plate.frames[row] for row in close_up.rows]
    made = [crop.picture(pictures[at], close_up.clip.size) for at, crop in zip(frames, close_up.crops, strict=True)]
    return Clip.from_images(torch.stack(made), close_up.clip.fps)


def blocks(boxes, size, fps=12):
    """A clip and cast of coloured rectangles on mottled scenery. `boxes` `[F][N]` are edges, or None for absence."""
    noise = torch.rand(1, 3, 9, 16, generator=torch.Generator().manual_seed(0))
    scenery = 60 + 100 * torch.nn.functional.interpolate(noise, size[::-1], mode="bilinear")[0].movedim(0, -1)
    pictures = scenery.byte().repeat(len(boxes), 1, 1, 1)
    masks = torch.zeros(len(boxes), len(boxes[0]), size.height, size.width, dtype=torch.bool)
    for frame, people in enumerate(boxes):
        for person, box in enumerate(people):
            if box:
                left, top, right, bottom = box
                masks[frame, :, top:bottom, left:right] = False
                masks[frame, person, top:bottom, left:right] = True
                pictures[frame, top:bottom, left:right] = torch.tensor([250, 20 * person, 0], dtype=torch.uint8)
    return Clip.from_images(pictures, fps), Cast.from_masks(masks, fps)


def planned(clip, cast, host, **options):
    """Close-ups in which a row of blocks plays everyone."""
    count = max(cast.ids)
    photo, row = blocks(
        [[(10 + 30 * place, 10, 30 + 30 * place, 70) for place in range(count)]], Size(30 * count + 20, 80)
    )
    reference = replace(row, fps=cast.fps).only(cast.people)
    return close_ups(photo.frame(0)[None], reference, cast, clip, host, **{"short_side": 128} | options)


def far_from(masks, pixels):
    return torch.stack([torch.from_numpy(distance_transform_edt(~mask.numpy()) > pixels) for mask in masks])
