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
from ..weights.adapter import save_adapter
from ..weights.checkpoint import save_model
from .config import Config
from .data.batches import Recordings, steps_from
from .data.footage import Footage
from .data.latents import with_cache
from .data.source import Source
from .lora import choose_weights
from .rehearsal.muon import Muon
from .start import starting_point
from .state import Learner, read_state, state_path
from .tensorboard_log import Board, sample_video

DTYPES = {"no": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


def train(config: Config) -> Path:
    """Run to `config.steps`, from the checkpoint in `config.out` if there is one. Returns the model's file."""
    accelerate = optional("accelerate", feature="Training", install="accelerate tensorboard")
    # A blank step skips the reference UNet, and an adapter leaves most weights frozen.
    unused = accelerate.DistributedDataParallelKwargs(find_unused_parameters=True)
    # Unless it is told that there is no GPU, accelerate lets each CPU process train alone.
    accelerator = accelerate.Accelerator(cpu=TorchHost().device.type == "cpu", kwargs_handlers=[unused])
    if config.batch % accelerator.num_processes:
        raise InputError(f"A batch of {config.batch} cannot be shared evenly by {accelerator.num_processes} processes.")
    state = read_state(config)
    trainer = Trainer(config, accelerator)
    trainer.run(trainer.learner.restore(state) if state else 0)
    return trainer.result


def source_for(config: Config) -> Source:
    return Footage(config.data.footage) if config.data.footage else config.data.stage


def learning_rate(config: Config, step: int) -> float:
    settings = config.optimizer
    left = (config.steps - step) / max(1, settings.cooldown * config.steps)
    return settings.rate * min(1, (step + 1) / (settings.warmup + 1), left)


class Trainer:
    def __init__(self, config: Config, accelerator: Any) -> None:
        self.config, self.accelerator = config, accelerator
        self.host = TorchHost(accelerator.device)
        source = source_for(config)
        self.start = starting_point(config, source)
        self.model = self.start.model
        share = range(accelerator.process_index, config.batch, accelerator.num_processes)
        self.recordings = Recordings(config, source, self.model.spec, share)
        self.encoders = encoders_for(self.model, self.host, config.model.vae, config.model.clip)
        if config.data.footage and config.data.cache_latents:
            self.encoders = with_cache(self.encoders, config.data.footage / LATENTS)
        self.result = config.out / ("adapter.safetensors" if config.model.lora else "model.safetensors")
        self.compute = Run(accelerator.device, DTYPES[config.precision], recompute=config.recompute)

        weights = choose_weights(self.model.backbone, config.model.train, config.model.lora)
        self.model.backbone.to(accelerator.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self.loss = accelerator.prepare(Loss(self.model.backbone))
        kind = {"adamw": torch.optim.AdamW, "muon": Muon}[config.optimizer.kind]
        optimizer = kind(weights.values(), lr=config.optimizer.rate, weight_decay=config.optimizer.weight_decay)
        scaler = torch.amp.GradScaler(accelerator.device.type, enabled=config.precision == "fp16")
        self.learner = Learner(weights, optimizer, scaler)

    def run(self, first: int) -> None:
        config, accelerator = self.config, self.accelerator
        board = Board(config.out / "tensorboard", first) if accelerator.is_main_process else None
        recent: list[Tensor] = []
        self.began = time.monotonic()
        try:
            for step, batches in steps_from(first, self.recordings, self.encoders):
                # Weights are saved only after they have given a finite loss, so the last step is a check alone.
                recent.append(self.gradients(step, batches))
                if board and (step == config.steps or step > first):
                    self.report(board, step, recent)
                if step < config.steps:
                    self.update(step)
        finally:
            if board:
                board.close()
        accelerator.wait_for_everyone()

    def autocast(self) -> torch.autocast:
        """Set here, not on the accelerator, so that a launcher's own setting cannot overrule the config's."""
        return torch.autocast(self.compute.device.type, self.compute.dtype, enabled=self.config.precision != "no")

    def gradients(self, step: int, batches: Sequence[Batch]) -> Tensor:
        """Leave the whole batch's gradient on the weights, and return its loss `[M]`."""
        examples, parts = sum(len(batch.shots) for batch in batches), []
        self.learner.optimizer.zero_grad()
        for batch in batches:
            with nullcontext() if batch is batches[-1] else self.accelerator.no_sync(self.loss):
                with self.autocast():
                    part = self.loss(batch, self.compute) * (len(batch.shots) / examples)
                if part.requires_grad:  # It does not on a blank step that trains only the reference UNet.
                    self.learner.scaler.scale(part.sum()).backward()
            parts.append(part.detach())
        loss = self.accelerator.reduce(torch.stack(parts).sum(0), "mean").cpu()
        self.check("loss", loss.sum().item(), step)
        return loss

    def update(self, step: int) -> None:
        optimizer, scaler = self.learner.optimizer, self.learner.scaler
        scaler.unscale_(optimizer)
        norm = torch.nn.utils.clip_grad_norm_(self.learner.weights.values(), self.config.optimizer.clip, foreach=True)
        if not scaler.is_enabled():  # Under fp16 an overflow is routine: the scaler skips that step.
            self.check("gradient", norm.item(), step)
        optimizer.param_groups[0]["lr"] = learning_rate(self.config, step)
        scaler.step(optimizer)
        scaler.update()

    def check(self, name: str, value: float, step: int) -> None:
        if not math.isfinite(value):
            path = state_path(self.config)
            kept = f"The last good checkpoint is kept in {path.parent}." if path.is_file() else "Nothing was saved yet."
            raise InputError(f"The {name} is {value} at step {step}. {kept} Lower optimizer.rate, or check the data.")

    def report(self, board: Board, step: int, recent: list[Tensor]) -> None:
        config = self.config

        def due(every: int) -> bool:
            return every > 0 and (step % every == 0 or step == config.steps)

        if due(config.log_every):
            losses = dict(zip(self.model.spec.modalities, torch.stack(recent).mean(0).tolist(), strict=True))
            seconds = (time.monotonic() - self.began) / len(recent)
            curves = {f"loss/{name}": value for name, value in losses.items()}
            board.curves(step, curves | {"rate": learning_rate(config, step), "seconds_per_step": seconds})
            listed = ", ".join(f"{name} {value:.4f}" for name, value in losses.items())
            self.host.say(f"Step {step} of {config.steps}: {listed}; {seconds:.2f} s a step.")
            recent.clear()
            self.began = time.monotonic()
        if due(config.save_every):
            self.save(step)
        if due(config.sample_every):
            recording = self.recordings.source.draw(np.random.default_rng(0), self.recordings.order(0))
            with self.autocast():
                frames = sample_video(self.model.backbone, recording, self.encoders, self.host)
            board.video(step, frames, recording.cast.fps)

    def save(self, step: int) -> None:
        self.learner.save(self.config, step)
        if self.config.model.lora:
            assert self.start.base_probe is not None
            save_adapter(self.result, self.model, self.learner.weights, self.start.base_name, self.start.base_probe)
        else:
            save_model(self.result, self.model, torch.float32)
