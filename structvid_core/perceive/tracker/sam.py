"""SAM 2.1, a frame at a time. transformers supplies the layers; what is remembered, and of whom, is up to us."""

from collections import deque
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional as F

from ...host import Download, Host
from ...size import Size
from ..pretrained import FILES, computing_in, network_input, pretrained, quick_dtype, quietly, transformers_class
from .sam_attention import attend_to_memories, rotary_turns

SAM = Download("facebook/sam2.1-hiera-tiny", FILES)
RECENT_FRAMES, RECENT_POINTERS = 6, 15  # what it was trained to recall, besides the prompted frame
NO_POINT, OUTSIDE, INSIDE, TOP_LEFT, BOTTOM_RIGHT = -1, 0, 1, 2, 3  # kinds of prompt point
CERTAIN = 10.0  # the logit of a pixel whose owner is known


class View(NamedTuple):
    """A frame as the image encoder sees it, at a quarter, an eighth and a sixteenth of the input size."""

    fine: Tensor
    middle: Tensor
    coarse: Tensor


class Guess(NamedTuple):
    """One mask for each of N people."""

    logits: Tensor  # [N, size/4, size/4] float32, positive inside
    quality: Tensor  # [N] the IoU that the network expects
    presence: Tensor  # [N] logit that the person is in the frame at all
    pointers: Tensor  # [N, 256] a summary of each


class Memory:
    """What is remembered of one person: the prompted frame and the latest ones. It never grows past that."""

    def __init__(self, cells: Tensor, pointer: Tensor) -> None:
        self.anchor, self.anchor_pointer, self.age = cells, pointer, 1
        self.frames: deque[Tensor] = deque(maxlen=RECENT_FRAMES)  # newest first
        self.pointers: deque[Tensor] = deque(maxlen=RECENT_POINTERS)

    def add(self, cells: Tensor, pointer: Tensor) -> None:
        self.frames.appendleft(cells)
        self.pointers.appendleft(pointer)
        self.age += 1


