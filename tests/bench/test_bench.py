import json

import pytest

from structvid_core.bench.count import count
from structvid_core.bench.jobs import FULL
from structvid_core.cli import main


def test_bench_reports_both_models_beside_diffusers(tmp_path):
    assert main(["bench", "--size", "tiny", "--json", str(tmp_path / "bench.json")]) == 0
    jobs = json.loads((tmp_path / "bench.json").read_text())["jobs"]
    assert list(jobs) == ["camanimate 64x64x2", "stableanimator 64x64x2"]
    for figures in jobs.values():
        assert all(figures[name] > 0 for name in ("eager_cold_s", "eager_warm_s", "stock_step_s", "share_of_floor"))


@pytest.mark.slow
@pytest.mark.parametrize("job", FULL, ids=lambda job: job.name)
def test_the_memory_that_the_host_is_told_covers_what_is_counted(job):
    counted = count(job)
    assert counted["working_gib"] < counted["estimate_gib"] < 2 * counted["working_gib"]
