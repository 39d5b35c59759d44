import json
import subprocess
import sys

import pytest
import torch
from torch.nn import functional

from structvid_core.bench.count import cost_of, count_ours
from structvid_core.bench.jobs import FULL, JOBS
from structvid_core.bench.timing import time_ours
from structvid_core.cli import main

WITHOUT_LIBRARIES = """
import sys
sys.modules.update(diffusers=None, av=None)
from structvid_core.cli import main
sys.exit(main(sys.argv[1:]))
"""


def test_bench_reports_both_models_beside_diffusers(tmp_path):
    assert main(["bench", "--size", "tiny", "--json", str(tmp_path / "bench.json")]) == 0
    report = json.loads((tmp_path / "bench.json").read_text())
    assert list(report["jobs"]) == ["camanimate 64x64x2", "stableanimator 64x64x2"] and not report["left_out"]
    for figures in report["jobs"].values():
        names = ("step_gb", "step_kernels", "eager_cold_s", "eager_warm_s", "stock_step_s", "share_of_floor")
        assert all(figures[name] > 0 for name in names)


def test_without_diffusers_or_av_it_times_our_networks_and_says_what_it_left_out(tmp_path):
    command = ["bench", "--size", "tiny", "--only", "cam", "--json", tmp_path / "bench.json"]
    done = subprocess.run([sys.executable, "-c", WITHOUT_LIBRARIES, *command], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    (figures,) = json.loads((tmp_path / "bench.json").read_text())["jobs"].values()
    assert figures["eager_step_s"] > 0 and figures["speed_over_stock"] is None
    assert "Left out: diffusers' UNets" in done.stdout and "Left out: decoding" in done.stdout


def test_timing_on_a_second_device(gpu_host, monkeypatch):
    job = JOBS["tiny"][gpu_host.device.type == "mps"]
    monkeypatch.setattr("structvid_core.bench.timing.has_compiler", lambda _: False)
    figures = time_ours(job, gpu_host)
    assert figures["eager_step_s"] > 0
    assert (figures["eager_peak_gib"] is None) == (gpu_host.device.type == "mps")


def test_the_count_of_a_few_known_operations():
    x, weight = torch.empty(2, 100, 10, device="meta"), torch.empty(10, 10, device="meta")

    def work():
        total = functional.layer_norm(x, [10]) + weight[0]
        total[0].addmm_(x[1] @ weight, weight)

    cost = cost_of(work)
    assert cost.flops == 2 * (2 * 100 * 10 * 10)
    assert cost.traffic.bytes == {"layer_norm": 2 * 8000, "add": 2 * 8000 + 40}


def test_a_full_size_camanimate_step_stays_within_its_budget():
    counted = count_ours(FULL[0])
    assert counted["step_tflop"] <= 108 and counted["step_gb"] <= 210 and counted["step_kernels"] <= 2000
    assert counted["working_gib"] < counted["estimate_gib"] < 6 - counted["weights_gib"]


def test_a_full_size_stableanimator_step_stays_within_its_budget():
    counted = count_ours(FULL[3])
    assert counted["step_tflop"] <= 39 and counted["step_gb"] <= 95 and counted["step_kernels"] <= 2000
    assert counted["working_gib"] < counted["estimate_gib"]


@pytest.mark.slow
@pytest.mark.parametrize("job", FULL, ids=lambda job: job.name)
def test_the_memory_that_the_host_is_told_covers_what_is_counted(job):
    counted = count_ours(job)
    assert counted["working_gib"] < counted["estimate_gib"] < 2 * counted["working_gib"]
