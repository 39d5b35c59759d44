"""Load Model."""

from comfy_api.latest import io

from ..structvid_core.errors import InputError
from ..structvid_core.host import Host
from ..structvid_core.weights.load import FAMILIES, SHIPPED
from .host import ComfyHost
from .model_files import LOAD_MODEL, NONE, fingerprint_of, load_choice, loader, model_file, model_files, planned_model
from .plan import Planned
from .sockets import MODEL


class LoadModel(io.ComfyNode):
    @classmethod
    def define_schema(cls) -> io.Schema:
        return io.Schema(
            node_id=LOAD_MODEL,
            display_name="Load Model",
            category="StructVid/Generate",
            description="Loads a model, and says what it was trained to do.",
            inputs=[
                io.Combo.Input(
                    "model",
                    options=[*FAMILIES, *SHIPPED, *model_files()],
                    tooltip="A published model, whose files are found in models/structvid whatever their names; "
                    "a rehearsal model, which needs no download; or a file of your own.",
                ),
                io.Combo.Input(
                    "adapter",
                    options=[NONE, *model_files()],
                    optional=True,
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
        """Checked when the workflow is queued, so that a missing model does not wait for the tracker."""
        try:
            if model is not None:  # None where it comes over a link
                loader(model)
            if adapter and adapter != NONE:
                model_file(adapter)
        except InputError as error:
            return str(error)
        return True

    @classmethod
    def check_first(cls, node: Planned, host: Host) -> None:
        planned_model(node)

    @classmethod
    def fingerprint_inputs(cls, model: str | None, adapter: str | None = NONE) -> tuple[int, ...]:
        return fingerprint_of(model, adapter)

    @classmethod
    def execute(cls, model: str, adapter: str = NONE) -> io.NodeOutput:
        host = ComfyHost()
        loaded = load_choice(model, adapter, host.dtype)
        host.say(loaded.describe())
        return host.output(loaded, loaded.describe())


NODES = [LoadModel]
