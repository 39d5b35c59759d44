"""ID Mask Tracker and Add Poses."""

from comfy_api.latest import Input, io
from torch import Tensor

from ..structvid_core.cast.cast import Cast
from ..structvid_core.cast.clicks import FORMS, parse_clicks
from ..structvid_core.cast.footage import footage_of
from ..structvid_core.cast.openpose import join_poses
from ..structvid_core.cast.smooth import smooth
from ..structvid_core.draw.contact_sheet import contact_sheet
from ..structvid_core.errors import InputError
from ..structvid_core.media.clip import STILL_FPS
from ..structvid_core.perceive.pose.estimate import ESTIMATORS, add_poses
from ..structvid_core.perceive.tracker.track import Tracking, track
from .host import ComfyHost
from .sockets import CAST, footage, footage_inputs


class IDMaskTracker(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="StructVidIDMaskTracker",
            display_name="ID Mask Tracker",
            category="StructVid/Cast",
            description="Finds everyone in a photo or clip, and gives each a number and a mask on every frame.",
            is_output_node=True,
            inputs=[
                *footage_inputs(),
                io.Int.Input(
                    "every",
                    default=1,
                    min=1,
                    max=100,
                    optional=True,
                    tooltip="Track every Nth frame, keeping the duration. Frame numbers then count the frames kept.",
                ),
                io.Int.Input(
                    "size",
                    default=Tracking.size,
                    min=128,
                    max=2048,
                    step=32,
                    optional=True,
                    tooltip="The size at which SAM 2.1 sees each frame. 512 is much quicker, with coarser edges.",
                ),
                io.Int.Input(
                    "most",
                    default=0,
                    min=0,
                    max=100,
                    optional=True,
                    tooltip="Keep only this many people, the most prominent, to leave out bystanders. 0 keeps all.",
                ),
                io.Float.Input(
                    "smallest",
                    default=Tracking.smallest,
                    min=0,
                    max=0.95,
                    step=0.01,
                    optional=True,
                    tooltip="People who never fill this share of the frame's height are left out, and cost no time.",
                ),
                io.String.Input(
                    "prompt",
                    default="",
                    optional=True,
                    tooltip="What to find, such as 'robot, dog' (uses Grounding DINO). Left empty, people are found.",
                ),
                io.Boolean.Input(
                    "detect", default=True, optional=True, tooltip="Switch off to track only what is clicked."
                ),
                io.String.Input(
                    "clicks",
                    default="",
                    multiline=True,
                    optional=True,
                    tooltip=f"Add or correct a person or prop, one to a line: {FORMS}. "
                    "Frames count from 0, and places are fractions of the frame.",
                ),
            ],
            outputs=[
                CAST.Output("cast", tooltip="Everyone's masks, numbered by when they appear and then left to right."),
                io.Image.Output("preview", tooltip="Frames from all along the clip, with numbered masks."),
            ],
        )

    @classmethod
    def execute(
        cls,
        video: Input.Video | None = None,
        images: Tensor | None = None,
        fps: float = STILL_FPS,
        every: int = 1,
        size: int = Tracking.size,
        most: int = 0,
        smallest: float = Tracking.smallest,
        prompt: str = "",
        detect: bool = True,
        clicks: str = "",
    ) -> io.NodeOutput:
        host, clip = ComfyHost(), footage(video, images, fps).every(every)
        cast = track(clip, host, Tracking(size, prompt, parse_clicks(clicks), detect, smallest, most))
        sheet = contact_sheet(cast, clip.frames)[None] / 255
        return host.output(cast, sheet, preview=sheet)


class AddPoses(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="StructVidAddPoses",
            display_name="Add Poses",
            category="StructVid/Cast",
            description="Gives each person in a cast a whole-body pose that stays with them.",
            is_output_node=True,
            inputs=[
                CAST.Input("cast", tooltip="The people, from ID Mask Tracker."),
                *footage_inputs(),
                io.Custom("POSE_KEYPOINT").Input(
                    "pose_keypoint",
                    optional=True,
                    tooltip="Poses from another node, in place of the estimator. Each goes to the mask it lies on.",
                ),
                io.Combo.Input(
                    "estimator",
                    options=list(ESTIMATORS),
                    optional=True,
                    tooltip="dwpose is what the video models were trained with. mediapipe needs its own package.",
                ),
                io.Float.Input(
                    "smoothing",
                    default=0.5,
                    min=0,
                    max=1,
                    step=0.05,
                    optional=True,
                    tooltip="Takes out jitter and fills gaps of up to a quarter of a second. 0 does neither.",
                ),
            ],
            outputs=[
                CAST.Output("cast", tooltip="The same people, with poses."),
                io.Image.Output("preview", tooltip="Frames from all along the clip, with numbered masks and poses."),
            ],
        )

    @classmethod
    def execute(
        cls,
        cast: Cast,
        video: Input.Video | None = None,
        images: Tensor | None = None,
        fps: float = STILL_FPS,
        pose_keypoint: list[dict] | None = None,
        estimator: str = ESTIMATORS[0],
        smoothing: float = 0.5,
    ) -> io.NodeOutput:
        host = ComfyHost()
        clip = None if video is None and images is None else footage_of(cast, footage(video, images, fps))
        if pose_keypoint is not None:
            cast = smooth(join_poses(cast, pose_keypoint, host.say), smoothing)
        elif clip is not None:
            cast = add_poses(clip, cast, host, estimator, smoothing)
        else:
            raise InputError("Connect the video or images that the cast was tracked on, or else pose_keypoint.")
        sheet = contact_sheet(cast, clip.frames if clip else None)[None] / 255
        return host.output(cast, sheet, preview=sheet)


NODES = [IDMaskTracker, AddPoses]
