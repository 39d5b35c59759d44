"""Casts of plain boxes, and graphs that run SCAIL-2 on them with tiny random weights."""

import torch
from safetensors.torch import load_file

from structvid_core.cast.cast import Cast
from structvid_core.cast.files import save_cast
from structvid_core.host import TorchHost
from structvid_core.media.clip import Clip
from structvid_core.media.encode import write_video
from structvid_core.media.image import write_image
from structvid_core.size import Size
from structvid_core.wan.scail import scail_job
from structvid_core.wan.shot import wan_shot

from .comfy import Graph

SIZE = Size(192, 96)
WALL = 120
LOOKS = torch.tensor(
    [[220, 40, 40], [40, 220, 40], [40, 40, 220], [220, 220, 40], [220, 40, 220], [40, 220, 220], [250] * 3, [20] * 3],
    dtype=torch.uint8,
)
FILES = {"diffusion_models": "tiny-scail.safetensors", "vae": "tiny-vae.safetensors", "loras": "tiny-lora.safetensors"}


def boxes(*frames, size=SIZE, fps=8):
    """Each frame has a box for each person: a middle, or a middle and a height, or None for someone absent."""
    masks = torch.zeros(len(frames), len(frames[0]), size.height, size.width, dtype=torch.bool)
    for frame, people in enumerate(frames):
        for column, place in enumerate(people):
            if place is not None:
                middle, height = place if isinstance(place, tuple) else (place, 64)
                half = height // 8
                masks[frame, column, 88 - height : 88, max(0, middle - half) : middle + half] = True
    return Cast.from_masks(masks, fps)


def filmed(cast, looks=None, walls=WALL):
    """uint8 `[F,H,W,3]`. Performers hardly differ from the wall, so that one who pops in is not taken for a cut."""
    pictures = torch.empty(len(cast), cast.size.height, cast.size.width, 3, dtype=torch.uint8)
    pictures[:] = torch.tensor(walls, dtype=torch.uint8).view(-1, 1, 1, 1)
    for person, masks in zip(cast.ids, cast.unpacked().unbind(1), strict=True):
        pictures[masks] = WALL + 20 if looks is None else looks[person - 1]
    return pictures


def job_of(reference, driving, mode="animate", walls=WALL, trial=""):
    host = TorchHost("cpu")
    clip = Clip.from_images(filmed(driving, walls=walls), driving.fps)
    shot = wan_shot(filmed(reference, LOOKS)[0], reference, driving, clip, driving.size, mode == "replace", host.say)
    return scail_job(shot, host, trial)


def write_models(comfy, files=FILES):
    graph = Graph()
    for folder, name in files.items():
        graph.add("TestTinyWan", folder=folder, name=name)
    comfy.run(graph)


class ScailGraph(Graph):
    """From saved casts to frames. The trackers and the two large encoders are stood in for."""

    def __init__(self, comfy, name, reference, driving, roles="", walls=WALL, **layout):
        self.comfy = comfy
        self.name = name
        folder = comfy.base / "input"
        save_cast(folder / f"{name}-photo.cast", reference)
        save_cast(folder / f"{name}-clip.cast", driving)
        write_image(folder / f"{name}.png", filmed(reference, LOOKS)[0])
        write_video(folder / f"{name}.mp4", filmed(driving, walls=walls), driving.fps)
        photo, clip = (self.add("StructVidLoadCast", file=f"{name}-{kind}.cast")[0] for kind in ("photo", "clip"))
        self.roles = self.add("StructVidAssignRoles", reference=photo, driving=clip, roles=roles)
        self.given = {
            "reference_image": self.add("LoadImage", image=f"{name}.png")[0],
            "reference": self.roles[0],
            "driving": self.roles[1],
            "video": self.add("LoadVideo", file=f"{name}.mp4")[0],
        }
        layout = {"mode": "animate", "width": driving.size.width, "height": 0, "start": 0, "length": 1} | layout
        self.plan = self.add("StructVidCastToWan", **self.given, **layout)
        self.model = self.add("UNETLoader", unet_name=FILES["diffusion_models"], weight_dtype="default")
        self.lora = self.add("LoraLoaderModelOnly", model=self.model[0], lora_name=FILES["loras"], strength_model=1.0)
        self.prompt = self.add("CLIPTextEncode", clip=self.add("TestWanText")[0], text="Two people dance.")
        vae = self.add("VAELoader", vae_name=FILES["vae"])[0]
        self.scail = self.add(
            "StructVidScailSampler",
            model=self.add("TestWatchScail", model=self.lora[0], vae=vae, name=name)[0],
            positive=self.prompt[0],
            negative=self.prompt[0],
            vae=vae,
            clip_vision=self.add("TestWanVision")[0],
            shot=self.plan[0],
            **{"seed": 0, "steps": 1, "cfg": 1, "sampler_name": "euler", "scheduler": "simple"},
            **{"segment": 17, "pose_strength": 1},
        )
        self.kept = self.add("TestKeepFrames", images=self.scail[1], name=name)

    def set(self, node, **inputs):
        self[node.id]["inputs"].update(inputs)

    @property
    def watched(self):
        return self.comfy.base / "output" / self.name

    def run(self):
        """What reached the network in each new pass. What the nodes showed is kept in `shown`."""
        earlier = set(self.watched.glob("*.safetensors"))
        self.shown = self.comfy.run(self)
        return [load_file(path) for path in sorted(set(self.watched.glob("*.safetensors")) - earlier)]

    def said(self, node):
        return "\n".join(self.shown[node.id]["text"])

    def frames(self):
        return load_file(self.comfy.base / f"output/{self.name}.safetensors")["frames"].clone()
