"""Cut a series into windows, and join a network's outputs into a series again."""

from typing import Protocol, cast

import numpy as np
import torch

from sns_fast.toolkit import BoolArray, Float32Array, Watts, stretches
from sns_models.hardware import device_of

INPUT, OUTPUT = 510, 480
"""The samples that a network reads and gives by default, as in the thresholding paper."""
MARGIN = (INPUT - OUTPUT) // 2
SCALE: Watts = 2000.0
"""The watts that a network sees as 1 (equation 5)."""

_SAMPLES_AT_ONCE = 64 * INPUT
_AUTO_SECONDS = 4.5 * 3600
_AUTO_STEP = 64


class Windowed(Protocol):
    """How a network reads a series. `PowerNetwork` has all of these."""

    window: int
    margin: int
    centred: bool
    seamless: bool


def normalized(windows: torch.Tensor, centred: bool = True) -> torch.Tensor:
    """Scale the aggregate's watts, of shape (batch, window), to a network's input."""
    if centred:
        windows = windows - windows.mean(1, keepdim=True)
    return windows / SCALE


def window_for(period: int, known: BoolArray) -> int:
    """Choose the samples in a window. It lasts some hours, unless the gaps are too frequent.

    Args:
        period: The seconds in a sample.
        known: For each training sample, whether it can be learnt from.
    """
    lengths = np.diff(stretches(known), axis=1)[:, 0]
    window = _AUTO_STEP * round(_AUTO_SECONDS / period / _AUTO_STEP)
    while window > INPUT:
        keeps_half_of_the_data = 2 * lengths[lengths >= window].sum() >= lengths.sum()
        if keeps_half_of_the_data and (lengths // window).sum() > 1:
            return window
        window //= 2
    return INPUT


@torch.no_grad()
def slide(
    network: torch.nn.Module, aggregate: Float32Array, appliances: int, overlap: bool = True
) -> Float32Array:
    """Run a network over a whole series of watts, window by window.

    The result holds watts and status logits. Its shape is (2, time, appliances), with NaN in the
    aggregate's gaps.

    No window spans a gap. With `overlap`, each window fades into the next, so there is no seam.
    """
    reader = cast(Windowed, network)
    margin, output = reader.margin, reader.window - 2 * reader.margin
    hop = max(output // 2, 1) if overlap and not reader.seamless else output
    total = np.zeros((2, len(aggregate), appliances), np.float32)
    weight = np.zeros((len(aggregate), 1), np.float32)
    fade = np.hanning(output + 2)[1:-1, None].astype(np.float32) + 1e-4
    # For each window: its first output sample, and the begin and end of its stretch without a gap.
    places = [
        (first, begin, end)
        for begin, end in stretches(np.isfinite(aggregate)).tolist()
        for first in [*range(begin, end - output, hop), max(end - output, begin)]
    ]
    batch_size = max(_SAMPLES_AT_ONCE // reader.window, 1)
    for at in range(0, len(places), batch_size):
        first, begin, end = np.array(places[at : at + batch_size]).T[:, :, None]
        # Past either end of its stretch, a window sees the last value continue.
        windows = aggregate[np.clip(first + np.arange(-margin, output + margin), begin, end - 1)]
        inputs = normalized(torch.from_numpy(windows).to(device_of(network)), reader.centred)
        found = torch.stack(network(inputs), 1).float().cpu().numpy()
        for values, start, stop in zip(found, first[:, 0], end[:, 0], strict=True):
            size = min(output, stop - start)
            total[:, start : start + size] += (values * fade)[:, :size]
            weight[start : start + size] += fade[:size]
    total /= np.where(weight, weight, np.nan)
    total[0] *= SCALE
    return total
