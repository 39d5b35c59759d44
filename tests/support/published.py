"""Files in the published layouts, filled with the synthetic weights that the goldens were recorded on."""

import json
import math
import zlib

import numpy as np
import torch
from safetensors.torch import load_file


def fill(role, key, shape):
    if key.endswith(".pe"):
        angles = np.arange(shape[1])[:, None] / 10000 ** (np.arange(0, shape[2], 2) / shape[2])
        return torch.tensor(np.stack([np.sin(angles), np.cos(angles)], -1).reshape(shape), dtype=torch.float32)
    u = np.random.Generator(np.random.PCG64(zlib.crc32(f"{role}.{key}".encode()))).random(shape) * 2 - 1
    if len(shape) > 1:
        u *= (1.7 if role in ("pose_guider", "pose_net") else 1) * math.sqrt(3 / math.prod(shape[1:]))
    elif key.endswith(".bias"):
        u *= 0.1
    elif not key.endswith(".mix_factor"):
        u = 1 + 0.2 * u
    return torch.from_numpy(u).float()


def manifests(shared, model, width):
    """Key to shape, by role."""
    files = sorted((shared / "checkpoints/manifests").glob(f"{model}.*.{width}.json"))
    return {manifest["role"]: manifest["tensors"] for manifest in (json.loads(file.read_text()) for file in files)}


def weights(shared, model, width="narrow"):
    return {
        role: {key: fill(role, key, shape) for key, shape in shapes.items()}
        for role, shapes in manifests(shared, model, width).items()
    }


def hollow_weights(shared, model):
    """Full-size tensors that each repeat a single number, so that their files are small."""
    return {
        role: {key: torch.ones(1, dtype=torch.float16).expand(shape) for key, shape in shapes.items()}
        for role, shapes in manifests(shared, model, "full").items()
    }


def write_files(folder, files, name="{role}-30000.pth"):
    folder.mkdir(parents=True, exist_ok=True)
    for index, (role, tensors) in enumerate(files.items()):
        torch.save(tensors, folder / name.format(role=role, index=index))
    return folder


def golden(shared, name):
    return load_file(shared / f"checkpoints/goldens/{name}.safetensors")


def assert_matches(ours, recorded):
    torch.testing.assert_close(ours, recorded, atol=1e-4, rtol=0)
