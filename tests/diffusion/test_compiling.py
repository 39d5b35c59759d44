import pytest
import torch
from support import shots, together

from structvid_core import compiling
from structvid_core.diffusion.sample import Sampling, sample


@pytest.fixture
def compile_to(monkeypatch):
    """Makes `torch.compile` give this function, in a process that has not compiled yet."""
    monkeypatch.setattr(compiling, "_process", compiling._Process())
    return lambda function: monkeypatch.setattr(torch, "compile", lambda *_, **__: function)


@pytest.mark.parametrize("error", [torch._dynamo.exc.BackendCompilerFailed, RuntimeError, OSError])
def test_after_a_compiled_kernel_fails_every_job_runs_eagerly(host, compile_to, error):
    calls = []

    def broken(x):
        calls.append(x)
        raise error.__new__(error)

    compile_to(broken)
    double = compiling.fusable(lambda x: 2 * x)
    for _ in range(2):
        with compiling.compiled_layers(True, host.say):
            assert [double(1), double(2)] == [2, 4]
    assert calls == [1]
    assert len(host.said) == 1 and "uncompiled" in host.said[0]


def test_a_fault_that_eager_code_shares_is_raised_and_not_blamed_on_compiling(host, compile_to):
    compile_to(lambda x: 10 / x)
    inverse = compiling.fusable(lambda x: 1 / x)
    with pytest.raises(ZeroDivisionError), compiling.compiled_layers(True, host.say):
        inverse(0)
    with compiling.compiled_layers(True, host.say):
        assert inverse(1) == 10


def test_work_counts_across_restarts_for_as_long_as_torch_keeps_its_kernels(tmp_path, monkeypatch):
    monkeypatch.setenv("TORCHINDUCTOR_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(compiling, "has_compiler", lambda _: True)

    def job_in_a_new_process():
        monkeypatch.setattr(compiling, "_process", compiling._Process())
        return compiling.worth_compiling(torch.device("cuda"), compiling.BREAK_EVEN // 2)

    assert [job_in_a_new_process() for _ in range(3)] == [False, True, True]
    (tally,) = tmp_path.iterdir()
    tally.write_text("")  # as a crash may leave it
    assert not job_in_a_new_process()


@pytest.mark.slow
@pytest.mark.parametrize("kind", [shots, together], ids=["structural", "together"])
def test_compiled_layers_agree_with_eager_ones_and_serve_other_lengths(host, kind):
    config = kind.small_config()
    backbone = kind.random_backbone(config)
    graphs = [torch._dynamo.utils.counters["stats"]["unique_graphs"]]
    for frames in (3, 4):
        shot = kind.random_shot(config, frames, 2)
        eager, compiled = (sample(backbone, [shot], host, Sampling(compiled=on)) for on in (False, True))
        torch.testing.assert_close(compiled, eager, atol=1e-4, rtol=0)
        graphs.append(torch._dynamo.utils.counters["stats"]["unique_graphs"])
    assert not host.said and graphs[1] > graphs[0]
    assert graphs[2] == graphs[1], "another frame count compiles nothing"
