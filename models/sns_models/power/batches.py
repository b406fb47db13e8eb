"""Training batches of household power, on the network's device."""

import torch

from sns_fast.toolkit import IntArray, Remixer
from sns_models.tasks import Batch


def make_batch(
    remixer: Remixer, margin: int, rows: IntArray, seed: int, epoch: int, device: torch.device
) -> Batch:
    """Make the batch of the windows numbered `rows`.

    Its `aggregate` has the shape (rows, window). Its `power` and `status` leave out the margins,
    and have the shape (rows, time, appliances). All three are views of one block of memory. For a
    GPU the block is pinned, so it is sent in one copy that nothing waits for. Torch does not reuse
    that memory until the copy has ended.
    """
    pinned, window = device.type == "cuda", remixer.size
    shape = (len(rows), remixer.channels, window)
    block = torch.empty(shape, dtype=torch.float32, device="cpu", pin_memory=pinned)
    remixer.fill(rows, block.numpy(), seed=seed, epoch=epoch)
    block = block.to(device, non_blocking=pinned)
    # One operation of torch costs as much as filling a window, so each view is made in one.
    row, appliances = remixer.channels * window, remixer.channels // 2
    labels, strides = (len(rows), window - 2 * margin, appliances), (row, 1, window)
    return {
        "aggregate": block.as_strided((len(rows), window), (row, 1)),
        "power": block.as_strided(labels, strides, window + margin),
        "status": block.as_strided(labels, strides, (1 + appliances) * window + margin),
    }
