"""Face vectors to tokens, and the cross-attention that reads them. Everyone shares the layers."""

from typing import NamedTuple

import torch
from einops import rearrange, repeat
from torch import Tensor, nn

from .attention import attend, key_tag, tagged
from .folded import add_linear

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
        query = rearrange(self.to_q(own), "b n l (h d) -> b n l h d", h=self.heads)
        keys_and_values = self.to_kv(torch.cat([self.norm1(image), own], -2))
        key, value = rearrange(keys_and_values, "b n l (kv h d) -> kv b n l h d", kv=2, h=self.heads)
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
        tokens = self.norm(rearrange(self.proj(faces), "b n (l d) -> b n l d", l=TOKENS))
        image = repeat(self.proj_in(embedding), "b d -> b n 1 d", n=faces.shape[1])
        for layer in self.layers:
            tokens = layer(tokens, image)
        return self.norm_out(self.proj_out(tokens))


class Faces(NamedTuple):
    tokens: Tensor  # [B, N, 4, D]
    real: Tensor | None = None  # [B, N] bool, where some people only fill up the batch
    strength: float = 0.0  # of the binding that keeps a person from reading the others' tokens

    def tags(self) -> Tensor | None:
        """`[B,1,4N,1+N]`: what each token adds to the logit of any query, then to that of each person's."""
        if not self.strength and self.real is None:
            return None
        batch, people = self.tokens.shape[:2]
        tags = torch.zeros(batch, people, 1 + people, device=self.tokens.device)
        tags[..., 1:] = self.strength * (torch.eye(people, device=self.tokens.device) - 1)
        if self.real is not None:
            tags[..., 0] = NOBODY * ~self.real
        return repeat(tags, "b n tag -> b 1 (n l) tag", l=TOKENS)


class FaceKeys(NamedTuple):
    key: Tensor  # [B, 1, 4N, heads, D], tagged by `Faces.tags` if there are any
    value: Tensor
    centre: Tensor  # [B, 1, 1, C] the result of attending to the image's one token, plus its mean
    spread: Tensor  # [B, 1, 1, 1] that result's standard deviation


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

    def without_faces(self, embedding: Tensor) -> Tensor:
        """What every cell reads from the image alone."""
        return rearrange(self.to_out(self.to_v(embedding)), "b c -> b 1 1 c")

    def remember(self, embedding: Tensor, faces: Faces) -> FaceKeys:
        key = rearrange(self.id_to_k(faces.tokens), "b n l (h d) -> b 1 (n l) h d", h=self.heads)
        value = rearrange(self.id_to_v(faces.tokens), "b n l (h d) -> b 1 (n l) h d", h=self.heads)
        tags = faces.tags()
        if tags is not None:
            key = tagged(key, key_tag(tags, key.shape[-1]))
        image = rearrange(self.to_v(embedding), "b c -> b 1 1 c")
        spread, mean = torch.std_mean(image.float(), -1, correction=0, keepdim=True)
        return FaceKeys(key, value, image + mean, spread)

    def forward(self, x: Tensor, residual: Tensor, faces: FaceKeys, shares: Tensor | None = None) -> Tensor:
        """`residual` plus what the tokens `[B,F,L,C]` read. `shares`, `[B,F,L,N]`, says whose each of them is."""
        query = rearrange(self.to_q(x), "b f l (h d) -> b f l h d", h=self.heads)
        extra = faces.key.shape[-1] - query.shape[-1]
        if extra:
            tag = torch.zeros(*x.shape[:-1], extra, dtype=query.dtype, device=query.device)
            tag[..., 0] = 1
            if shares is not None:
                tag[..., 1 : 1 + shares.shape[-1]] = shares
            query = tagged(query, tag)
        read = attend(rearrange(query, "b f l h d -> b 1 (f l) h d"), faces.key, faces.value).reshape_as(x)
        return add_linear(residual, self.to_out, _aligned(read, faces))


def _aligned(read: Tensor, faces: FaceKeys) -> Tensor:
    """Each frame of `read` at the mean and spread of the image's result, repeated in every cell, and added to that."""
    count = read.shape[-2] * read.shape[-1]
    spread, mean = torch.std_mean(read, (-2, -1), keepdim=True)
    gain = faces.spread * (count / (count - 1)) ** 0.5 / (spread.float() + 1e-5)
    shift = torch.addcmul(faces.centre, gain, mean.float(), value=-1)
    return torch.addcmul(shift.to(read.dtype), read, gain.to(read.dtype))
