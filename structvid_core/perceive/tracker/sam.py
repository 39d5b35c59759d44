"""SAM 2.1, a frame at a time. transformers supplies the layers; what is remembered, and of whom, is up to us.

Masks and ratings come back on the CPU in one transfer, so that deciding who is who never waits for the device.
"""

from collections import deque
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import torch
from einops import rearrange
from torch import Tensor
from torch.nn import functional as F

from ...host import Download, Host
from ...size import Size
from ..pretrained import FILES, computing_in, network_input, pretrained, quick_dtype, uploaded
from .sam_attention import Tokens, attend_to_memory, cells_under, near_cells, rotary_turns, stand_ins

SAM = Download("facebook/sam2.1-hiera-tiny", FILES)
FULL_SIZE = 1024  # the input that it was trained on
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
    pointers: Tensor  # [N, 256] a summary of each, which stays on the device

    def rows(self, rows: Sequence[int]) -> "Guess":
        return Guess(*(field[list(rows)] for field in self))

    def put(self, rows: Sequence[int], better: "Guess") -> None:
        for field, values in zip(self, better, strict=True):
            field[list(rows)] = values


class MemoryFrame(NamedTuple):
    """One person on one frame, in the cells that are read of it."""

    tokens: Tokens
    places: Tensor  # [S, 64] where each lies


class Memory:
    """What is remembered of one person: the prompted frame and the latest ones. It never grows past that."""

    def __init__(self, frame: MemoryFrame, pointer: Tensor) -> None:
        self.prompted = frame
        self.prompted_pointer = pointer
        self.age = 1  # of the prompted frame
        self.frames: deque[MemoryFrame] = deque(maxlen=RECENT_FRAMES)  # newest first
        self.pointers: deque[Tensor] = deque(maxlen=RECENT_POINTERS)

    def add(self, frame: MemoryFrame, pointer: Tensor) -> None:
        self.frames.appendleft(frame)
        self.pointers.appendleft(pointer)
        self.age += 1


