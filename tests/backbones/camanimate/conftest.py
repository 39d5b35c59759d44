import pytest
import torch
from support import published

from structvid_core.weights import camanimate


@pytest.fixture(scope="session")
def files(shared):
    return published.weights(shared, "camanimate")


@pytest.fixture(scope="session")
def model(files):
    return camanimate.build(files, torch.float32, "the narrow files")


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.no_grad():
        yield
