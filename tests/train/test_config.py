from dataclasses import replace
from pathlib import Path

import pytest
import torch

from structvid_core.backbones.structural import Structural, StructuralConfig
from structvid_core.backbones.together import Together, TogetherConfig
from structvid_core.cli import main
from structvid_core.errors import InputError
from structvid_core.train.config import RECIPES, read_config
from structvid_core.train.loop import learning_rate
from structvid_core.train.lora import choose_weights
from structvid_core.train.start import network_config
from structvid_core.weights.checkpoint import KINDS
from structvid_core.weights.load import load_model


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
        ("model.motion=lost.ckpt", "no file lost.ckpt"),
        ("steps", "KEY=VALUE"),
    ],
)
def test_a_bad_setting_is_named_and_nothing_is_written(tiny, tmp_path, capsys, change, message):
    assert main(["train", str(tiny), f"out={tmp_path / 'run'}", change]) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "run").exists()


def test_changes_may_follow_a_flag(tiny, tmp_path, capsys):
    assert main(["train", str(tiny), "--device", "cpu", f"out={tmp_path}", "stepz=3"]) == 2
    assert "no setting called stepz" in capsys.readouterr().err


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


STARTS = {"camanimate": StructuralConfig(), "stableanimator": TogetherConfig()}
BY_OUT = {read_config(path.stem).out: path.stem for path in RECIPES.glob("*.toml")}
BY_OUT[Path("runs/structural-frames")] = "structural-frames"
MADE_WITH_CHANGES = {Path("runs/arm-id"): ("rehearsal-arm", ["model.network.spec.slots=8"])}  # as the docs say


def network_of(name, changes=()):
    """The backbone's config at the end of a ready recipe, following `model.start` back through the others."""
    config = read_config(name, changes)
    start = config.model.start
    if not start:
        earlier = KINDS[config.model.kind][1]()
    elif start in STARTS:
        earlier = STARTS[start]
    else:
        out = Path(start).parent
        earlier = network_of(*MADE_WITH_CHANGES.get(out) or [BY_OUT[out]])
    return network_config(config.model_copy(update={"data": config.data.model_copy(update={"footage": None})}), earlier)


def weights_that_learn(name):
    settings = read_config(name).model
    network = network_of(name)
    with torch.device("meta"):
        backbone = (Together if isinstance(network, TogetherConfig) else Structural)(network)
        return choose_weights(backbone, settings.train, settings.lora)


@pytest.mark.parametrize("name", sorted(path.stem for path in RECIPES.glob("*.toml")))
def test_every_ready_recipe_describes_a_network_that_has_the_weights_it_trains(name):
    assert weights_that_learn(name)


@pytest.mark.parametrize("name", ["rehearsal", "rehearsal-together"])
def test_the_recipes_lead_to_the_shipped_networks(name):
    assert network_of({"rehearsal": "rehearsal-motion"}.get(name, name)) == load_model(name).backbone.config


@pytest.mark.parametrize(
    ("name", "steps", "batch", "frames", "motion"),
    [("structural-frames", 40_000, 8 * 5, 1, False), ("structural-motion", 20_000, 8, 21, True)],
)
def test_the_structural_recipes_have_the_papers_settings(name, steps, batch, frames, motion):
    config = read_config(name)
    network = network_of(name)
    assert (config.steps, config.batch, config.data.frames, network.motion) == (steps, batch, frames, motion)
    assert (config.optimizer.kind, config.optimizer.rate) == ("adamw", 1e-5)
    assert config.data.sizes == ((896, 512), (512, 896))
    assert network.spec.modalities == ("rgb", "depth") and network.spec.slots >= 5
    assert config.loss.drop_maps == 0, "section 3.3 always gives the reference's maps"


def test_the_unpainted_arm_differs_from_the_full_one_in_that_alone():
    assert network_of("together-arm-unpainted") == replace(network_of("together-arm"), paint_faces=False)
    assert network_of("together-arm").paint_faces


def test_the_second_phase_trains_only_motion_and_camera():
    chosen = weights_that_learn("structural-motion")
    assert {name.split(".")[0] for name in chosen} == {"denoiser", "camera"}
    assert all("motion_modules" in name for name in chosen if name.startswith("denoiser"))


def test_the_rate_warms_up_holds_and_cools_down(tiny):
    config = read_config(tiny, ["out=a", "steps=8", "optimizer.rate=1"])
    assert [learning_rate(config, step) for step in range(8)] == [0.5, 1, 1, 1, 1, 0.75, 0.5, 0.25]
