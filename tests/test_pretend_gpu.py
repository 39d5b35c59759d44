"""The pretend device refuses what a real one refuses, and lets the libraries that we use run."""

import copy

import pytest
import torch
from support.pretend_gpu import PretendGpu
from torch import nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint


@pytest.fixture(params=["cuda", "mps"])
def device(request):
    with PretendGpu(request.param) as gpu:
        yield gpu.device


def network():
    return nn.Sequential(nn.Linear(4, 8), nn.LayerNorm(8), nn.Linear(8, 1))


def test_a_move_is_a_copy_and_results_stay_on_the_device(device):
    here = torch.ones(3)
    there = here.to(device)
    there += 1
    assert (here.device.type, here.sum()) == ("cpu", 3)
    assert {(there * 2)[1:].device, there.new_zeros(2).device, here.to(there).device} == {device}
    assert there.cpu().numpy().sum() == 6
    assert torch.tensor([there[0], there[1]]).is_cpu
    assert copy.deepcopy(network().to(device))[0].weight.device == device


@pytest.mark.parametrize(
    "mistake",
    [
        lambda there: there + torch.ones(4),
        lambda there: there.numpy(),
        lambda there: torch.ones(4)[there > 0],
        lambda there: network()(there),
        lambda there: torch.randn(4, device=there.device, generator=torch.Generator()),
        lambda there: nn.LayerNorm(4).to(there.device)(there.half()),
        lambda there: nn.Linear(4, 4).to(there.device)(there.half()),
    ],
)
def test_mistakes_raise(device, mistake):
    with pytest.raises(RuntimeError):
        mistake(torch.ones(4, device=device))


def test_mps_has_no_doubles_and_no_uneven_pooling():
    with PretendGpu("mps", strict=False) as gpu:
        planes = torch.ones(1, 1, 5, 4, device=gpu.device)
        planes.double()
        functional.adaptive_avg_pool2d(planes, 2)
        functional.interpolate(planes, (2, 2), mode="area")
    assert gpu.faults.total() == 3


@pytest.mark.parametrize("options", [{}, {"foreach": False}, {"fused": True}])
def test_optimisers_learn_through_checkpoints_and_autocast(device, options):
    torch.manual_seed(0)
    model = network().to(device)
    optimiser = torch.optim.AdamW(model.parameters(), 0.02, **options)
    x = torch.randn(16, 4).to(device)
    losses = []
    for _ in range(20):
        with torch.autocast(device.type):
            out = checkpoint(model, x, use_reentrant=False)
        losses.append((out.float() - 1).square().mean())
        optimiser.zero_grad()
        losses[-1].backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()
    assert (out.dtype, model[0].weight.grad.device) == (torch.float16, device)
    assert losses[-1] < losses[0] / 4


@pytest.mark.filterwarnings("ignore:.*GradScaler")
@pytest.mark.parametrize("precision", ["no", "fp16", "bf16"])
def test_accelerate_chooses_the_device(precision):
    from accelerate import Accelerator

    with PretendGpu("cuda") as gpu:
        accelerator = Accelerator(mixed_precision=precision)
        model = network()
        model, optimiser = accelerator.prepare(model, torch.optim.AdamW(model.parameters()))
        before = model[0].weight.clone()
        accelerator.backward(model(torch.ones(2, 4, device=accelerator.device)).mean() / 100)
        accelerator.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()
        assert before.device == accelerator.device == gpu.device
        assert not before.equal(model[0].weight)
    assert Accelerator(cpu=True).device.type == "cpu"


def test_a_transformers_model_runs_in_half_precision(device):
    from transformers import CLIPVisionConfig, CLIPVisionModel

    config = CLIPVisionConfig(hidden_size=16, intermediate_size=16, num_hidden_layers=1, num_attention_heads=2)
    model = CLIPVisionModel(config).to(device, torch.float16)
    out = model(torch.ones(1, 3, 224, 224, device=device, dtype=torch.float16)).pooler_output
    assert (model.device, out.device, out.dtype) == (device, device, torch.float16)
