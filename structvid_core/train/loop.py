"""The training loop, for every backbone, on one process or many."""

import math
import time
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from ..dataset.store import LATENTS
from ..diffusion.interface import Run
from ..diffusion.loss import Batch, Loss
from ..errors import InputError, optional
from ..host import TorchHost
from ..pipeline.encoders import encoders_for
from ..saving import check_output
from ..weights.adapter import save_adapter
from ..weights.checkpoint import save_model
from .config import Config
from .data.batches import Recordings, steps_from
from .data.examples import ExampleMaker
from .data.footage import Footage
from .data.latents import with_cache
from .lora import choose_weights
from .preview import mixed_precision, preview
from .rehearsal.muon import Muon
from .start import starting_point
from .state import Learner, read_state, state_path
from .tensorboard_log import TensorBoardLog

DTYPES = {"no": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}
OPTIMIZERS = {"adamw": torch.optim.AdamW, "muon": Muon}


def train(config: Config, device: torch.device | None = None) -> Path:
    """Run to `config.steps`, from the checkpoint in `config.out` if there is one. Returns the model's file."""
    check_output(config.out, folder=True)
    state = read_state(config)
    trainer = Trainer(config, device)
    trainer.run(trainer.learner.restore(state) if state else 0)
    return trainer.result


def learning_rate(config: Config, step: int) -> float:
    settings = config.optimizer
    rising = (step + 1) / (settings.warmup + 1)
    falling = (config.steps - step) / max(1, settings.cooldown * config.steps)
    return settings.rate * min(1, rising, falling)


def _join_processes(config: Config, chosen: torch.device | None) -> tuple[Any, torch.device]:
    """accelerate's handle on the other processes, if there are any, and this one's device."""
    accelerate = optional("accelerate", feature="Training", install="accelerate tensorboard")
    device = chosen or TorchHost().device
    # A blank step skips the reference UNet, and an adapter leaves most weights frozen.
    unused = accelerate.DistributedDataParallelKwargs(find_unused_parameters=True)
    # Unless it is told that there is no GPU, accelerate lets each CPU process train alone.
    accelerator = accelerate.Accelerator(cpu=device.type == "cpu", device_placement=False, kwargs_handlers=[unused])
    processes = accelerator.num_processes
    if processes == 1:
        return accelerator, device
    if config.batch % processes:
        raise InputError(f"A batch of {config.batch} cannot be shared evenly by {processes} processes.")
    if chosen is not None and chosen.index is not None:
        raise InputError(
            f"{processes} processes cannot all train on {chosen}. Choose GPUs with accelerate's --gpu_ids."
        )
    return accelerator, accelerator.device


