"""The weights that the Structural paper starts from: Stable Diffusion 1.5, ControlNet, CameraCtrl and AnimateDiff."""

import re
from collections.abc import Mapping
from pathlib import Path

import torch
from torch import Tensor, nn

from ..backbones.structural import Structural
from ..errors import InputError
from ..nn.layers import zeroed
from . import camanimate
from .checkpoint import rgb_twin
from .files import read_tensors


def from_pretrained(unet: Path, controlnet: Path, camera: Path) -> Structural:
    """Both UNets start as `unet`. Pose and camera add nothing at first, and neither do the motion modules."""
    weights = read_tensors(unet)
    if camanimate.role_of(weights) != "denoising_unet":
        raise InputError(f"{unet.name} is not Stable Diffusion 1.5's UNet. Give the file in its `unet` folder.")
    backbone = Structural(camanimate.config_of(weights))
    for role in ("denoising_unet", "reference_unet"):
        _fill(backbone, role, weights, unet)

    prefix = "controlnet_cond_embedding."
    hint = {key.removeprefix(prefix): tensor for key, tensor in read_tensors(controlnet).items() if prefix in key}
    if camanimate.role_of(hint) != "pose_guider":
        raise InputError(f"{controlnet.name} is not a ControlNet in diffusers' layout. Give the OpenPose one.")
    # Its last layer was trained to feed the ControlNet, not the UNet.
    _fill(backbone, "pose_guider", {key: tensor for key, tensor in hint.items() if "conv_out" not in key}, controlnet)
    zeroed(backbone.pose.conv_out)

    _fill(backbone, "camera_pose_encoder", _first_level(camera), camera)
    return backbone


def _first_level(path: Path) -> dict[str, Tensor]:
    """CameraCtrl's encoder has four levels, of which CamAnimate keeps one."""
    try:
        encoder = torch.load(path, map_location="cpu", weights_only=True)["pose_encoder_state_dict"]
    except OSError:
        raise
    except Exception as error:  # A damaged pickle can raise nearly anything.
        raise InputError(f"{path.name} is cut short, or is not CameraCtrl.ckpt. Download it again.") from error
    return {key: value for key, value in encoder.items() if re.match(r"encoder_(conv_in|down_[a-z]+_blocks\.0)\.", key)}


def add_motion(backbone: nn.Module, path: Path) -> None:
    """From AnimateDiff's or CamAnimate's file. AnimateDiff v3 has none for the middle block, which stays a no-op."""
    tensors = {key: tensor for key, tensor in read_tensors(path).items() if ".motion_modules." in key}
    _fill(backbone, "motion_module", tensors, path)
    state = backbone.state_dict()
    for key, tensor in state.items():
        if ".motion_modules." in key:  # Depth and normal branches get a copy of RGB's.
            tensor.copy_(state[rgb_twin(key)])


def _fill(backbone: nn.Module, role: str, tensors: Mapping[str, Tensor], path: Path) -> None:
    """Every tensor must find its place."""
    ours = backbone.state_dict()
    theirs = camanimate.converted(role, tensors, torch.float32)
    misfits = [key for key, tensor in theirs.items() if key not in ours or ours[key].shape != tensor.shape]
    if misfits or not theirs:
        found = f"{len(misfits)} of its tensors do not fit, such as {misfits[0]}" if misfits else "it holds none"
        raise InputError(f"{path.name} should give the weights of the {role}, but {found}. Check the file.")
    backbone.load_state_dict(theirs, strict=False)
