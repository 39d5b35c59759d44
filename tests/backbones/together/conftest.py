import pytest
import torch
from support import published

from structvid_core.weights import stableanimator


@pytest.fixture(scope="session")
def files(shared):
    return published.weights(shared, "stableanimator")


@pytest.fixture(scope="session")
def model(files):
    return stableanimator.build(files, torch.float32, "the narrow files")