class Sam:
    """The network, for square inputs of one `size`."""

    def __init__(self, model: Any, device: torch.device, dtype: torch.dtype, size: int) -> None:
        self.model = model
        self.device = device
        self.dtype = dtype
        self.size = size
        self._side = size // 16
        self._turns = uploaded(rotary_turns(self._side, model.hidden_dim), device)
        self._places = uploaded(_sine_grid(self._side, model.hidden_dim), device)
        self._memory_places = uploaded(_sine_grid(self._side, model.mem_dim), device)
        middles = (torch.arange(self._side) + 0.5) / self._side
        grid = uploaded(torch.stack(torch.meshgrid(middles, middles, indexing="xy"), -1), device)
        self._decoder_places = rearrange(model.shared_image_embedding(grid), "h w c -> 1 c h w")

    @classmethod
    def load(cls, host: Host, size: int) -> "Sam":
        model = _network(host.find(SAM))
        host.load(model, working_bytes=1500 * max(size, 512) ** 2)
        return cls(model, host.device, quick_dtype(host.device), size)

    def at(self, size: int) -> "Sam":
        """The same network, for inputs of another size."""
        return self if size == self.size else Sam(self.model, self.device, self.dtype, size)

    def see(self, picture: Tensor) -> View:
        pixels = network_input(picture, Size(self.size, self.size), self.device)
        with computing_in(self.dtype, self.device):
            fine, middle, coarse = self.model.vision_encoder(pixels).fpn_hidden_states
            return View(self.model.mask_decoder.conv_s0(fine), self.model.mask_decoder.conv_s1(middle), coarse)

    def segment(self, view: View, points: Tensor, kinds: Tensor) -> Guess:
        """A mask for each row of `points` `[N,P,2]`, in fractions of the frame, whose `kinds` are `[N,P]`."""
        return _downloaded(self._decode(view, self._unconditioned(view), points, kinds, several=False))

    def outline(self, view: View, boxes: Tensor) -> Guess:
        """A mask for each of `boxes` `[N,4]`, in fractions of the frame."""
        kinds = torch.tensor([TOP_LEFT, BOTTOM_RIGHT]).expand(len(boxes), -1)
        return self.segment(view, boxes.view(-1, 2, 2), kinds)

    def choices(self, view: View, points: Tensor, kinds: Tensor) -> Guess:
        """The three things that one prompt, `[P,2]` and `[P]`, may mean: such as a sleeve, a coat and its wearer."""
        return _downloaded(self._decode(view, self._unconditioned(view), points[None], kinds[None], several=True))

    def follow(self, view: View, memories: Sequence[Memory], around: Sequence[Tensor | None] | None = None) -> Guess:
        """Where each remembered person is now. They are looked for closely `around` a bool `[h,w]` mask, if given.

        Whoever is not wholly found there is looked for once more.
        """
        near = [self._near(mask) for mask in around or [None] * len(memories)]
        guess = self._follow(view, memories, near)
        wider = {}
        for row, cells in enumerate(near):
            mask = guess.logits[row] > 0
            if cells.all():
                continue
            if guess.presence[row] <= 0 or not mask.any():
                wider[row] = self._near(None)
            elif cells_under(mask, self._side)[~cells].any():
                wider[row] = cells | self._near(mask)
        if wider:
            guess.put(list(wider), self._follow(view, [memories[row] for row in wider], list(wider.values())))
        return guess

    def memorise(self, view: View, logits: Tensor, *, prompted: bool = False) -> list[MemoryFrame]:
        """What to remember of each mask of `logits` `[N,h,w]`."""
        masks = F.interpolate(uploaded(logits, self.device)[:, None], (self.size, self.size), mode="bilinear")
        masks = (masks > 0).float() if prompted else masks.sigmoid_()
        with computing_in(self.dtype, self.device):
            encoded, _ = self.model.memory_encoder(view.coarse, masks.mul_(2 * CERTAIN).sub_(CERTAIN))
        frames = []
        for cells, mask in zip(rearrange(encoded, "n c h w -> n (h w) c"), logits > 0, strict=True):
            tokens, read, _ = self._sampled(cells, self._near(mask))
            frames.append(MemoryFrame(tokens, self._memory_places[read]))
        return frames

    def _near(self, mask: Tensor | None) -> Tensor:
        return torch.ones(self._side, self._side, dtype=torch.bool) if mask is None else near_cells(mask, self._side)

    def _sampled(self, cells: Tensor, near: Tensor) -> tuple[Tokens, Tensor, Tensor]:
        """The tokens that are read of `cells` `[L,C]`, which cells they are, and each cell's token."""
        indices = stand_ins(near).unique(return_inverse=True, return_counts=True)
        read, token_of_cell, counts = (uploaded(index, self.device) for index in indices)
        return Tokens(cells[read], self._turns[read], counts.float().log()), read, token_of_cell

    def _follow(self, view: View, memories: Sequence[Memory], near: Sequence[Tensor]) -> Guess:
        cells = rearrange(view.coarse, "1 c h w -> (h w) c") + 0.1 * self._places
        seen = []
        with computing_in(self.dtype, self.device):
            for memory, near_person in zip(memories, near, strict=True):
                frame, _, token_of_cell = self._sampled(cells, near_person)
                attended = attend_to_memory(self.model.memory_attention, frame, *self._recalled(memory))
                seen.append(attended[token_of_cell])
        count = len(memories)
        conditioned = rearrange(seen, "n (h w) c -> n c h w", h=self._side)
        no_points = torch.zeros(count, 1, 2), torch.full((count, 1), NO_POINT)
        choices = self._decode(view, conditioned, *no_points, several=True)
        best = choices.quality.view(count, -1).argmax(1) + 3 * torch.arange(count, device=self.device)
        return _downloaded(Guess(*(field[best] for field in choices)))

    def _unconditioned(self, view: View) -> Tensor:
        return view.coarse + self.model.no_memory_embedding.view(1, -1, 1, 1)

    def _decode(self, view: View, cells: Tensor, points: Tensor, kinds: Tensor, *, several: bool) -> Guess:
        """On the device: a row for each prompt, or with `several` three rows running."""
        count = len(points)
        points = uploaded((points * self.size + 0.5) * FULL_SIZE / self.size - 0.5, self.device)  # by pixel centres
        sparse, dense = self.model.prompt_encoder(points[:, None], uploaded(kinds, self.device)[:, None], None, None)
        with computing_in(self.dtype, self.device):
            logits, quality, tokens, presence = self.model.mask_decoder(
                image_embeddings=cells.expand(count, -1, -1, -1),
                image_positional_embeddings=self._decoder_places.expand(count, -1, -1, -1),
                sparse_prompt_embeddings=sparse,
                dense_prompt_embeddings=dense[..., :1, :1],  # With no mask in the prompt, all its cells are alike.
                multimask_output=several,
                high_resolution_features=[level.expand(count, -1, -1, -1) for level in (view.fine, view.middle)],
            )[:4]
            pointers = self.model.object_pointer_proj(tokens)
        return Guess(
            rearrange(logits.float(), "n 1 choices h w -> (n choices) h w"),
            quality.float().flatten(),
            presence.float().expand_as(quality).flatten(),
            rearrange(pointers, "n 1 choices c -> (n choices) c"),
        )

    def _recalled(self, memory: Memory) -> tuple[Tokens, Tensor]:
        """A memory's tokens, frames first and then pointers, and their positions `[S,64]` in space and time."""
        frames = [memory.prompted, *memory.frames]
        times = self.model.memory_temporal_positional_encoding.flatten(1)  # The last row is the prompted frame's.
        positions = [frame.places + times[slot] for slot, frame in enumerate(frames, -1)]

        pointers = rearrange([memory.prompted_pointer, *memory.pointers], "n (parts c) -> (n parts) c", c=len(times[0]))
        ages = torch.tensor([memory.age, *range(1, len(memory.pointers) + 1)]) / RECENT_POINTERS
        angles = _angles(ages, self.model.hidden_dim // 2)
        waves = uploaded(torch.cat([angles.sin(), angles.cos()], -1), self.device)
        pointer_times = self.model.temporal_positional_encoding_projection_layer(waves)
        positions.append(pointer_times.repeat_interleave(len(pointers) // len(ages), 0))
        unturned = self._turns[:1].expand(len(pointers), -1, -1)  # as the first cell is: pointers have no place
        parts = [*(frame.tokens for frame in frames), Tokens(pointers, unturned, unturned.new_zeros(len(pointers)))]
        return Tokens(*map(torch.cat, zip(*parts, strict=True))), torch.cat(positions)


@lru_cache(maxsize=1)
def _network(folder: Path) -> Any:
    return pretrained("Sam2VideoModel", folder)


def _downloaded(guess: Guess) -> Guess:
    table = torch.cat([guess.quality[:, None], guess.presence[:, None], guess.logits.flatten(1)], 1).cpu()
    return Guess(table[:, 2:].reshape(guess.logits.shape), table[:, 0], table[:, 1], guess.pointers)


def _angles(places: Tensor, count: int) -> Tensor:
    return places[:, None] / 10000 ** (torch.arange(count) // 2 * 2 / count)


def _sine_grid(side: int, channels: int) -> Tensor:
    """`[side*side, channels]` sines and cosines of y, then of x."""
    angles = _angles(torch.arange(1, side + 1) / side * 2 * torch.pi, channels // 2)
    waves = torch.stack([angles[:, ::2].sin(), angles[:, 1::2].cos()], -1).flatten(1)
    return torch.cat([waves.repeat_interleave(side, 0), waves.repeat(side, 1)], -1)
