"""Hold what a network names against the current that the meter measured.

A network answers for any current, also for one unlike all that it was trained on. A run's facts
say what each label draws, and currents add, so the answer can be checked.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from sns_fast.toolkit import Amperes, BoolArray, FloatArray
from sns_models.waveforms.facts import WaveformFacts
from sns_models.waveforms.states import HARMONICS, amplitudes_of, replugged

# A device's size may lie so many standard deviations outside its label's states.
_SMALLEST, _LARGEST = 4.0, 2.0
_USUAL = 0.3  # A usual device lies within so many, on either side.
_MARKED = 0.05  # A harmonic under this share of the fundamental may be the grid's.
_FAINTEST = 0.25  # Other loads seldom cancel a harmonic to less than this share.
_SIZE_LIMIT = 3.5  # In standard deviations of the power.
_SHAPE_LIMIT = 60.0  # A squared Mahalanobis distance of all phasors. About 14 is usual.
_SECOND_DEVICE = 0.35  # This further spread of a label's size lets two of its devices pass.
_HARMONIC_SPREAD = 0.2  # A share of each harmonic, beside the spread of sizes.
_ANGLE_SPREAD = 0.05  # In radians.
_GRID_DISTORTION = 0.015  # A share of the fundamental, in each harmonic.
_NOISE: Amperes = 0.01
_UNREST = 3.0  # A restless load's mean may stray by so many times its variance.
_PLAIN = 0.01  # A current with under this share of anything but power is a resistor's.
EVEN, _LIKELY, SURE = 0.5, 0.7, 0.9  # These are probabilities.
_FAR = 1.5  # A load cannot be there if it needs so many times the measured current.

_MOST_DEVICES = 2  # So many of one label may run at once.
_GIVE = 0.3  # The meter freely corrects an estimate by this share.
_GIVE_OF_A_GUESS = 2.0  # The same, for a label that has no estimate.
_STARVED = 0.2  # A label is dropped if it gets under this share of its least power.
_SUPPORTED = (0.6, 1.5)  # An estimate was no good if the meter changes it by another factor.
_DOMINANT = 0.8  # The meter alone tells the power of a load that has this share of it.

# A run of the first release holds only each label's mean RMS current.
_GUESSED_POWER_FACTOR = 0.9
_GUESSED_SPREAD = 0.35
_GUESSED_RANGE = (0.1, 1.6)


@dataclass(frozen=True)
class Loads:
    """What one device of each label draws: phasors in amperes, with the labels first."""

    mean: FloatArray
    covariance: FloatArray
    least: FloatArray
    most: FloatArray
    """The limits of the in-phase current."""
    usual: FloatArray
    """Narrower limits, (2, labels), for a size that the meter cannot check."""
    faintest: FloatArray
    """The least amplitude of each harmonic that marks a label, and 0 for the others."""
    shaped: bool
    """Whether more than their sizes is known."""

    @classmethod
    def of(cls, facts: WaveformFacts) -> Self:
        """From a run's states or, in a run that has none, from its RMS currents."""
        mean = np.zeros((len(facts.labels), 2 * HARMONICS))
        covariance = np.zeros((*mean.shape, 2 * HARMONICS))
        faintest = np.zeros((len(mean), HARMONICS))
        if facts.states is None:
            mean[:, 0] = np.multiply(facts.label_rms, 2**0.5 * _GUESSED_POWER_FACTOR)
            covariance[:, 0, 0] = (_GUESSED_SPREAD * mean[:, 0]) ** 2
            least, most = np.outer(_GUESSED_RANGE, mean[:, 0])
            return cls(
                mean, covariance, least, most, np.array([least, most]), faintest, shaped=False
            )
        recorded = np.zeros((2, len(mean)))
        for label, listed in enumerate(facts.states):
            if listed:
                states = np.array(listed)
                mean[label], covariance[label] = _moments(states, facts.spread)
                recorded[:, label] = states[:, 0].min(), states[:, 0].max()
                amplitudes = amplitudes_of(states)
                marks = (amplitudes > _MARKED * amplitudes[:, :1]).all(axis=0)
                faintest[label] = np.where(marks, _FAINTEST * amplitudes.min(axis=0), 0)
        least, most = recorded * np.exp(facts.spread * np.array([[-_SMALLEST], [_LARGEST]]))
        usual = recorded * np.exp(facts.spread * np.array([[-_USUAL], [_USUAL]]))
        return cls(mean, covariance, least, most, usual, faintest, shaped=True)