class Sam:
    def __init__(self, model: Any, device: torch.device, dtype: torch.dtype) -> None:
        self.model, self.device, self.dtype = model, device, dtype
        self.size: int = model.config.image_size
        side = self.size // 16
        self._turns = rotary_turns(side, model.hidden_dim).to(device)
        self._places = _sine_grid(side, model.hidden_dim).to(device)
        self._memory_places = _sine_grid(side, model.mem_dim).to(device)
        self._decoder_places = model.get_image_wide_positional_embeddings()

    @classmethod
    def load(cls, host: Host, size: int) -> "Sam":
        model = sam_model(host.find(SAM), size)
        host.load(model, working_bytes=1500 * size**2)
        return cls(model, host.device, quick_dtype(host.device))

    def see(self, picture: Tensor) -> View:
        pixels = network_input(picture, Size(self.size, self.size), self.device)
        with computing_in(self.dtype, self.device):
            fine, middle, coarse = self.model.vision_encoder(pixels).fpn_hidden_states
            return View(self.model.mask_decoder.conv_s0(fine), self.model.mask_decoder.conv_s1(middle), coarse)

    def segment(self, view: View, points: Tensor, kinds: Tensor) -> Guess:
        """A mask for each row of `points` `[N,P,2]`, in fractions of the frame, whose `kinds` are `[N,P]`."""
        return self._decode(view, self._unconditioned(view), points, kinds, several=False)[0]

    def outline(self, view: View, boxes: Tensor) -> Guess:
        """A mask for each of `boxes` `[N,4]`, in fractions of the frame."""
        return self.segment(view, boxes.view(-1, 2, 2), torch.tensor([TOP_LEFT, BOTTOM_RIGHT]).expand(len(boxes), -1))

    def choices(self, view: View, point: Tensor) -> list[Guess]:
        """The three things that one point `[2]` may mean, such as a sleeve, a coat and its wearer."""
        return self._decode(view, self._unconditioned(view), point[None, None], torch.tensor([[INSIDE]]), several=True)

    def follow(self, view: View, memories: Sequence[Memory]) -> Guess:
        """Where each remembered person is now."""
        cells = view.coarse[0].flatten(1).T + 0.1 * self._places
        with computing_in(self.dtype, self.device):
            tokens = [self._tokens(memory) for memory in memories]
            seen = attend_to_memories(self.model.memory_attention, cells, tokens, self._turns)
        count = len(memories)
        cells = seen.mT.unflatten(-1, view.coarse.shape[-2:])
        choices = self._decode(view, cells, torch.zeros(count, 1, 2), torch.full((count, 1), NO_POINT), several=True)
        best = torch.stack([choice.quality for choice in choices]).argmax(0)
        return Guess(*(torch.stack(field)[best, range(count)] for field in zip(*choices, strict=True)))

    def memorise(self, view: View, logits: Tensor, *, prompted: bool = False) -> list[Tensor]:
        """Memory cells `[L,64]` for each mask of `logits` `[N,h,w]`."""
        masks = F.interpolate(logits[:, None], (self.size, self.size), mode="bilinear")
        masks = (masks > 0).float() if prompted else masks.sigmoid_()
        with computing_in(self.dtype, self.device):
            cells, _ = self.model.memory_encoder(view.coarse, masks.mul_(2 * CERTAIN).sub_(CERTAIN))
        return [person.flatten(1).T.contiguous() for person in cells]

    def _unconditioned(self, view: View) -> Tensor:
        return view.coarse + self.model.no_memory_embedding.view(1, -1, 1, 1)

    def _decode(self, view: View, cells: Tensor, points: Tensor, kinds: Tensor, *, several: bool) -> list[Guess]:
        count = len(points)
        points, kinds = points.to(self.device) * self.size, kinds.to(self.device)
        sparse, dense = self.model.prompt_encoder(points[:, None], kinds[:, None], None, None)
        with computing_in(self.dtype, self.device):
            logits, quality, tokens, presence = self.model.mask_decoder(
                image_embeddings=cells.expand(count, -1, -1, -1),
                image_positional_embeddings=self._decoder_places.expand(count, -1, -1, -1),
                sparse_prompt_embeddings=sparse,
                dense_prompt_embeddings=dense,
                multimask_output=several,
                high_resolution_features=[level.expand(count, -1, -1, -1) for level in (view.fine, view.middle)],
            )[:4]
            pointers = self.model.object_pointer_proj(tokens)
        return [
            Guess(logits[:, 0, n].float(), quality[:, 0, n].float(), presence.flatten().float(), pointers[:, 0, n])
            for n in range(logits.shape[2])
        ]

    def _tokens(self, memory: Memory) -> tuple[Tensor, Tensor]:
        """A memory as `[S,64]` tokens, with and without their positions in space and time."""
        frames = torch.stack([memory.anchor, *memory.frames])
        times = self.model.memory_temporal_positional_encoding[[-1, *range(len(memory.frames))], 0]
        pointers = torch.stack([memory.anchor_pointer, *memory.pointers]).unflatten(-1, (-1, self.model.mem_dim))
        ages = torch.tensor([memory.age, *range(1, len(pointers))], device=self.device) / RECENT_POINTERS
        angles = _angles(ages, self.model.hidden_dim // 2)
        ages = self.model.temporal_positional_encoding_projection_layer(torch.cat([angles.sin(), angles.cos()], -1))
        placed = [frames + self._memory_places + times, pointers + ages[:, None]]
        return torch.cat([x.flatten(0, 1) for x in placed]), torch.cat([frames.flatten(0, 1), pointers.flatten(0, 1)])


@lru_cache(maxsize=1)
def sam_model(folder: Path, size: int) -> Any:
    """The published weights, set up for square inputs of `size`."""
    with quietly():
        config = transformers_class("Sam2VideoConfig").from_pretrained(folder)
    config.image_size = config.prompt_encoder_config.image_size = size
    config.vision_config.backbone_config.image_size = [size, size]
    config.vision_config.backbone_feature_sizes = [[size // stride] * 2 for stride in (4, 8, 16)]
    config.memory_attention_rope_feat_sizes = [size // 16] * 2
    return pretrained("Sam2VideoModel", folder, config=config)


def _angles(places: Tensor, count: int) -> Tensor:
    return places[:, None] / 10000 ** (torch.arange(count, device=places.device) // 2 * 2 / count)


def _sine_grid(side: int, channels: int) -> Tensor:
    """`[side*side, channels]` sines and cosines of y, then of x."""
    angles = _angles(torch.arange(1, side + 1) / side * 2 * torch.pi, channels // 2)
    waves = torch.stack([angles[:, ::2].sin(), angles[:, 1::2].cos()], -1).flatten(1)
    return torch.cat([waves.repeat_interleave(side, 0), waves.repeat(side, 1)], -1)
