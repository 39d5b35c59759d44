"""ID Mask Tracker and Add Poses."""

from comfy_api.latest import Input, io
from torch import Tensor

from ..structvid_core.cast.cast import Cast
from ..structvid_core.cast.clicks import FORMS, parse_clicks
from ..structvid_core.cast.openpose import join_poses
from ..structvid_core.cast.smooth import smooth
from ..structvid_core.draw.contact_sheet import contact_sheet
from ..structvid_core.errors import InputError, NobodyFoundError
from ..structvid_core.host import Host
from ..structvid_core.media.clip import STILL_FPS
from ..structvid_core.perceive.pose.estimate import ESTIMATORS, add_poses, check_estimator
from ..structvid_core.perceive.pose.limbs import with_missing_limbs
from ..structvid_core.perceive.tracker.sam import SAM
from ..structvid_core.perceive.tracker.track import BOX_EXAMPLE, Tracking, track
from ..structvid_core.pipeline.condition import tracking_step
from ..structvid_core.weights.model import Model
from .host import ComfyHost
from .modes import UNCONNECTED, shown_when
from .plan import Planned
from .preview_footage import cast_footage, preview_inputs
from .sockets import CAST, MODEL, footage, footage_inputs


class IDMaskTracker(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="StructVidIDMaskTracker",
            display_name="ID Mask Tracker",
            category="StructVid/Cast",
            description="Finds the characters of a photo or the performers of a clip, and gives each a number and "
            "a mask on every frame.",
            is_output_node=True,
            inputs=[
                *footage_inputs(),
                io.Int.Input(
                    "every",
                    default=1,
                    min=0,
                    max=100,
                    optional=True,
                    tooltip="Track every Nth frame, keeping the duration. 0 takes only the frames that `model` will "
                    "use. Frame numbers then count the frames kept.",
                ),
                io.Int.Input(
                    "size",
                    default=Tracking.size,
                    min=128,
                    max=2048,
                    step=32,
                    optional=True,
                    advanced=True,
                    tooltip="The size at which a clip is followed. 512 is much quicker, with coarser edges. "
                    "A photo always gets at least 1024.",
                ),
                io.Int.Input(
                    "most",
                    default=0,
                    min=0,
                    max=100,
                    optional=True,
                    tooltip="Keep only this many people, the most prominent, to leave out bystanders. 0 keeps all.",
                    extra_dict=shown_when(detect=[True]),
                ),
                io.Float.Input(
                    "smallest",
                    default=Tracking.smallest,
                    min=0,
                    max=0.95,
                    step=0.01,
                    optional=True,
                    tooltip="People who never fill this share of the frame's height are left out, and cost no time.",
                    advanced=True,
                    extra_dict=shown_when(detect=[True]),
                ),
                io.String.Input(
                    "prompt",
                    default="",
                    optional=True,
                    tooltip="What to find, such as 'robot, dog' (downloads Grounding DINO). "
                    "Left empty, people and any clear subject are found.",
                    advanced=True,
                    extra_dict=shown_when(detect=[True]),
                ),
                io.Boolean.Input(
                    "detect",
                    default=True,
                    optional=True,
                    tooltip="Switch off to track only what is clicked, here or in Edit Cast.",
                ),
                io.String.Input(
                    "clicks",
                    default="",
                    multiline=True,
                    optional=True,
                    advanced=True,
                    tooltip=f"Add or correct a person or prop, one to a line: {FORMS}. "
                    "Frames count from 0, and places are fractions of the frame.",
                ),
                MODEL.Input(
                    "model",
                    optional=True,
                    tooltip="With `every` at 0, frames that this model will skip are neither tracked nor posed.",
                ),
            ],
            outputs=[
                CAST.Output("cast", tooltip="Everyone's masks, with the leads numbered first."),
                io.Image.Output("preview", tooltip="Frames from all along the clip, with numbered masks."),
            ],
        )

    @classmethod
    def check_first(cls, node: Planned, host: Host) -> None:
        typed = [node.value("size", Tracking.size), node.value("prompt", ""), node.value("clicks", "")]
        detect = node.value("detect", True)
        if None not in typed and detect is not None:
            size, prompt, clicks = typed
            # Images may well be one photo, which needs the fewest. The tracker finds any others as it starts.
            for download in Tracking(size, prompt, parse_clicks(clicks), detect).helper_models(
                node.connected("images")
            ):
                host.find(download)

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
        model: Model | None = None,
    ) -> io.NodeOutput:
        host = ComfyHost()
        clip = footage(video, images, fps)
        if not every and model is not None and len(clip) > 1:
            every = tracking_step(clip.fps, model, host)
        every = max(every, 1)
        settings = Tracking(size, prompt, parse_clicks(clicks), detect, smallest, most)
        try:
            cast = track(clip, host, settings, every)
        except NobodyFoundError as error:
            advice = f"Switch off 'detect' and draw it in Edit Cast, or type it in 'clicks', as in {BOX_EXAMPLE}."
            raise NobodyFoundError(f"{error} {advice}") from error
        sheet = contact_sheet(cast, clip.every(every).frames)[None] / 255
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
                *preview_inputs("in which to find the poses"),
                io.Float.Input(
                    "fps",
                    default=STILL_FPS,
                    min=0.1,
                    max=240,
                    optional=True,
                    advanced=True,
                    tooltip="Not used: a cast knows its own rate. It is here for workflows that were saved with it.",
                ),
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
                    extra_dict=shown_when(pose_keypoint=UNCONNECTED),
                ),
                io.Float.Input(
                    "smoothing",
                    default=0.5,
                    min=0,
                    max=1,
                    step=0.05,
                    optional=True,
                    tooltip="Takes out jitter and fills gaps of up to a quarter of a second. 0 does neither.",
                    advanced=True,
                ),
                io.Boolean.Input(
                    "mend",
                    default=True,
                    optional=True,
                    advanced=True,
                    tooltip="Add to a mask any hand or leg that the pose shows and the mask lacks.",
                ),
            ],
            outputs=[
                CAST.Output("cast", tooltip="The same people, with poses."),
                io.Image.Output("preview", tooltip="Frames from all along the clip, with numbered masks and poses."),
            ],
        )

    @classmethod
    def check_first(cls, node: Planned, host: Host) -> None:
        has_footage = node.connected("video") or node.connected("images")
        estimator = node.value("estimator", ESTIMATORS[0])
        if not node.connected("pose_keypoint"):
            if not has_footage:
                raise InputError("Connect the video or images that the cast was tracked on, or else pose_keypoint.")
            if estimator is not None:
                check_estimator(estimator, host)
        if has_footage and node.value("mend", True):
            host.find(SAM)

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
        mend: bool = True,
    ) -> io.NodeOutput:
        host = ComfyHost()
        if pose_keypoint is not None and video is None and images is None:
            cast = _joined(cast, pose_keypoint, smoothing, host)
            sheet = contact_sheet(cast, None)[None] / 255
            return host.output(cast, sheet, preview=sheet)

        tracked = cast_footage(cast, video, images, host)
        if pose_keypoint is None:
            cast = add_poses(tracked.clip, tracked.cast, host, estimator, smoothing)
        else:
            cast = _joined(tracked.cast, pose_keypoint, smoothing, host)
        if mend:
            cast = with_missing_limbs(tracked.clip, cast, host)
        sheet = contact_sheet(cast, tracked.clip.frames)[None] / 255
        return host.output(cast, sheet, preview=sheet)


def _joined(cast: Cast, poses: list[dict], smoothing: float, host: Host) -> Cast:
    return smooth(join_poses(cast, poses, host.say), smoothing).with_props(cast.props)


NODES = [IDMaskTracker, AddPoses]
