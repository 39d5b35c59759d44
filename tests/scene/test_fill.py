import torch
from hypothesis import given
from hypothesis import strategies as st

from structvid_core.scene.fill import smooth_fill


@given(st.integers(1, 40), st.integers(1, 40), st.floats(0.01, 0.9), st.integers(0, 99))
def test_known_pixels_stay_and_the_rest_is_mixed_from_them_alone(height, width, share, seed):
    generator = torch.Generator().manual_seed(seed)
    picture = torch.rand(height, width, 3, generator=generator)
    known = torch.rand(height, width, generator=generator) < share
    known[0, 0] = True
    filled = smooth_fill(picture.where(known[..., None], torch.nan), known)
    assert torch.equal(filled[known], picture[known])
    assert (filled >= picture[known].amin(0) - 1e-5).all() and (filled <= picture[known].amax(0) + 1e-5).all()


def test_a_hole_in_a_ramp_is_filled_with_the_ramp():
    ramp = torch.arange(0, 200, 2, dtype=torch.uint8).expand(60, -1)[..., None]
    known = torch.ones(60, 100, dtype=torch.bool)
    known[15:45, 30:70] = False
    filled = smooth_fill(ramp, known)
    assert filled.dtype == torch.uint8 and (filled.int() - ramp).abs().max() <= 6


def test_with_nothing_known_the_result_is_zero():
    assert not smooth_fill(torch.ones(5, 7, 3), torch.zeros(5, 7, dtype=torch.bool)).any()
