"""StableAnimator, and DanceTogether, which adds a MaskPoseAdapter and a face for every person to it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import torch
from torch import Tensor, nn

from ..diffusion.interface import Backbone, Level, Run, Spec
from ..nn.faces import FaceEncoder, Faces
from ..nn.layers import TimeEmbedding, sinusoid, zeroed
from ..nn.mask_pose import MaskPoseAdapter, PoseNet
from ..nn.svd import Remembered, VideoResnet, VideoTransformer
from ..nn.unet import Context, Plan, UNet
from ..scene.shot import Shot
from . import inputs, people
from .moved_reference import emptied, moved_reference

STABLEANIMATOR = Spec(
    camera=False, pixels=576 * 1024, fps=None, window=16, tiling="anchored", steps=25, guidance=3.0,
    train_levels="karras", sample_levels="karras", skeleton="stableanimator", base="svd", faces=True,
)  # fmt: skip
TIME_IDS = (6, 127, 0.02)  # SVD's frame rate less one, motion bucket, and noise on the reference
DOUBT = 0.15  # how far a clean latent is taken to lie from what a UNet with a `plate` paints


@dataclass(frozen=True)
class TogetherConfig:
    """The defaults are StableAnimator's. Slots in `spec` make it DanceTogether."""

    spec: Spec = STABLEANIMATOR
    widths: tuple[int, ...] = (320, 640, 1280, 1280)
    heads: tuple[int, ...] = (5, 10, 20, 20)
    attends: tuple[bool, ...] = (True, True, True, False)
    layers: int = 2
    groups: int = 32
    expansion: int = 4  # of the feed-forward layers
    channels: int = 4  # of a latent
    embedding: int = 1024  # of the image encoder
    time_id: int = 256  # channels for each of TIME_IDS
    pose_widths: tuple[int, ...] = (16, 32, 64, 128)  # each but the last halves the size, down to `spec.cell`
    face: int = 512  # of a person's vector; without `spec.faces`, a multiple of `channels`: see people.looks
    face_layers: int = 4
    motion: bool = True
    plate: bool = False  # the UNet paints over the emptied reference, so a tiny one need not learn to copy it
    streams: tuple[Literal["pose", "mask"], ...] = ("pose", "mask")  # these two are for the paper's ablation
    fusion: Literal["attention", "sum"] = "attention"


class Memory(NamedTuple):
    layers: dict[nn.Module, Remembered]
    reference: Tensor | None  # [B, 1, C, h, w]; None in the unconditional pass
    plate: Tensor | None  # [B, C, h, w]
    added: Tensor  # the embedding of TIME_IDS
    run: Run


def _plan(config: TogetherConfig) -> Plan:
    widths, groups, motion = config.widths, config.groups, config.motion

    def resnet(channels: int, width: int, level: int, up: bool) -> nn.Module:
        eps = 1e-5 if level == len(widths) - 1 and not up else 1e-6
        return VideoResnet(channels, width, 4 * widths[0], groups, eps, motion)

    def attention(level: int) -> nn.Module:
        return VideoTransformer(widths[level], config.heads[level], config.embedding, groups, config.expansion, motion)

    outputs = config.channels + config.plate
    return Plan(widths, config.attends, config.layers, groups, 2 * config.channels, outputs, resnet, attention)


