import pytest

TINY = """
steps = 4
batch = 2
precision = "no"
log_every = 1
save_every = 1
sample_every = 0

[model]
codec = { cell = 4, channels = 4, width = 8, embedding = 8 }
codec_steps = 1

[model.network]
widths = [16, 16]
heads = [1, 1]
attends = [true, false]
layers = 1
groups = 2
expansion = 1
channels = 4
embedding = 8
pose_widths = [4, 4, 4]
camera_layers = 1
motion = false
identity_channels = 4
spec = { cell = 4, slots = 3, steps = 2, skeleton = "bold", modalities = ["rgb", "depth"] }

[data]
sizes = [[32, 24], [24, 32]]

[loss]
blank = 0.3

[optimizer]
rate = 1e-3
warmup = 1
cooldown = 0.5
"""


@pytest.fixture(scope="session")
def tiny(tmp_path_factory):
    """A recipe for a few steps of a very small model. It lacks only `out`."""
    path = tmp_path_factory.mktemp("recipe") / "tiny.toml"
    path.write_text(TINY)
    return path


@pytest.fixture(scope="session")
def trained(tiny, tmp_path_factory):
    """The model file of an unbroken run of `tiny`."""
    from structvid_core.train.config import read_config
    from structvid_core.train.loop import train

    return train(read_config(tiny, [f"out={tmp_path_factory.mktemp('unbroken')}"]))
