"""What TensorBoard shows of a run: curves, and videos of one fixed example."""

import io
from collections.abc import Mapping
from pathlib import Path

import torch
from PIL import Image
from torch import Tensor

from ..diffusion.interface import UNBOUND, Backbone
from ..diffusion.sample import Sampling, sample
from ..errors import optional
from ..host import Host
from ..media.clip import to_bytes
from ..pipeline.encoders import Encoders
from .data.examples import make_example, pictures_of
from .data.source import Recording


class Board:
    def __init__(self, folder: Path, step: int) -> None:
        """Whatever an interrupted run logged after `step` is hidden."""
        tensorboard = optional("torch.utils.tensorboard", feature="Training", install="tensorboard")
        self.writer = tensorboard.SummaryWriter(folder, purge_step=step + 1)

    def curves(self, step: int, values: Mapping[str, float]) -> None:
        for name, value in values.items():
            self.writer.add_scalar(name, value, step)

    def video(self, step: int, frames: Tensor, fps: float) -> None:
        """uint8 `[F,H,W,3]` as an animated GIF. The writer's own `add_video` would need moviepy."""
        from tensorboard.compat.proto.summary_pb2 import Summary

        first, *rest = (Image.fromarray(frame.numpy()) for frame in frames)
        first.save(file := io.BytesIO(), "GIF", save_all=True, append_images=rest, duration=1000 / fps, loop=0)
        image = Summary.Image(height=first.height, width=first.width, encoded_image_string=file.getvalue())
        self.writer.file_writer.add_summary(Summary(value=[Summary.Value(tag="sample", image=image)]), step)

    def close(self) -> None:
        self.writer.close()


def sample_video(backbone: Backbone, recording: Recording, encoders: Encoders, host: Host) -> Tensor:
    """uint8 `[F,H,W,3]`: reference, truth and result side by side, with a row for each modality."""
    spec = backbone.spec
    latents = sample(backbone, [make_example(recording, spec, encoders).shot], host, Sampling(binding=UNBOUND))[0]
    rows = []
    for name, truth in pictures_of(recording, spec.modalities).items():
        codes = latents[spec.modalities.index(name)] / spec.latent_scale
        made = torch.cat([encoders.decode(code[None]) for code in codes])
        rows.append(torch.cat([truth[:1].expand_as(made), truth[1:], made], 2))
    return to_bytes(torch.cat(rows, 1))
