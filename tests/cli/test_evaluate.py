"""`structvid evaluate`. The learned scores run on stand-in networks, and nothing is downloaded."""

import json
import sys
from dataclasses import replace

import pytest
import torch
import torchvision
from support.footage import card, numbers
from support.swaps import swapped

from structvid_core.cast.files import save_cast
from structvid_core.cli import main
from structvid_core.errors import InputError, NobodyFoundError
from structvid_core.host import Download
from structvid_core.media.encode import write_video
from structvid_core.media.video import open_clip
from structvid_core.metrics import networks
from structvid_core.metrics.scorecard import NAMES, Scorecard


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    def no_hub(download):
        raise InputError(f"Could not download {download.repo}.")

    def no_address(*_, **__):
        raise OSError("no network")

    monkeypatch.setattr(Download, "fetch", no_hub)
    monkeypatch.setattr(torch.hub, "download_url_to_file", no_address)
    monkeypatch.setattr(torchvision.models._api, "load_state_dict_from_url", no_address)


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("videos")
    scene, pictures = swapped(3, at=16, frames=32)
    cast = scene.clip.cast
    exchanged = replace(
        cast,
        **{
            key: torch.cat([value[:16], value[16:].flip(1)])
            for key, value in vars(cast).items()
            if torch.is_tensor(value)
        },
    )
    for name, frames, people in (("truth", scene.clip.pictures, cast), ("swap", pictures, exchanged)):
        write_video(folder / f"{name}.mp4", frames, 12)
        save_cast(folder / f"{name}.cast", people)
    write_video(folder / "uncast.mp4", pictures, 12)
    return folder


def evaluate(out, generated, truth, *flags):
    file = out / f"{len(list(out.glob('*.json')))}.json"
    assert main(["evaluate", "--generated", str(generated), "--truth", str(truth), "--json", str(file), *flags]) == 0
    return json.loads(file.read_text())


def count_up(path, frames, cell=16):
    write_video(path, (torch.from_numpy(card(number % 60, cell)) for number in frames), 30)
    return path


def test_a_swap_lowers_the_scores_and_missing_networks_give_reasons(videos, tmp_path):
    same, swap = (evaluate(tmp_path, videos / name, videos / "truth.mp4") for name in ("truth.mp4", "swap.mp4"))
    assert set(NAMES) <= set(swap)
    assert [same[name] for name in ("ssim", "hota", "idf1", "mota", "oks", "mpjpe2d")] == pytest.approx([1] * 5 + [0])
    assert swap["idf1"] < 0.6 and swap["hota"] < 0.7 and swap["mpjpe2d"] > 5
    assert swap["psnr_people"] < swap["psnr"] < same["psnr"] and swap["ssim_people"] < swap["ssim"]
    missing = {name for name in NAMES if swap[name] is None}
    assert missing == set(swap["unavailable"])
    assert missing == {name + part for name in ("lpips", "fid", "c-fid", "fvd") for part in ("", "_people")}
    assert "AlexNet" in swap["unavailable"]["lpips"] and "I3D" in swap["unavailable"]["fvd"]


def test_psnr_needs_no_extra_and_no_network(videos, tmp_path, monkeypatch):
    for module in [*sys.modules, "torchmetrics", "trackeval"]:
        if module.startswith(("torchmetrics", "trackeval")):
            monkeypatch.setitem(sys.modules, module, None)
    scores = evaluate(tmp_path, videos / "uncast.mp4", videos / "truth.mp4")
    assert {name for name in NAMES if scores[name] is not None} == {"psnr", "psnr_people"}
    assert "pip install torchmetrics" in scores["unavailable"]["ssim"]
    assert "trackeval" in scores["unavailable"]["hota"] and "download" in scores["unavailable"]["oks"]


def test_a_video_with_nobody_in_it_scores_nothing(videos, tmp_path, monkeypatch, capsys):
    def nobody(*_):
        raise NobodyFoundError

    monkeypatch.setattr("structvid_core.cli.evaluate.cast_for", nobody)
    scores = evaluate(tmp_path, videos / "uncast.mp4", videos / "truth.mp4", "--metrics", "hota,oks,mpjpe2d")
    assert (scores["hota"], scores["oks"], scores["mpjpe2d"]) == (0, 0, None)
    assert "uncast.mp4: nobody was found" in capsys.readouterr().err


class StandInI3D(torch.nn.Module):
    def forward(self, video: torch.Tensor, rescale: bool, resize: bool, return_features: bool):
        assert list(video.shape) == [1, 3, 16, 224, 224] and video.abs().max() <= 1.001 and return_features
        return video.mean((2, 3, 4))


