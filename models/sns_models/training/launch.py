"""Start the processes that train, through Lightning Fabric, and stop them on a signal."""

import logging
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from lightning.fabric import Fabric
from lightning.fabric.plugins.environments.lightning import LightningEnvironment
from lightning.fabric.strategies.ddp import DDPStrategy

from sns_fast import ConfigError
from sns_models.settings import RunConfig

_TORCHS_ADVICE = (".*constructed with capturable=True", "Synchronization debug mode is a prototype")


def is_first_process() -> bool:
    """Whether this is the process that writes. It is known before the others are launched."""
    return os.environ.get("LOCAL_RANK", "0") == "0"


def count_processes(device: torch.device, devices: int | None, config: RunConfig) -> int:
    """How many processes train. By default it is the most GPUs that can share a batch evenly."""
    _require_one_machine()
    batch_size = config.training.batch_size
    # Lightning starts the other processes by running the script again, and a notebook has none.
    interactive = hasattr(sys, "ps1") or bool(sys.flags.interactive)
    gpus = torch.cuda.device_count() if device.type == "cuda" else 0
    # A launcher such as torchrun may have started the processes already.
    devices = int(os.environ.get("LOCAL_WORLD_SIZE", 0)) or devices
    if devices is None:
        if interactive or not gpus:
            return 1
        return max(count for count in range(1, gpus + 1) if batch_size % count == 0)
    most = gpus or batch_size
    if devices < 1 or devices > most or batch_size % devices != 0:
        raise ConfigError(
            f"{devices} devices must exist, and divide the batch_size of {batch_size}"
        )
    if interactive and devices > 1:
        raise ConfigError(
            "several devices need a script or the command, not a notebook or a prompt"
        )
    return devices


def _require_one_machine() -> None:
    slurm_tasks = int(os.environ.get("SLURM_STEP_NUM_TASKS", 1))
    processes_here = int(os.environ.get("LOCAL_WORLD_SIZE", 0))
    all_processes = int(os.environ.get("WORLD_SIZE", 0))
    spans_machines = processes_here != 0 and processes_here != all_processes
    if slurm_tasks > 1 or spans_machines:
        raise ConfigError(
            "train on one machine, as one task: it starts a process for each GPU itself"
        )


@contextmanager
def launched(
    device: torch.device, processes: int, *, idle_parameters: bool = False
) -> Iterator[Fabric]:
    """Launch the processes and give their Fabric. If the block fails, the others are ended."""
    ddp = DDPStrategy(find_unused_parameters=True) if idle_parameters else "ddp"
    with _quietly():
        fabric = Fabric(
            accelerator=device.type,
            devices=processes,
            strategy=ddp if processes > 1 else "auto",
            # Without this, Fabric would start only one process in a Slurm task with several GPUs.
            plugins=[LightningEnvironment()],
        )
        fabric.launch()
        fabric.barrier()
        try:
            yield fabric
        except BaseException:
            # Fabric kills this process if one on its list fails, so each leaves the list first.
            others = getattr(fabric.strategy.launcher, "procs", [])
            while others:
                others.pop().kill()
            raise
        fabric.barrier()


@dataclass
class Interruption:
    """Whether Ctrl-C or SIGTERM has asked to stop."""

    requested: bool = False


@contextmanager
def interruptions_deferred() -> Iterator[Interruption]:
    """Remember the first Ctrl-C or SIGTERM, so that the block can save its work and then stop.

    A second signal raises at once. A signal that the calling program handles or ignores is left
    to that program.
    """
    interruption = Interruption()

    def note(*_: Any) -> None:
        if interruption.requested:
            raise KeyboardInterrupt
        interruption.requested = True

    usual: dict[int, Any] = {
        signal.SIGINT: signal.default_int_handler,
        signal.SIGTERM: signal.SIG_DFL,
    }
    taken = []
    # Python lets only the main thread set a handler.
    if threading.current_thread() is threading.main_thread():
        taken = [number for number in usual if signal.getsignal(number) == usual[number]]
    for number in taken:
        signal.signal(number, note)
    try:
        yield interruption
    finally:
        for number in taken:
            signal.signal(number, usual[number])
    if interruption.requested:
        raise KeyboardInterrupt


@contextmanager
def _quietly() -> Iterator[None]:
    """Hide the banners and advice of Lightning and torch, on which our users cannot act."""
    loggers = [logging.getLogger(f"lightning.{name}") for name in ("pytorch", "fabric")]
    levels = [logger.level for logger in loggers]
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="lightning")
        for advice in _TORCHS_ADVICE:
            warnings.filterwarnings("ignore", message=advice)
        try:
            for logger in loggers:
                logger.setLevel(logging.ERROR)
            yield
        finally:
            for logger, level in zip(loggers, levels, strict=True):
                logger.setLevel(level)
