"""Collect the loss of each step without waiting for a GPU, and write a run's log files."""

import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from lightning.fabric.loggers.csv_logs import CSVLogger
from tensorboardX.event_file_writer import EventsWriter  # type: ignore[import-untyped]
from tensorboardX.proto.event_pb2 import Event  # type: ignore[import-untyped]
from tensorboardX.summary import scalar  # type: ignore[import-untyped]

from sns_models.runs import RunError

_STEPS_AHEAD = 8


class LossQueue:
    """Hands each step's loss over a few steps late, so that a GPU always has work in its queue.

    It also keeps the CPU from running far ahead of the GPU. That matters because a budget of
    minutes is measured on the CPU's clock.
    """

    def __init__(self) -> None:
        self._waiting: deque[tuple[int, torch.Tensor, torch.cuda.Event | None]] = deque()

    def add(self, step: int, loss: torch.Tensor) -> None:
        copy = loss.to("cpu", non_blocking=True)
        copied = torch.cuda.current_stream().record_event() if loss.is_cuda else None
        self._waiting.append((step, copy, copied))

    def take(self, *, everything: bool) -> Iterator[tuple[int, float]]:
        """Yield each waiting step with its loss. The latest few stay, unless `everything`."""
        left_waiting = 0 if everything else _STEPS_AHEAD
        while len(self._waiting) > left_waiting:
            step, loss, copied = self._waiting.popleft()
            if copied is not None:
                copied.synchronize()
            yield step, loss.item()


class Logs:
    """CSV and TensorBoard logs of one attempt, in a new numbered folder under `folder`."""

    def __init__(self, folder: Path) -> None:
        earlier_attempts = list(folder.glob("[0-9]*"))
        self._attempt = attempt = folder / str(len(earlier_attempts))
        self._table = CSVLogger(folder, "", attempt.name)
        with self._explaining_os_errors():
            attempt.mkdir(parents=True, exist_ok=True)
            # TensorBoard's usual writer leaves this to a thread, and hangs if the disk fills up.
            self._events = EventsWriter(str(attempt.absolute() / "events"))

    def add(self, step: int, **metrics: float) -> None:
        with self._explaining_os_errors():
            self._table.log_metrics(dict(metrics), step)
            for name, value in metrics.items():
                event = Event(wall_time=time.time(), step=step, summary=scalar(name, value))
                self._events.write_event(event)

    def flush(self) -> None:
        with self._explaining_os_errors():
            self._table.save()
            self._events.flush()

    def close(self) -> None:
        self.flush()
        self._events.close()

    @contextmanager
    def _explaining_os_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise RunError(f"{self._attempt}: cannot write: {error.strerror}") from None
