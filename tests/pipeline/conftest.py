import shutil

import pytest
from support import stock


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
