"""The Lightning module that trains any network on any task."""

import itertools
import math
import time
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import lightning
import numpy as np
import torch

from sns_fast import ConfigError
from sns_fast.toolkit import Progress
from sns_models.config import RunConfig
from sns_models.networks.base import Network
from sns_models.runs import Point, read_tensors, write_tensors
from sns_models.sampling import EpochSampler
from sns_models.tasks import Batch, Task
from sns_models.training.schedule import Schedule, State

CHECKPOINT_SECONDS = 30.0
_BATCHES_AHEAD = 3
_LOGGED_STEPS = 50


def make_optimizer(
    network: torch.nn.Module, config: RunConfig, precision: str
) -> torch.optim.Optimizer:
    settings = config.training
    # A fused optimiser unscales float16's gradients itself, too late for clipping them.
    return torch.optim.AdamW(
        network.parameters(),
        settings.learning_rate,
        weight_decay=settings.weight_decay,
        fused=precision != "16-mixed",
    )


class Learner(lightning.LightningModule):
    """One endless stream of steps, in which validations fall where the schedule puts them.

    A step's examples and random draws follow from its number, so a checkpoint needs no more than
    tensors and a `State`. Lightning's own are pickles, and are not used.
    """

    def __init__(
        self,
        network: Network,
        task: Task,
        config: RunConfig,
        checkpoint: Path | None,
        progress: Progress,
        began: float,
        should_prune: Callable[[State], bool] | None = None,
    ) -> None:
        super().__init__()
        self.network, self.task, self.config = network, task, config
        self.schedule = Schedule(
            config.training, max(task.examples // config.training.batch_size, 1)
        )
        self.state = State()
        self.best: dict[str, torch.Tensor] = {}
        self._checkpoint, self._progress, self._should_prune = checkpoint, progress, should_prune
        self._saved: dict[str, torch.Tensor] = {}
        if checkpoint and checkpoint.exists():
            self._saved, text = read_tensors(checkpoint)
            self.state = State.model_validate_json(text["state"])
            self.best = self._part("best")
            network.load_state_dict(self._part("network"))
        self._began = began - self.state.seconds
        self._last_saved = began
        self._losses: list[torch.Tensor] = []

    def configure_optimizers(self) -> torch.optim.Optimizer:
        optimizer = make_optimizer(self.network, self.config, str(self.trainer.precision))
        moments: dict[int, dict[str, torch.Tensor]] = {}
        for key, tensor in self._part("optimizer").items():
            index, name = key.split("/")
            moments.setdefault(int(index), {})[name] = tensor
        optimizer.load_state_dict(optimizer.state_dict() | {"state": moments})
        return optimizer

    def train_dataloader(self) -> Iterator[Batch]:
        """Batches, read ahead on a thread; decoding and mixing release the GIL."""
        rank, ranks, device = self.global_rank, self.trainer.world_size, self.device
        sampler = EpochSampler(self.task.examples, seed=self.config.seed, rank=rank, ranks=ranks)
        share = self.config.training.batch_size // ranks

        def read(step: int) -> Batch:
            epoch, within = divmod(step, self.schedule.steps_to_an_epoch)
            return self.task.batch(sampler.rows(epoch, within * share, share), epoch, device, step)

        ahead: deque[Future[Batch]] = deque()
        with ThreadPoolExecutor(1 if device.type == "cpu" else _BATCHES_AHEAD) as pool:
            for step in itertools.count(self.state.step):
                ahead.append(pool.submit(read, step))
                if len(ahead) > _BATCHES_AHEAD:
                    began = time.perf_counter()
                    batch = ahead.popleft().result()
                    self.state.waited += time.perf_counter() - began
                    yield batch

    def on_train_batch_start(self, batch: Any, batch_idx: int) -> None:
        entropy = np.random.SeedSequence([self.config.seed, self.state.step, self.global_rank])
        seed = int(entropy.generate_state(1)[0])
        torch.default_generator.manual_seed(seed)
        if self.device.type == "cuda":
            torch.cuda.manual_seed(seed)
        for group in self.trainer.optimizers[0].param_groups:
            group["lr"] = self.schedule.learning_rate(self.state)

    def training_step(self, batch: Batch) -> torch.Tensor:
        loss = self.task.loss(self.network, batch)
        self._losses.append(loss.detach())
        return loss

    def on_before_optimizer_step(self, optimizer: Any) -> None:
        limit = self.config.training.gradient_clip
        torch.nn.utils.clip_grad_norm_(self.network.parameters(), limit, foreach=True)

    def on_train_batch_end(self, *_: Any) -> None:
        state = self.state
        state.step += 1
        state.seconds = time.perf_counter() - self._began
        if self.config.training.minutes:
            state.seconds = self.trainer.strategy.broadcast(state.seconds)
        state.startup = state.startup if state.step > 1 else state.seconds
        due = self.schedule.validation_is_due(state)
        if due or state.step % _LOGGED_STEPS == 0:
            self._log(training_loss=self._collect_losses())
        if due:
            self._validate()
        if self.trainer.is_global_zero:
            self._progress("training", min(int(100 * self.schedule.fraction(state)), 100), 100)
            if due or time.perf_counter() > self._last_saved + CHECKPOINT_SECONDS:
                self._save()
        self.trainer.should_stop = state.stopped_by is not None

    def _collect_losses(self) -> float:
        """Reading a loss waits for a GPU, so they are read many at a time."""
        losses, self._losses = torch.stack(self._losses).tolist(), []
        self._require_finite(sum(losses))
        self.state.losses = [self.state.losses[0] + sum(losses), self.state.losses[1] + len(losses)]
        return float(sum(losses) / len(losses))

    def _require_finite(self, loss: float) -> None:
        if not math.isfinite(loss):
            raise Diverged(f"the loss diverged by step {self.state.step}: lower the learning_rate")

    def _validate(self) -> None:
        state, strategy = self.state, self.trainer.strategy
        state.validated = state.validated or self.schedule.validation_size(state)
        with self.trainer.precision_plugin.forward_context():
            result = strategy.broadcast(self.task.validate(self.network.eval(), state.validated))
        self.network.train()
        self._require_finite(result.loss)
        point = Point(
            step=state.step,
            seconds=state.seconds,
            learning_rate=self.trainer.optimizers[0].param_groups[0]["lr"],
            training_loss=state.losses[0] / state.losses[1],
            validation_loss=result.loss,
            validation_score=result.score,
        )
        state.history, state.losses = [*state.history, point], [0, 0]
        if self.schedule.kept(state) is point:
            self.best = {k: v.to("cpu", copy=True) for k, v in self.network.state_dict().items()}
        state.stopped_by = self.schedule.reason_to_stop(state)
        if self._should_prune and self._should_prune(state):
            state.stopped_by = state.stopped_by or "pruning"
        self._log(**point.model_dump(exclude={"step", "training_loss"}))

    def _log(self, **metrics: float) -> None:
        for logger in self.loggers:
            logger.log_metrics(metrics, self.state.step)
            logger.save()

    def _save(self) -> None:
        self._last_saved = time.perf_counter()
        if self._checkpoint:
            moments = self.trainer.optimizers[0].state_dict()["state"]
            parts = {"network": self.network.state_dict(), "best": self.best}
            parts |= {f"optimizer/{index}": tensors for index, tensors in moments.items()}
            tensors = {f"{part}/{k}": v for part, named in parts.items() for k, v in named.items()}
            write_tensors(self._checkpoint, tensors, state=self.state.model_dump_json())

    def _part(self, part: str) -> dict[str, torch.Tensor]:
        prefix = f"{part}/"
        return {k.removeprefix(prefix): v for k, v in self._saved.items() if k.startswith(prefix)}


class Diverged(ConfigError):
    """The loss is no longer finite."""
