"""Random changes to what `harmonic` reads in training, so that it cannot learn single recordings.

The generator varies the mean cycle of each load. A load's noise and its start stay as they were
recorded, and would give the recording away. These changes reach them too.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

# Standard deviations of logarithms.
_HARMONIC = 0.15  # of the third harmonic's size, and of its angle; twice that from the ninth on
_SHARED_NOISE, _OWN_NOISE = 1.0, 0.5  # of the noise's power: in all bands, and in each


class Jitter(NamedTuple):
    """The factors for each window of a batch."""

    real: Tensor
    """The real part of the factor on each harmonic, of shape (batch, 1, harmonics)."""
    imaginary: Tensor
    """Its imaginary part."""
    noise: Tensor
    """The factor on the noise's power in each band, of shape (batch, 1, bands)."""

    def of_phasors(self, phasors: Tensor) -> Tensor:
        """Change phasors of shape (..., batch, any, 2 * harmonics): cosines, and then sines."""
        cosine, sine = phasors.chunk(2, -1)
        real, imaginary = self.real, self.imaginary
        return torch.cat([cosine * real - sine * imaginary, cosine * imaginary + sine * real], -1)


def draw_jitter(batch: int, harmonics: int, bands: int, device: torch.device) -> Jitter:
    """Draw the factors of a batch. The fundamental keeps its value, and so the power does too."""

    def normal(columns: int) -> Tensor:
        return torch.randn(batch, 1, columns, device=device)

    order = torch.arange(1, harmonics + 1, device=device)
    deviation = _HARMONIC * order.clamp(max=9).log() / math.log(3)
    size, angle = (deviation * normal(harmonics)).exp(), deviation * normal(harmonics)
    # A plug that is turned round swaps the half cycles, which negates the even harmonics.
    is_reversed = normal(1) < 0
    size = torch.where(is_reversed & (order % 2 == 0), -size, size)
    noise = (_SHARED_NOISE * normal(1) + _OWN_NOISE * normal(bands)).exp()
    return Jitter(size * angle.cos(), size * angle.sin(), noise)
