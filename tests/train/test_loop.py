import io
import socket
import subprocess
import sys

import pytest
import torch
from PIL import Image
from safetensors.torch import load_file

from structvid_core.cli import main
from structvid_core.train.loop import Trainer
from structvid_core.weights.load import load_model


def run(tiny, out, *changes):
    return main(["train", str(tiny), f"out={out}", *changes])


def weights(out):
    return load_file(out / "model.safetensors")


def saved_step(out):
    return torch.load(out / "state.pt")["step"]


def assert_agree(ours, theirs):
    """AdamW turns the rounding noise of a gradient that should be zero into whole steps, so a few may differ."""
    gaps = torch.cat([(ours[key] - theirs[key]).abs().flatten() for key in theirs])
    assert (gaps < 1e-5).float().mean() > 0.995


def test_a_killed_run_resumes_to_the_same_weights(tiny, trained, tmp_path):
    command = [sys.executable, "-m", "structvid_core", "train", str(tiny), f"out={tmp_path}"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if line.startswith("Step 2"))
        process.kill()
    assert saved_step(tmp_path) < 4
    assert run(tiny, tmp_path) == 0
    torch.testing.assert_close(weights(tmp_path), load_file(trained), atol=0, rtol=0)


@pytest.mark.parametrize("changes", [["optimizer.kind=muon", "precision=bf16"], ["precision=fp16"]])
def test_resuming_is_exact_in_mixed_precision(tiny, tmp_path, monkeypatch, changes):
    assert run(tiny, tmp_path / "whole", *changes) == 0
    update = Trainer.update

    def interrupted(self, step):
        if step == 2:
            raise KeyboardInterrupt
        update(self, step)

    with monkeypatch.context() as patch:
        patch.setattr(Trainer, "update", interrupted)
        assert run(tiny, tmp_path / "broken", *changes) == 130
    assert run(tiny, tmp_path / "broken", *changes) == 0
    torch.testing.assert_close(weights(tmp_path / "broken"), weights(tmp_path / "whole"), atol=0, rtol=0)


def test_two_processes_agree_with_one(tiny, trained, tmp_path, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    # `--multi_gpu` picks the launcher that starts several processes; with no GPU they meet over gloo.
    launch = f"-m accelerate.commands.launch --multi_gpu --num_processes 2 --main_process_port {port} -m structvid_core"
    done = subprocess.run(
        [sys.executable, *launch.split(), "train", str(tiny), f"out={tmp_path}"], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert (done.stdout.count("model.safetensors"), done.stderr.count("Step 4")) == (2, 1)
    assert_agree(weights(tmp_path), load_file(trained))


def test_micro_batches_workers_and_recomputing_change_nothing(tiny, trained, tmp_path):
    assert run(tiny, tmp_path, "micro_batch=1", "recompute=true", "data.workers=1") == 0
    assert_agree(weights(tmp_path), load_file(trained))


def test_another_seed_does_not_agree(tiny, trained, tmp_path):
    assert run(tiny, tmp_path, "seed=1") == 0
    with pytest.raises(AssertionError):
        assert_agree(weights(tmp_path), load_file(trained))


def test_a_run_that_blows_up_stops_and_keeps_the_last_good_checkpoint(tiny, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("structvid_core.train.loop.learning_rate", lambda _, step: 1e-3 if step < 2 else 1e30)
    assert run(tiny, tmp_path) == 2
    assert "at step 3. The last good checkpoint is kept" in capsys.readouterr().err
    assert saved_step(tmp_path) == 2
    assert max(tensor.abs().max() for tensor in weights(tmp_path).values()) < 1e3


def test_earlier_work_is_never_overwritten(tiny, trained, tmp_path, capsys):
    before = trained.read_bytes()
    assert run(tiny, trained.parent, "optimizer.rate=0.5") == 2
    assert "holds a run with optimizer.rate=0.001" in capsys.readouterr().err
    (tmp_path / "model.safetensors").write_bytes(before)
    assert run(tiny, tmp_path) == 2
    assert trained.read_bytes() == (tmp_path / "model.safetensors").read_bytes() == before


def test_the_second_phase_adds_motion_and_leaves_the_rest_alone(tiny, trained, tmp_path):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    phase = ["model.network.motion=true", "model.train=['*.motion_modules.*', 'camera.*']", "steps=2"]
    assert (
        run(tiny, tmp_path, f"model.start={trained}", "data.frames=3", "data.stride=2", "sample_every=2", *phase) == 0
    )
    before, after = load_file(trained), weights(tmp_path)
    assert {key.split(".")[0] for key in before if not before[key].equal(after[key])} == {"camera"}
    assert after["denoiser.pathways.rgb.up.motion_modules.0.proj_out.weight"].any()
    assert load_model(tmp_path / "model.safetensors").backbone.config.motion

    board = EventAccumulator(str(tmp_path / "tensorboard")).Reload()
    assert [event.step for event in board.Scalars("loss/depth")] == [1, 2]
    video = Image.open(io.BytesIO(board.Images("sample")[0].encoded_image_string))
    assert (video.n_frames, video.size) == (3, (3 * 32, 2 * 24))
