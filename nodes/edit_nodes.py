"""Edit Cast, which the editor in web/ writes to and reads from."""

import json
import weakref
from collections.abc import Callable, Sequence
from dataclasses import replace

from comfy_api.latest import Input, io
from torch import Tensor

from ..structvid_core.cast import clicks as clicking
from ..structvid_core.cast import edit
from ..structvid_core.cast.cast import Cast
from ..structvid_core.cast.remember.carry import CastChangedError, Corrections, carried_corrections
from ..structvid_core.cast.remember.lineup import Lineup
from ..structvid_core.draw import editor_pages
from ..structvid_core.errors import InputError
from ..structvid_core.host import Host
from ..structvid_core.media.clip import Clip
from ..structvid_core.perceive.tracker.sam import SAM
from ..structvid_core.perceive.tracker.track import Tracking, correct
from .editor_files import Folder, show_before_stopping
from .host import ComfyHost
from .plan import Planned
from .preview_footage import cast_footage, memo_input, preview_footage, preview_inputs
from .sockets import CAST

Round = tuple[int, tuple[clicking.Click, ...]]  # SAM's size, and the clicks


class _Workbench:
    """What earlier runs made of one cast and its footage, so that a change redoes only what it affects."""

    def __init__(self, cast: Cast, video: Input.Video | None, images: Tensor | None, host: ComfyHost) -> None:
        self._inputs = [None if given is None else weakref.ref(given) for given in (video, images)]
        footage = preview_footage(cast, video, images, host)
        if footage is not None and len(footage.cast) < len(cast):
            # Corrections count frames of the whole cast, so this node never shortens it unasked.
            host.said[-1] = "The footage is not shown: it is only a cut of the cast's clip. Connect all of it."
            footage = None
        self.notes = list(host.said)
        self.cast = replace(cast if footage is None else footage.cast)  # a copy, or it would keep its own bench alive
        self.lineup = Lineup.of(cast).encoded()
        self.pictures = None if footage is None else Folder(editor_pages.frame_pages(footage.clip, cast, host.tick))
        self.rounds: list[Round] = []
        self.clicked = self.cast
        self._masks: Folder | None = None

    def serves(self, video: Input.Video | None, images: Tensor | None) -> bool:
        pairs = zip(self._inputs, (video, images), strict=True)
        return all(held is None if given is None else held is not None and held() is given for held, given in pairs)

    def follow(self, rounds: list[Round], read_footage: Callable[[], Clip], host: ComfyHost) -> None:
        """Follow those rounds of clicks that have not been followed yet."""
        if rounds[: len(self.rounds)] != self.rounds:
            self.rounds = []
            self.clicked = self.cast
            self._masks = None
        waiting = rounds[len(self.rounds) :]
        if not waiting:
            return
        clicking.check_frames([click for _, clicks in waiting for click in clicks], len(self.cast))
        if self.pictures is None:
            raise InputError("Clicks need the footage. Connect all of the video or images that were tracked.")
        clip = read_footage()
        for size, clicks in waiting:
            self.clicked = correct(clip, self.clicked, clicks, host, size)
            self.rounds.append((size, clicks))
            self._masks = None

    def timeline(self, edits: Sequence[edit.Edit]) -> Folder:
        """All that the editor needs to show the cast after the clicks so far and these edits."""
        if self._masks is None:
            self._masks = Folder(editor_pages.mask_pages(self.clicked))
        folders = {"pictures": self.pictures.name if self.pictures else None, "masks": self._masks.name}
        before_clicks = {"lineup": self.lineup, "tracked": self.cast.ids}
        content = editor_pages.timeline(self.clicked, edits) | folders | before_clicks
        return Folder({"timeline.json": json.dumps(content).encode()}, needs=[self.pictures, self._masks])


# These last as long as ComfyUI's cache holds their casts: a bench its input, and a timeline the node's output.
_BENCHES: weakref.WeakKeyDictionary[Cast, _Workbench] = weakref.WeakKeyDictionary()
_TIMELINES: weakref.WeakKeyDictionary[Cast, Folder] = weakref.WeakKeyDictionary()


def _bench(cast: Cast, video: Input.Video | None, images: Tensor | None, host: ComfyHost) -> _Workbench:
    if cast in _BENCHES and _BENCHES[cast].serves(video, images):
        host.said += _BENCHES[cast].notes
    else:
        _BENCHES[cast] = _Workbench(cast, video, images, host)
    return _BENCHES[cast]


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
                CAST.Input("cast", tooltip="The people in a clip or a photo, from the tracker."),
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
                    advanced=True,
                    tooltip="The size at which SAM 2.1 sees each frame when it follows a click.",
                ),
                memo_input("corrections"),
            ],
            outputs=[CAST.Output("cast", tooltip="The corrected cast.")],
        )

    @classmethod
    def check_first(cls, node: Planned, host: Host) -> None:
        edit.parse_edits(node.value("edits") or "")
        if clicking.parse_clicks(node.value("clicks") or ""):
            host.find(SAM)

    @classmethod
    def execute(
        cls,
        cast: Cast,
        edits: str,
        clicks: str = "",
        size: int = Tracking.size,
        memo: str = "",
        video: Input.Video | None = None,
        images: Tensor | None = None,
    ) -> io.NodeOutput:
        host = ComfyHost()
        bench = _bench(cast, video, images, host)
        given = Corrections(edits, clicks)

        def read_footage() -> Clip:
            return cast_footage(bench.cast, video, images, host).clip

        try:
            used = carried_corrections(cast, given, memo, host.say)
            steps = edit.parse_edits(used.edits)
            bench.follow([(size, group) for group in clicking.parse_rounds(used.clicks)], read_footage, host)
            edited = replace(edit.apply_edits(bench.clicked, steps, host.say))  # a copy, to hold this run's timeline
        except InputError as error:
            stop = "changed" if isinstance(error, CastChangedError) else "error"
            if stop == "changed":
                bench.follow([], read_footage, host)
            show_before_stopping(host.output(editor=[{"folder": bench.timeline([]).name, "stop": stop}]))
            raise
        _TIMELINES[edited] = timeline = bench.timeline(steps)
        return host.output(edited, editor=[{"folder": timeline.name, "given": given._asdict(), "used": used._asdict()}])


NODES = [EditCast]
