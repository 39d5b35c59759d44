"""The VAE and the CLIP vision model that a published model needs, among ComfyUI's model folders.

Their keys cannot tell them from others that would spoil the picture, such as SDXL's VAE, so they go by name.
"""

import re
from dataclasses import dataclass
from pathlib import Path

import folder_paths

from ..structvid_core.host import Download
from ..structvid_core.pipeline.encoders import CLIP, SVD_CLIP, SVD_VAE, VAE
from ..structvid_core.weights.files import SAFETENSORS, damaged
from ..structvid_core.weights.published import contents_of


@dataclass(frozen=True)
class EncoderFile:
    kind: str  # ComfyUI's folder for it, and also the conditioner's input that takes its place
    name: str  # under which we save it
    pattern: str  # that finds it under the names that it commonly has, or in a folder so named
    source: Download  # whose last file holds the weights
    size: int  # in bytes

    @property
    def title(self) -> str:
        return "VAE" if self.kind == "vae" else "CLIP vision model"

    @property
    def target(self) -> Path:
        return Path(folder_paths.get_folder_paths(self.kind)[0], self.name)

    def find(self) -> Path | None:
        names = [name for name in folder_paths.get_filename_list(self.kind) if re.search(self.pattern, name, re.I)]
        if not names:
            return None
        best = min(names, key=lambda name: (name != self.name, not name.endswith(SAFETENSORS)))
        path = Path(folder_paths.get_full_path_or_raise(self.kind, best))
        if contents_of(path).is_damaged:
            raise damaged(path)
        return path


_SVD = r"(?<![a-z])svd(?![a-z])|stable.video.diffusion"
ENCODER_FILES = {  # by `Spec.base`
    "sd": (
        EncoderFile("vae", "sd-vae-ft-mse.safetensors", r"ft.mse", VAE, 334_643_276),
        EncoderFile("clip_vision", "sd-image-variations-clip.pth", r"image.variations", CLIP, 1_220_000_000),
    ),
    "svd": (
        EncoderFile("vae", "svd-vae.safetensors", _SVD, SVD_VAE, 391_000_000),
        EncoderFile("clip_vision", "svd-clip.safetensors", _SVD, SVD_CLIP, 2_530_000_000),
    ),
}
