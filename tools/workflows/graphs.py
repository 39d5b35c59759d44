"""The shipped workflows in API format, each with its note. Inputs that are left out keep their node's default."""

from typing import Any

from scail2 import MODELS as WAN_MODELS
from scail2 import scail2_multi_person
from support.comfy import Graph, Node

HUB = "https://huggingface.co"
VAE, CLIP, SVD = "sd-vae-ft-mse.safetensors", "sd-image-variations-clip.pth", "svd_xt.safetensors"
MODELS = WAN_MODELS | {
    VAE: (f"{HUB}/stabilityai/sd-vae-ft-mse/resolve/main/diffusion_pytorch_model.safetensors", "vae"),
    CLIP: (
        f"{HUB}/lambdalabs/sd-image-variations-diffusers/resolve/main/image_encoder/pytorch_model.bin",
        "clip_vision",
    ),
    SVD: (f"{HUB}/stabilityai/stable-video-diffusion-img2vid-xt/resolve/main/{SVD}", "checkpoints"),
}

Inputs = dict[str, Any]


def _footage(graph: Graph) -> Inputs:
    photo, video = graph.add("LoadImage", image="reference.png")[0], graph.add("LoadVideo", file="driving.mp4")[0]
    actors = graph.add("StructVidIDMaskTracker", images=photo)[0]
    dancers = graph.add("StructVidIDMaskTracker", video=video)[0]
    dancers = graph.add("StructVidEditCast", cast=dancers, video=video)[0]
    actors = graph.add("StructVidAddPoses", cast=actors, images=photo)[0]
    dancers = graph.add("StructVidAddPoses", cast=dancers, video=video)[0]
    roles = graph.add("StructVidAssignRoles", reference=actors, driving=dancers, reference_image=photo, video=video)
    return {"image": photo, "reference": roles[0], "driving": roles[1], "video": video}


def _staged(graph: Graph, **scene: Any) -> Inputs:
    stage = graph.add("StructVidStage", **scene)
    pictures = {"reference_image": stage[0], "images": stage[1]}
    roles = graph.add("StructVidAssignRoles", reference=stage[2], driving=stage[3], **pictures)
    return {"image": stage[0], "reference": roles[0], "driving": roles[1], "camera": stage[4]}


def _camanimate(graph: Graph) -> Inputs:
    return {
        "vae": graph.add("VAELoader", vae_name=VAE)[0],
        "clip_vision": graph.add("CLIPVisionLoader", clip_name=CLIP)[0],
    }


def _generate(graph: Graph, model: str, name: str, inputs: Inputs) -> tuple[Node, Node]:
    """The conditioner and the decoder."""
    loaded = graph.add("StructVidLoadModel", model=model)[0]
    shot = graph.add("StructVidMaskPoseConditioner", model=loaded, **inputs)
    take = graph.add("StructVidMultiModalSampler", model=loaded, shot=shot[0])
    decoded = graph.add("StructVidDepthNormalDecoder", take=take[0])
    _save(graph, name, images=decoded[0], fps=shot[2], audio=shot[3])
    return shot, decoded


def _save(graph: Graph, name: str, **parts: Any) -> None:
    graph.add("SaveVideo", video=graph.add("CreateVideo", **parts)[0], filename_prefix=f"structvid/{name}")


def multi_person_dance() -> Graph:
    graph = Graph()
    _generate(graph, "camanimate", "dance", _footage(graph) | _camanimate(graph))
    return graph


def dance_together() -> Graph:
    graph = Graph()
    inputs, svd = _footage(graph), graph.add("ImageOnlyCheckpointLoader", ckpt_name=SVD)
    _generate(graph, "stableanimator", "together", inputs | {"clip_vision": svd[1], "vae": svd[2]})
    return graph


