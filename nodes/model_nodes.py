"""Load Model."""

from dataclasses import replace

from comfy_api.latest import io

from ..structvid_core.errors import InputError
from ..structvid_core.host import Host
from .host import ComfyHost
from .model_files import LOAD_MODEL, NONE, Choice, adapter_choices, model_choices, planned_choice
from .plan import Planned, running_job
from .sockets import MODEL

CONDITIONER = "StructVidMaskPoseConditioner"


def _connected_encoders(loader: Planned) -> list[str]:
    """Those that every conditioner of this run, of those that take `loader`'s model, gets from another node."""
    job = running_job()
    conditioners = [node for node in (job.nodes() if job else []) if node.kind == CONDITIONER]
    ours = [node for node in conditioners if loader.id in (source.id for source in node.upstream())]
    return [kind for kind in ("vae", "clip_vision") if all(node.connected(kind) for node in ours)]


class LoadModel(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id=LOAD_MODEL,
            display_name="Load Model",
            category="StructVid/Generate",
            description="Loads a model, finds its VAE and CLIP vision model, and offers to download what is missing.",
            inputs=[
                io.Combo.Input(
                    "model",
                    options=model_choices(),
                    tooltip="A published model, whose files are found in models/structvid whatever their names; "
                    "a rehearsal model, which needs no download; or a file of your own.",
                ),
                io.Combo.Input(
                    "adapter",
                    options=adapter_choices(),
                    optional=True,
                    advanced=True,
                    tooltip="A small file from `structvid train`, to stack on the model that it was trained from.",
                ),
            ],
            outputs=[
                MODEL.Output("model", tooltip="For the conditioner and the sampler."),
                io.String.Output("about", tooltip="What the model was trained to do."),
            ],
        )

    @classmethod
    def validate_inputs(cls, model: str | None, adapter: str | None = NONE) -> bool | str:
        """Each is None where another node supplies it."""
        try:
            if model is not None:
                Choice(model, adapter or NONE).check_own_files()
        except InputError as error:
            return str(error)
        return True

    @classmethod
    def check_first(cls, node: Planned, host: Host) -> None:
        if choice := planned_choice(node):
            replace(choice, connected=_connected_encoders(node)).check_files()
            choice.without_weights()

    @classmethod
    def fingerprint_inputs(cls, model: str | None, adapter: str | None = NONE) -> object:
        return Choice(model or "", adapter or NONE).fingerprint

    @classmethod
    def execute(cls, model: str, adapter: str = NONE) -> io.NodeOutput:
        host = ComfyHost()
        loaded = Choice(model, adapter).load(host.dtype)
        host.say(loaded.describe())
        return host.output(loaded, loaded.describe())


NODES = [LoadModel]
