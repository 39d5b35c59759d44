"""Starting from published files. These have the published keys and narrow, synthetic weights."""

import pytest
import torch
from support.published import weights, write_files

from structvid_core.errors import InputError
from structvid_core.train.config import read_config
from structvid_core.train.start import starting_point
from structvid_core.weights.pretrained import from_pretrained

NO_FOOTAGE = None  # a source is read only to fit a codec


@pytest.fixture(scope="module")
def published(shared):
    return weights(shared, "camanimate")


@pytest.fixture(scope="module")
def folder(published, tmp_path_factory):
    """CamAnimate's parts, wrapped as the files that they descend from."""
    camera = {key: tensor for key, tensor in published["camera_pose_encoder"].items() if "zero_conv" not in key}
    hint = {f"controlnet_cond_embedding.{key}": tensor for key, tensor in published["pose_guider"].items()}
    files = {
        "unet": published["denoising_unet"],
        "controlnet": hint | {"conv_in.weight": torch.ones(1)},
        "camera": {"pose_encoder_state_dict": camera | {"encoder_down_conv_blocks.1.0.block1.bias": torch.ones(1)}},
        "motion": {key: tensor for key, tensor in published["motion_module"].items() if "mid_block" not in key},
    }
    return write_files(tmp_path_factory.mktemp("pretrained"), files, "{role}.ckpt")


def without_footage(recipe, changes):
    config = read_config(recipe, changes)
    return config.model_copy(update={"data": config.data.model_copy(update={"footage": None})})


def test_the_papers_starting_weights_all_arrive(published, folder):
    changes = [f"model.pretrained.{name}={folder / name}.ckpt" for name in ("unet", "controlnet", "camera")]
    changes += [f"model.motion={folder / 'motion.ckpt'}", "model.network.motion=true"]
    state = starting_point(without_footage("structural-frames-sd15", changes), NO_FOOTAGE).model.backbone.state_dict()

    for net in ("denoiser", "reference"):
        for modality in ("rgb", "depth"):
            assert state[f"{net}.pathways.{modality}.conv_in.weight"].equal(
                published["denoising_unet"]["conv_in.weight"]
            )
    assert state["pose.blocks.5.weight"].equal(published["pose_guider"]["blocks.5.weight"])
    assert state["camera.conv_in.weight"].equal(published["camera_pose_encoder"]["encoder_conv_in.weight"])
    motion = published["motion_module"]["down_blocks.0.motion_modules.0.temporal_transformer.proj_out.weight"]
    for modality in ("rgb", "depth"):
        assert state[f"denoiser.pathways.{modality}.down.motion_modules.0.proj_out.weight"].equal(motion)
    for silent in ("pose.conv_out", "camera.proj_out", "denoiser.mid_block.motion_modules.0.proj_out"):
        assert not state[f"{silent}.weight"].any()


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (("controlnet", "controlnet", "camera"), "not Stable Diffusion"),
        (("unet", "unet", "camera"), "not a ControlNet"),
        (("unet", "controlnet", "motion"), "not CameraCtrl"),
    ],
)
def test_a_file_in_the_wrong_place_is_named(folder, names, message):
    with pytest.raises(InputError, match=message):
        from_pretrained(*(folder / f"{name}.ckpt" for name in names))


def test_the_adapter_recipe_starts_from_camanimate(published, tmp_path):
    config = without_footage("structural-adapter", [f"model.start={write_files(tmp_path, published)}"])
    start = starting_point(config, NO_FOOTAGE)
    assert (start.base_name, start.model.spec.slots, start.model.spec.modalities) == ("CamAnimate", 8, ("rgb", "depth"))
    assert start.model.backbone.pose.conv_out.weight.equal(published["pose_guider"]["conv_out.weight"])


def test_a_new_branch_is_refused_when_the_footage_lacks_its_maps(tiny, tmp_path):
    with pytest.raises(InputError, match="has depth maps"):
        starting_point(read_config(tiny, ["out=a", f"data.footage={tmp_path}"]), NO_FOOTAGE)
