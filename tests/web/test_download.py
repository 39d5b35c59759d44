"""A new install: Load Model lists what is missing, and a click fetches it from a mock hub."""

import shutil

import pytest
import requests
import torch
from playwright.sync_api import expect
from support import published, stock
from support.browser import RENDERERS, open_canvas
from support.comfy import Comfy, NodeError
from support.hub import mock_hub
from support.staged_graph import staged_video

from structvid_core.perceive.pose.dwpose import DWPOSE
from structvid_core.pipeline.encoders import CLIP, VAE
from structvid_core.weights import camanimate

STAGE, MODEL = "1", "3"


@pytest.fixture(scope="module")
def hub(shared, tmp_path_factory):
    """Its encoders are only a few bytes."""
    folder = tmp_path_factory.mktemp("hub")
    published.write_files(folder / camanimate.REPO, published.hollow_weights(shared, "camanimate"))
    for source in (VAE, CLIP):
        file = folder / source.repo / source.files[-1]
        file.parent.mkdir(parents=True)
        stock.write_token_file(file)
    with mock_hub(folder) as server:
        yield server


@pytest.fixture(scope="module")
def server(comfy_source, hub, tmp_path_factory):
    environment = {"HF_ENDPOINT": hub.url, "HF_HOME": str(tmp_path_factory.mktemp("cache")), "HF_TOKEN": ""}
    with Comfy(comfy_source, tmp_path_factory.mktemp("new"), environment) as comfy:
        yield comfy


@pytest.fixture
def new(server, hub):
    """The server, with no model file."""
    for kind in ("structvid", "vae", "clip_vision"):
        shutil.rmtree(server.base / "models" / kind, ignore_errors=True)
        (server.base / "models" / kind).mkdir()
    hub.fetched.clear()
    return server


def status(comfy, model="camanimate", **connected):
    return comfy.post("/structvid/model/status", {"model": model, **connected}).json()


def download(comfy, model, **connected):
    comfy.post("/structvid/model/download", {"model": model, **connected})
    comfy.wait(lambda: not status(comfy)["download"]["running"], 120)
    return status(comfy, model, **connected)


def test_a_run_names_files_sizes_and_folders_and_downloads_nothing(new, hub):
    graph, _ = staged_video("camanimate")
    reply = new.post("/prompt", {"prompt": graph})
    assert reply.status_code == 400
    message = reply.json()["node_errors"][MODEL]["errors"][0]["details"]
    models = new.base / "models"
    assert f"denoising_unet (3.4 GB) goes in {models / 'structvid/camanimate'}" in message
    assert f"sd-vae-ft-mse.safetensors (335 MB) goes in {models / 'vae'}" in message
    assert not hub.fetched


def test_encoders_are_needed_unless_connected_and_are_fetched_last(new, hub):
    assert download(new, "camanimate", vae=True, clip_vision=True)["missing"] == []
    assert len(hub.fetched) == 5
    with pytest.raises(NodeError, match=r"sd-image-variations-clip\.pth \(1\.2 GB\)") as raised:
        new.run(staged_video("camanimate")[0])
    assert raised.value.executed == []

    stock.write_token_file(new.base / "models/vae/vae-ft-mse-840000-ema-pruned.safetensors")
    stock.write_token_file(new.base / "models/clip_vision/clip_vision_h.safetensors")
    assert download(new, "camanimate")["missing"] == []
    assert hub.fetched[5:] == [(CLIP.files[-1], 0)]


def test_only_a_model_that_we_name_is_downloaded_and_not_for_a_form(new, hub):
    assert "There is no model file" in download(new, camanimate.REPO)["download"]["problem"]
    form = requests.post(f"{new.url}/structvid/model/download", data='{"model": "camanimate"}', timeout=60)
    assert form.status_code == 415
    assert not hub.fetched


def test_helper_models_are_not_offered_as_models(new):
    folder = new.base / "models/structvid" / DWPOSE.repo.split("/")[1]
    folder.mkdir()
    torch.jit.script(torch.nn.Linear(2, 2)).save(folder / DWPOSE.files[0])
    stock.write_token_file(folder.with_name("model.safetensors"))
    inputs = new.get("/object_info/StructVidLoadModel")["StructVidLoadModel"]["input"]
    assert inputs["required"]["model"][1]["options"][:2] == ["camanimate", "stableanimator"]
    assert all(name.startswith("rehearsal") for name in inputs["required"]["model"][1]["options"][2:])
    assert inputs["optional"]["adapter"][1]["options"] == ["none"]
    assert "cut short" not in new.post("/prompt", {"prompt": staged_video("camanimate")[0]}).text


@pytest.mark.slow
@pytest.mark.parametrize("renderer", RENDERERS)
def test_a_person_clicks_download(new, hub, renderer):
    expect.set_options(timeout=60_000)
    with open_canvas(new, renderer) as canvas:
        canvas.load_prompt(staged_video("camanimate")[0])
        canvas.arrange({MODEL: (200, 200)})
        panel = canvas.page.locator(".structvid-files")
        expect(panel).to_contain_text("denoising_unet (3.4 GB)")
        button = panel.get_by_role("button", name="Download 10.3 GB")
        button.evaluate("button => button.click()")
        canvas.page.evaluate("app.queuePrompt(0, 1)")
        expect(canvas.page.locator(".structvid-problem:visible")).to_contain_text("Press Download")
        assert not hub.fetched

        hub.open.clear()
        button.click()
        panel.get_by_role("button", name="Stop").click()
        new.wait(lambda: status(new)["download"]["stopping"], 60)
        hub.open.set()
        expect(panel).to_contain_text("The download was stopped")
        panel.get_by_role("button", name="Download").click()
        expect(panel).to_be_hidden()
        expect(canvas.page.locator(".structvid-problem:visible")).to_have_count(0)
    assert status(new)["missing"] == []
