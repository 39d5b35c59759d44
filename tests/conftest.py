import os
import shutil
from pathlib import Path

import pytest
import torch
from hypothesis import settings
from hypothesis.internal.conjecture import providers
from support import stock
from support.comfy import ROOT, Comfy
from support.cutouts import Cutouts
from support.pretend_gpu import PretendGpu

from structvid_core.host import TorchHost
from structvid_core.media.video import open_clip
from structvid_core.perceive.tracker.track import Tracking, track

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")
# Hypothesis also draws on the constants of whatever is imported, so a seed's examples would depend on the tests before.
providers._get_local_constants = providers.Constants


def folder_from(variable, default):
    """A folder that tests need: they skip without it, or fail where CI is set."""
    folder = Path(os.environ.get(variable, default)).resolve()
    if not folder.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{folder} is absent; set {variable}")
    return folder


@pytest.fixture(scope="session")
def shared():
    return folder_from("STRUCTVID_TEST_DATA", ROOT.parent / "shared")


@pytest.fixture(scope="session")
def comfy_source():
    return folder_from("STRUCTVID_TEST_COMFYUI", ROOT / ".cache/host/ComfyUI")


@pytest.fixture(scope="session")
def comfy(comfy_source, tmp_path_factory):
    """One real ComfyUI server, with this pack installed, for the whole run."""
    with Comfy(comfy_source, tmp_path_factory.mktemp("comfy")) as server:
        yield server


@pytest.fixture
def host():
    return TorchHost("cpu")


@pytest.fixture(params=["cuda", "mps"])
def gpu_host(request):
    """A host on a second device: a real one where the machine has it, and otherwise a pretend one."""
    if getattr(torch, request.param).is_available():
        yield TorchHost(request.param)
    else:
        with PretendGpu(request.param) as gpu:
            yield TorchHost(gpu.device)


@pytest.fixture(scope="session")
def footballers(shared):
    clip = open_clip(shared / "clips/photos/footballers.jpg")
    return clip, track(clip, TorchHost("cpu"), Tracking(512))


@pytest.fixture(scope="session")
def cutouts(footballers):
    clip, cast = footballers
    return Cutouts(clip.frame(0), cast.unpacked(0))


@pytest.fixture(scope="session")
def models(shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    stock.write_camanimate(shared, folder)
    stock.write_clip(folder / "small-clip", width=32, layers=1)
    return folder


@pytest.fixture(scope="session")
def equipped(comfy, models):
    """The server, with CamAnimate's files in its model folders."""
    shutil.copytree(models, comfy.base / "models", dirs_exist_ok=True)
    return comfy
