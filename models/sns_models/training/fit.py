"""Set Lightning up, and run a learner to its end."""

import logging
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import lightning
import torch
from lightning.fabric.plugins.environments.lightning import LightningEnvironment
from lightning.pytorch.loggers import CSVLogger, TensorBoardLogger

from sns_fast import ConfigError
from sns_models.config import RunConfig
from sns_models.hardware import choose_precision
from sns_models.networks.base import Network
from sns_models.tasks import Task
from sns_models.training.learner import Learner


def new_network(kind: type[Network], task: Task, config: RunConfig) -> Network:
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(config.seed)
        network = kind(config.network, task.facts)
    network.prepare(task)
    return network


def count_processes(device: torch.device, devices: int | None, config: RunConfig) -> int:
    """By default one for each GPU, as far as they can share a batch evenly."""
    local, size = int(os.environ.get("LOCAL_WORLD_SIZE", 0)), config.training.batch_size
    if int(os.environ.get("SLURM_STEP_NUM_TASKS", 1)) > 1 or local not in (
        0,
        int(os.environ.get("WORLD_SIZE", 0)),
    ):
        raise ConfigError(
            "train on one machine, as one task: it starts a process for each GPU itself"
        )
    # Lightning starts the other processes by running the script again, and a notebook has none.
    interactive = hasattr(sys, "ps1") or bool(sys.flags.interactive)
    gpus = torch.cuda.device_count() if device.type == "cuda" else None
    if (devices := local or devices) is None:
        most = 1 if interactive else gpus or 1
        return max(count for count in range(1, most + 1) if size % count == 0)
    if not 1 <= devices <= (gpus or size) or size % devices:
        raise ConfigError(f"{devices} devices must exist, and divide the batch_size of {size}")
    if interactive and devices > 1:
        raise ConfigError(
            "several devices need a script or the command, not a notebook or a prompt"
        )
    return devices


def fit(learner: Learner, device: torch.device, processes: int, logs: Path | None) -> Any:
    """Train, unless a checkpoint says that it is done. Returns the trainer."""
    settings = learner.config.training
    precision: Any = choose_precision(settings.precision, device)
    loggers: Any = False
    if logs:
        # Each attempt at a run logs into a folder of its own.
        attempt = f"{len(list(logs.glob('[0-9]*')))}"
        loggers = [CSVLogger(logs, "", attempt), TensorBoardLogger(logs, "", attempt)]
    with _quietly(), torch.random.fork_rng(devices=[]):
        trainer = lightning.Trainer(
            accelerator=device.type,
            devices=processes,
            strategy="ddp" if processes > 1 else "auto",
            precision=precision,
            max_epochs=1,
            logger=loggers,
            enable_checkpointing=False,
            enable_progress_bar=False,
            enable_model_summary=False,
            use_distributed_sampler=False,
            # Left to guess, it would take one SLURM task with several GPUs for a single process.
            plugins=[LightningEnvironment()],
        )
        if learner.state.stopped_by is None:
            try:
                trainer.fit(learner)
            except SystemExit:
                # Lightning turns Ctrl-C and SIGTERM into an exit, the latter with status 0.
                raise KeyboardInterrupt from None
            except RuntimeError:
                if trainer.received_sigterm:
                    raise KeyboardInterrupt from None
                raise
    return trainer


@contextmanager
def _quietly() -> Iterator[None]:
    """Lightning's banners and advice are not about anything that our users chose."""
    loggers = [logging.getLogger(f"lightning.{name}") for name in ("pytorch", "fabric")]
    levels = [logger.level for logger in loggers]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="lightning")
        try:
            for logger in loggers:
                logger.setLevel(logging.ERROR)
            yield
        finally:
            for logger, level in zip(loggers, levels, strict=True):
                logger.setLevel(level)
