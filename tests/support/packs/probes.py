"""Nodes that look inside a shot, and that run a model under ComfyUI's partial loading."""

import gc
import sys
import weakref
from importlib import import_module
from pathlib import Path

import folder_paths
import torch
from safetensors.torch import save_file


def ours(name):
    host = next(key for key in sys.modules if key.endswith("structvid.nodes.host"))
    return import_module(host.removesuffix("nodes.host") + name)


class Probe:
    FUNCTION, CATEGORY, RETURN_TYPES, OUTPUT_NODE = "run", "tests", (), True

    @classmethod
    def INPUT_TYPES(cls):
        return {"required": {name: (kind, {}) for name, kind in cls.INPUTS.items()}}


class Sink(Probe):
    """Makes the node before it run."""

    INPUTS = {"value": "*"}  # noqa: RUF012

    def run(self, value):
        return ()


class KeepShot(Probe):
    INPUTS = {"shot": "STRUCTVID_SHOT", "name": "STRING"}  # noqa: RUF012

    def run(self, shot, name):
        tensors = {"latents": shot.shot.latents.contiguous(), "embedding": shot.shot.embedding.contiguous()}
        save_file(tensors, Path(folder_paths.get_output_directory()) / f"{name}.safetensors")
        return ()


class PartlyLoaded(Probe):
    """ComfyUI loads everything on a CPU, so this asks its patcher for a quarter."""

    INPUTS = {"model": "STRUCTVID_MODEL", "shot": "STRUCTVID_SHOT"}  # noqa: RUF012

    def run(self, model, shot):
        hosts, sampler = ours("nodes.host"), ours("structvid_core.diffusion.sample")

        def quarter(part, device):
            vars(part).pop("patcher", None)
            patcher = hosts.patcher_for(part, torch.device(device), streamable=True)
            patcher.load(torch.device(device), lowvram_model_memory=patcher.model_size() // 4)

        def fresh():
            return ours("structvid_core.weights.checkpoint").grow(model.backbone, model.backbone.config)

        class Loaded(hosts.ComfyHost):
            def load(self, *_, **__):
                return False

        streamed, probed = fresh(), fresh()
        for backbone, device in ((streamed, "cpu"), (probed, "meta")):
            for part in backbone.children():
                quarter(part, device)
        behind = {name: layer for name, layer in probed.named_modules() if any(not t.is_meta for t in own(layer))}
        sampling = sampler.Sampling(steps=1)
        whole = sampler.sample(fresh(), [shot.shot], hosts.ComfyHost(), sampling)
        partly = sampler.sample(streamed, [shot.shot], Loaded(), sampling)
        report = {
            "streamed": sum(getattr(layer, "comfy_cast_weights", False) for layer in streamed.modules()),
            "off_device": len(behind),
            "stranded": [name for name, layer in behind.items() if not getattr(layer, "comfy_cast_weights", False)],
            "equal": torch.equal(whole, partly),
        }
        return {"ui": {"report": [report]}}


def own(layer):
    return [*layer.parameters(recurse=False), *layer.buffers(recurse=False)]


WATCHED = []


class Watch(Probe):
    INPUTS = {"model": "STRUCTVID_MODEL"}  # noqa: RUF012

    def run(self, model):
        WATCHED[:] = map(weakref.ref, model.backbone.children())
        return ()


class StillAlive(Probe):
    """How many networks of the watched model are still in memory."""

    INPUTS = {"nonce": "INT"}  # noqa: RUF012

    def run(self, nonce):
        gc.collect()
        return {"ui": {"alive": [sum(part() is not None for part in WATCHED)]}}


NODE_CLASS_MAPPINGS = {f"Test{node.__name__}": node for node in (Sink, KeepShot, PartlyLoaded, Watch, StillAlive)}
