"""Find out beforehand whether a training step can be replayed as a CUDA graph.

We cannot simply try to capture the graph and catch the error. After a failed capture, every random
draw on the GPU would raise.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

_TAGS_THAT_WAIT_FOR_THE_GPU = {torch.Tag.data_dependent_output, torch.Tag.dynamic_output_shape}


def find_obstacles(rehearse: Callable[[], bool], device: torch.device) -> list[str]:
    """A phrase for each thing that a graph could not record. With none, the step can be replayed.

    Args:
        rehearse: Runs the forward and the backward pass of the step, and leaves no trace. It
            returns whether the pass replaced a buffer. A graph would go on reading the old buffer.
        device: Where the passes run. A CPU shows most of the obstacles that a GPU would meet.
    """
    rehearse()  # The first pass may fill caches, so it is not compared with the others.
    first, second = _OperationLog(device), _OperationLog(device)
    try:
        for log in (first, second):
            with log:
                if rehearse():
                    return ["it replaces a buffer instead of changing it in place"]
        if obstacles := first.obstacles | second.obstacles:
            return [f"it calls {name}" for name in sorted(obstacles)]
        if device.type == "cuda":
            with _waiting_forbidden():
                rehearse()
    except Exception as error:  # The pass ran before, so only our checks can have broken it.
        return [f"a trial pass raised {summary_of(error)}"]
    if first.calls != second.calls:
        return ["Python changes its operations or their numbers from step to step"]
    return []


def summary_of(error: Exception) -> str:
    """An error's kind and first line."""
    first_line = str(error).strip().partition("\n")[0]
    return f"{type(error).__name__}: {first_line}"


class _OperationLog(TorchDispatchMode):
    """Lists every operation with its Python numbers, and notes those that a graph cannot record."""

    def __init__(self, device: torch.device) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self._device = device
        self.calls: list[str] = []
        self.obstacles: set[str] = set()

    def __torch_dispatch__(self, op: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        result = op(*args, **kwargs)
        numbers = [value for value in (*args, *kwargs.values()) if isinstance(value, int | float)]
        self.calls.append(f"{op} {numbers}")
        if self._is_obstacle(op, args, result):
            self.obstacles.add(str(op))
        return result

    def _is_obstacle(self, op: Any, args: Any, result: Any) -> bool:
        aten = torch.ops.aten
        if op is aten.index.Tensor:  # The shape of what a boolean mask picks depends on the data.
            return any(index is not None and index.dtype == torch.bool for index in args[1])
        if op is aten.lift_fresh.default:  # A Python list or an array became a tensor.
            return bool(args[0].ndim > 0)
        if op is aten._to_copy.default or op is aten.copy_.default:  # It may cross devices.
            source = args[1] if op is aten.copy_.default else args[0]
            return torch.is_tensor(source) and source.ndim > 0 and source.device != result.device
        if torch.Tag.nondeterministic_seeded in op.tags and torch.is_tensor(result):
            # A number that is drawn on the CPU would be the same in every replay.
            return result.device.type != self._device.type
        return not _TAGS_THAT_WAIT_FOR_THE_GPU.isdisjoint(op.tags)


@contextmanager
def _waiting_forbidden() -> Iterator[None]:
    """Make torch raise wherever the CPU waits for the GPU, even inside an operation."""
    before = torch.cuda.get_sync_debug_mode()
    torch.cuda.set_sync_debug_mode("error")
    try:
        yield
    finally:
        torch.cuda.set_sync_debug_mode(before)
