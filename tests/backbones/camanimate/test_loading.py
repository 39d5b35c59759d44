import pickle
import shutil
from dataclasses import asdict

import pytest
import torch
from safetensors.torch import load_file, save_file
from support import published
from support.hub import mock_hub, point_at

from structvid_core.backbones.structural import StructuralConfig
from structvid_core.cli import main
from structvid_core.errors import InputError
from structvid_core.weights import camanimate
from structvid_core.weights.files import read_metadata, read_tensors
from structvid_core.weights.load import load_model


@pytest.fixture(scope="module")
def written(files, tmp_path_factory):
    return published.write_files(tmp_path_factory.mktemp("published"), files)


@pytest.fixture
def folder(written, tmp_path):
    return shutil.copytree(written, tmp_path / "model")


def assert_same_weights(one, other, **tolerance):
    torch.testing.assert_close(one.backbone.state_dict(), other.backbone.state_dict(), **tolerance)


def first_stage(camera):
    return {key: tensor[:, :16] if key.endswith(".pe") else tensor for key, tensor in camera.items()}


@pytest.mark.parametrize("name", ["{role}-30000.pth", "模型 {index}.ckpt"])
def test_full_size_files_load_with_no_key_left_over(shared, tmp_path, name):
    published.write_files(tmp_path, published.hollow_weights(shared, "camanimate"), name)
    model = load_model(tmp_path, torch.float16, "meta")
    assert asdict(model.backbone.config) == asdict(StructuralConfig())
    assert "binding keeps people apart" in model.describe()


def test_one_file_brings_those_beside_it(written, model):
    assert_same_weights(load_model(written / "pose_guider-30000.pth"), model)


def test_a_spare_key_is_refused(folder, files):
    torch.save(files["pose_guider"] | {"extra.weight": torch.ones(1)}, folder / "pose_guider-30000.pth")
    with pytest.raises(InputError, match=r"no use for 1 tensors, such as pose\.extra\.weight"):
        load_model(folder)


def test_motion_weights_inside_the_denoiser_win(folder, files):
    key = "mid_block.motion_modules.0.temporal_transformer.norm.bias"
    torch.save(files["denoising_unet"] | {key: torch.full((128,), 7.0)}, folder / "denoising_unet-30000.pth")
    assert (load_model(folder).backbone.denoiser.mid_block.motion_modules[0].norm.bias == 7).all()


def test_the_latest_step_of_the_second_stage_is_taken(folder, files, model):
    torch.save({key: -tensor for key, tensor in files["pose_guider"].items()}, folder / "pose_guider-9000.pth")
    torch.save(first_stage(files["camera_pose_encoder"]), folder / "camera_pose_encoder-90000.pth")
    assert_same_weights(load_model(folder), model)


@pytest.mark.parametrize("name", ["reference_unet-30000.pth", "renamed.pth"])
def test_a_truncated_file_is_refused_by_name(folder, name):
    file = (folder / "reference_unet-30000.pth").rename(folder / name)
    file.write_bytes(file.read_bytes()[:1_000_000])
    for choice in (folder, file):
        with pytest.raises(InputError, match=f"{name} is cut short"):
            load_model(choice)


def test_another_models_file_is_refused_by_name(folder):
    (folder / "motion_module-30000.pth").unlink()
    save_file({"blocks.0.attn.weight": torch.ones(2)}, folder / "wan.safetensors")
    with pytest.raises(InputError, match=r"missing its motion_module.*huggingface.co"):
        load_model(folder)
    with pytest.raises(InputError, match=r"wan\.safetensors is not a StructVid model"):
        load_model(folder / "wan.safetensors")


def test_a_pickle_cannot_run_code(tmp_path):
    class Touch:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    torch.save({"weight": Touch()}, tmp_path / "zipped.pth")
    (tmp_path / "bare.pth").write_bytes(pickle.dumps(Touch()))
    for name in ("zipped.pth", "bare.pth"):
        with pytest.raises(InputError, match=name):
            read_tensors(tmp_path / name)
    assert not (tmp_path / "ran").exists()


def test_convert_writes_one_half_precision_file_that_describes_itself(written, model, tmp_path):
    out = tmp_path / "camanimate.safetensors"
    assert main(["convert", str(written), "--out", str(out)]) == 0
    assert {tensor.dtype for tensor in load_file(out).values()} == {torch.float16}
    converted = load_model(out)
    assert (converted.backbone.config, converted.describe()) == (model.backbone.config, model.describe())
    assert_same_weights(converted, model, atol=1e-3, rtol=0)

    header = {key: text.replace('"format": 1', '"format": 2') for key, text in read_metadata(out).items()}
    save_file({}, tmp_path / "future.safetensors", header)
    with pytest.raises(InputError, match="newer StructVid"):
        load_model(tmp_path / "future.safetensors")


def test_convert_on_a_full_disk_is_one_message(written, tmp_path, monkeypatch, capsys):
    nearly_full = shutil.disk_usage(tmp_path)._replace(free=2 * 2**20)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: nearly_full)
    assert main(["convert", str(written), "--out", str(tmp_path / "model.safetensors")]) == 2
    assert "Make room" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


@pytest.fixture
def hub(folder, tmp_path, monkeypatch):
    """A mock of the repository, which serves `folder`."""
    repo = tmp_path / "served" / camanimate.REPO
    repo.parent.mkdir(parents=True)
    repo.symlink_to(folder)
    with mock_hub(tmp_path / "served") as server:
        point_at(server, monkeypatch, tmp_path / "cache")
        yield server


def test_the_download_takes_each_roles_latest_step_and_confirms_it(folder, files, model, hub):
    (folder / "stage1").mkdir()
    torch.save(first_stage(files["camera_pose_encoder"]), folder / "stage1/camera_pose_encoder-60000.pth")
    (folder / "stage1/denoising_unet-8000.pth").touch()
    (folder / "README.md").touch()
    assert_same_weights(load_model("camanimate"), model)
    assert_same_weights(load_model("camanimate"), model)
    wanted = [*(f"{role}-30000.pth" for role in files), "stage1/camera_pose_encoder-60000.pth"]
    assert sorted(name for name, _ in hub.fetched) == sorted(wanted)


def test_what_the_hub_client_fetched_earlier_is_used(folder, model, hub, tmp_path):
    shutil.copytree(folder, tmp_path / "cache/hub/models--zhenzhiwang--humanvid/snapshots/abc")
    assert_same_weights(load_model("camanimate"), model)
    assert not hub.fetched


def test_a_repository_that_lacks_a_role_downloads_nothing(folder, hub):
    (folder / "pose_guider-30000.pth").unlink()
    with pytest.raises(InputError, match="no pose_guider"):
        load_model("camanimate")
    assert not hub.fetched
