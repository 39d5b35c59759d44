"""The shipped DanceTogether model, on scenes that training never draws."""

import pytest
import torch
from benchmarks import trial
from support.comfy import Graph

from structvid_core.diffusion.interface import UNBOUND, Binding
from structvid_core.diffusion.sample import Sampling
from structvid_core.media.image import read_image
from structvid_core.size import Size
from structvid_core.stage.scene import make_scene
from structvid_core.stage.score import identity_score
from structvid_core.weights.load import SHIPPED, load_model

NAME = "rehearsal-together"


@pytest.fixture(scope="module")
def played():
    return trial.scenes(20, [2], camera="static")


def looks(played, binding, **options):
    made = trial.Trial(Sampling(binding=binding), **options).run(load_model(NAME), played)
    return trial.scores(made, played)["looks"]


def test_it_is_small():
    assert SHIPPED[NAME].stat().st_size <= 12_000_000


@pytest.mark.parametrize("binding", [Binding(), UNBOUND], ids=["bound", "unbound"])
def test_people_who_change_places_keep_their_looks(played, binding):
    assert looks(played, binding) >= 95


def test_exchanging_the_roles_exchanges_the_looks(played):
    assert looks(trial.scenes(10, [2], camera="static", looks=(2, 1)), UNBOUND, exchanged=True) >= 95
    assert looks(played[:10], UNBOUND, exchanged=True) <= 5


@pytest.mark.parametrize(("model", "follows"), [("rehearsal", True), (NAME, False)])
def test_one_workflow_runs_on_both_backbones(comfy, model, follows):
    graph = Graph()
    stage = graph.add("StructVidStage", seed=1, people=2, scene="cross", frames=10, width=192, height=128, crossings=1)
    loaded = graph.add("StructVidLoadModel", model=model)[0]
    shot = graph.add(
        "StructVidMaskPoseConditioner", model=loaded, image=stage[0], reference=stage[2], driving=stage[3],
        camera=stage[4], width=192, height=128, every=0, framing="crop or pad",
    )  # fmt: skip
    frames = graph.add("StructVidDepthNormalDecoder", take=graph.sampler(loaded, shot[0], steps=0)[0])
    saved = graph.add("SaveImage", images=frames[0], filename_prefix="both")
    shown = comfy.run(graph)
    made = torch.stack([read_image(comfy.path(one)) for one in shown[saved.id]["images"]])
    assert identity_score(made, make_scene(1, frames=10, size=Size(192, 128), camera="random").clip) == 1
    assert ("cannot follow a camera path" in shown[shot.id]["text"][0]) != follows