class Together(Backbone):
    once = ("face", "add_embedding")

    def __init__(self, config: TogetherConfig) -> None:
        super().__init__()
        self.config, self.spec = config, config.spec
        width = config.widths[0]
        self.denoiser = UNet(_plan(config))
        zeroed(self.denoiser.pathways["rgb"].conv_out)
        self.add_embedding = TimeEmbedding(len(TIME_IDS) * config.time_id, 4 * width, 4 * width)
        self.pose = PoseNet(config.pose_widths, width)
        self.face = FaceEncoder(config.face, config.embedding, config.face_layers)
        if self.spec.slots:
            self.adapter = MaskPoseAdapter(self.spec.slots, width, config.face, config.fusion == "attention")
            self.face_slots = zeroed(nn.Linear(self.spec.slots, config.embedding, bias=False))

    def remember(self, shots: Sequence[Shot], run: Run, *, blank: bool = False) -> Memory:
        """Blank drops everything: the reference, its embedding, the faces and the poses."""
        embedding = torch.stack([shot.embedding for shot in shots]).to(run.device, run.dtype) * (not blank)
        faces = None if blank else self.faces(shots, embedding, run)
        attentions = self.denoiser.attentions().values()
        layers = {layer: layer.remember(embedding, faces) for _, layer in attentions}
        ids = sinusoid(torch.tensor(TIME_IDS, device=run.device), self.config.time_id).to(run.dtype)
        reference = _references(shots, run)
        plate = emptied(reference, self._origins(shots, run)) * (not blank) if self.config.plate else None
        return Memory(layers, None if blank else reference[:, None], plate, self.add_embedding(ids.view(1, -1)), run)

    def vectors(self, shots: Sequence[Shot], run: Run) -> Tensor:
        """`[B,N,face]`. Zeros stand for a face that was not found, as in StableAnimator."""
        if not self.spec.faces:
            bands = self.config.face // self.config.channels
            return people.looks(_references(shots, run), self._origins(shots, run)[:, 0], bands).to(run.dtype)
        rows = [torch.zeros(0, self.config.face) if shot.faces is None else shot.faces for shot in shots]
        return people.filled_up(rows, max(len(shot.driving.ids) for shot in shots)).to(run.device, run.dtype)

    def _origins(self, shots: Sequence[Shot], run: Run) -> Tensor:
        """`[B,1,N,h,w]`: the driving people's coverage in the reference."""
        return inputs.coverage([shot.reference.only(shot.driving.ids) for shot in shots], [0], self.spec, run)

    def faces(self, shots: Sequence[Shot], embedding: Tensor, run: Run) -> Faces:
        tokens = self.face(self.vectors(shots, run), embedding)
        if self.spec.slots:
            tokens = tokens + self.face_slots(people.seats(shots, self.spec.slots).to(embedding))[:, :, None]
        real = _real(shots)
        strength = run.binding.strength if run.binding.faces and real.shape[1] > 1 else 0.0
        return Faces(tokens, None if real.all() else real.to(run.device), strength)

    def control(self, shots: Sequence[Shot], frames: Sequence[int], run: Run) -> dict[str, Tensor]:
        casts = [shot.driving for shot in shots]
        bodies = inputs.coverage(casts, frames, self.spec, run)
        several = bodies.shape[2] > 1
        control = inputs.stored(inputs.tags_by_level(bodies, shots, len(self.config.widths), run) if several else {})
        if self.spec.slots:
            return control | {"features": self._adapted(shots, frames, bodies, run)}
        if control and run.binding.moved:
            control["reference"] = moved_reference(_references(shots, run), self._origins(shots, run), bodies)
        # Everyone on one canvas: an adapter that was never trained would only weaken each skeleton.
        return control | {"features": self.pose(inputs.skeletons(casts, frames, self.spec, run))}

    def _adapted(self, shots: Sequence[Shot], frames: Sequence[int], bodies: Tensor, run: Run) -> Tensor:
        casts = [shot.driving for shot in shots]
        joints, counts = people.keypoints(casts, frames), [len(cast.ids) for cast in casts]
        if "pose" in self.config.streams:
            each = self.pose(people.own_skeletons(casts, frames, self.spec, run))
            poses = people.filled_up(each.split(counts), max(counts)).transpose(1, 2)
        else:
            poses, joints = bodies.new_zeros(*bodies.shape, self.config.widths[0], dtype=run.dtype), joints * 0
        origins = self._origins(shots, run)
        if "mask" not in self.config.streams:
            bodies, origins = bodies * 0, origins * 0
        masks = torch.stack([bodies, people.face_coverage(bodies, joints, self.spec.cell)], -1)
        seats = people.seats(shots, self.spec.slots).to(bodies)[:, None] * people.presence(bodies, joints)[..., None]
        masks, origins, seats = (part.to(run.dtype) for part in (masks, origins, seats))
        return self.adapter(poses, masks, origins, self.vectors(shots, run), seats)

    def velocity(self, z: Tensor, level: Level, memory: Memory, control: dict[str, Tensor]) -> Tensor:
        z, run, blank = z[:, 0], memory.run, memory.reference is None
        reference = z.new_zeros(1) if memory.reference is None else control.get("reference", memory.reference)
        x = torch.cat([z, reference.expand_as(z)], 2).to(run.dtype).movedim(2, -1).contiguous()
        time = self.denoiser.embed_time(level.time, x, memory.added)
        context = Context(time, memory.layers, inputs.stored_tags(control), recompute=run.recompute)
        out = self.denoiser(x[:, None], None if blank else control["features"][:, None], context).movedim(-1, 3)
        return out if memory.plate is None else _over_plate(out.float(), memory.plate, z[:, None].float(), level)


def _over_plate(out: Tensor, plate: Tensor, z: Tensor, level: Level) -> Tensor:
    """The velocity, if the clean latent lies near the UNet's picture laid over `plate` through the UNet's matte."""
    alpha, sigma = (part.to(z.device).view(-1, 1, 1, 1, 1, 1) for part in (level.alpha, level.sigma))
    picture = plate[:, None, None].lerp(out[:, :, :, 1:], out[:, :, :, :1].sigmoid())
    return sigma * (alpha * (1 - DOUBT**2) * z - picture) / ((alpha * DOUBT) ** 2 + sigma**2)


def _references(shots: Sequence[Shot], run: Run) -> Tensor:
    """float32 `[B,C,h,w]`."""
    return torch.stack([shot.latents[0] for shot in shots]).to(run.device, torch.float32)


def _real(shots: Sequence[Shot]) -> Tensor:
    """bool `[B,N]`: false where a smaller cast is filled up."""
    counts = torch.tensor([len(shot.driving.ids) for shot in shots])
    return torch.arange(int(counts.max())) < counts[:, None]
