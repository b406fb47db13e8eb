"""Which label's remembered states a lone current is most like.

The network has learnt on mixtures, and errs on other new devices than the nearest states do. The
mean of the two is better than either.
"""

import numpy as np

from sns_fast.toolkit import FloatArray
from sns_models.waveforms.states import HARMONICS, amplitudes_of

# The odd harmonics' cosines, and their sines with the fundamental's.
_ODD = [*range(2, HARMONICS, 2), *range(HARMONICS, 2 * HARMONICS, 2)]
_FAINT = 0.04  # Over this share of the fundamental, a harmonic is compared by its logarithm.
# How far two devices of one label lie apart, in each kind of feature.
_SIZE_SPREAD, _ODD_SPREAD, _EVEN_SPREAD = 0.4, 0.5, 0.7
_FREEDOM = 4  # The degrees of a Student's distribution, whose tails allow for odd devices.
_FAR = 1e-9  # Under this density a current is like no label.


class Likeness:
    """A density about each state of each label.

    Args:
        states: For each label, its states as phasors in amperes.
    """

    def __init__(self, states: list[list[list[float]]]) -> None:
        counts = np.array([len(own) for own in states])
        self._labels = np.repeat(np.arange(len(states)), counts)
        self._counts = np.maximum(counts, 1)
        self._features = _features(np.array([state for own in states for state in own]))

    def probabilities(self, phasors: FloatArray) -> FloatArray:
        """For each label, of shape (labels,). They add up to 1, or to less far from all states."""
        distance = ((self._features - _features(phasors)) ** 2).sum(axis=1)
        density = (1 + distance / _FREEDOM) ** (-(_FREEDOM + self._features.shape[1]) / 2)
        density = np.bincount(self._labels, density, len(self._counts)) / self._counts
        return np.asarray(density / (density.sum() + _FAR))


def _features(phasors: FloatArray) -> FloatArray:
    amplitudes = amplitudes_of(phasors)
    size = np.maximum(amplitudes[..., :1], 1e-3)
    # The second harmonic's sign depends on the plug, so only its amplitude counts.
    parts = [
        np.log(size) / _SIZE_SPREAD,
        np.arcsinh(phasors[..., _ODD] / size / _FAINT) / _ODD_SPREAD,
        np.arcsinh(amplitudes[..., 1:2] / size / _FAINT) / _EVEN_SPREAD,
    ]
    return np.concatenate(parts, axis=-1)
