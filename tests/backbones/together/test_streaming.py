from support.comfy import Graph
from support.together import random_backbone, small_config

from structvid_core.nn.codec import Codec, CodecConfig
from structvid_core.weights.checkpoint import save_model
from structvid_core.weights.model import Model


def test_comfyui_can_leave_layers_off_the_device(comfy):
    backbone = random_backbone(small_config(slots=4, faces=False, pixels=32 * 48))
    small = Model(backbone, "small", Codec(CodecConfig(8, 4, 8, 8)))
    save_model(comfy.base / "models/structvid/svd.safetensors", small)
    graph = Graph()
    stage = graph.add("StructVidStage", seed=1, people=2, scene="cross", frames=2, width=64, height=96, crossings=1)
    model = graph.add("StructVidLoadModel", model="svd.safetensors")[0]
    shot = graph.add(
        "StructVidMaskPoseConditioner", model=model, image=stage[0], reference=stage[2], driving=stage[3],
        width=64, height=96, every=1, framing="crop or pad",
    )  # fmt: skip
    probe = graph.add("TestPartlyLoaded", model=model, shot=shot[0])
    (report,) = comfy.run(graph)[probe.id]["report"]
    assert report["streamed"] > 20 and report["equal"] and report["stranded"] == []
