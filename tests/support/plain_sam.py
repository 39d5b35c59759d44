"""The same people followed by transformers' own SAM 2.1 loop and by ours. Each yields bool `[N,H,W]` per frame."""

import torch
from torch.nn import functional as F

from structvid_core.perceive.pretrained import computing_in, network_input, pretrained
from structvid_core.perceive.tracker.follow import ActiveTrack, advance, remember
from structvid_core.perceive.tracker.regions import enlarged
from structvid_core.perceive.tracker.sam import SAM
from structvid_core.perceive.tracker.tracks import Track
from structvid_core.size import Size


def plain_model(size):
    """The published weights, set up for square inputs of `size`."""
    from transformers import Sam2VideoConfig

    config = Sam2VideoConfig.from_pretrained(SAM.fetch())
    config.image_size = config.prompt_encoder_config.image_size = size
    config.vision_config.backbone_config.image_size = [size, size]
    config.vision_config.backbone_feature_sizes = [[size // stride] * 2 for stride in (4, 8, 16)]
    config.memory_attention_rope_feat_sizes = [size // 16] * 2
    return pretrained("Sam2VideoModel", SAM.fetch(), config=config)


@torch.inference_mode()
def plain_loop(sam, pictures, boxes):
    from transformers import Sam2VideoInferenceSession

    model = plain_model(sam.size).to(sam.device)
    session = Sam2VideoInferenceSession(
        inference_device=sam.device, inference_state_device=sam.device, dtype=torch.float32
    )
    session.obj_with_new_inputs = list(range(len(boxes)))
    for person, box in enumerate(boxes):
        prompt = {"point_coords": box.view(1, 1, 2, 2) * sam.size, "point_labels": torch.tensor([[[2, 3]]])}
        session.add_point_inputs(session.obj_id_to_idx(person), 0, prompt)
    for picture in pictures:
        with computing_in(sam.dtype, sam.device):
            pixels = network_input(picture, Size(sam.size, sam.size), sam.device)
            logits = model(inference_session=session, frame=pixels[0]).pred_masks
        yield F.interpolate(logits.float(), picture.shape[:2], mode="bilinear")[:, 0].cpu() > 0


@torch.inference_mode()
def our_loop(sam, pictures, boxes):
    size = Size(*pictures[0].shape[1::-1])
    view = sam.see(pictures[0])
    guess = sam.outline(view, boxes)
    active = [
        ActiveTrack.start(sam, view, *known, Track(size)) for known in zip(guess.logits, guess.pointers, strict=True)
    ]
    yield torch.stack(enlarged(guess.logits, size))
    for frame, picture in enumerate(pictures[1:], 1):
        view = sam.see(picture)
        guess = advance(sam, view, frame, active)
        remember(sam, view, frame, active, guess)
        yield torch.stack(enlarged(guess.logits, size))
