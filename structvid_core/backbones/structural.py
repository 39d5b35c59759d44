"""CamAnimate, and Structural Video Diffusion, which adds ID embeddings and depth and normal branches to it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import torch
from einops import rearrange
from torch import Tensor, nn

from ..camera.path import CameraPath
from ..cast.cast import Cast
from ..diffusion.interface import Backbone, Control, Level, Run, Spec, Tags
from ..diffusion.solvers import velocity_to
from ..nn.attention import key_tag, query_tag
from ..nn.blocks import Remembered, Resnet, Tap, Transformer
from ..nn.guides import CameraEncoder, IdentityEmbeddings, PoseGuider, WaveCameraEncoder
from ..nn.layers import in_one_batch
from ..nn.temporal import MotionModule, frame_positions
from ..nn.unet import Context, Plan, UNet
from ..scene.shot import Shot
from . import inputs


@dataclass(frozen=True)
class StructuralConfig:
    """The defaults are CamAnimate's."""

    spec: Spec = field(default_factory=Spec)
    widths: tuple[int, ...] = (320, 640, 1280, 1280)
    heads: tuple[int, ...] = (8, 8, 8, 8)
    attends: tuple[bool, ...] = (True, True, True, False)
    layers: int = 2
    groups: int = 32
    expansion: int = 4  # of the feed-forward layers
    channels: int = 4  # of a latent
    embedding: int = 768  # of the image encoder
    pose_widths: tuple[int, ...] = (16, 32, 96, 256)  # each step halves the size, down to `spec.cell`
    camera_layers: int = 2
    motion: bool = True
    identity_channels: int = 64
    # Rehearsal models set these three.
    guided_reference: bool = False  # the reference UNet also sees the reference's own pose and rays
    ray_waves: bool = False  # the camera encoder adds sinusoids of the rays, by which attention tells cells apart
    predicts_clean: bool = False  # the UNet gives minus the clean latent, so a narrow one need not carry the noise


class Memory(NamedTuple):
    layers: dict[nn.Module, Remembered]
    positions: list[Tensor]  # by level, for as many frames as a window can have
    run: Run


def _plan(config: StructuralConfig) -> Plan:
    def resnet(inputs: int, level: int, going_up: bool) -> nn.Module:
        return Resnet(inputs, config.widths[level], 4 * config.widths[0], config.groups)

    def attention(level: int) -> nn.Module:
        return Transformer(config.widths[level], config.heads[level], config.embedding, config.groups, config.expansion)

    def motion(level: int) -> nn.Module:
        return MotionModule(config.widths[level], config.heads[level], config.groups, config.expansion)

    return Plan(
        config.widths,
        config.attends,
        config.layers,
        config.groups,
        inputs=config.channels,
        outputs=config.channels,
        resnet=resnet,
        attention=attention,
        motion=motion if config.motion else None,
        branches=config.spec.modalities[1:],
    )


def _reference_net(config: StructuralConfig) -> UNet:
    """Only its way in is replicated per modality, and it stops at the last tokens that the denoiser reads."""
    net = UNet(replace(_plan(config), motion=None, outputs=0))
    for name, pathway in net.pathways.items():
        if name == "rgb" and config.attends[0]:
            pathway.up.attentions[-1] = Tap(config.widths[0], config.groups)
        else:
            del pathway.up
    return net