@pytest.fixture
def stand_in_networks(tmp_path, monkeypatch):
    from transformers import CLIPVisionConfig, CLIPVisionModelWithProjection

    torch.manual_seed(0)
    narrow = {"hidden_size": 8, "intermediate_size": 8, "projection_dim": 4, "num_hidden_layers": 1}
    CLIPVisionModelWithProjection(CLIPVisionConfig(num_attention_heads=1, **narrow)).save_pretrained(tmp_path / "nets")
    torch.jit.script(StandInI3D()).save(tmp_path / "nets" / networks.I3D.files[0])
    monkeypatch.setattr(Download, "fetch", lambda download: tmp_path / "nets")
    alexnet = torchvision.models.alexnet
    monkeypatch.setattr(torchvision.models, "alexnet", lambda weights: alexnet())


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_scores_on_a_second_device(videos, stand_in_networks, gpu_host):
    made, truth = (open_clip(videos / name).at([20, 21]) for name in ("swap.mp4", "truth.mp4"))
    card = Scorecard(["psnr", "ssim", "lpips", "c-fid"], gpu_host)
    card.add("a", made, truth, None, None)
    result = card.result()
    assert not result["unavailable"] and 0 < result["ssim"] < 1 and result["lpips"] > 0 and result["c-fid"] > 0


@pytest.mark.filterwarnings("ignore:.*torch.jit")
def test_the_learned_scores_on_stand_in_networks(videos, tmp_path, stand_in_networks):
    names = ["lpips", "c-fid", "fvd", "fvd_people"]
    same, swap = (
        evaluate(tmp_path, videos / name, videos / "truth.mp4", "--metrics", ",".join(names))
        for name in ("truth.mp4", "swap.mp4")
    )
    assert all(swap[name] > 20 * same[name] >= 0 for name in names)


def test_folders_pair_by_name_and_pool_by_frame(tmp_path, capsys):
    for name, length, ahead in (("take 1", 4, 0), ("дубль.2", 12, 9)):
        count_up(tmp_path / f"truth/{name}.mov", range(length))
        count_up(tmp_path / f"made/{name}.mp4", range(ahead, ahead + length))
    scores = evaluate(tmp_path, tmp_path / "made", tmp_path / "truth", "--metrics", "psnr")
    first, second = (scores["videos"][name]["psnr"] for name in ("take 1", "дубль.2"))
    assert first > 50 > second and scores["psnr"] == pytest.approx((first + 3 * second) / 4)
    count_up(tmp_path / "truth/extra.mp4", range(2))
    assert main(["evaluate", "--generated", str(tmp_path / "made"), "--truth", str(tmp_path / "truth")]) == 2
    assert "extra.mp4 has no video" in capsys.readouterr().err


@pytest.mark.parametrize(
    "frames, cell, found, flags",
    [
        (range(0, 12, 2), 16, ("6 frames", "has 12"), ["--every", "2"]),
        (range(12), 32, ("96x64", "48x32"), ["--resize"]),
    ],
)
def test_another_length_or_size_names_both_and_has_a_remedy(tmp_path, capsys, frames, cell, found, flags):
    made, truth = count_up(tmp_path / "made.mp4", frames, cell), count_up(tmp_path / "truth.mp4", range(12))
    assert main(["evaluate", "--generated", str(made), "--truth", str(truth)]) == 2
    message = capsys.readouterr().err
    assert all(part in message for part in ("made.mp4", "truth.mp4", flags[0], *found))
    assert evaluate(tmp_path, made, truth, "--metrics", "psnr", *flags)["psnr"] > 25


def test_the_papers_protocol(tmp_path, capsys):
    truth = count_up(tmp_path / "truth/a.mp4", range(160))
    assert (
        main(["evaluate", "--protocol", "paper", "--truth", str(truth.parent), "--prepare", str(tmp_path / "in")]) == 0
    )
    driving = tmp_path / "in/a/driving.mp4"
    assert numbers(open_clip(driving)) == [frame % 60 for frame in range(0, 144, 3)]
    assert numbers(open_clip(tmp_path / "in/a/reference.png")) == [72 % 60]
    assert evaluate(tmp_path, driving, truth, "--protocol", "paper", "--metrics", "psnr")["psnr"] > 30
    assert main(["evaluate", "--protocol", "paper", "--generated", str(driving), "--truth", str(driving)]) == 2
    assert "needs 142" in capsys.readouterr().err
