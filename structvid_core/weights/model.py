"""`Model`: a backbone with its weights, and a plain account of what it was trained to do."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch import Tensor, nn

from ..diffusion.interface import Backbone, Spec
from ..errors import InputError
from ..nn.codec import Codec

Network = TypeVar("Network", bound=nn.Module)


@dataclass(frozen=True, eq=False)
class Model:
    backbone: Backbone
    name: str
    codec: Codec | None = None  # a rehearsal model's own; other models take a VAE and a CLIP vision model
    about: str = ""  # where its weights come from

    @property
    def spec(self) -> Spec:
        return self.backbone.spec

    @property
    def is_rehearsal(self) -> bool:
        """Small, quick and not photoreal. Such a model carries its own codec, and so needs no download."""
        return self.codec is not None

    def describe(self) -> str:
        spec = self.spec
        lines = [f"{self.name}: {self.about}" if self.about else self.name]
        if self.is_rehearsal:
            lines.append("A rehearsal model: small and quick, to check who plays whom. It is not photoreal.")
        if spec.slots:
            lines.append(f"Trained to tell up to {spec.slots} people apart.")
        else:
            lines.append("Not trained with identities: binding keeps people apart.")
        lines.append("Follows a camera path." if spec.camera else "Cannot follow a camera path.")
        if maps := spec.modalities[1:]:
            lines.append(f"Generates {' and '.join(maps)} maps with the picture.")
        else:
            lines.append("Generates no depth or normals: they are estimated from the result.")
        return "\n".join(lines)


def assemble(
    kind: type[Network], config: Any, tensors: Mapping[str, Tensor], dtype: torch.dtype, source: str
) -> Network:
    """Build a network without initialising it and give it `tensors`, which must fit it exactly."""
    with torch.device("meta"):
        network = kind(config)
    expected = network.state_dict()
    faults = {
        "lacks": [key for key in expected if key not in tensors],
        "has no use for": [key for key in tensors if key not in expected],
        "has another shape for": [k for k, t in expected.items() if k in tensors and tensors[k].shape != t.shape],
    }
    for fault, keys in faults.items():
        if keys:
            raise InputError(
                f"{source} does not fit the model, which {fault} {len(keys)} tensors, such as {keys[0]}. "
                "Check that the files belong together and are complete."
            )
    network.load_state_dict({key: _laid_out(tensors[key], dtype) for key in expected}, assign=True)
    return network.eval()


def _laid_out(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    return tensor.to(dtype, memory_format=torch.channels_last if tensor.ndim == 4 else torch.preserve_format)
