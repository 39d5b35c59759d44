"""ComfyUI's VIDEO and AUDIO as the core's `Clip` and `Sound`, and back. No frame is decoded before it is needed."""

import uuid
import weakref
from fractions import Fraction
from functools import cached_property
from io import BytesIO
from pathlib import Path
from typing import Any

import comfy.model_management
import folder_paths
import torch
from comfy_api.latest import Input, InputImpl, Types
from torch import Tensor

from ..structvid_core.media.clip import Clip
from ..structvid_core.media.encode import write_video
from ..structvid_core.media.sound import Sound
from ..structvid_core.media.video import open_clip
from ..structvid_core.size import Size
from .memory import check_memory


class ClipVideo(Input.Video):
    """A `Clip` and its sound as a VIDEO. Our nodes get the very clip back, and Save Video streams it."""

    def __init__(self, clip: Clip) -> None:
        self.clip = clip

    def get_dimensions(self) -> tuple[int, int]:
        return self.clip.size.width, self.clip.size.height

    def get_frame_count(self) -> int:
        return len(self.clip)

    def get_frame_rate(self) -> Fraction:
        return Fraction(self.clip.fps).limit_denominator(10010)

    def get_duration(self) -> float:
        return self.clip.seconds

    def get_components(self) -> Types.VideoComponents:
        clip = self.clip
        check_memory(len(clip), clip.size, 3, "Connect the video to Save Video, which takes one frame at a time.")
        images = torch.empty(len(clip), clip.size.height, clip.size.width, 3)
        for image, frame in zip(images, clip.floats(), strict=True):
            image.copy_(frame)
        return Types.VideoComponents(images=images, frame_rate=self.get_frame_rate(), audio=audio_of(clip))

    def as_trimmed(
        self, start_time: float | None = None, duration: float | None = None, strict_duration: bool = False
    ) -> "ClipVideo | None":
        start = start_time or 0.0
        if start < 0:  # It counts from the end.
            start = max(self.clip.seconds + start, 0.0)
        if strict_duration and start + (duration or 0) > self.clip.seconds + 0.5 / self.clip.fps:
            return None
        return ClipVideo(self.clip.between(start, duration or None))

    def get_stream_source(self) -> str:
        return str(self._file)

    def save_to(self, *args: Any, **options: Any) -> None:
        """ComfyUI copies our file with its own tags, or encodes it anew if the options ask for another kind."""
        InputImpl.VideoFromFile(self.get_stream_source()).save_to(*args, **options)

    @cached_property
    def _file(self) -> Path:
        """Written when it is first needed, and deleted with this object."""
        path = Path(folder_paths.get_temp_directory(), f"structvid-{uuid.uuid4().hex}.mp4")
        write_video(path, map(_unless_cancelled, self.clip.frames()), self.clip.fps, self.clip.sound)
        weakref.finalize(self, path.unlink, missing_ok=True)
        return path


def _unless_cancelled(frame: Tensor) -> Tensor:
    comfy.model_management.throw_exception_if_processing_interrupted()
    return frame


def clip_of(video: Input.Video) -> Clip:
    if isinstance(video, ClipVideo):
        return video.clip
    if not isinstance(video, InputImpl.VideoFromFile):  # Asking any other kind for its file would encode its frames.
        parts = video.get_components()
        return Clip.from_images(parts.images, float(parts.frame_rate), sound_from(parts.audio))
    source = video.get_stream_source()
    clip = open_clip(source.getvalue() if isinstance(source, BytesIO) else Path(source))
    start, duration = video.get_active_trim_window()
    return _cropped(clip.between(start, duration or None), video)


def _cropped(clip: Clip, video: InputImpl.VideoFromFile) -> Clip:
    """Newer ComfyUI's Crop Video gives the whole file, and a rectangle that it has no public way to tell."""
    crop = getattr(video, "_VideoFromFile__crop", None)
    if crop is None or min(crop[2:]) <= 0:
        return clip
    # The rectangle counts stored pixels, which need not be square, and starts at an even one.
    stored_width, stored_height = video._get_display_dimensions()
    width, height = video.get_dimensions()
    left, top = (max(0, min(int(at), side - 1)) // 2 * 2 for at, side in zip(crop, (stored_width, stored_height)))  # noqa: B905
    across = clip.size.width / stored_width
    down = clip.size.height / stored_height
    left = min(int(left * across), clip.size.width - int(width * across))
    top = min(int(top * down), clip.size.height - int(height * down))
    return clip.cropped(left, top, Size(int(width * across), int(height * down)))


def audio_of(clip: Clip | None, seconds: float | None = None) -> Input.Audio | None:
    """A clip's sound, as long as the clip unless `seconds` are given."""
    if clip is None or clip.sound is None:
        return None
    samples = clip.sound.samples(clip.seconds if seconds is None else seconds)
    return {"waveform": samples[None], "sample_rate": clip.sound.rate}


def sound_from(audio: Input.Audio | None) -> Sound | None:
    return Sound.from_samples(audio["waveform"][0], int(audio["sample_rate"])) if audio else None
