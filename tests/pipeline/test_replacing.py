from dataclasses import replace

import torch
from support.replacing import Twice, far_from

from structvid_core.diffusion.sample import Sampling
from structvid_core.pipeline.condition import Layout
from structvid_core.pipeline.encoders import encoders_for
from structvid_core.pipeline.replacing import Replacer
from structvid_core.weights.load import load_model


def test_replacing_and_retaking_on_a_second_device(gpu_host):
    twice = Twice.staged(3, replaced=[1], frames=3)
    model = load_model("rehearsal", gpu_host.dtype)
    replacer = Replacer(model, encoders_for(model, gpu_host), Layout(), Sampling(steps=1), gpu_host)
    plan = twice.close_ups(gpu_host)
    first = replacer.replaced(plan)
    before = torch.stack(list(first.frames()))
    replacer = replace(replacer, sampling=Sampling(seed=1, steps=1))
    after = torch.stack(list(replacer.retaken(plan, first, {1}).frames()))

    performer = twice.filmed.clip.cast.unpacked()[:, 0]
    changed = (before != twice.source).any(-1)
    assert changed[performer].float().mean() > 0.9 and not changed[far_from(performer, 70)].any()
    assert (after != before).flatten(1).any(1).tolist() == [False, True, False]