class Trainer:
    def __init__(self, config: Config, device: torch.device | None = None) -> None:
        self.config = config
        self.accelerator, device = _join_processes(config, device)
        self.compute = Run(device, DTYPES[config.precision], recompute=config.recompute)
        self.host = TorchHost(device)  # It places the encoders, and never sees the backbone.
        self.log = TensorBoardLog(config.out / "tensorboard")
        self.result = config.out / ("adapter.safetensors" if config.model.lora else "model.safetensors")

        source = Footage.open(config.data.footage) if config.data.footage else config.data.stage
        self.start = starting_point(config, source)
        self.model = self.start.model
        spec = self.model.spec
        share = range(self.accelerator.process_index, config.batch, self.accelerator.num_processes)
        self.recordings = Recordings(config, source.suited_to(spec, self.host.say), spec, share)
        weights = choose_weights(self.model.backbone, config.model.train, config.model.lora)
        self._check_room(weights)
        self.examples = self._example_maker()

        self.model.backbone.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.loss = self.accelerator.prepare(Loss(self.model.backbone))
        settings = config.optimizer
        optimizer = OPTIMIZERS[settings.kind](weights.values(), lr=settings.rate, weight_decay=settings.weight_decay)
        scaler = torch.amp.GradScaler(device.type, enabled=config.precision == "fp16")
        self.learner = Learner(weights, optimizer, scaler)
        self._unlogged: list[Tensor] = []  # the losses since the last line of the log
        self._logged_at = time.monotonic()

    def _check_room(self, weights: dict[str, Tensor]) -> None:
        """The first save comes hours into a run, and each later one writes a file beside the one that it replaces."""
        learning = sum(weight.nbytes for weight in weights.values())
        state = 3 * learning  # with the optimizer's two moments
        result = learning if self.config.model.lora else sum(w.nbytes for w in self.model.backbone.parameters())
        saved = sum(path.stat().st_size for path in (state_path(self.config), self.result) if path.is_file())
        check_output(self.config.out, folder=True, size=state + result + max(state, result) - saved)

    def _example_maker(self) -> ExampleMaker:
        data = self.config.data
        encoders = encoders_for(self.model, self.host, self.config.model.vae, self.config.model.clip)
        if data.footage and data.cache_latents:
            return ExampleMaker(self.model, encoders, with_cache(encoders, data.footage / LATENTS))
        return ExampleMaker(self.model, encoders)

    def run(self, first: int) -> None:
        last = self.config.steps
        reports = self.accelerator.is_main_process
        if reports:
            self.log.start(first)
        for step, batches in steps_from(first, self.recordings, self.examples):
            # Weights are saved only after they have given a finite loss, so the last step is a check alone.
            loss = self.gradients(step, batches)
            if reports and (step > first or step == last):
                self.report(step, loss)
            if step < last:
                self.update(step)
        self.accelerator.wait_for_everyone()

    def gradients(self, step: int, batches: Sequence[Batch]) -> Tensor:
        """Leave the whole batch's gradient on the weights, and return its loss `[M]`."""
        examples = sum(len(batch.shots) for batch in batches)
        parts = []
        self.learner.optimizer.zero_grad()
        for batch in batches:
            with nullcontext() if batch is batches[-1] else self.accelerator.no_sync(self.loss):
                with mixed_precision(self.compute):
                    part = self.loss(batch, self.compute) * (len(batch.shots) / examples)
                if part.requires_grad:  # It does not on a blank step that trains only the reference UNet.
                    self.learner.scaler.scale(part.sum()).backward()
            parts.append(part.detach())
        loss = self.accelerator.reduce(torch.stack(parts).sum(0), "mean").cpu()
        self._check_finite("loss", loss.sum().item(), step)
        return loss

    def update(self, step: int) -> None:
        optimizer = self.learner.optimizer
        scaler = self.learner.scaler
        scaler.unscale_(optimizer)
        norm = torch.nn.utils.clip_grad_norm_(self.learner.weights.values(), self.config.optimizer.clip)
        if not scaler.is_enabled():  # Under fp16 an overflow is routine: the scaler skips that step.
            self._check_finite("gradient", norm.item(), step)
        optimizer.param_groups[0]["lr"] = learning_rate(self.config, step)
        scaler.step(optimizer)
        scaler.update()

    def _check_finite(self, name: str, value: float, step: int) -> None:
        if not math.isfinite(value):
            path = state_path(self.config)
            kept = f"The last good checkpoint is kept in {path.parent}." if path.is_file() else "Nothing was saved yet."
            raise InputError(f"The {name} is {value} at step {step}. {kept} Lower optimizer.rate, or check the data.")

    def report(self, step: int, loss: Tensor) -> None:
        config = self.config

        def due(every: int) -> bool:
            return every > 0 and (step % every == 0 or step == config.steps)

        self._unlogged.append(loss)
        if due(config.log_every):
            self._log_losses(step)
        if due(config.save_every):
            self.save(step)
        if due(config.sample_every):
            request = self.recordings.request(config.data.sizes[0])
            recording = self.recordings.source.draw(np.random.default_rng(0), request)
            self.log.video(step, preview(recording, self.examples, self.compute), recording.cast.fps)

    def _log_losses(self, step: int) -> None:
        means = torch.stack(self._unlogged).mean(0).tolist()
        losses = dict(zip(self.model.spec.modalities, means, strict=True))
        seconds = (time.monotonic() - self._logged_at) / len(self._unlogged)
        curves = {f"loss/{name}": value for name, value in losses.items()}
        self.log.curves(step, curves | {"rate": learning_rate(self.config, step), "seconds_per_step": seconds})
        listed = ", ".join(f"{name} {value:.4f}" for name, value in losses.items())
        self.host.say(f"Step {step} of {self.config.steps}: {listed}; {seconds:.2f} s a step.")
        self._unlogged.clear()
        self._logged_at = time.monotonic()

    def save(self, step: int) -> None:
        self.learner.save(self.config, step)
        if self.config.model.lora:
            assert self.start.base_probe is not None
            save_adapter(self.result, self.model, self.learner.weights, self.start.base_name, self.start.base_probe)
        else:
            save_model(self.result, self.model, torch.float32)
