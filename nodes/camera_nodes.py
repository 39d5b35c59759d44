"""Directing the camera: Plücker Camera and Move Cast With Camera."""

from typing import Any

from comfy_api.latest import io
from torch import Tensor

from ..structvid_core.camera.moves import EASINGS, LARGEST, MOVES, UNITS, Move, parse_keys
from ..structvid_core.camera.path import DISTANCE, SENSOR_MM, CameraPath
from ..structvid_core.cast.cast import Cast
from ..structvid_core.draw.camera_sheet import camera_sheet, described, loses_people
from ..structvid_core.host import Host
from ..structvid_core.pipeline.camera_choice import camera_for
from ..structvid_core.scene.reproject import moved_cast
from .host import ComfyHost
from .modes import CONNECTED, UNCONNECTED, shown_when
from .photo import photo
from .plan import Planned
from .sockets import CAMERA, CAST

CATEGORY = "StructVid/Camera"
_EASED = [move for move in MOVES if move not in ("static", "handheld")]


def camera_outputs() -> list[io.Output]:
    """The outputs that `shown` fills."""
    return [
        CAMERA.Output("camera", tooltip="The path. It takes on the length and shape of the clip that it is used with."),
        io.Image.Output(
            "preview", tooltip="The path from above and from the side, and the view at its start, middle and end."
        ),
    ]


def shown(host: ComfyHost, path: CameraPath, *more: object, picture: Tensor | None = None) -> io.NodeOutput:
    host.say(described(path))
    sheet = camera_sheet(path, picture)[None] / 255
    return host.output(path, sheet, *more, preview=sheet)


def easing_input(mode: dict[str, Any]) -> io.Input:
    tooltip = "Whether the move starts and ends gently."
    return io.Combo.Input("easing", options=list(EASINGS), tooltip=tooltip, extra_dict=mode)


def _distance_input() -> io.Input:
    tooltip = (
        "Metres from the first camera to the people. An orbit circles that spot. "
        f"Left at {DISTANCE:g}, it is the distance that the connected camera was given, if any."
    )
    return io.Float.Input("distance", default=DISTANCE, min=0.2, max=1000, step=0.1, tooltip=tooltip)


def _if_set(distance: float) -> float | None:
    """A widget that was left alone does not overrule the distance that comes with a camera."""
    return None if distance == DISTANCE else distance


