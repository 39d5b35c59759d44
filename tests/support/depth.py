"""Depth Anything's own class and file layout, narrow and with random weights."""

import torch


def narrow_depth_anything(folder):
    from transformers import DepthAnythingConfig, DepthAnythingForDepthEstimation, Dinov2Config

    torch.manual_seed(0)
    backbone = Dinov2Config(
        hidden_size=8, num_hidden_layers=4, num_attention_heads=1, image_size=518, out_indices=[1, 2, 3, 4],
        reshape_hidden_states=False,
    )  # fmt: skip
    config = DepthAnythingConfig(
        backbone_config=backbone, reassemble_hidden_size=8, neck_hidden_sizes=[4] * 4, fusion_hidden_size=4,
        head_hidden_size=4, initializer_range=0.2,
    )  # fmt: skip
    model = DepthAnythingForDepthEstimation(config)
    model.head.conv3.weight.data.abs_()  # Otherwise the last ReLU may leave nothing.
    model.save_pretrained(folder)
    return folder
