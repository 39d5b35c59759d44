from dataclasses import asdict

import pytest
import torch

from structvid_core.backbones.structural import Structural, StructuralConfig
from structvid_core.cli import main
from structvid_core.errors import InputError
from structvid_core.train.config import RECIPES, checked, merged, read_config
from structvid_core.train.loop import learning_rate
from structvid_core.train.lora import choose_weights


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ("stepz=3", "no setting called stepz"),
        ("optimizer.rat=1", "no setting called optimizer.rat"),
        ("data.stage.peple=[1]", "no setting called data.stage.peple"),
        ("model.network.widhts=[8]", "no setting called model.network.widhts"),
        ("model.network.spec.slot=2", "no setting called model.network.spec.slot"),
        ("model.codec.cel=4", "cel"),
        ("steps=many", "steps: Input should be a valid integer"),
        ("optimizer.rate=nan", "optimizer.rate"),
        ("data.stage.people=[9]", "head counts from 1 to 5"),
        ("data.sizes=[[30, 24]]", "multiples of 4"),
        ("model.train=['denoser.*']", "matches no weight"),
        ("model.kind=other", "Choose one of structural"),
        ("model.lora=4", "set model.start"),
        ("model.codec.channels=3", "codec's cell, channels and embedding"),
        ("steps", "KEY=VALUE"),
    ],
)
def test_a_bad_setting_is_named_and_nothing_is_written(tiny, tmp_path, capsys, change, message):
    assert main(["train", str(tiny), f"out={tmp_path / 'run'}", change]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


def test_a_file_saved_on_windows_reads_the_same(tiny, tmp_path):
    (other := tmp_path / "mein Lauf ü.toml").write_bytes(tiny.read_text().replace("\n", "\r\n").encode("utf-8-sig"))
    assert read_config(other, ["out=a"]) == read_config(tiny, ["out=a"])


def test_a_file_extends_another_table_by_table(tmp_path):
    (path := tmp_path / "mine.toml").write_text('extends = "structural-adapter"\n[optimizer]\nrate = 0.5')
    optimizer = read_config(path).optimizer
    assert (optimizer.rate, optimizer.warmup) == (0.5, read_config("structural-adapter").optimizer.warmup)


@pytest.mark.parametrize(
    ("text", "message"),
    [(b"steps = = 1", "not TOML"), ("a = 1".encode("utf-16"), "UTF-8"), (b'extends = "x.toml"', "extends itself")],
)
def test_an_unreadable_file_is_refused(tmp_path, text, message):
    (path := tmp_path / "x.toml").write_bytes(text)
    with pytest.raises(InputError, match=message):
        read_config(path)


@pytest.mark.parametrize("name", sorted(path.stem for path in RECIPES.glob("*.toml")))
def test_every_ready_recipe_reads(name):
    assert read_config(name).out.parts[0] == "runs"


def test_the_second_stage_trains_only_motion_and_camera():
    settings = read_config("structural-motion").model
    with torch.device("meta"):
        backbone = Structural(checked(StructuralConfig, merged(asdict(StructuralConfig()), settings.network)))
    chosen = choose_weights(backbone, settings.train, settings.lora)
    assert {name.split(".")[0] for name in chosen} == {"denoiser", "camera"}
    assert all("motion_modules" in name for name in chosen if name.startswith("denoiser"))
    assert sum(weight.requires_grad for weight in backbone.parameters()) == len(chosen)


def test_the_rate_warms_up_holds_and_cools_down(tiny):
    config = read_config(tiny, ["out=a", "steps=8", "optimizer.rate=1"])
    assert [learning_rate(config, step) for step in range(8)] == [0.5, 1, 1, 1, 1, 0.75, 0.5, 0.25]
