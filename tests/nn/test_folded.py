"""Each folded form gives its plain form's values and gradients."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support.pretend_gpu import PretendGpu
from torch import nn
from torch.nn import functional
from torch.testing import assert_close

from structvid_core.nn import folded
from structvid_core.nn.layers import planar

SIDES = st.integers(1, 5)


def assert_same_with_gradients(ours, plain, leaves):
    assert_close(ours, plain)
    weights = torch.randn_like(plain)
    assert_close(*(torch.autograd.grad((out * weights).sum(), leaves) for out in (ours, plain)), atol=1e-4, rtol=1e-4)


@given(SIDES, SIDES, st.booleans(), st.booleans())
def test_enlarging_then_convolving(height, width, odd_height, odd_width):
    torch.manual_seed(0)
    size = (2 * height - odd_height, 2 * width - odd_width)
    with PretendGpu("cuda") as gpu:
        conv = nn.Conv2d(3, 4, 3, padding=1).to(gpu.device)
        x = torch.randn(2, 2, height, width, 3, device=gpu.device, requires_grad=True)
        plain = planar(lambda planes: conv(functional.interpolate(planes, size)), x)
        assert_same_with_gradients(folded.enlarged_conv(conv, x, *size), plain, [x, *conv.parameters()])


@given(st.integers(1, 2), SIDES, SIDES, st.booleans())
def test_a_product_adds_its_residual_wherever_its_tokens_lie(batch, frames, length, transposed):
    torch.manual_seed(0)
    layer, residual, shift = nn.Linear(3, 4), torch.randn(batch, frames, length, 4), torch.randn(batch, 1, 1, 4)
    x = torch.randn(batch, length, frames, 3).transpose(1, 2)
    x = (x if transposed else x.contiguous()).requires_grad_()
    ours = folded.add_linear(residual, layer, x, folded.bias_of(layer, x, shift))
    assert_same_with_gradients(ours, residual + layer(x) + shift, [x, *layer.parameters()])


def test_two_products_in_a_row():
    first, second = nn.Linear(6, 4), nn.Linear(4, 4)
    x, (residual, inner) = torch.randn(2, 3, 5, 6), torch.randn(2, 2, 3, 5, 4)
    ours = folded.add_two_linears(residual, second, inner.requires_grad_(), first, x)
    plain = residual + second(inner + first(x))
    assert_same_with_gradients(ours, plain, [inner, *first.parameters(), *second.parameters()])


@torch.no_grad()
@pytest.mark.parametrize(("spread", "mean"), [(1, 0), (1, 4), (1e-3, 0), (2000, 1000)])
def test_group_norm_in_half_precision_is_near_the_exact_one(gpu_host, spread, mean):
    """At a spread of 2000 the variance is past half precision, and at 0.001 it is below the norm's epsilon."""
    torch.manual_seed(0)
    norm = nn.GroupNorm(4, 40).half()
    norm.weight.normal_(1, 0.2), norm.bias.normal_()
    x = (torch.randn(1, 3, 6, 7, 40) * spread + mean).half()
    exact = planar(norm.float(), x.float())
    ours = folded.group_norm(norm.to(gpu_host.device, torch.float16), x.to(gpu_host.device))
    assert_close(ours.float().cpu(), exact, atol=1e-2, rtol=0)


@torch.no_grad()
@pytest.mark.parametrize("spread", [0.3, 1, 3, 30])
def test_geglu_in_half_precision_errs_no_more_than_its_plain_form(gpu_host, spread):
    torch.manual_seed(0)
    layer = nn.Linear(64, 256).half()
    x = (torch.randn(2, 3, 50, 64) * spread).half()

    def plain(x):
        value, gate = layer(x).chunk(2, -1)
        return value * functional.gelu(gate)

    layer.float()
    exact = plain(x.float())
    layer.to(gpu_host.device, torch.float16)
    x = x.to(gpu_host.device)
    ours, rounded = ((out.float().cpu() - exact).std() for out in (folded.geglu(layer, x), plain(x)))
    assert ours < 1.2 * rounded
