"""Save Passes."""

from comfy_api.latest import io
from torch import Tensor

from ..structvid_core.camera.path import CameraPath
from ..structvid_core.cast.cast import Cast
from ..structvid_core.export.passes import save_passes
from ..structvid_core.media.clip import STILL_FPS
from ..structvid_core.scene.maps import CONVENTIONS, supplied_normals
from .host import ComfyHost
from .paths import output_name, output_path
from .sockets import CAMERA, CAST


class SavePasses(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id="StructVidSavePasses",
            display_name="Save Passes",
            category="StructVid/Passes",
            description="Saves an EXR sequence with colour, depth, normals and a matte per person, and the camera.",
            search_aliases=["exr", "nuke"],
            is_output_node=True,
            inputs=[
                io.Image.Input("frames", tooltip="The video's frames."),
                io.String.Input("filename_prefix", default="structvid/passes", tooltip="Names a new output folder."),
                io.Float.Input("fps", default=STILL_FPS, min=0.1, max=240, step=0.001, tooltip="The frames' rate."),
                io.Image.Input("depth", optional=True, tooltip="Raw depth, not its preview. It is saved as it is."),
                io.Image.Input("normals", optional=True, tooltip="Normals as n * 0.5 + 0.5."),
                io.Combo.Input(
                    "convention",
                    options=list(CONVENTIONS),
                    optional=True,
                    tooltip="That of `normals`. The file always has Y up, as Nuke and Blender do.",
                ),
                CAST.Input("cast", optional=True, tooltip="The people in these frames, for a matte each."),
                CAMERA.Input("camera", optional=True, tooltip="Saved beside the frames, as .chan and .tum."),
            ],
            outputs=[io.String.Output("folder", tooltip="The new folder's name in the output folder.")],
        )

    @classmethod
    def execute(
        cls,
        frames: Tensor,
        filename_prefix: str,
        fps: float,
        depth: Tensor | None = None,
        normals: Tensor | None = None,
        convention: str = "OpenGL",
        cast: Cast | None = None,
        camera: CameraPath | None = None,
    ) -> io.NodeOutput:
        host = ComfyHost()
        folder = save_passes(
            output_path(filename_prefix),
            frames,
            len(frames),
            fps,
            host,
            depth=None if depth is None else depth[..., 0],
            normals=None if normals is None else (supplied_normals(picture, convention) for picture in normals),
            cast=cast,
            camera=camera,
        )
        host.say(f"Saved {len(frames)} frames in {output_name(folder)}, in the output folder.")
        return host.output(output_name(folder), saved=[output_name(folder)])


NODES = [SavePasses]
