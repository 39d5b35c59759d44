"""An adapter is stacked without a second copy of its base."""

from dataclasses import replace

import torch
from support.shots import random_backbone, small_config

from structvid_core.weights.adapter import DOWN, UP, probe, save_adapter, stack_adapter
from structvid_core.weights.checkpoint import grow
from structvid_core.weights.model import Model


def test_only_what_the_adapter_changes_takes_new_memory(tmp_path, monkeypatch):
    base = Model(random_backbone(small_config()).half(), "base")
    config = base.backbone.config
    grown = grow(base.backbone, replace(config, spec=replace(config.spec, slots=2, modalities=("rgb", "depth"))))
    changed = next(key for key in base.backbone.state_dict() if key.endswith("attn1.to_out.weight"))
    width = len(grown.state_dict()[changed])
    learned = grown.identity.state_dict(prefix="identity.")
    learned |= {changed + UP: torch.ones(width, 1), changed + DOWN: torch.ones(1, width)}
    save_adapter(tmp_path / "adapter.safetensors", Model(grown, "more"), learned, base.name, probe(base))

    built_on = []
    register = torch.nn.Module.register_parameter

    def record(module, name, weight):
        if weight is not None and weight.dtype == torch.float32:
            built_on.append(weight.device.type)
        register(module, name, weight)

    monkeypatch.setattr(torch.nn.Module, "register_parameter", record)
    stacked = stack_adapter(base, tmp_path / "adapter.safetensors").backbone.state_dict()
    assert set(built_on) == {"meta"}

    expected = grown.half().state_dict()
    expected[changed] = expected[changed] + 1
    torch.testing.assert_close(stacked, expected)
    before = base.backbone.state_dict()
    copied = [key for key, weight in before.items() if weight.ndim < 4 and weight.data_ptr() != stacked[key].data_ptr()]
    assert copied == [changed]
