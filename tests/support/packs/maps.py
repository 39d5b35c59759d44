"""Nodes that feed the decoder and the identity check with known answers, and that save what comes out."""

import sys
from pathlib import Path
from types import SimpleNamespace

import folder_paths
import torch
from safetensors.torch import save_file


def ours(name):
    """A module of the pack, whose own name is made from its path."""
    sockets = next(key for key in sys.modules if key.endswith("structvid.nodes.sockets"))
    return __import__(sockets.removesuffix("nodes.sockets") + name, fromlist=["_"])


class Node:
    FUNCTION, CATEGORY = "run", "tests"

    @classmethod
    def INPUT_TYPES(cls):
        return {"required": {name: (kind, {}) for name, kind in cls.INPUTS}}


class PerfectTake(Node):
    """What a perfect model with these branches would make of stage scene 0, said to be `frames` long."""

    INPUTS, RETURN_TYPES = (("modalities", "STRING"), ("frames", "INT")), ("STRUCTVID_TAKE",)

    def run(self, modalities, frames):
        maps, scene = ours("structvid_core.scene.maps"), ours("structvid_core.stage.scene").make_scene(0, frames=2)
        view, spec = (
            scene.clip,
            ours("structvid_core.diffusion.interface").Spec(tuple(modalities.split()), latent_scale=1),
        )
        people = view.cast.unpacked().any(1)[..., None]
        pictures = {
            "rgb": view.pictures / 255,
            "depth": maps.depth_picture(view.depth, 4.0),
            "normal": maps.normal_picture(view.normals).where(people, 0.1),
        }
        setup = SimpleNamespace(
            shot=range(frames), spec=spec, encoders=SimpleNamespace(decode=lambda codes: codes), size=view.cast.size,
            generated=view.cast.size, cast=view.cast, camera=scene.camera, fps=12.0,
        )  # fmt: skip
        latents = torch.stack([pictures[name] for name in spec.modalities])
        return (ours("structvid_core.pipeline.take").Take(setup, latents),)


class TimedOrbit(Node):
    """An orbit whose poses have times in seconds, as the conditioner's camera has."""

    INPUTS, RETURN_TYPES = (("degrees", "INT"), ("frames", "INT"), ("fps", "FLOAT")), ("STRUCTVID_CAMERA",)

    def run(self, degrees, frames, fps):
        move = ours("structvid_core.camera.moves").parse_moves(f"orbit:{degrees}")
        return (
            ours("structvid_core.camera.timing").for_clip(move, frames, fps, ours("structvid_core.size").Size(96, 64)),
        )


class TinyRife(Node):
    """Writes a RIFE file whose weights are zero, with which ComfyUI's interpolation gives the mean of two frames."""

    INPUTS, RETURN_TYPES, OUTPUT_NODE = (("name", "STRING"),), (), True

    def run(self, name):
        from comfy_extras.frame_interpolation_models.ifnet import IFNet

        folder = Path(folder_paths.get_folder_paths("frame_interpolation")[0])
        folder.mkdir(exist_ok=True)
        weights = IFNet(channels=(8,) * 5).state_dict()
        save_file({key: torch.zeros_like(value) for key, value in weights.items()}, folder / name)
        return ()


class Keep(Node):
    INPUTS, RETURN_TYPES, OUTPUT_NODE = (("images", "IMAGE"), ("name", "STRING")), (), True

    def run(self, images, name):
        save_file({"images": images.contiguous()}, Path(folder_paths.get_output_directory()) / f"{name}.safetensors")
        return ()


class ReadFootage(Node):
    """The frames, rate and sound that our nodes get from a VIDEO."""

    INPUTS, RETURN_TYPES = (("video", "VIDEO"),), ("IMAGE", "FLOAT", "AUDIO")

    def run(self, video):
        clip = ours("nodes.sockets").footage(video, None)
        audio = ours("nodes.video").audio_of(clip)
        return torch.stack(list(clip.frames())) / 255, clip.fps, audio


NODE_CLASS_MAPPINGS = {f"Test{node.__name__}": node for node in (PerfectTake, TimedOrbit, TinyRife, Keep, ReadFootage)}
