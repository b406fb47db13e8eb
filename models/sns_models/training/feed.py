"""The batches of a run, in the order of its steps."""

from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import torch

from sns_fast.toolkit import IntArray
from sns_models.sampling import EpochSampler
from sns_models.tasks import Batch, Task

_BATCHES_AHEAD = 4
_READERS_FOR_A_GPU = 3
_ROWS_AT_ONCE = 2**14


def batches(
    task: Task, sampler: EpochSampler, size: int, first_step: int, device: torch.device
) -> Generator[Batch, None, None]:
    """Yield batches of `size` examples for a network on `device`, from `first_step` on, for ever.

    A batch for a GPU is either on that GPU or in pinned memory, so the training loop never has to
    wait for the GPU to take one.
    """
    source = task.batch_device(device)
    plan = _rows_of_steps(sampler, size, first_step)
    if source.type != "cpu":
        # These calls only launch kernels, so a thread would only compete for the GIL. The plan has
        # no end, so the code below this loop is never reached.
        for rows, epoch in plan:
            yield task.batch(rows, epoch, source)

    def read(rows: IntArray, epoch: int) -> Batch:
        batch = task.batch(rows, epoch, source)
        return batch if device.type == "cpu" else _pinned(batch, device)

    ahead: deque[Future[Batch]] = deque()
    with ThreadPoolExecutor(1 if device.type == "cpu" else _READERS_FOR_A_GPU) as pool:
        for rows, epoch in plan:
            ahead.append(pool.submit(read, rows, epoch))
            if len(ahead) >= _BATCHES_AHEAD:
                yield ahead.popleft().result()


def steps_to_an_epoch(examples: int, batch_size: int) -> int:
    """The number of whole batches in an epoch, or 1 if the examples do not fill a batch."""
    return max(examples // batch_size, 1)


def _rows_of_steps(sampler: EpochSampler, size: int, step: int) -> Iterator[tuple[IntArray, int]]:
    """Yield the rows and the epoch of each step, from `step` on.

    The rows of many steps are shuffled at once, because that costs hardly more than those of one.
    """
    steps = steps_to_an_epoch(sampler.size, size * sampler.ranks)
    while True:
        epoch, within = divmod(step, steps)
        count = min(steps - within, max(_ROWS_AT_ONCE // size, 1))
        rows = sampler.rows(epoch, within * size, count * size)
        for n in range(count):
            yield rows[n * size : (n + 1) * size], epoch
        step += count


def _pinned(batch: Batch, device: torch.device) -> Batch:
    """A copy of the batch in pinned memory, from which a GPU can read it in the background."""
    pinned = {}
    with torch.cuda.device(device):
        for name, values in batch.items():
            pinned[name] = torch.empty(values.shape, dtype=values.dtype, pin_memory=True)
            # Torch's own copy would wake a thread for each core.
            pinned[name].numpy()[...] = values.numpy()
    return pinned
