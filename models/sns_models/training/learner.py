"""The loop that trains any network on any task."""

import itertools
import math
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import fmean

import numpy as np
import torch
from lightning.fabric import Fabric

from sns_fast import ConfigError
from sns_fast.toolkit import Progress, silent
from sns_models import runs
from sns_models.hardware import autocast
from sns_models.networks.base import Network
from sns_models.runs import Point, RunError, Tensors
from sns_models.sampling import EpochSampler
from sns_models.settings import RunConfig
from sns_models.tasks import Batch, Task
from sns_models.training.checkpoint import Checkpoint
from sns_models.training.feed import batches, steps_to_an_epoch
from sns_models.training.launch import Interruption, interruptions_deferred
from sns_models.training.logs import Logs, LossQueue
from sns_models.training.schedule import Schedule, State
from sns_models.training.step import Step

CHECKPOINT_SECONDS = 30.0
_STEPS_BETWEEN_LOGS = 50
_STEPS_BETWEEN_SYNCHRONIZING = 10


class Diverged(ConfigError):
    """The loss is no longer finite."""


def new_network(kind: type[Network], task: Task, config: RunConfig) -> Network:
    """A network whose first weights follow from the config's seed."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(config.seed)
        network = kind(config.network, task.facts)
        network.prepare(task)
    return network


class Learner:
    """Trains a network step by step, and validates it whenever the schedule says so.

    Args:
        network: The network, which is trained in place.
        task: Gives the batches, the loss and the validation.
        config: The run's settings.
        fabric: A Fabric that has been launched.
        began: When the work began, by `time.perf_counter`.
        folder: Where the logs and the checkpoint go. A checkpoint that is there is resumed.
        progress: Called whenever another hundredth of the budget is spent.
        should_prune: Asked after each validation whether to give up.
    """

    def __init__(
        self,
        network: Network,
        task: Task,
        config: RunConfig,
        fabric: Fabric,
        began: float,
        *,
        folder: Path | None = None,
        progress: Progress = silent,
        should_prune: Callable[[State], bool] | None = None,
    ) -> None:
        self.network, self.task, self.config, self._fabric = network, task, config, fabric
        settings = config.training
        self.schedule = Schedule(settings, steps_to_an_epoch(task.examples, settings.batch_size))
        self.state = State()
        self.best: Tensors = {}
        """The weights that the run would keep if it ended now."""
        self._resumed: Checkpoint | None = None
        if folder and (folder / runs.CHECKPOINT).exists():
            self._resume(folder / runs.CHECKPOINT)
        self._folder = folder if fabric.is_global_zero else None
        self._progress = progress if fabric.is_global_zero else silent
        self._should_prune = should_prune
        self._began = began - self.state.seconds
        self._last_saved = began
        self._logs: Logs | None = None
        self._queue = LossQueue()
        self._unlogged: list[float] = []
        self._writer = ThreadPoolExecutor(1)
        self._writing: Future[None] | None = None

    @property
    def seconds(self) -> float:
        """The time spent on the run so far, in all attempts."""
        return time.perf_counter() - self._began

    def fit(self) -> None:
        """Train until the schedule stops. Ctrl-C and SIGTERM save a checkpoint, and then raise."""
        if self.state.stopped_by is not None:
            return
        fabric, device = self._fabric, self._fabric.device
        sampler = EpochSampler(
            self.task.examples,
            seed=self.config.seed,
            rank=fabric.global_rank,
            ranks=fabric.world_size,
        )
        own_batch_size = self.config.training.batch_size // fabric.world_size
        gpus = [device] if device.type == "cuda" else []
        with ExitStack() as stack:
            stack.enter_context(torch.random.fork_rng(gpus))
            stack.enter_context(self._writer)
            if self._folder:
                self._logs = stack.enter_context(closing(Logs(self._folder / runs.LOGS)))
            stream = batches(self.task, sampler, own_batch_size, self.state.step, device)
            stack.callback(stream.close)
            first = next(stream)
            self._step = self._prepare_step(first)
            with interruptions_deferred() as interruption:
                self._loop(itertools.chain([first], stream), interruption)
            self._finish_writing()

    def _resume(self, path: Path) -> None:
        self._resumed = saved = Checkpoint.read(path)
        self.state, self.best = saved.state, saved.best
        if mismatch := runs.load_weights(self.network, saved.network):
            raise RunError(
                f"{path}: belongs to another network ({mismatch}); delete it to begin anew"
            )

    def _prepare_step(self, sample: Batch) -> Step:
        step = Step(self.network, self.task, self.config.training, self._fabric, sample)
        if saved := self._resumed:
            step.optimizer.load_state_dict(step.optimizer.state_dict() | {"state": saved.moments})
            if saved.scaler:
                step.scaler.load_state_dict(saved.scaler)
        return step

    def _loop(self, stream: Iterator[Batch], interruption: Interruption) -> None:
        state = self.state
        shown_percent = -1
        while state.stopped_by is None:
            asked = time.perf_counter()
            batch = next(stream)
            state.waited += time.perf_counter() - asked
            self._seed()
            rate = self.schedule.learning_rate(state)
            loss = self._step(batch, rate)
            self._queue.add(state.step + 1, loss)
            state.step += 1
            state.seconds, interrupted = self._synchronize(self.seconds, interruption.requested)
            if state.step == 1:
                state.startup = state.seconds

            validating = self.schedule.validation_is_due(state)
            overdue = time.perf_counter() > self._last_saved + CHECKPOINT_SECONDS
            saving = validating or interrupted or overdue
            self._collect_losses(everything=saving)
            if validating:
                self._validate(rate)
            elif saving:
                self._save()
            if interrupted:
                self._finish_writing()
                self._fabric.barrier()
                raise KeyboardInterrupt
            percent = min(int(100 * self.schedule.fraction(state)), 100)
            if percent != shown_percent:
                shown_percent = percent
                self._progress("training", percent, 100)

    def _seed(self) -> None:
        """Make the step's random draws follow from its number."""
        keys = [self.config.seed, self.state.step, self._fabric.global_rank]
        seed = int(np.random.SeedSequence(keys).generate_state(1)[0])
        torch.default_generator.manual_seed(seed)
        if self._fabric.device.type == "cuda":
            torch.cuda.manual_seed(seed)

    def _synchronize(self, seconds: float, interrupted: bool) -> tuple[float, bool]:
        """Several processes follow the first one's clock and signals, so that all stop together."""
        if self._fabric.world_size == 1:
            return seconds, interrupted
        if self.config.training.minutes or self.state.step % _STEPS_BETWEEN_SYNCHRONIZING == 0:
            return self._fabric.broadcast((seconds, interrupted))
        return seconds, False

    def _collect_losses(self, *, everything: bool) -> None:
        for step, loss in self._queue.take(everything=everything):
            total, count = self.state.losses
            self.state.losses = [total + loss, count + 1]
            self._unlogged.append(loss)
            if step % _STEPS_BETWEEN_LOGS == 0:
                self._log_losses(step)

    def _log_losses(self, step: int) -> None:
        if self._unlogged:
            _require_finite(sum(self._unlogged), step)
            self._log(step, training_loss=fmean(self._unlogged))
            self._unlogged = []

    def _log(self, step: int, **metrics: float) -> None:
        if self._logs:
            self._logs.add(step, **metrics)

    def _validate(self, learning_rate: float) -> None:
        """Score the network, decide whether to go on, and save a checkpoint."""
        state, step, began = self.state, self._step, time.perf_counter()
        self._log_losses(state.step)
        if not state.validated:
            state.validated = self.schedule.validation_size(state)
        with autocast(step.precision, self._fabric.device):
            result = self.task.validate(self.network.eval(), state.validated)
        result = self._fabric.broadcast(result)
        self.network.train()
        _require_finite(result.loss, state.step)
        total_loss, steps = state.losses
        point = Point(
            step=state.step,
            seconds=state.seconds,
            learning_rate=learning_rate,
            training_loss=total_loss / steps,
            validation_loss=result.loss,
            validation_score=result.score,
        )
        state.history = [*state.history, point]
        state.losses = [0, 0]
        state.replayed, state.compiled, state.notes = step.replayed, step.compiled, step.notes
        if self.schedule.kept(state) is point:
            self.best = _copy_to_cpu(self.network.state_dict())
        state.stopped_by = self.schedule.reason_to_stop(state)
        # This is asked even after the last validation, because asking also reports the score.
        pruned = self._should_prune is not None and self._should_prune(state)
        if pruned and state.stopped_by is None:
            state.stopped_by = "pruning"
        self._log(state.step, **point.model_dump(exclude={"step", "training_loss", "paused"}))
        self._save()
        point.paused = time.perf_counter() - began

    def _save(self) -> None:
        """Copy the state, and leave the writing to a thread."""
        self._last_saved = time.perf_counter()
        if self._folder is None or self._logs is None:
            return
        _require_finite(self.state.losses[0], self.state.step)
        moments = self._step.optimizer.state_dict()["state"]
        checkpoint = Checkpoint(
            self.state.model_copy(deep=True),
            _copy_to_cpu(self.network.state_dict()),
            self.best,
            {index: _copy_to_cpu(tensors) for index, tensors in moments.items()},
            self._step.scaler.state_dict(),
        )
        self._logs.flush()
        self._finish_writing()
        self._writing = self._writer.submit(checkpoint.write, self._folder / runs.CHECKPOINT)

    def _finish_writing(self) -> None:
        if self._writing:
            self._writing.result()


def _require_finite(loss: float, step: int) -> None:
    if not math.isfinite(loss):
        raise Diverged(f"the loss diverged by step {step}: lower the learning_rate")


def _copy_to_cpu(tensors: Tensors) -> Tensors:
    return {name: tensor.to("cpu", copy=True) for name, tensor in tensors.items()}