def _moments(states: FloatArray, spread: float) -> tuple[FloatArray, FloatArray]:
    """The mean and covariance of a label's phasors, over its states and over devices like them."""
    states = np.vstack([states, replugged(states)])
    mean, second = states.mean(axis=0), states.T @ states / len(states)
    squares = np.add(*np.diag(second).reshape(2, HARMONICS))
    relative = np.full(HARMONICS, _HARMONIC_SPREAD + spread)
    relative[0] = _ANGLE_SPREAD
    shape = np.diag(np.tile(relative**2 * squares + _GRID_DISTORTION**2 * squares[0], 2))
    return mean, (1 + spread**2) * second - np.outer(mean, mean) + shape


@dataclass(frozen=True)
class Verdict:
    """What the measured current bears out of a network's answer. The arrays are (labels,)."""

    named: BoolArray
    in_phase: FloatArray
    """Each label's share of the in-phase current, in amperes."""
    stated: BoolArray
    """Whether that share is known well enough to be stated."""
    complete: bool
    """Whether the named labels fit the whole current."""


def hold_against(
    measured: FloatArray,
    unrest: FloatArray,
    probability: FloatArray,
    estimates: FloatArray,
    threshold: float,
    loads: Loads,
    *,
    knows_unknown: bool,
) -> Verdict:
    """Check a network's answer on a steady current, which may be that of several loads.

    Args:
        measured: Its mean phasors in amperes, of shape (phasors,).
        unrest: Their variance from cycle to cycle.
        probability: Of shape (labels + 1,); the last is that of an unknown load.
        estimates: The network's in-phase amperes of each label, (labels,), or NaN if it has none.
        threshold: The probability over which the network names a load.
        loads: What each label draws.
        knows_unknown: Whether the network was trained with unknown loads.
    """
    unknown = bool(probability[-1] > EVEN)
    # A network that needs a label to be far larger than it is has met something else.
    oversized = (estimates > _MOST_DEVICES * loads.most) & (probability[:-1] > threshold)
    if oversized.any() and not unknown:
        probability = np.append(np.zeros(len(estimates)), probability[-1])
    named, complete = _borne_out(measured, unrest, probability, threshold, loads)

    def share(named: BoolArray) -> Verdict:
        rival = 0.0
        if knows_unknown and not np.isnan(estimates).any():
            # Such a network leaves power over on purpose, for the loads that it is unsure of.
            rival = float(probability[np.append(~named, True)].max())
        total = max(float(measured[0]), 0.0)
        return _share(total, named, estimates, loads, rival, complete=complete, unknown=unknown)

    has_power = share(named).in_phase >= _STARVED * loads.least
    return share(named & has_power)


def fits_alone(measured: FloatArray, unrest: FloatArray, loads: Loads) -> BoolArray:
    """For each label, whether one of its devices could draw this whole current."""
    fits = _fits(measured, unrest, np.eye(len(loads.mean)), EVEN, loads)
    return np.asarray(fits & (loads.least <= measured[0]))


def _borne_out(
    measured: FloatArray,
    unrest: FloatArray,
    probability: FloatArray,
    threshold: float,
    loads: Loads,
) -> tuple[BoolArray, bool]:
    """Which labels run, and whether they are all that runs."""
    peak = measured[0] + 2 * np.sqrt(unrest[0])
    belief = np.where(loads.least > peak, 0, probability[:-1])
    named = belief > threshold
    # Where the named cannot all be running, the likeliest are.
    order = np.argsort(-belief, kind="stable")
    room = np.empty_like(named)
    room[order] = np.where(named, loads.least, 0)[order].cumsum() <= peak

    if probability[-1] > EVEN:
        # An unknown load could make up any total, so a label beside it needs other evidence.
        heard = (amplitudes_of(measured) >= loads.faintest).all(axis=1)
        needs = np.where(loads.faintest[:, 1:].any(axis=1), _LIKELY, SURE)
        return named & room & heard & (belief > needs), False
    # A network that is sure of a load which cannot be there is out of its depth.
    impossible = (loads.least > _FAR * peak) & (probability[:-1] > _LIKELY)
    if not named.any() or impossible.any():
        return np.zeros_like(named), False
    complete = bool(_fits(measured, unrest, np.where(room, belief, 0)[None], threshold, loads)[0])
    return named & room & complete, complete


