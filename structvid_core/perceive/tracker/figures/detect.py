"""Boxes round people and things (DETR), or round whatever a text names (Grounding DINO)."""

from collections.abc import Callable
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ....host import Download, Host
from ....size import Size
from ...pretrained import FILES, computing_in, network_input, pretrained, quick_dtype, transformers_class

DETR = Download("facebook/detr-resnet-50", FILES)
GROUNDING_DINO = Download("IDEA-Research/grounding-dino-tiny", (*FILES, "tokenizer.json", "tokenizer_config.json"))
LIKELY = 0.5  # enough to vouch for someone who is already tracked
SURE = 0.9  # enough to start a track
GROUNDING_LIKELY, GROUNDING_SURE = 0.25, 0.35  # the same two marks on Grounding DINO's much lower scale
SMALLEST_SIDE = 320  # short sides of the detector's input
DRAWING_SIDE = 400  # where it finds drawn figures best
SEPARATING_SIDE = 512
LARGEST_SIDE, LONGEST_SIDE = 800, 1333  # the short and the long side that both detectors were trained up to
WORKING_BYTES = 2**30

PERSON = 1  # The numbers are those of COCO's classes.
SCENERY = {
    "bicycle": 2, "car": 3, "motorcycle": 4, "airplane": 5, "bus": 6, "train": 7, "truck": 8, "boat": 9, "bench": 15,
    "chair": 62, "couch": 63, "bed": 65, "dining table": 67, "toilet": 70, "tv": 72, "oven": 79, "sink": 81,
    "refrigerator": 82,
}  # fmt: skip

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
    scores: Tensor  # [N] up to 1

    def rows(self, rows: Tensor | list[int]) -> "Detections":
        return Detections(self.boxes[rows], self.scores[rows])

    def joined(self, more: "Detections") -> "Detections":
        return Detections(torch.cat([self.boxes, more.boxes]), torch.cat([self.scores, more.scores]))


Detector = Callable[[Tensor], Detections]


def detector(host: Host, prompt: str, size: int) -> Detector:
    """A function from a picture to the likely people in it, or to what `prompt` names.

    Use it up before loading another network.
    """
    if prompt.strip():
        model, tokenizer = _grounding_dino(host.find(GROUNDING_DINO))
        host.load(model, working_bytes=WORKING_BYTES)
        score = partial(_score_by_text, model, tokenizer(_phrases(prompt), return_tensors="pt", truncation=True))
    else:
        score = partial(_score_people, _loaded_detr(host))

    def detect(picture: Tensor) -> Detections:
        # However small SAM's input, the detector needs the picture's detail to tell two people in a hold from one.
        detail = min(SEPARATING_SIDE, min(picture.shape[:2]) * 4 // 3)
        found = score(_scaled(picture, max(size, detail, SMALLEST_SIDE), host.device))
        return found.rows(found.scores >= LIKELY)

    return detect


def things_in(picture: Tensor, host: Host) -> Detections:
    """All of DETR's boxes that are not round scenery, however unlikely, scored by how sure it is of any other class.

    It takes a drawn figure for a vase, a kite or nothing much, but mostly has a box round it.
    """
    from torchvision.ops import box_iou

    boxes, classes = _classified(_loaded_detr(host), _scaled(picture, DRAWING_SIDE, host.device))
    scenery = classes[:, list(SCENERY.values())].sum(1)
    is_scenery = (box_iou(boxes, boxes[scenery > LIKELY]) > 0.6).any(1)
    return Detections(boxes, classes[:, :-1].sum(1) - scenery).rows(~is_scenery)


def person_share(picture: Tensor, box: Tensor, host: Host) -> float | None:
    """How much of DETR's belief that something fills `box` `[4]` goes to its being a person. None if it has little."""
    from torchvision.ops import box_iou

    boxes, classes = _classified(_loaded_detr(host), _scaled(picture, LARGEST_SIDE, host.device))
    belief = classes[box_iou(box[None], boxes)[0] > 0.4, :-1].sum(0)
    return float(belief[PERSON] / belief.sum()) if belief.sum() > 0.2 else None


def _scaled(picture: Tensor, short_side: int, device: torch.device) -> Tensor:
    height, width, _ = picture.shape
    scale = min(min(short_side, LARGEST_SIDE) / min(height, width), LONGEST_SIDE / max(height, width))
    return network_input(picture, Size(max(32, round(width * scale)), max(32, round(height * scale))), device)


def _edges(boxes: Tensor) -> Tensor:
    """`[N,4]` middles and sides, as edges within the frame."""
    middles, sides = boxes.split(2, -1)
    return torch.cat([middles - sides / 2, middles + sides / 2], -1).clamp(0, 1)


def _classified(model: Any, pixels: Tensor) -> tuple[Tensor, Tensor]:
    """DETR's boxes `[Q,4]`, and for each the chances `[Q,classes]` of COCO's classes and, last, of nothing."""
    with computing_in(quick_dtype(pixels.device), pixels.device):
        queries = model.model(pixels).last_hidden_state[0].float()
    # In 16 bits, a box's edges would move in steps of several pixels.
    boxes = model.bbox_predictor(queries).sigmoid()
    classes = model.class_labels_classifier(queries).softmax(-1)
    return _edges(boxes.cpu()), classes.cpu()


def _score_people(model: Any, pixels: Tensor) -> Detections:
    boxes, classes = _classified(model, pixels)
    return Detections(boxes, classes[:, PERSON])


def _score_by_text(model: Any, text: Any, pixels: Tensor) -> Detections:
    found = model(pixel_values=pixels, **text.to(pixels.device))
    scores = found.logits[0].amax(-1).sigmoid()
    scores = LIKELY + (scores - GROUNDING_LIKELY) * (SURE - LIKELY) / (GROUNDING_SURE - GROUNDING_LIKELY)
    return Detections(_edges(found.pred_boxes[0].cpu()), scores.clamp(max=1).cpu())


def _phrases(prompt: str) -> str:
    """Grounding DINO reads lower-case phrases that each end in a full stop."""
    return " ".join(f"{phrase.strip()}." for phrase in prompt.lower().replace(",", ".").split(".") if phrase.strip())


def _loaded_detr(host: Host) -> Any:
    model = _detr(host.find(DETR))
    host.load(model, working_bytes=WORKING_BYTES)
    return model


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
