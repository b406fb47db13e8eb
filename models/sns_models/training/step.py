"""One step of the optimiser, which is run as usual ("eagerly") or replayed as a CUDA graph."""

import gc
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import torch
from lightning.fabric import Fabric
from torch import Tensor
from torch.amp.grad_scaler import GradScaler

from sns_models.hardware import autocast, choose_precision, device_of
from sns_models.networks.base import Network
from sns_models.settings import Training
from sns_models.tasks import Batch, Task
from sns_models.training.obstacles import find_obstacles, summary_of

# These real steps come before the capture. They create the optimiser's state and cuDNN's plans.
_EAGER_STEPS = 3


class Objective(torch.nn.Module):
    """Maps a batch to its loss. It is a module, since DDP must wrap whatever calls the network."""

    def __init__(self, network: Network, task: Task, precision: str) -> None:
        super().__init__()
        self.network, self._precision, self._device = network, precision, device_of(network)
        self.loss: Callable[[torch.nn.Module, Batch], Tensor] = task.loss

    def forward(self, batch: Batch) -> Tensor:
        with autocast(self._precision, self._device):
            return self.loss(self.network, batch)

    def rehearse(self, batch: Batch) -> bool:
        """Run a forward and a backward pass, after which gradients and buffers are as before.

        Returns whether the pass put a new tensor in the place of a buffer.
        """
        before = dict(self.named_buffers())
        values = {name: buffer.clone() for name, buffer in before.items()}
        try:
            self({name: tensor.clone() for name, tensor in batch.items()}).backward()
            return any(self.get_buffer(name) is not buffer for name, buffer in before.items())
        finally:
            self.zero_grad(set_to_none=True)
            for name, buffer in before.items():
                owner, _, attribute = name.rpartition(".")
                setattr(self.get_submodule(owner), attribute, buffer)
                buffer.detach().copy_(values[name])


class Step:
    """Takes one step of AdamW for each call, in the fastest way that is safe.

    Args:
        network: The network, which is moved to the device of `fabric`.
        task: Gives the loss.
        settings: The optimiser's settings, the precision, and whether to replay and compile.
        fabric: A Fabric that has been launched. Several processes average their gradients.
        sample: A batch to rehearse on, which changes nothing in the network.
    """

    def __init__(
        self, network: Network, task: Task, settings: Training, fabric: Fabric, sample: Batch
    ) -> None:
        self._device = device = fabric.device
        self._network = network.to(device).train()
        self._parameters = list(network.parameters())
        self._clip = settings.gradient_clip
        self.precision = choose_precision(settings.precision, device)
        self.scaler = GradScaler(device.type, enabled=self.precision == "16-mixed")
        # A graph freezes Python's numbers, so on a GPU the learning rate is a tensor.
        on_gpu = device.type == "cuda"
        rate = settings.learning_rate
        self.optimizer = torch.optim.AdamW(
            self._parameters,
            torch.tensor(rate, device=device) if on_gpu else rate,
            weight_decay=settings.weight_decay,
            fused=True,
            capturable=on_gpu,
        )
        self.notes: list[str] = []
        """Why the step is not replayed or not compiled, although the settings ask for it."""
        self.compiled = False
        self._replay: _Replay | None = None

        sample = self._on_device(sample)
        objective = Objective(network, task, self.precision)
        if on_gpu and settings.replay:
            self._plan_replay(objective, sample, fabric.world_size)
        if settings.compile:
            self._compile(objective, sample)
        self._objective = fabric.strategy.setup_module(objective)

    @property
    def replayed(self) -> bool:
        """Whether the latest step was replayed."""
        return self._replay is not None and self._replay.graph is not None

    def __call__(self, batch: Batch, learning_rate: float) -> Tensor:
        """Take a step. Return its loss on the device, where the next step may overwrite it."""
        (group,) = self.optimizer.param_groups
        if isinstance(group["lr"], Tensor):
            group["lr"].fill_(learning_rate)
        else:
            group["lr"] = learning_rate
        if self._replay and not self._replay.fits(batch):
            torch.cuda.synchronize()  # The graph may still be running.
            self._replay = None
            self.notes.append("The step is not replayed: its batches differ in shape.")
        if self._replay:
            return self._replay(self._step, batch)
        return self._step(self._on_device(batch))

    def _step(self, batch: Batch) -> Tensor:
        self.optimizer.zero_grad(set_to_none=True)
        loss: Tensor = self._objective(batch)
        self.scaler.scale(loss).backward()  # type: ignore[no-untyped-call]
        self.scaler.unscale_(self.optimizer)
        torch.nn.utils.clip_grad_norm_(self._parameters, self._clip, foreach=True)
        self.scaler.step(self.optimizer)
        self.scaler.update()
        return loss.detach()

    def _plan_replay(self, objective: Objective, sample: Batch, processes: int) -> None:
        if not self._network.replayable:
            reasons = ["the network opts out"]
        elif processes > 1:
            reasons = ["it runs on several GPUs"]
        elif self.scaler.is_enabled():
            reasons = ["float16 scales its gradients"]
        else:
            reasons = find_obstacles(partial(objective.rehearse, sample), self._device)
        if reasons:
            self.notes.append(f"The step is not replayed: {'; '.join(reasons)}.")
        else:
            self._replay = _Replay(sample)

    def _compile(self, objective: Objective, sample: Batch) -> None:
        # Torch stops compiling a function after a few networks, and a study has many.
        torch.compiler.reset()
        plain = objective.loss
        try:
            objective.loss = torch.compile(plain, dynamic=False)
            objective.rehearse(sample)
            self.compiled = True
        except Exception as error:  # A fault of the network itself shows again in the first step.
            objective.loss = plain
            self.notes.append(f"The step is not compiled: {summary_of(error)}")

    def _on_device(self, batch: Batch) -> Batch:
        return {name: values.to(self._device, non_blocking=True) for name, values in batch.items()}


class _Replay:
    """Runs a step eagerly a few times, captures it, and from then on replays it.

    A step is hundreds of tiny kernels, which a GPU runs faster than Python can launch them. A
    replay draws its random numbers from the seed that was set before it, as an eager step does.
    """

    def __init__(self, sample: Batch) -> None:
        self._inputs = {name: values.clone() for name, values in sample.items()}
        self._stream = torch.cuda.Stream()  # type: ignore[no-untyped-call]
        self._calls = 0
        self.graph: torch.cuda.CUDAGraph | None = None

    def fits(self, batch: Batch) -> bool:
        """Whether a batch has the names and shapes that the graph reads."""
        return batch.keys() == self._inputs.keys() and all(
            values.shape == self._inputs[name].shape for name, values in batch.items()
        )

    def __call__(self, step: Callable[[Batch], Tensor], batch: Batch) -> Tensor:
        for name, values in batch.items():
            self._inputs[name].copy_(values, non_blocking=True)
        self._calls += 1
        if self._calls <= _EAGER_STEPS:
            with self._on_own_stream():
                return step(dict(self._inputs))
        if self.graph is None:
            gc.collect()  # Freeing an earlier run's graph during the capture would break it.
            self.graph = torch.cuda.CUDAGraph()
            # Capturing runs nothing. Threads that read ahead may go on pinning memory meanwhile.
            with torch.cuda.graph(
                self.graph, stream=self._stream, capture_error_mode="thread_local"
            ):
                self._loss = step(dict(self._inputs))
        self.graph.replay()
        return self._loss

    @contextmanager
    def _on_own_stream(self) -> Iterator[None]:
        """Run the block on the stream of the capture, in order with the current stream's work."""
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            yield
        torch.cuda.current_stream().wait_stream(self._stream)
