import hashlib
import json
from dataclasses import asdict

import pytest
import torch
from support import published
from support.hub import mock_hub, point_at

from structvid_core.backbones.together import TogetherConfig
from structvid_core.errors import InputError
from structvid_core.perceive.faces import ARCFACE
from structvid_core.pipeline.encoders import SVD_CLIP, SVD_VAE
from structvid_core.weights import stableanimator
from structvid_core.weights.checkpoint import save_model
from structvid_core.weights.load import load_model


@pytest.fixture(scope="module")
def written(files, tmp_path_factory):
    return published.write_files(tmp_path_factory.mktemp("hub") / "Animation", files, "{role}.pth")


@pytest.fixture
def hub(written, tmp_path, monkeypatch):
    """A mock of the repository, which serves the narrow files."""
    repo = tmp_path / "served" / stableanimator.REPO
    repo.parent.mkdir(parents=True)
    repo.symlink_to(written.parent)
    with mock_hub(tmp_path / "served") as server:
        point_at(server, monkeypatch, tmp_path / "cache")
        yield server


def test_full_size_files_load_with_no_key_left_over(shared, tmp_path):
    published.write_files(tmp_path, published.hollow_weights(shared, "stableanimator"), "{index}.pth")
    model = load_model(tmp_path, torch.float16, "meta")
    assert asdict(model.backbone.config) == asdict(TogetherConfig())
    assert "Cannot follow a camera path" in model.describe()


def test_a_spare_key_is_refused(files):
    spoilt = files | {"pose_net": files["pose_net"] | {"extra.weight": torch.ones(1)}}
    with pytest.raises(InputError, match=r"no use for 1 tensors, such as pose\.extra\.weight"):
        stableanimator.build(spoilt, torch.float32, "these")


def test_we_fetch_the_published_files_and_know_their_hashes(shared):
    listed = json.loads((shared / "checkpoints/manifests/published_files.json").read_text())
    listed = {(row["repo"], row["file"]): row.get("sha256") for row in listed if row["model"] == "StableAnimator"}
    ours = {(stableanimator.REPO, f"Animation/{role}.pth"): digest for role, digest in stableanimator.SHA256.items()}
    assert listed == ours | {(one.repo, one.files[-1]): None for one in (ARCFACE, SVD_VAE, SVD_CLIP)}


def test_the_name_fetches_files_whose_hashes_agree(hub, written, model, monkeypatch):
    digests = {path.stem: hashlib.sha256(path.read_bytes()).hexdigest() for path in written.iterdir()}
    monkeypatch.setattr(stableanimator, "SHA256", digests)
    torch.testing.assert_close(load_model("stableanimator").backbone.state_dict(), model.backbone.state_dict())
    assert sorted(hub.fetched) == sorted((f"Animation/{role}.pth", 0) for role in digests)


def test_a_file_with_another_hash_is_refused_before_the_large_download(hub):
    with pytest.raises(InputError, match=r"Animation/pose_net\.pth is not the published file: its SHA-256 differs"):
        load_model("stableanimator")
    assert len(hub.fetched) == 1


def test_our_own_format_keeps_it(model, tmp_path):
    save_model(tmp_path / "model.safetensors", model, torch.float32)
    again = load_model(tmp_path / "model.safetensors").backbone
    assert again.config == model.backbone.config
    torch.testing.assert_close(again.state_dict(), model.backbone.state_dict())
