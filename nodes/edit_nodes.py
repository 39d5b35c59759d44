"""Edit Cast, which the editor in web/ writes to and reads from."""

import json
import re
import tempfile
import weakref
from pathlib import Path

import folder_paths
from comfy_api.latest import Input, io
from torch import Tensor

from ..structvid_core.cast import clicks as clicking
from ..structvid_core.cast import edit
from ..structvid_core.cast.cast import Cast
from ..structvid_core.draw import editor_pages as reel
from ..structvid_core.errors import InputError
from ..structvid_core.media.clip import Clip
from ..structvid_core.perceive.tracker.track import Tracking, correct
from .host import ComfyHost
from .preview_footage import preview_footage, preview_inputs
from .sockets import CAST


class _Workbench:
    """What earlier runs made of one cast and its footage, so that a change redoes only what it affects."""

    def __init__(self, footage: object) -> None:
        self.footage = weakref.ref(footage) if footage is not None else lambda: None
        self.rounds: list[tuple[int, tuple[clicking.Click, ...]]] = []
        self.corrected: Cast | None = None  # never the cast itself, which would keep its own bench alive
        self.frames: Path | None = None
        self.masks: Path | None = None

    def clicked(self, cast: Cast, clip: Clip | None, clicks: str, size: int, host: ComfyHost) -> Cast:
        """A blank line ends a round of clicks. Each round corrects the result of the one before."""
        everything = clicking.parse_clicks(clicks)
        clicking.check_frames(everything, len(cast))
        rounds = [(size, group) for text in re.split(r"\n\s*\n", clicks) if (group := clicking.parse_clicks(text))]
        if rounds[: len(self.rounds)] != self.rounds:
            self.rounds, self.corrected, self.masks = [], None, None
        for _, group in rounds[len(self.rounds) :]:
            if clip is None:
                raise InputError("Clicks need the footage. Connect the video or images that the cast was tracked on.")
            self.corrected, self.masks = correct(clip, self.corrected or cast, group, host, size), None
            self.rounds.append((size, group))
        return self.corrected or cast

    def pages(self, cast: Cast, clip: Clip | None, host: ComfyHost) -> dict[str, str | None]:
        """The folders in ComfyUI's temp folder from which the editor reads."""
        if self.frames is None and clip is not None:
            reel.write_frames(folder := _new_folder(), clip.frames(), cast, host.tick)
            self.frames = folder
        if self.masks is None:
            reel.write_masks(folder := _new_folder(), cast)
            self.masks = folder
        return {"pictures": self.frames.name if self.frames else None, "masks": self.masks.name}


# A bench lasts as long as ComfyUI's cache holds its cast.
_BENCHES: weakref.WeakKeyDictionary[Cast, _Workbench] = weakref.WeakKeyDictionary()


def _bench(cast: Cast, footage: object) -> _Workbench:
    if cast not in _BENCHES or _BENCHES[cast].footage() is not footage:
        _BENCHES[cast] = _Workbench(footage)
    return _BENCHES[cast]


def _new_folder() -> Path:
    Path(folder_paths.get_temp_directory()).mkdir(parents=True, exist_ok=True)
    return Path(tempfile.mkdtemp(prefix="structvid-", dir=folder_paths.get_temp_directory()))


class EditCast(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="StructVidEditCast",
            display_name="Edit Cast",
            category="StructVid/Cast",
            description="Shows who is who on every frame, and lets you put it right without tracking again.",
            is_output_node=True,
            inputs=[
                CAST.Input("cast", tooltip="The people, from the tracker."),
                *preview_inputs("to show it and to follow clicks in it"),
                io.String.Input(
                    "edits",
                    default="",
                    multiline=True,
                    placeholder="edits, such as: swap 1 2 from 40",
                    tooltip=f"The editor writes these, and so can you: {edit.FORMS}. Frames count from 0.",
                ),
                io.String.Input(
                    "clicks",
                    default="",
                    multiline=True,
                    optional=True,
                    placeholder="clicks, such as: 40 2 0.5 0.4",
                    tooltip=f"Applied before the edits: {clicking.FORMS}. Places are fractions of the frame.",
                ),
                io.Int.Input(
                    "size",
                    default=Tracking.size,
                    min=128,
                    max=2048,
                    step=32,
                    optional=True,
                    tooltip="The size at which SAM 2.1 sees each frame when it follows a click.",
                ),
            ],
            outputs=[CAST.Output("cast", tooltip="The corrected cast.")],
        )

    @classmethod
    def execute(
        cls,
        cast: Cast,
        edits: str,
        clicks: str = "",
        size: int = Tracking.size,
        video: Input.Video | None = None,
        images: Tensor | None = None,
    ) -> io.NodeOutput:
        host, steps = ComfyHost(), edit.parse_edits(edits)
        clip, bench = preview_footage(cast, video, images, host), _bench(cast, images if video is None else video)
        cast = bench.clicked(cast, clip, clicks, Tracking(size).size, host)
        edited = edit.apply_edits(cast, steps, host.say)
        timeline = reel.timeline(cast, edit.numbering(cast, steps), edit.kept_frames(cast, steps))
        folder = _new_folder()
        (folder / "timeline.json").write_text(json.dumps(timeline | bench.pages(cast, clip, host)))
        return host.output(edited, reel=[{"folder": folder.name, "edits": edits, "clicks": clicks}])


NODES = [EditCast]
