"""Initial weights for a run from scratch, with which a model learns to copy from its reference several times sooner."""

import torch
from torch import nn

from ...backbones.structural import Structural
from ...diffusion.interface import Backbone
from ...nn.blocks import Resnet, Transformer
from ...nn.guides import CameraEncoder, PoseGuider, WaveCameraEncoder
from ...nn.layers import zeroed
from ...nn.unet import Pathway

SHARPNESS = 1.5  # of attention between like tokens
RAY_GAIN = 15.0  # the rays of neighbouring cells differ by only a few hundredths


@torch.no_grad()
def initialise(backbone: Backbone) -> None:
    """Tokens start out reading those at the same place, or on the same limb, in the reference."""
    for module in backbone.modules():
        if isinstance(module, Transformer):
            query, key, _ = module.attn1.to_qkv.weight.chunk(3)
            key.copy_(nn.init.orthogonal_(query, SHARPNESS))
        elif isinstance(module, Resnet):
            zeroed(module.conv2)
        elif isinstance(module, Pathway) and hasattr(module, "conv_out"):
            zeroed(module.conv_out)
        elif isinstance(module, PoseGuider):
            _keep_variance(module)
        elif isinstance(module, CameraEncoder):
            _spread_rays(module)
    if isinstance(backbone, Structural):
        backbone.reference.load_state_dict(backbone.denoiser.state_dict(), strict=False)


def _keep_variance(network: nn.Module) -> None:
    """PyTorch's default shrinks a signal at every layer of a plain stack."""
    for layer in network.modules():
        if isinstance(layer, nn.Conv2d):
            nn.init.kaiming_normal_(zeroed(layer).weight)


def _spread_rays(encoder: CameraEncoder) -> None:
    """Features differ widely across the picture, and the forward part that all rays share is cancelled."""
    conv = encoder.conv_in
    assert conv.bias is not None
    conv.weight.mul_(RAY_GAIN)
    on_forward = conv.weight[:, 5 * encoder.cell**2 :]  # the last of a ray's six numbers, for each pixel of a cell
    conv.bias.copy_(-0.95 * on_forward.sum((1, 2, 3)))
    nn.init.orthogonal_(encoder.proj_out.weight, 0.5)
    if isinstance(encoder, WaveCameraEncoder):  # At first they follow only where a ray points, across and down.
        zeroed(encoder.waves).weight[:, 3:5].normal_()
