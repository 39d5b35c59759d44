import pytest
from support.cutouts import Cutouts

from structvid_core.host import TorchHost
from structvid_core.media.video import open_clip
from structvid_core.perceive.track import Tracking, track


@pytest.fixture(scope="session")
def footballers(shared):
    clip = open_clip(shared / "clips/photos/footballers.jpg")
    return clip, track(clip, TorchHost("cpu"), Tracking(512))


@pytest.fixture(scope="session")
def cutouts(footballers):
    clip, cast = footballers
    return Cutouts(clip.frame(0), cast.unpacked(0))
