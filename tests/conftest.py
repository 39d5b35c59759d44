import os
from pathlib import Path

import pytest
from hypothesis import settings
from support.comfy import ROOT, Comfy

from structvid_core.host import TorchHost

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")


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