def _fits(
    measured: FloatArray, unrest: FloatArray, belief: FloatArray, threshold: float, loads: Loads
) -> BoolArray:
    """For each row of `belief`, whether the current is one that it leads one to expect."""
    squares = loads.mean[:, :, None] * loads.mean[:, None, :]
    residual = measured - belief @ loads.mean
    named = belief > threshold
    # Only its size tells one resistor from another, so there a wrong size means another load.
    plain = np.linalg.norm(measured[1:]) < _PLAIN * measured[0]
    plain &= unrest[0] < (_PLAIN * measured[0]) ** 2
    surplus = (residual[:, 0] > 0) & ~plain
    doubt = belief * (1 - belief) + np.where(surplus[:, None], belief * _SECOND_DEVICE**2, 0)
    covariance = np.tensordot(belief, loads.covariance, 1) + np.tensordot(doubt, squares, 1)
    covariance += np.diag(_UNREST * unrest + _NOISE**2)

    fits = residual[:, 0] <= _SIZE_LIMIT * np.sqrt(covariance[:, 0, 0])
    # Loads that may or may not run can make the current larger, but never smaller.
    claimed = np.where(named, belief, 0)
    slack = claimed**2 @ loads.covariance[:, 0, 0] + _UNREST * unrest[0] + _NOISE**2
    fits &= claimed @ loads.mean[:, 0] - measured[0] <= _SIZE_LIMIT * np.sqrt(slack)
    fits &= ~plain | (measured[0] <= named @ loads.most)
    if loads.shaped:
        weighted = np.linalg.solve(covariance, residual[..., None])[..., 0]
        fits &= (residual * weighted).sum(axis=1) <= _SHAPE_LIMIT
    else:
        # Without the labels' shapes, nothing supports reading one resistor as several loads.
        fits &= ~plain | (named.sum(axis=1) == 1)
    return np.asarray(fits)


def _share(
    total: Amperes,
    named: BoolArray,
    estimates: FloatArray,
    loads: Loads,
    rival: float,
    *,
    complete: bool,
    unknown: bool,
) -> Verdict:
    """Share the `total` in-phase current among the named labels.

    The shares begin as the network's estimates, or as the labels' usual current where it has none
    that a label could draw. The meter then corrects them, the large ones most. They never add up to
    more than was measured, and none grows past what its label draws. `rival` is the probability
    of a load that is not named.
    """
    estimated = named & (estimates > loads.least / 2) & (estimates <= _MOST_DEVICES * loads.most)
    expected = np.where(estimated, estimates, np.maximum(loads.mean[:, 0], 0))
    if unknown:
        expected = np.clip(expected, *loads.usual)
    expected = np.where(named, expected, 0)

    gap = total - expected.sum()
    if gap > 0 and not complete:
        gap = 0.0
    claims = (np.where(estimated, _GIVE, _GIVE_OF_A_GUESS) * expected) ** 2
    share = claims / (claims.sum() + rival * max(gap, 0) ** 2 + 1e-12)
    in_phase = np.clip(expected + gap * share, 0, np.maximum(loads.most, (1 + _GIVE) * expected))
    in_phase *= min(total / (in_phase.sum() + 1e-12), 1)

    low, high = _SUPPORTED
    agreed = estimated & (in_phase >= low * expected) & (in_phase <= high * expected)
    dominant = complete & (in_phase > _DOMINANT * total)
    return Verdict(named, in_phase, agreed | dominant, complete)