def camera_move() -> Graph:
    graph = Graph()
    inputs = _footage(graph) | _camanimate(graph)
    orbit = graph.add("StructVidPluckerCamera", move="orbit", amount=30)
    dolly = {"move": "dolly", "amount": 0.5, "join": "together", "reference_image": inputs["image"]}
    camera = graph.add("StructVidPluckerCamera", earlier=orbit[0], **dolly)
    _generate(graph, "camanimate", "camera", inputs | {"camera": camera[0]})
    return graph


def passes() -> Graph:
    graph = Graph()
    shot, made = _generate(graph, "camanimate", "passes", _footage(graph) | _camanimate(graph))
    maps = {"depth": made[1], "normals": made[2]}
    graph.add("StructVidSavePasses", frames=made[0], fps=shot[2], cast=shot[4], camera=shot[5], **maps)
    return graph


def rehearsal() -> Graph:
    graph = Graph()
    orbit = graph.add("StructVidPluckerCamera", move="orbit", amount=20)
    shot, made = _generate(graph, "rehearsal", "rehearsal", _staged(graph, seed=3, crossings=2, camera=orbit[0]))
    _save(graph, "rehearsal_depth", images=made[3], fps=shot[2])
    _save(graph, "rehearsal_normals", images=made[2], fps=shot[2])
    return graph


def human_object() -> Graph:
    graph = Graph()
    shot, made = _generate(graph, "rehearsal", "object", _staged(graph, seed=1, scene="object", people=1))
    _save(graph, "object_depth", images=made[3], fps=shot[2])
    return graph


_CAST = (
    "Load a photo and a clip, and press Run. The trackers number everyone, and Edit Cast corrects a slip. "
    "In **Assign Roles**, `1=2` means that person 1 of the photo plays person 2 of the clip."
)
_CAMANIMATE = f"""

Choose the model `rehearsal` to check a shot in seconds; the two encoder loaders may then be deleted.

**Models**
- [CamAnimate]({HUB}/zhenzhiwang/humanvid): its five files go in `models/structvid`
- [VAE]({MODELS[VAE][0]}): save as `models/vae/{VAE}`
- [CLIP vision]({MODELS[CLIP][0]}): save as `models/clip_vision/{CLIP}`"""
_REHEARSAL = "\n\nThe rehearsal model ships with the pack and needs no download. It draws simple figures, not photos."

WORKFLOWS = {
    multi_person_dance: f"### Several people, no swaps\n{_CAST}{_CAMANIMATE}",
    camera_move: f"### A camera move\n{_CAST} Chain Plücker Camera nodes for moves in turn or together.{_CAMANIMATE}",
    passes: f"### Passes for compositing\n{_CAST} Save Passes writes EXR files with depth, normals and a matte per "
    f"person, and the camera. With CamAnimate, depth is estimated from the result.{_CAMANIMATE}",
    dance_together: f"""### On StableAnimator
{_CAST}

Choose the model `rehearsal-together` to check a shot in seconds; the checkpoint loader may then be deleted.

**Models**
- [StableAnimator]({HUB}/FrancisRing/StableAnimator/tree/main/Animation): its three files go in `models/structvid`
- [SVD]({MODELS[SVD][0]}), for its VAE and CLIP: `models/checkpoints`""",
    rehearsal: "### A rehearsal\nPress Run: two figures cross twice under an orbit. Type `1=2, 2=1` in Assign Roles "
    f"to exchange their looks.{_REHEARSAL}",
    human_object: f"### A figure with an object\nPress Run. The model is given the figure's pose and mask, and nothing "
    f"about the object.{_REHEARSAL}",
    scail2_multi_person: "### Our cast on SCAIL-2\nLoad a photo and a clip of any length, and describe the scene. In "
    "**Assign Roles**, `1=2` means that person 1 of the photo plays person 2 of the clip. At most six people."
    "\n\n**Models**\n"
    + "\n".join(f"- [{name}]({url}): `models/{folder}`" for name, (url, folder) in WAN_MODELS.items()),
}
