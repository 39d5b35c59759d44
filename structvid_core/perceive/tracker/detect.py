"""Boxes round people (DETR), or round whatever a text names (Grounding DINO)."""

from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ...host import Download, Host
from ...size import Size
from ..pretrained import FILES, computing_in, network_input, pretrained, quick_dtype, transformers_class

DETR = Download("facebook/detr-resnet-50", FILES)
GROUNDING_DINO = Download("IDEA-Research/grounding-dino-tiny", (*FILES, "tokenizer.json", "tokenizer_config.json"))
PERSON = 1  # in COCO's classes
LIKELY = 0.5  # enough to vouch for someone who is already tracked
SURE = 0.9  # enough to start a track
GROUNDING_LIKELY, GROUNDING_SURE = 0.25, 0.35  # the same two marks on Grounding DINO's much lower scale

# The published DETR names its ResNet's weights as timm does, which ComfyUI does not ship. transformers has its own.
_TIMM_TO_TRANSFORMERS = {
    r"model\.conv1\.": "model.embedder.embedder.convolution.",
    r"model\.bn1\.": "model.embedder.embedder.normalization.",
    **{
        rf"model\.layer{stage + 1}\.(\d+)\.{old}\.": rf"model.encoder.stages.{stage}.layers.\1.{new}."
        for stage in range(4)
        for old, new in [
            *((f"conv{n + 1}", f"layer.{n}.convolution") for n in range(3)),
            *((f"bn{n + 1}", f"layer.{n}.normalization") for n in range(3)),
            (r"downsample\.0", "shortcut.convolution"),
            (r"downsample\.1", "shortcut.normalization"),
        ]
    },
}


class Detections(NamedTuple):
    boxes: Tensor  # [N, 4] left, top, right and bottom as fractions of the frame
    scores: Tensor  # [N], from LIKELY to 1


Detector = Callable[[Tensor], Detections]


def detector(host: Host, prompt: str, size: int) -> Detector:
    """A function from a picture to what is in it. Use it up before loading another network."""
    if prompt.strip():
        model, tokenizer = _grounding_dino(host.find(GROUNDING_DINO))
        score = partial(_score_by_text, model, tokenizer(_phrases(prompt), return_tensors="pt", truncation=True))
    else:
        model = _detr(host.find(DETR))
        score = partial(_score_people, model)
    host.load(model, working_bytes=2**30)
    return partial(_detect, score, size, host.device)


def _detect(
    score: Callable[[Tensor], tuple[Tensor, Tensor]], size: int, device: torch.device, picture: Tensor
) -> Detections:
    height, width, _ = picture.shape
    # Both were trained on short sides of up to 800 and long sides of up to 1333.
    scale = min(min(max(size, 320), 800) / min(height, width), 1333 / max(height, width))
    scaled = Size(max(32, round(width * scale)), max(32, round(height * scale)))
    boxes, scores = (values.float().cpu() for values in score(network_input(picture, scaled, device)))
    centres, sides = boxes[scores >= LIKELY].split(2, -1)
    return Detections(torch.cat([centres - sides / 2, centres + sides / 2], -1).clamp(0, 1), scores[scores >= LIKELY])


def _score_people(model: Any, pixels: Tensor) -> tuple[Tensor, Tensor]:
    with computing_in(quick_dtype(pixels.device), pixels.device):
        queries = model.model(pixels).last_hidden_state[0].float()
    # In 16 bits, a box's edges would move in steps of several pixels.
    return model.bbox_predictor(queries).sigmoid(), model.class_labels_classifier(queries).softmax(-1)[:, PERSON]


def _score_by_text(model: Any, text: Any, pixels: Tensor) -> tuple[Tensor, Tensor]:
    found = model(pixel_values=pixels, **text.to(pixels.device))
    scores = found.logits[0].amax(-1).sigmoid()
    scores = LIKELY + (scores - GROUNDING_LIKELY) * (SURE - LIKELY) / (GROUNDING_SURE - GROUNDING_LIKELY)
    return found.pred_boxes[0], scores.clamp(max=1)


def _phrases(prompt: str) -> str:
    """Grounding DINO reads lower-case phrases that each end in a full stop."""
    return " ".join(f"{phrase.strip()}." for phrase in prompt.lower().replace(",", ".").split(".") if phrase.strip())


@lru_cache(maxsize=1)
def _detr(folder: Path) -> Any:
    resnet = transformers_class("ResNetConfig")(out_features=["stage4"])
    no_timm = {"use_timm_backbone": False, "use_pretrained_backbone": False, "backbone": None}
    config = transformers_class("DetrConfig")(backbone_config=resnet, num_labels=91, **no_timm)
    model = pretrained("DetrForObjectDetection", folder, config=config, key_mapping=_TIMM_TO_TRANSFORMERS)
    return model.to(memory_format=torch.channels_last)


@lru_cache(maxsize=1)
def _grounding_dino(folder: Path) -> tuple[Any, Any]:
    tokenizer = transformers_class("BertTokenizerFast").from_pretrained(folder)
    return pretrained("GroundingDinoForObjectDetection", folder), tokenizer