class PluckerCamera(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="StructVidPluckerCamera",
            display_name="Plücker Camera",
            category=CATEGORY,
            description="A camera move that spans the clip. Chain nodes to make moves in turn or together.",
            search_aliases=["plucker camera", "camera move", "orbit", "dolly"],
            is_output_node=True,
            inputs=[
                io.Combo.Input(
                    "move",
                    options=list(MOVES),
                    extra_dict={"usual": MOVES, "units": UNITS},
                    tooltip="Orbit circles the people. Pan, tilt and roll turn on the spot. Dolly, truck and crane "
                    "slide forward, right and up.",
                ),
                io.Float.Input(
                    "amount",
                    default=MOVES["orbit"],
                    min=-LARGEST,
                    max=LARGEST,
                    step=0.05,
                    tooltip="Degrees for orbit, pan, tilt, roll and handheld; metres for dolly, truck and crane; a "
                    "factor for zoom. Positive is right, up, forward or clockwise.",
                    extra_dict=shown_when(move=list(UNITS), keyframes=[""]),
                ),
                easing_input(shown_when(move=_EASED)),
                io.Float.Input(
                    "focal_length",
                    default=SENSOR_MM,
                    min=8,
                    max=600,
                    step=1,
                    tooltip="Millimetres, on a full-frame sensor. An earlier path keeps its own lens.",
                    extra_dict=shown_when(earlier=UNCONNECTED),
                ),
                _distance_input(),
                io.String.Input(
                    "keyframes",
                    default="",
                    optional=True,
                    tooltip="In place of amount: '50%: 30, 100%: 0' goes out to 30 by half way, and comes back.",
                    extra_dict=shown_when(move=list(UNITS)),
                ),
                io.Combo.Input(
                    "join",
                    options=["after", "together"],
                    optional=True,
                    tooltip="Whether this move follows the earlier path or happens during it.",
                    extra_dict=shown_when(earlier=CONNECTED),
                ),
                io.Float.Input(
                    "share",
                    default=1,
                    min=0.01,
                    max=100,
                    optional=True,
                    tooltip="Moves made in turn divide the clip by their shares: 2 lasts twice as long as 1.",
                    advanced=True,
                    extra_dict=shown_when({"earlier": UNCONNECTED}, {"join": ["after"]}),
                ),
                io.Int.Input(
                    "wobble",
                    default=0,
                    min=0,
                    max=9999,
                    optional=True,
                    tooltip="Picks another handheld pattern.",
                    extra_dict=shown_when(move=["handheld"]),
                ),
                CAMERA.Input("earlier", optional=True, tooltip="A path to continue or to add to."),
                io.Image.Input("reference_image", optional=True, tooltip="The photo, to preview the move on."),
            ],
            outputs=camera_outputs(),
        )

    @classmethod
    def check_first(cls, node: Planned, host: Host) -> None:
        parse_keys(node.value("keyframes") or "")

    @classmethod
    def execute(
        cls,
        move: str,
        amount: float,
        easing: str,
        focal_length: float,
        distance: float,
        keyframes: str = "",
        join: str = "after",
        share: float = 1,
        wobble: int = 0,
        earlier: CameraPath | None = None,
        reference_image: Tensor | None = None,
    ) -> io.NodeOutput:
        host = ComfyHost()
        step = Move(move, amount, easing, parse_keys(keyframes), _if_set(distance), wobble)
        if earlier is None:
            path = step.path(focal_length, share)
        elif join == "after":
            path = step.after(earlier, share)
        else:
            path = step.during(earlier)
        if step.keys:
            host.say(f"The keyframes set the {move}, so the amount of {amount:g} is not used.")
        if path.people_distance != distance:
            host.say(f"The people stand {path.people_distance:g} m away, as in the earlier path.")
        host.say("The poses stay where the clip has them. To shift them too, add Move Cast With Camera.")
        if loses_people(path):
            away = f"{path.people_distance:g} m away"
            host.say(f"This move loses sight of people {away}. Slides are in metres, turns in degrees.")
        return shown(host, path, picture=None if reference_image is None else photo(reference_image))


class MoveCast(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="StructVidMoveCast",
            display_name="Move Cast With Camera",
            category=CATEGORY,
            description="Shifts masks and poses to where a new camera would see them.",
            inputs=[
                CAST.Input("cast", tooltip="The clip's performers."),
                CAMERA.Input("camera", tooltip="The new camera. Give the same one to the conditioner."),
                _distance_input(),
                CAMERA.Input(
                    "filmed_with",
                    optional=True,
                    tooltip="The clip's own camera, whose motion is taken out first. Leave it out for a fixed one.",
                ),
            ],
            outputs=[CAST.Output("cast", tooltip="The performers as the new camera sees them.")],
        )

    @classmethod
    def execute(
        cls, cast: Cast, camera: CameraPath, distance: float, filmed_with: CameraPath | None = None
    ) -> io.NodeOutput:
        host = ComfyHost()
        new = camera_for(camera, None, cast, host)
        old = new.at([0] * len(cast)) if filmed_with is None else camera_for(filmed_with, None, cast, host)
        moved = moved_cast(cast, old, new, _if_set(distance) or camera.people_distance, host.tick)
        frames_lost = (cast.present() & ~moved.present()).sum(0).tolist()
        for person, lost in zip(cast.ids, frames_lost, strict=True):
            if lost:
                host.say(f"The move takes person {person} out of the picture on {lost} of {len(cast)} frames.")
        return host.output(moved)


NODES = [PluckerCamera, MoveCast]
