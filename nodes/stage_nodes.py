"""Stage."""

from functools import partial
from typing import Literal

from comfy_api.latest import io

from ..structvid_core.camera.path import CameraPath
from ..structvid_core.size import Size
from ..structvid_core.stage.parts import MOST_FRAMES, SIDES, check_extent, film, fitted
from ..structvid_core.stage.render import FPS
from ..structvid_core.stage.scene import KINDS, MOST_PEOPLE, Kind, make_scene
from .host import ComfyHost
from .modes import shown_when
from .sockets import CAMERA, CAST


class Stage(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        sides = {"min": SIDES[0], "max": SIDES[1], "step": 2}
        return io.Schema(
            node_id="StructVidStage",
            display_name="Stage",
            category="StructVid/Cast",
            description="A generated photo and clip with exact casts and camera, to try things on without footage.",
            inputs=[
                io.Int.Input("seed", default=0, min=0, max=2**53, tooltip="Picks the figures, moves and backdrop."),
                io.Int.Input("people", default=2, min=1, max=MOST_PEOPLE, tooltip="How many figures there are."),
                io.Combo.Input(
                    "scene",
                    options=list(KINDS),
                    tooltip="cross: they change places. dance: they stay put. object: one handles a ball or a club.",
                ),
                io.Int.Input("frames", default=16, min=1, max=MOST_FRAMES, tooltip=f"The length, at {FPS:g} a second."),
                io.Int.Input("width", default=384, tooltip="Of the photo and the clip.", **sides),
                io.Int.Input("height", default=256, tooltip="Of the photo and the clip.", **sides),
                io.Int.Input(
                    "crossings",
                    default=1,
                    min=1,
                    max=16,
                    tooltip="How often they change places.",
                    extra_dict=shown_when(scene=["cross"]),
                ),
                CAMERA.Input(
                    "camera",
                    optional=True,
                    tooltip="The camera to film with. Without one, the seed picks.",
                ),
            ],
            outputs=[
                io.Image.Output("reference_image", tooltip="The photo, from where the camera starts."),
                io.Image.Output("images", tooltip="The clip: what a perfect model would make of the photo."),
                CAST.Output("reference", tooltip="The characters in the photo."),
                CAST.Output("driving", tooltip="The performers in the clip, under the same numbers."),
                CAMERA.Output("camera", tooltip="The clip's camera, in metres."),
            ],
        )

    @classmethod
    def execute(
        cls,
        seed: int,
        people: int,
        scene: Kind,
        frames: int,
        width: int,
        height: int,
        crossings: int,
        camera: CameraPath | None = None,
    ) -> io.NodeOutput:
        host = ComfyHost()
        size = Size(width, height)
        check_extent(size, frames, held=True)
        path: CameraPath | Literal["random"] = "random" if camera is None else fitted(camera, frames, size, host.say)
        performance = partial(
            make_scene, seed, people=people, frames=frames, kind=scene, size=size, camera=path, crossings=crossings
        )
        filmed = film(performance, frames, host.tick)
        return host.output(filmed.photo / 255, filmed.frames / 255, filmed.characters, filmed.performers, filmed.camera)


NODES = [Stage]
