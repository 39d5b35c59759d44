"""Our use of each network against transformers' own."""

import subprocess
import sys

import pytest
import torch
from support.plain_sam import our_loop, plain_loop
from support.pretend_gpu import PretendGpu

from structvid_core.errors import InputError
from structvid_core.host import TorchHost
from structvid_core.perceive.pretrained import pretrained
from structvid_core.perceive.tracker.figures import detect
from structvid_core.perceive.tracker.regions import mask_iou, unit_boxes
from structvid_core.perceive.tracker.sam import Memory, Sam


def test_our_loop_gives_the_masks_of_the_plain_one_once_its_memory_is_full(cutouts, host):
    clip, truth = cutouts.film([(60 + 5 * frame, 250 - 3 * frame) for frame in range(9)])
    sam = Sam.load(host, 256)
    sam.dtype = torch.float32
    pictures, boxes = list(clip.frames()), unit_boxes(truth[0])
    plain = torch.stack(list(plain_loop(sam, pictures, boxes)))

    def least_iou():
        ours = torch.stack(list(our_loop(sam, pictures, boxes)))
        return ((ours & plain).sum((2, 3)) / (ours | plain).sum((2, 3))).min()

    assert least_iou() > 0.998


def test_reading_only_near_each_person_gives_the_same_masks_even_after_a_leap(cutouts, host):
    clip, truth = cutouts.film([(60, 250), (66, 246), (150, 242)])
    sam = Sam.load(host, 512)
    with torch.inference_mode():
        first, *later = map(sam.see, clip.frames())
        start = sam.outline(first, unit_boxes(truth[0]))
        memories = list(map(Memory, sam.memorise(first, start.logits, prompted=True), start.pointers))
        assert all(len(memory.prompted.places) < 0.6 * 32**2 for memory in memories)
        for view in later:
            near, everywhere = (
                sam.follow(view, memories, around).logits > 0 for around in (list(start.logits > 0), None)
            )
            assert mask_iou(near, everywhere).diagonal().min() > 0.95


def test_following_waits_for_the_device_once_a_frame(cutouts):
    clip, truth = cutouts.film([(60, 250), (62, 248), (64, 246)])
    with PretendGpu("cuda") as gpu:
        sam = Sam.load(TorchHost(gpu.device), 128)
        frames = our_loop(sam, list(clip.frames()), unit_boxes(truth[0]))
        next(frames)
        gpu.waits.clear()
        assert len(list(frames)) == 2
    assert gpu.waits.total() == 2, gpu.waits


@pytest.mark.slow
def test_people_are_found_without_timm_or_opencv(shared, tmp_path):
    block = "import sys; sys.modules.update(timm=None, cv2=None); from structvid_core.cli import main; sys.exit(main())"
    flags = ["--track-size", "256", "--pose", "none", "--out", tmp_path / "x.cast"]
    photo = shared / "clips/photos/skiers-five.jpg"
    done = subprocess.run([sys.executable, "-c", block, "track", photo, *flags], capture_output=True, text=True)
    assert done.stderr.strip() == "Tracked 5 people."


def test_a_text_prompt_runs_through_a_narrow_random_grounding_dino(host, tmp_path):
    from transformers import BertConfig, BertTokenizer, GroundingDinoConfig, GroundingDinoForObjectDetection, SwinConfig

    words = [f"w{number}" for number in range(1030)]
    words[0], words[100:104], words[1012], words[5:7] = (
        "[PAD]",
        ["[UNK]", "[CLS]", "[SEP]", "[MASK]"],
        ".",
        ["dog", "robot"],
    )
    BertTokenizer(vocab={word: number for number, word in enumerate(words)}).save_pretrained(tmp_path)
    torch.manual_seed(0)
    config = GroundingDinoConfig(
        backbone_config=SwinConfig(embed_dim=8, depths=[1] * 4, num_heads=[1] * 4, out_indices=[2, 3, 4]),
        text_config=BertConfig(vocab_size=len(words), hidden_size=16, num_hidden_layers=1, num_attention_heads=1),
        d_model=32, num_queries=6, encoder_layers=1, decoder_layers=2, encoder_ffn_dim=32, decoder_ffn_dim=32,
    )  # fmt: skip
    network = GroundingDinoForObjectDetection(config)
    for weight in network.parameters():
        if not weight.any():  # Some versions start the box head at zero, where no text could move a box.
            weight.data.normal_(std=0.02)
    network.save_pretrained(tmp_path)
    host.find = lambda download: tmp_path
    picture = torch.randint(0, 255, (60, 80, 3), dtype=torch.uint8)
    with torch.inference_mode():
        found, same, other = (
            detect.detector(host, text, 256)(picture) for text in ("Robot, dog", "robot. dog.", "dog")
        )
    assert len(found.boxes) and (found.boxes[:, 2:] > found.boxes[:, :2]).all() and found.boxes.max() <= 1
    assert torch.equal(found.boxes, same.boxes) and not torch.equal(found.boxes, other.boxes)


def test_a_damaged_download_is_named(host, tmp_path):
    (tmp_path / "config.json").write_text("{}")
    (tmp_path / "model.safetensors").write_bytes(b"cut short")
    with pytest.raises(InputError, match="damaged"):
        pretrained("Dinov2Model", tmp_path)
