"""Nodes that look inside a shot, and that run a model under ComfyUI's partial loading."""

import gc
import sys
import weakref
from contextlib import ExitStack, contextmanager
from importlib import import_module
from pathlib import Path
from runpy import run_path
from types import SimpleNamespace
from unittest import mock

import comfy.model_management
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


@contextmanager
def pretend_gpu(kind, flags, free):
    """ComfyUI's memory manager as it is when started with `flags`, on a device with `free` bytes for weights."""
    manager = comfy.model_management
    states = {"novram": "NO_VRAM", "lowvram": "LOW_VRAM", "highvram": "HIGH_VRAM"}
    state = next((states[flag] for flag in flags if flag in states), "NORMAL_VRAM" if kind == "cuda" else "SHARED")
    free_on_cpu = manager.get_free_memory
    manager.unload_all_models()
    with ExitStack() as stack:
        gpu = stack.enter_context(run_path(Path(__file__).resolve().parents[1] / "pretend_gpu.py")["PretendGpu"](kind))

        def free_memory(device=None, torch_free_too=False):
            if device == torch.device("cpu"):
                return free_on_cpu(device, torch_free_too)
            return (free, 0) if torch_free_too else free

        stand_ins = {
            "vram_state": manager.VRAMState[state],
            "get_torch_device": lambda: gpu.device,
            "get_free_memory": free_memory,
            "should_use_fp16": lambda *_, **__: True,
            "should_use_bf16": lambda *_, **__: True,
        }
        for name, stand_in in stand_ins.items():
            stack.enter_context(mock.patch.object(manager, name, stand_in))
        for flag in set(flags) - set(states):
            stack.enter_context(mock.patch.object(manager.args, flag, True))
        stack.callback(manager.unload_all_models)
        yield gpu


class OnPretendGpu(Probe):
    """Samples and decodes there, and compares with the CPU."""

    INPUTS = {"model": "STRUCTVID_MODEL", "shot": "STRUCTVID_SHOT", "kind": "STRING", "flags": "STRING"}  # noqa: RUF012

    def run(self, model, shot, kind, flags):
        hosts, sampler = ours("nodes.host"), ours("structvid_core.diffusion.sample")
        assemble = ours("structvid_core.weights.model").assemble

        def copy(network, dtype):
            state = {key: tensor.clone() for key, tensor in network.state_dict().items()}
            return assemble(type(network), network.config, state, dtype, "a copy")

        def frames(host):
            backbone = copy(model.backbone, host.dtype)
            encoders = ours("structvid_core.pipeline.encoders").own_encoders(copy(model.codec, torch.float32), host)
            latents = sampler.sample(backbone, [shot.shot], host, sampler.Sampling(steps=1))
            return encoders.decode(latents[0, 0]), host.load(*backbone.stepping(), streamable=True)

        expected, _ = frames(hosts.ComfyHost())
        helpers = [torch.nn.Linear(4, 4), torch.jit.script(torch.nn.Sequential(torch.nn.Conv2d(3, 3, 1)))]
        weights = sum(weight.numel() for weight in model.backbone.denoiser.parameters())
        with pretend_gpu(kind, flags.split(), free=weights if "lowvram" in flags else 2**35) as gpu:
            host = hosts.ComfyHost()
            made, whole = frames(host)
            host.load(*helpers)
            on_device = all(weight.device == gpu.device for helper in helpers for weight in helper.parameters())
        error = float((made - expected).abs().mean())
        report = {"dtype": str(host.dtype), "whole": whole, "helpers_on_device": on_device, "error": error}
        return {"ui": {"report": [report]}}


class ShareOnDevice:
    """Hands a model on. From then on ComfyUI loads only a share of our networks, as it would on a small GPU."""

    FUNCTION, CATEGORY, RETURN_TYPES = "run", "tests", ("STRUCTVID_MODEL",)

    @classmethod
    def INPUT_TYPES(cls):
        return {"required": {"model": ("STRUCTVID_MODEL", {}), "share": ("FLOAT", {})}}

    def run(self, model, share):
        patcher = ours("nodes.host")._Patcher
        load = patcher.partially_load

        def load_share(self, device, _, **options):
            return load(self, device, max(0.1, share * self.model_size() - self.loaded_size()), **options)

        comfy.model_management.unload_all_models()
        patcher.partially_load = load_share
        return (model,)


class VaeRoundTrip(Probe):
    """Saves what the VAE that Load Model finds makes of a picture. `mode` is "", "tiled" or a flag of ComfyUI's."""

    INPUTS = {"image": "IMAGE", "file": "STRING", "mode": "STRING"}  # noqa: RUF012

    def run(self, image, file, mode):
        encoders = ours("nodes.encoders")
        with mock.patch.dict(vars(comfy.model_management.args), {mode: True}):
            vae = encoders._load_vae(Path(file))
        model = SimpleNamespace(codec=None, spec=SimpleNamespace(base="sd"))
        calls = encoders.stock_encoders(model, vae, "not used", None)
        latents = calls.encode(image)
        if mode == "tiled":
            decode = vae.first_stage_model.decode

            def run_out_once(*_):
                vae.first_stage_model.decode = decode
                raise torch.OutOfMemoryError

            vae.first_stage_model.decode = run_out_once
        tensors = {"latents": latents.contiguous(), "pictures": calls.decode(latents).contiguous()}
        save_file(tensors, Path(folder_paths.get_output_directory()) / "round_trip.safetensors")
        return {"ui": {"dtype": [str(vae.vae_dtype)]}}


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


NODE_CLASS_MAPPINGS = {f"Test{node.__name__}": node for node in (*Probe.__subclasses__(), ShareOnDevice)}
