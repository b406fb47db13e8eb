"""Weigh all the evidence on a device: the network's answers, its runs, and what was taught."""

from typing import NamedTuple

import numpy as np

from sns_fast.toolkit import FloatArray, Seconds, Volts, Watts
from sns_models.waveforms.agreement import EVEN, SURE
from sns_models.waveforms.devices import SAME_SHAPE, Device, compare, is_distinct
from sns_models.waveforms.kinds import Kind, kind_of

_TRIAL: Seconds = 3600.0
"""A shorter recording may be a trial, in which people switch devices as they never do otherwise."""
_NEEDED_IN_A_TRIAL, _NEEDED = 0.3, 0.4  # A label needs this probability.
_TO_OTHERS = 0.5  # Of what a label loses by the length of a run, this share goes to no label.
_UNPROVEN = 0.5  # Before a run has ended, so much of a likeness to a taught device counts.
_VARIED = 0.5  # A run with changes counts so much, for a kind whose power varies.

# These are shares of a current that are anything but power.
_RESISTOR, _MOTOR = 0.02, 0.03
# A home has many resistors that a run has no label for, such as ovens, irons and toasters.
_ODDS_OF_A_RESISTOR = 0.35
_COMPRESSOR: Watts = 300.0  # A fridge draws less, and an air conditioner's compressor more.
_LEAST_FRIDGE: Watts = 40.0
_FAR_OVER_A_FRIDGE: Watts = 600.0
_MOSTLY_WHOLE = 0.7  # So many of a fridge's runs are whole.
_MOST_ABSENCE = 0.35  # Gaps in what was seen of a fridge may take this share of the time.

_NEAR_SIZE = np.log(1.25)
_LOOSE = 100.0  # Under this cost a marked current may be a taught device in another state.


class _Kinship(NamedTuple):
    """What a device's likeness to those that were taught under a label says for that label."""

    odds: float
    """The factor on the network's probability."""
    prior: float = 0.0
    """The label's probability, whatever the network says."""


_NEARLY_IT = _Kinship(odds=2.0, prior=0.6)
_NEARLY_ITS_SIZE = _Kinship(odds=2.0)
_LIKELY_SETTING = _Kinship(odds=0.7, prior=0.6)
_POSSIBLE_SETTING = _Kinship(odds=0.7)
_SECOND_DEVICE = _Kinship(odds=0.35)


