"""Face vectors to tokens, and the cross-attention that reads them. Everyone shares the layers."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from .attention import attend

TOKENS = 4  # per person
HEAD = 64  # channels of a FacePerceiver head
NOBODY = -1000.0  # on the logits of tokens that only fill up a batch; finite even in half precision


class FacePerceiver(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.heads = max(1, width // HEAD)
        self.norm1 = nn.LayerNorm(width)
        self.norm2 = nn.LayerNorm(width)
        self.to_q = nn.Linear(width, width, bias=False)
        self.to_kv = nn.Linear(width, 2 * width, bias=False)
        self.to_out = nn.Linear(width, width, bias=False)
        self.ff = nn.Sequential(
            nn.LayerNorm(width),
            nn.Linear(width, 4 * width, bias=False),
            nn.GELU(),
            nn.Linear(4 * width, width, bias=False),
        )

    def forward(self, tokens: Tensor, image: Tensor) -> Tensor:
        """Each person's `[B,N,4,D]` read themselves and the image's token `[B,N,1,D]`."""
        own = self.norm2(tokens)
        query = self.to_q(own).unflatten(-1, (self.heads, -1))
        key, value = self.to_kv(torch.cat([self.norm1(image), own], -2)).unflatten(-1, (2, self.heads, -1)).unbind(-3)
        tokens = tokens + self.to_out(attend(query, key, value))
        return tokens + self.ff(tokens)


class FaceEncoder(nn.Module):
    """StableAnimator's face encoder. Run on several people, it is DanceTogether's MultiFace encoder."""

    def __init__(self, face: int, width: int, layers: int) -> None:
        super().__init__()
        self.proj = nn.Sequential(nn.Linear(face, 2 * face), nn.GELU(), nn.Linear(2 * face, TOKENS * width))
        self.norm = nn.LayerNorm(width)
        self.proj_in = nn.Linear(width, width)
        self.layers = nn.ModuleList(FacePerceiver(width) for _ in range(layers))
        self.proj_out = nn.Linear(width, width)
        self.norm_out = nn.LayerNorm(width)

    def forward(self, faces: Tensor, embedding: Tensor) -> Tensor:
        """Vectors `[B,N,face]` and the image's embedding `[B,D]` to tokens `[B,N,4,D]`."""
        tokens = self.norm(self.proj(faces).unflatten(-1, (TOKENS, -1)))
        image = self.proj_in(embedding)[:, None, None].expand(-1, faces.shape[1], -1, -1)
        for layer in self.layers:
            tokens = layer(tokens, image)
        return self.norm_out(self.proj_out(tokens))


class Faces(NamedTuple):
    tokens: Tensor  # [B, N, 4, D]
    real: Tensor | None = None  # [B, N] bool, where some people only fill up the batch
    strength: float = 0.0  # of the binding that keeps a person from reading the others' tokens

    def bars(self) -> Tensor:
        """`[B,1,4N,1+N]`: what each token adds to the logit of any query, then to that of each person's."""
        batch, people = self.tokens.shape[:2]
        bars = functional.pad(self.strength * (torch.eye(people, device=self.tokens.device) - 1), (1, 0))
        bars = bars.repeat(batch, 1, 1)
        if self.real is not None:
            bars[..., 0] = NOBODY * ~self.real
        return bars.repeat_interleave(TOKENS, 1)[:, None]


class FaceKeys(NamedTuple):
    image: Tensor  # [B, 1, 1, C] the result of attending to the image's one token
    key: Tensor | None = None  # [B, 1, 4N, heads, D]; None in the unconditional pass
    value: Tensor | None = None
    bars: Tensor | None = None


class IdAttention(nn.Module):
    """The distribution-aware ID adapter: what is read from faces takes the mean and spread of what the image gives."""

    def __init__(self, width: int, heads: int, embedding: int) -> None:
        super().__init__()
        self.heads = heads
        self.to_q = nn.Linear(width, width, bias=False)
        self.to_v = nn.Linear(embedding, width, bias=False)
        self.id_to_k = nn.Linear(embedding, width, bias=False)
        self.id_to_v = nn.Linear(embedding, width, bias=False)
        self.to_out = nn.Linear(width, width)

    def remember(self, embedding: Tensor, faces: Faces | None) -> FaceKeys:
        image = self.to_v(embedding)[:, None, None]
        if faces is None:
            return FaceKeys(image)
        tokens = faces.tokens.flatten(1, 2)[:, None]
        key, value = (layer(tokens).unflatten(-1, (self.heads, -1)) for layer in (self.id_to_k, self.id_to_v))
        return FaceKeys(image, key, value, faces.bars() if faces.strength or faces.real is not None else None)

    def forward(self, x: Tensor, faces: FaceKeys, shares: Tensor | None = None) -> Tensor:
        """What to add to `[B,F,L,C]`. `shares`, `[B,F,L,N]`, says whose each cell is."""
        if faces.key is None or faces.value is None:
            return self.to_out(faces.image)
        query = self.to_q(x).flatten(1, 2)[:, None].unflatten(-1, (self.heads, -1))
        asks = bars = None
        if faces.bars is not None:
            nobody = x.new_zeros(*x.shape[:-1], 0)
            asks = functional.pad(nobody if shares is None else shares, (1, 0), value=1).flatten(1, 2)[:, None]
            bars = faces.bars[..., : asks.shape[-1]]
        read = attend(query, faces.key, faces.value, asks, bars).view_as(x)

        # Each frame has its own statistics. The image's are those of its token repeated in every cell.
        count = x.shape[-2] * x.shape[-1]
        spread, mean = torch.std_mean(faces.image.float(), -1, correction=0, keepdim=True)
        read_spread, read_mean = torch.std_mean(read, (-2, -1), keepdim=True)
        gain = spread * (count / (count - 1)) ** 0.5 / (read_spread.float() + 1e-5)
        shift = faces.image + mean - gain * read_mean
        return self.to_out(torch.addcmul(shift.to(read.dtype), read, gain.to(read.dtype)))
