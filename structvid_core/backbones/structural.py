"""CamAnimate, and Structural Video Diffusion, which adds ID embeddings and depth and normal branches to it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import torch
from torch import Tensor, nn

from ..camera.path import CameraPath
from ..cast.cast import Cast
from ..diffusion.interface import Backbone, Level, Run, Spec
from ..nn.blocks import Remembered, Resnet, Tap, Transformer
from ..nn.guides import CameraEncoder, IdentityEmbeddings, PoseGuider
from ..nn.temporal import MotionModule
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
    guided_reference: bool = False  # the reference UNet also sees the reference's own pose and rays
    ray_waves: bool = False  # the camera encoder adds sinusoids of the rays, by which attention tells cells apart
    predicts_clean: bool = False  # the UNet gives minus the clean latent, so a narrow one need not carry the noise


class Memory(NamedTuple):
    layers: dict[nn.Module, Remembered]
    run: Run


def _plan(config: StructuralConfig) -> Plan:
    widths, heads, groups, expansion = config.widths, config.heads, config.groups, config.expansion

    def motion(level: int) -> nn.Module:
        return MotionModule(widths[level], heads[level], groups, expansion)

    return Plan(
        widths, config.attends, config.layers, groups, config.channels, config.channels,
        resnet=lambda channels, width, level, up: Resnet(channels, width, 4 * widths[0], groups),
        attention=lambda level: Transformer(widths[level], heads[level], config.embedding, groups, expansion),
        motion=motion if config.motion else None,
        branches=config.spec.modalities[1:],
    )  # fmt: skip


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
        self.config, self.spec = config, config.spec
        width = config.widths[0]
        self.denoiser = UNet(_plan(config))
        self.reference = _reference_net(config)
        self.pose = PoseGuider(config.pose_widths, width)
        if self.spec.camera:
            self.camera = CameraEncoder(
                self.spec.cell, width, config.heads[0], config.camera_layers, config.expansion, config.ray_waves
            )
        if self.spec.slots:
            self.identity = IdentityEmbeddings(self.spec.slots, config.identity_channels, width, self.spec.modalities)

    def remember(self, shots: Sequence[Shot], run: Run, *, blank: bool = False) -> Memory:
        """Blank drops the reference and its embedding, and keeps pose, camera and identities."""
        embedding = torch.stack([shot.embedding for shot in shots]).to(run.device, run.dtype)
        layers = self.denoiser.attentions()
        if blank:
            return Memory({layer: layer.remember(embedding * 0) for _, layer in layers.values()}, run)
        covered = inputs.coverage([inputs.lined_up(shot) for shot in shots], [0], self.spec, run)
        tags = inputs.tags_by_level(covered, shots, len(self.config.widths), run)
        banks = self.banks(shots, embedding, covered, tags if run.binding.reference else {}, run)
        remembered = {
            layer: layer.remember(embedding, banks[re.sub(r"\w+\.up\.", "rgb.up.", name)], tags.get(level))
            for name, (level, layer) in layers.items()
        }
        return Memory(remembered, run)

    def banks(
        self, shots: Sequence[Shot], embedding: Tensor, covered: Tensor, tags: dict[int, Tensor], run: Run
    ) -> dict[str, Tensor]:
        """The reference UNet's tokens `[B,1,L,C]` by layer name. It runs once, at timestep 0."""
        net, layers = self.reference, self.reference.attentions()
        z = torch.stack([shot.latents for shot in shots]).to(embedding).movedim(2, -1)[:, :, None]
        control = z.new_zeros(1, z.shape[1], 1, 1, 1, 1)
        if self.config.guided_reference:
            cameras = [CameraPath(torch.eye(4)[None], shot.camera.intrinsics[:1]) for shot in shots]
            control = control + self.guidance([shot.reference for shot in shots], cameras, [0], run)
        if self.spec.slots:
            control = control + self.identity(inputs.by_slot(covered, shots, self.spec.slots).to(z), reference=True)
        bank: dict[nn.Module, Tensor] = {}
        tokens: dict[nn.Module, Remembered] = {
            layer: layer.remember(embedding) for _, layer in layers.values() if isinstance(layer, Transformer)
        }
        context = Context(net.embed_time(torch.zeros(1), z), tokens, tags, bank=bank)
        x, skips = net.trunk(z, control, context)
        if self.config.attends[0]:
            net.pathways["rgb"].up.up(x, context, skips[0])
        return {name: bank[layer] for name, (_, layer) in layers.items()}

    def guidance(self, casts: Sequence[Cast], cameras: Sequence[CameraPath], frames: Sequence[int], run: Run) -> Tensor:
        """Pose and camera features `[B,1,F,h,w,C]`."""
        features = self.pose(inputs.skeletons(casts, frames, self.spec, run))
        if self.spec.camera:
            size = casts[0].size
            rays = [camera.at(frames).square_pixels(size).rays(size, run.device).to(run.dtype) for camera in cameras]
            features = features + self.camera(torch.stack(rays))
        return features[:, None]

    def control(self, shots: Sequence[Shot], frames: Sequence[int], run: Run) -> dict[str, Tensor]:
        casts = [shot.driving for shot in shots]
        features = self.guidance(casts, [shot.camera for shot in shots], frames, run)
        covered = inputs.coverage(casts, frames, self.spec, run)
        if self.spec.slots:
            seated = inputs.by_slot(covered, shots, self.spec.slots).to(run.dtype)
            features = features + self.identity(seated, reference=False)
        return {
            "features": features,
            **inputs.stored(inputs.tags_by_level(covered, shots, len(self.config.widths), run)),
        }

    def velocity(self, z: Tensor, level: Level, memory: Memory, control: dict[str, Tensor]) -> Tensor:
        run, tags = memory.run, inputs.stored_tags(control)
        motion_tags = tags if run.binding.temporal else {}
        if not run.binding.frame:
            tags = {at: torch.stack([tag[..., 0, :], 0 * tag[..., 1, :]], -2) for at, tag in tags.items()}
        cells = z.to(run.dtype).movedim(3, -1).contiguous()
        time = self.denoiser.embed_time(level.time, cells)
        context = Context(time, memory.layers, tags, motion_tags, recompute=run.recompute)
        features = control["features"].expand(-1, z.shape[1], -1, -1, -1, -1)
        out = self.denoiser(cells, features, context).movedim(-1, 3)
        if not self.config.predicts_clean:
            return out
        alpha, sigma = (part.to(z.device).view(-1, 1, 1, 1, 1, 1) for part in (level.alpha, level.sigma))
        return (alpha * z + out) / sigma