class Labeller:
    """Gives devices their labels.

    Args:
        labels: Those of the network.
        taught: The devices that `adapt` was shown. Their labels may be others.
        volts: The watts of one ampere of the first phasor.
    """

    def __init__(self, labels: list[str], taught: list[Device], volts: Volts) -> None:
        states: dict[str, list[FloatArray]] = {}
        for device in taught:
            states.setdefault(str(device.taught), []).extend(device.states)
        self._taught = {label: np.array(own) for label, own in states.items()}
        self._labels = list(dict.fromkeys([*labels, *self._taught]))
        self._kinds = [kind_of(label) for label in self._labels]
        self._cools = np.array([kind.cools for kind in self._kinds])
        self._varies = np.array([kind.varies for kind in self._kinds])
        self._volts = volts

    def label_of(
        self, device: Device, now: Seconds, seconds: Seconds | None = None
    ) -> tuple[str | None, float]:
        """A device's label or None, and the probability of that answer.

        Args:
            device: With all that it has shown so far.
            now: For how long the home has been followed.
            seconds: The length of the run in question. By default, the device's usual one.
        """
        if device.taught:
            return device.taught, 1.0
        if not device.predictions:
            return None, 0.0
        *heard, unknown = np.mean(device.predictions, axis=0).tolist()
        belief = np.pad(heard, (0, len(self._labels) - len(heard)))
        if self._is_fridge(device, belief, now):
            best = int(np.where(self._cools, belief, -1).argmax())
            return self._labels[best], max(float(belief[best]), EVEN)

        odds, prior = np.array([self._kinship(device, label) for label in self._labels]).T
        needed = _NEEDED_IN_A_TRIAL
        if unknown > EVEN:
            belief[:] = 0  # Only a likeness to a taught device can name it now.
        else:
            needed = max(needed, unknown * (1 - prior.max()))
        if now > _TRIAL:
            belief, prior = self._weigh_runs(device, belief, prior, seconds)
            needed = max(needed, _NEEDED)
        belief = np.minimum(belief * odds, 1)
        belief += prior * (1 - belief)
        best = int(belief.argmax())
        if belief[best] < needed:
            return None, unknown
        return self._labels[best], float(belief[best])

    def _is_fridge(self, device: Device, belief: FloatArray, now: Seconds) -> bool:
        """A fridge's current is like a fan's, but little else of its size runs day and night."""
        history = device.history
        if not self._cools.any() or belief[~self._cools].max(initial=0) > SURE:
            return False
        if not history.repeats or history.whole < _MOSTLY_WHOLE * history.ended:
            return False
        return bool(
            _LEAST_FRIDGE < device.states[0, 0] * self._volts < _COMPRESSOR
            and history.usual_seconds > 60 * kind_of("fridge").shortest
            and history.absent_until(now) < _MOST_ABSENCE * now
        )

    def _weigh_runs(
        self, device: Device, belief: FloatArray, prior: FloatArray, seconds: Seconds | None
    ) -> tuple[FloatArray, FloatArray]:
        """The belief and the prior, in the light of how long its runs last and how they end."""
        history = device.history
        if seconds is None and history.confirmed:
            seconds = history.usual_seconds
        if seconds is None:
            # A step that is merely like a taught device is too little, until a run bears it out.
            likelihood, prior = np.ones(len(belief)), _UNPROVEN * prior
        else:
            likelihood = np.array([kind.likelihood(seconds) for kind in self._kinds])
        if device.states[0, 0] * self._volts > _FAR_OVER_A_FRIDGE:
            likelihood[self._cools] = 0
        kept, lost = belief @ likelihood, belief @ (1 - likelihood)
        belief = belief * likelihood * (kept + lost) / (kept + _TO_OTHERS * lost + 1e-9)
        prior = prior * likelihood
        if _marks(device) < _RESISTOR:
            belief = belief * _ODDS_OF_A_RESISTOR
        # One whole run is taken on trust, so that a new device can have a name.
        whole, ended = history.whole + 1, history.ended + 1
        varied = np.where(self._varies, _VARIED * (history.confirmed - history.whole), 0)
        return belief * (whole + varied) / ended, prior * whole / ended

    def _kinship(self, device: Device, label: str) -> _Kinship:
        """One recording shows one setting, and a home seldom has two devices of a taught label."""
        if label not in self._taught:
            return _Kinship(odds=1.0)
        kind, state = kind_of(label), device.states[0]
        fit = compare(state, self._taught[label], device.variance)
        ratio = np.abs(np.log(fit.gain))
        same_shape, in_reach = fit.shape < SAME_SHAPE, ratio < np.log(kind.settings)
        distinct = is_distinct(state, device.variance)
        if distinct and (fit.shape + fit.size / 4 < _LOOSE).any():
            return _NEARLY_IT
        if (same_shape & (ratio < _NEAR_SIZE)).any():
            return _NEARLY_ITS_SIZE
        if not in_reach.any():
            return _SECOND_DEVICE
        if (distinct and (same_shape & in_reach).any()) or self._is_other_motor(device, kind):
            return _LIKELY_SETTING
        return _POSSIBLE_SETTING

    def _is_other_motor(self, device: Device, kind: Kind) -> bool:
        watts = device.states[0, 0] * self._volts
        return bool(kind.two_motors and watts > _COMPRESSOR and _marks(device) > _MOTOR)


def _marks(device: Device) -> float:
    """All of a device's current that is not power and not noise, over the part that is power."""
    state = device.states[0]
    marks = np.maximum(state[1:] ** 2 - device.variance[1:], 0).sum()
    return float(np.sqrt(marks) / max(state[0], 1e-9))
