"""Save Passes."""

from comfy_api.latest import Input, io
from torch import Tensor

from ..structvid_core.camera.path import CameraPath
from ..structvid_core.cast.cast import Cast
from ..structvid_core.errors import InputError
from ..structvid_core.export.passes import save_passes
from ..structvid_core.host import Host
from ..structvid_core.media.clip import STILL_FPS
from ..structvid_core.perceive.mattes.follow import SIZES
from ..structvid_core.scene.maps import CONVENTIONS, supplied_normals
from ..structvid_core.scene.result import laid_on
from .host import ComfyHost
from .modes import CONNECTED, UNCONNECTED, shown_when
from .paths import check_prefix, output_name, output_path, saved_fingerprint
from .plan import Planned
from .sockets import CAMERA, CAST, footage

OF_THE_RESULT = "of the result"
OF_THE_CAST = "of the cast"


class SavePasses(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="StructVidSavePasses",
            display_name="Save Passes",
            category="StructVid/Passes",
            description="Saves an EXR sequence with colour, depth, normals and a matte per character, and the camera.",
            search_aliases=["exr", "nuke"],
            is_output_node=True,
            inputs=[
                io.Image.Input("frames", optional=True, tooltip="The result's frames."),
                io.String.Input("filename_prefix", default="structvid/passes", tooltip="Names a new output folder."),
                io.Float.Input(
                    "fps",
                    default=STILL_FPS,
                    min=0.1,
                    max=240,
                    step=0.001,
                    tooltip="The rate of `frames`, where no cast tells it.",
                    extra_dict=shown_when(cast=UNCONNECTED, video=UNCONNECTED),
                ),
                io.Image.Input("depth", optional=True, tooltip="Raw depth, not its preview. It is saved as it is."),
                io.Image.Input("normals", optional=True, tooltip="Normals as n * 0.5 + 0.5."),
                io.Combo.Input(
                    "convention",
                    options=list(CONVENTIONS),
                    optional=True,
                    tooltip="That of `normals`. The file always has Y up, as Nuke and Blender do.",
                    advanced=True,
                ),
                CAST.Input("cast", optional=True, tooltip="The clip's cast, for mattes, frame numbers and the rate."),
                CAMERA.Input("camera", optional=True, tooltip="Saved beside the frames, as .chan and .tum."),
                io.Video.Input("video", optional=True, tooltip="The result in place of frames. It may be long."),
                io.Combo.Input(
                    "mattes",
                    options=[OF_THE_RESULT, OF_THE_CAST],
                    optional=True,
                    advanced=True,
                    tooltip="Soft outlines of the characters as generated, or the cast's own hard masks.",
                    extra_dict=shown_when(cast=CONNECTED),
                ),
            ],
            outputs=[io.String.Output("folder", tooltip="The new folder's name in the output folder.")],
        )

    @classmethod
    def check_first(cls, node: Planned, host: Host) -> None:
        check_prefix(node.value("filename_prefix"))
        if node.connected("frames") == node.connected("video"):
            raise InputError("Connect the result to Save Passes, either as frames or as a video.")

    @classmethod
    def fingerprint_inputs(cls, filename_prefix: str | None = None, **_: object) -> int:
        return saved_fingerprint(filename_prefix)

    @classmethod
    def execute(
        cls,
        filename_prefix: str,
        fps: float,
        frames: Tensor | None = None,
        depth: Tensor | None = None,
        normals: Tensor | None = None,
        convention: str = "OpenGL",
        cast: Cast | None = None,
        camera: CameraPath | None = None,
        video: Input.Video | None = None,
        mattes: str = OF_THE_RESULT,
    ) -> io.NodeOutput:
        host = ComfyHost()
        result = footage(video, frames, fps)
        if cast is not None:
            cast = laid_on(cast, result, host.say, has_rate=video is not None)
        folder = save_passes(
            output_path(filename_prefix, size=result.size),
            result.frames() if frames is None else frames,
            len(result),
            result.fps if cast is None else cast.fps,
            host,
            depth=None if depth is None else depth[..., 0],
            normals=None if normals is None else (supplied_normals(picture, convention) for picture in normals),
            cast=cast,
            camera=camera,
            matte_size=SIZES[-1] if mattes == OF_THE_RESULT else None,
        )
        host.say(f"Saved in {output_name(folder)}, in the output folder.")
        return host.output(output_name(folder), saved=[output_name(folder)])


NODES = [SavePasses]
