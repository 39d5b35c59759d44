"""StableAnimator, and DanceTogether, which adds a MaskPoseAdapter and a face for every person to it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import torch
from einops import rearrange
from torch import Tensor, nn

from ..cast.cast import Cast
from ..diffusion.interface import Backbone, Control, Level, Run, Spec
from ..nn.faces import FaceEncoder, Faces
from ..nn.layers import TimeEmbedding, in_one_batch, sinusoid, zeroed
from ..nn.mask_pose import MaskPoseAdapter, PoseNet, SumAdapter
from ..nn.svd import Remembered, VideoResnet, VideoTransformer
from ..nn.unet import Context, Plan, UNet
from ..scene.shot import Shot
from . import inputs, people, rehearsal
from .moved_reference import moved_reference, without_people

STABLEANIMATOR = Spec(
    camera=False, pixels=576 * 1024, fps=None, window=16, tiling="anchored", steps=25, guidance=3.0,
    train_levels="karras", sample_levels="karras", skeleton="stableanimator", base="svd", faces=True,
)  # fmt: skip
TIME_IDS = (6, 127, 0.02)  # SVD's frame rate less one, motion bucket, and noise on the reference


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
    face: int = 512  # of a person's vector; without `spec.faces`, a multiple of `channels`: see rehearsal.py
    face_layers: int = 4
    motion: bool = True
    plate: bool = False  # a rehearsal's UNet paints over the emptied reference, so it need not learn to copy it
    # These three are for ablations.
    streams: tuple[Literal["pose", "mask"], ...] = ("pose", "mask")
    fusion: Literal["attention", "sum"] = "attention"
    paint_faces: bool = True  # the painted identity (nn/mask_pose.py) holds the face vector, and not only the slot


class Memory(NamedTuple):
    layers: dict[nn.Module, Remembered]
    reference: Tensor | None  # [B, 1, C, h, w]; None in the unconditional pass
    plate: Tensor | None  # [B, C, h, w]
    added: Tensor  # the embedding of TIME_IDS
    run: Run


def _plan(config: TogetherConfig) -> Plan:
    widths = config.widths

    def resnet(channels: int, level: int, going_up: bool) -> nn.Module:
        eps = 1e-5 if level == len(widths) - 1 and not going_up else 1e-6  # as diffusers' blocks happen to have it
        return VideoResnet(channels, widths[level], 4 * widths[0], config.groups, eps, config.motion)

    def attention(level: int) -> nn.Module:
        heads = config.heads[level]
        return VideoTransformer(widths[level], heads, config.embedding, config.groups, config.expansion, config.motion)

    return Plan(
        widths,
        config.attends,
        config.layers,
        config.groups,
        inputs=2 * config.channels,  # the noisy latent and the reference's
        outputs=config.channels + 1 if config.plate else config.channels,
        resnet=resnet,
        attention=attention,
    )


class Together(Backbone):
    once = ("face", "add_embedding")

    def __init__(self, config: TogetherConfig) -> None:
        super().__init__()
        self.config = config
        self.spec = config.spec
        width = config.widths[0]
        self.denoiser = UNet(_plan(config))
        zeroed(self.denoiser.pathways["rgb"].conv_out)
        self.add_embedding = TimeEmbedding(len(TIME_IDS) * config.time_id, 4 * width, 4 * width)
        self.pose = PoseNet(config.pose_widths, width)
        self.face = FaceEncoder(config.face, config.embedding, config.face_layers)
        if self.spec.slots:
            adapter = MaskPoseAdapter if config.fusion == "attention" else SumAdapter
            self.adapter = adapter(self.spec.slots, width, config.face)
            self.face_slots = zeroed(nn.Linear(self.spec.slots, config.embedding, bias=False))

    def remember(self, shots: Sequence[Shot], run: Run, *, blank: bool = False) -> Memory:
        """Blank drops everything: the reference, its embedding, the faces and the poses."""
        embedding = inputs.embeddings(shots, run)
        reference = _references(shots, run)
        if blank:
            embedding = torch.zeros_like(embedding)
            reference = torch.zeros_like(reference)
        faces = None if blank else self.faces(shots, embedding, run)
        frames = run.window or len(shots[0])
        layers = {layer: layer.remember(embedding, faces, frames) for _, _, layer in self.denoiser.attentions()}
        time_ids = sinusoid(torch.tensor(TIME_IDS, device=run.device), self.config.time_id).to(run.dtype)
        added = self.add_embedding(rearrange(time_ids, "ids c -> 1 (ids c)"))
        plate = without_people(reference, self._origins(shots, run)) if self.config.plate else None
        return Memory(layers, None if blank else reference[:, None], plate, added, run)

    def faces(self, shots: Sequence[Shot], embedding: Tensor, run: Run) -> Faces:
        tokens = self.face(self._face_vectors(shots, run), embedding)
        if self.spec.slots:
            slots = people.slots(shots, self.spec.slots).to(embedding)
            tokens = tokens + rearrange(self.face_slots(slots), "b n d -> b n 1 d")
        real = people.batched([torch.ones(len(shot.driving.ids), dtype=torch.bool) for shot in shots])
        strength = run.binding.strength if run.binding.faces and real.shape[1] > 1 else 0.0
        return Faces(tokens, None if real.all() else real.to(run.device), strength)

    def _face_vectors(self, shots: Sequence[Shot], run: Run) -> Tensor:
        """`[B,N,face]`. Zeros stand for a face that was not found, as in StableAnimator."""
        if not self.spec.faces:
            bands = self.config.face // self.config.channels
            return rehearsal.appearance(_references(shots, run), self._origins(shots, run)[:, 0], bands).to(run.dtype)
        rows = [
            torch.zeros(len(shot.driving.ids), self.config.face) if shot.faces is None else shot.faces for shot in shots
        ]
        return people.batched(rows).to(run.device, run.dtype)

    def _origins(self, shots: Sequence[Shot], run: Run) -> Tensor:
        """`[B,1,N,h,w]`: the driving people's coverage in the reference."""
        return inputs.coverage([shot.reference.only(shot.driving.ids) for shot in shots], [0], self.spec, run)

    def control(self, shots: Sequence[Shot], frames: Sequence[int], run: Run) -> Control:
        casts = [shot.driving for shot in shots]
        bodies = inputs.coverage(casts, frames, self.spec, run)
        several = bodies.shape[2] > 1
        tags = inputs.tags_by_level(bodies, shots, len(self.config.widths), run) if several else ()
        if self.spec.slots:
            return Control(self._adapted(shots, frames, bodies, run)[:, None], tags)
        reference = None
        if tags and run.binding.moved:
            reference = moved_reference(_references(shots, run), self._origins(shots, run), bodies)
        # Everyone on one canvas: an adapter that was never trained would only weaken each skeleton.
        features = self.pose(inputs.skeletons(casts, frames, self.spec, run))
        return Control(features[:, None], tags, reference)

    def _adapted(self, shots: Sequence[Shot], frames: Sequence[int], bodies: Tensor, run: Run) -> Tensor:
        """`[B,F,h,w,C]` from the adapter. What an ablation leaves out is given to it as zeros."""
        casts = [shot.driving for shot in shots]
        joints = people.keypoints(casts, frames)
        origins = self._origins(shots, run)
        faces = self._face_vectors(shots, run)
        if "pose" in self.config.streams:
            poses = self._own_poses(casts, frames, run)
        else:
            poses = bodies.new_zeros(*bodies.shape, self.config.widths[0], dtype=run.dtype)
            joints = torch.zeros_like(joints)
        if "mask" not in self.config.streams:
            bodies = torch.zeros_like(bodies)
            origins = torch.zeros_like(origins)
        if not self.config.paint_faces:
            faces = torch.zeros_like(faces)
        masks = torch.stack([bodies, people.face_coverage(bodies, joints, self.spec.cell)], -1)
        slots = people.slots(shots, self.spec.slots).to(bodies)[:, None] * people.presence(bodies, joints)[..., None]
        return self.adapter(poses, masks.to(run.dtype), origins.to(run.dtype), faces, slots.to(run.dtype))

    def _own_poses(self, casts: Sequence[Cast], frames: Sequence[int], run: Run) -> Tensor:
        """`[B,F,N,h,w,C]`: the features of each person's skeleton alone."""
        features = self.pose(people.own_skeletons(casts, frames, self.spec, run))
        by_cast = features.split([len(cast.ids) for cast in casts])
        return rearrange(people.batched(by_cast), "b n f h w c -> b f n h w c")

    def velocities(self, z: Tensor, level: Level, memories: Sequence[Memory], control: Control) -> list[Tensor]:
        passes = len(memories)
        run = memories[0].run
        cells, features = zip(*(_inputs_of_pass(z, memory, control) for memory in memories), strict=True)
        time = self.denoiser.embed_time(level.times(len(z), passes), cells[0], memories[0].added)
        context = Context(time, [memory.layers for memory in memories], control.tags, recompute=run.recompute)
        batch = self.denoiser(in_one_batch(cells), in_one_batch(features), context)
        outs = rearrange(batch, "(p b) m f h w c -> p b m f c h w", p=passes)
        return [
            out if memory.plate is None else rehearsal.velocity_over_plate(out.float(), memory.plate, z, level)
            for out, memory in zip(outs, memories, strict=True)
        ]


def _inputs_of_pass(z: Tensor, memory: Memory, control: Control) -> tuple[Tensor, Tensor]:
    """The noisy latent beside the reference's, and the pose features: each `[B,1,F,h,w,C]`."""
    if memory.reference is None:
        features = torch.zeros_like(control.features)
        reference = torch.zeros_like(z)
    else:
        features = control.features
        reference = (memory.reference if control.reference is None else control.reference)[:, None].expand_as(z)
    planes = torch.cat([z, reference], 3).to(memory.run.dtype)
    return rearrange(planes, "b m f c h w -> b m f h w c").contiguous(), features


def _references(shots: Sequence[Shot], run: Run) -> Tensor:
    """float32 `[B,C,h,w]`."""
    return torch.stack([shot.latents[0] for shot in shots]).to(run.device, torch.float32)