class Structural(Backbone):
    once = ("reference",)

    def __init__(self, config: StructuralConfig) -> None:
        super().__init__()
        self.config = config
        self.spec = config.spec
        width = config.widths[0]
        self.denoiser = UNet(_plan(config))
        self.reference = _reference_net(config)
        self.pose = PoseGuider(config.pose_widths, width)
        if self.spec.camera:
            encoder = WaveCameraEncoder if config.ray_waves else CameraEncoder
            self.camera = encoder(self.spec.cell, width, config.heads[0], config.camera_layers, config.expansion)
        if self.spec.slots:
            self.identity = IdentityEmbeddings(self.spec.slots, config.identity_channels, width, self.spec.modalities)

    def remember(self, shots: Sequence[Shot], run: Run, *, blank: bool = False) -> Memory:
        """Blank drops the reference and its embedding, and keeps pose, camera and identities."""
        embedding = inputs.embeddings(shots, run)
        attentions = self.denoiser.attentions()
        positions = [frame_positions(run.window or len(shots[0]), width, embedding) for width in self.config.widths]
        if blank:
            nothing = torch.zeros_like(embedding)
            return Memory({layer: layer.remember(nothing) for _, _, layer in attentions}, positions, run)
        covered = inputs.coverage([inputs.characters_in_order(shot) for shot in shots], [0], self.spec, run)
        tags = self._tags(covered, shots, run)
        banks = self._banks(shots, embedding, self._reference_control(shots, covered, run))
        remembered = {}
        for name, level, layer in attentions:
            bank = banks[re.sub(r"\w+\.up\.", "rgb.up.", name)]  # The reference net has only RGB's way out.
            remembered[layer] = layer.remember(embedding, bank, tags[level] if tags else None)
        return Memory(remembered, positions, run)

    def _tags(self, covered: Tensor, shots: Sequence[Shot], run: Run) -> tuple[Tags, ...]:
        """Binding's, made ready for each level's heads."""
        ready = []
        for level, tags in enumerate(inputs.tags_by_level(covered, shots, len(self.config.widths), run)):
            head_width = self.config.widths[level] // self.config.heads[level]
            ready.append(Tags(query_tag(tags.query, head_width), key_tag(tags.key, head_width)))
        return tuple(ready)

    def _reference_control(self, shots: Sequence[Shot], covered: Tensor, run: Run) -> Tensor:
        """What is added to the reference UNet's first activations. It broadcasts to `[B,M,1,h,w,C]`."""
        control = covered.new_zeros(1, len(self.spec.modalities), 1, 1, 1, 1, dtype=run.dtype)
        if self.config.guided_reference:
            cameras = [CameraPath(torch.eye(4)[None], shot.camera.intrinsics[:1]) for shot in shots]
            control = control + self._pose_and_camera([shot.reference for shot in shots], cameras, [0], run)
        if self.spec.slots:
            by_slot = inputs.by_slot(covered, shots, self.spec.slots).to(run.dtype)
            control = control + self.identity(by_slot, reference=True)
        return control

    def _banks(self, shots: Sequence[Shot], embedding: Tensor, control: Tensor) -> dict[str, Tensor]:
        """The reference UNet's tokens `[B,1,L,C]` by layer name. It runs once, at timestep 0."""
        net = self.reference
        attentions = net.attentions()
        z = rearrange([shot.latents for shot in shots], "b m c h w -> b m 1 h w c").to(embedding)
        remembered: dict[nn.Module, Remembered] = {
            layer: layer.remember(embedding) for _, _, layer in attentions if isinstance(layer, Transformer)
        }
        bank: dict[nn.Module, Tensor] = {}
        context = Context(net.embed_time(torch.zeros(1), z), [remembered], bank=bank)
        x, skips = net.trunk(z, control, context)
        if self.config.attends[0]:
            net.pathways["rgb"].up.ascend(x, context, skips[0])
        return {name: bank[layer] for name, _, layer in attentions}

    def _pose_and_camera(
        self, casts: Sequence[Cast], cameras: Sequence[CameraPath], frames: Sequence[int], run: Run
    ) -> Tensor:
        """Their features `[B,1,F,h,w,C]`."""
        features = self.pose(inputs.skeletons(casts, frames, self.spec, run))
        if self.spec.camera:
            size = casts[0].size
            rays = [camera.at(frames).square_pixels(size).rays(size, run.device).to(run.dtype) for camera in cameras]
            features = features + self.camera(torch.stack(rays))
        return features[:, None]

    def control(self, shots: Sequence[Shot], frames: Sequence[int], run: Run) -> Control:
        casts = [shot.driving for shot in shots]
        features = self._pose_and_camera(casts, [shot.camera for shot in shots], frames, run)
        covered = inputs.coverage(casts, frames, self.spec, run)
        if self.spec.slots:
            by_slot = inputs.by_slot(covered, shots, self.spec.slots).to(run.dtype)
            features = features + self.identity(by_slot, reference=False)
        return Control(features, self._tags(covered, shots, run))

    def velocities(self, z: Tensor, level: Level, memories: Sequence[Memory], control: Control) -> list[Tensor]:
        passes = len(memories)
        run = memories[0].run
        cells = rearrange(z.to(run.dtype), "b m f c h w -> b m f h w c").contiguous()
        time = self.denoiser.embed_time(level.times(len(z), passes), cells)
        positions = [table[: z.shape[2]] for table in memories[0].positions]
        remembered = [memory.layers for memory in memories]
        context = Context(time, remembered, control.tags, positions, recompute=run.recompute)
        features = in_one_batch([control.features] * passes).expand(-1, len(self.spec.modalities), -1, -1, -1, -1)
        batch = self.denoiser(in_one_batch([cells] * passes), features, context)
        outs = rearrange(batch, "(p b) m f h w c -> p b m f c h w", p=passes)
        return [velocity_to(-out, z, level) if self.config.predicts_clean else out for out in outs]
