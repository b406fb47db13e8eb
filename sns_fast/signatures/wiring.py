"""The one check of how a meter was wired: which channel is the mains, and which way power flows.

Signatures and recordings of any length both pass through it, so that `generate`, `evaluate` and
`predict` read a file alike.
"""

import math
from dataclasses import dataclass, replace

import numpy as np

from sns_fast.base.units import Amperes, Array, Float32Array, FloatArray, Hertz, Seconds, Volts
from sns_fast.kernels.locking import count_directions, multiply
from sns_fast.kernels.measure import mean_and_spread
from sns_fast.recordings.source import Dropped, Reason, Waveform
from sns_fast.settings.config import Normalization
from sns_fast.signatures.phase import Phase, resample, track_phase

_THD_CYCLES = 12
_THD_SAMPLES = 32
# In volts RMS, the world's sockets give 100 to 127 V or 220 to 240 V, each to within a tenth.
_SOCKETS = ((90.0, 140.0), (198.0, 264.0))
_CLEARLY_CLEANER = 0.01  # One channel is clearly cleaner than another if its THD is this much less.
_SAME_LEVEL = 0.02  # A voltage within this share of the last one is still the same mains.
_EXCERPT: Seconds = 1.0

# A cycle shows the direction of the power only with this current and this power factor.
_CLEAR_CURRENT: Amperes = 0.1
_CLEAR_POWER_FACTOR = 0.5
# Power flows both ways only if each direction lasts this long, and for this share of the time.
_LASTING: Seconds = 1.0
_LASTING_SHARE = 0.02


class MaybeSwapped(Dropped):
    """The current's channel looks more like mains, but a wrong scale could explain that too."""

    def __init__(self, reason: Reason, detail: str) -> None:
        super().__init__(reason, f"{detail}; are the channels swapped?")


@dataclass(frozen=True)
class Mains:
    """A channel that has passed the checks for a mains voltage."""

    voltage: Float32Array
    """Volts, float32, of shape (samples,)."""
    phase: Phase
    rms: Volts
    thd: float


def find_mains(waveform: Waveform, settings: Normalization) -> tuple[Mains, Float32Array, bool]:
    """Find which channel is the mains.

    Returns:
        The mains, the current in amperes of shape (samples,), and whether the two channels had to
        be exchanged.

    Raises:
        Dropped: If neither channel is mains, or if it is in doubt which one is.
    """
    if len(waveform.voltage) < 2:
        raise Dropped(Reason.TOO_SHORT, "the recording is empty")
    voltage = _scaled(waveform.voltage, waveform.voltage_scale)
    current = _scaled(waveform.current, waveform.current_scale)
    for name, channel in (("voltage", voltage), ("current", current)):
        if not math.isfinite(mean_and_spread(channel)[0]):
            at = np.isfinite(channel).argmin() / waveform.rate
            if waveform.run:
                at += waveform.run.read_from
            raise Dropped(
                Reason.NOT_FINITE, f"the {name} is missing, NaN or infinite at {at:.3f} s"
            )
    mains, exchanged = _choose(voltage, waveform, settings)
    if exchanged is None:
        return mains, current, False
    return mains, _scaled(exchanged.current, exchanged.current_scale), True


class ChannelOrder:
    """Puts the voltage first in the consecutive pieces of a recording, which may have outages."""

    def __init__(self, settings: Normalization) -> None:
        self.swapped = False
        self._settings = settings
        self._scales: tuple[float, float] | None = None
        self._rms: Volts | None = None

    def sort(self, piece: Waveform) -> tuple[Float32Array, Float32Array]:
        """The volts and the amperes of a piece whose channels are float32, as new arrays.

        Raises:
            Dropped: If the order of the channels is in doubt.
        """
        if self._scales is not None:
            piece = _exchange(piece, *self._scales)
        voltage = multiply(piece.voltage, float(piece.voltage_scale))
        if not self._is_same_mains(voltage) and (found := self._examine(piece)):
            mains, exchanged = found
            if exchanged is not None:
                if self._rms is not None:
                    raise MaybeSwapped(Reason.NOT_MAINS, "the mains moves to the other channel")
                self.swapped = True
                self._scales = exchanged.voltage_scale, exchanged.current_scale
                piece = _exchange(piece, *self._scales)
                voltage = multiply(piece.voltage, float(piece.voltage_scale))
            self._rms = mains.rms
        return voltage, multiply(piece.current, float(piece.current_scale))

    def _is_same_mains(self, voltage: Float32Array) -> bool:
        if self._rms is None or not len(voltage):
            return False
        return abs(mean_and_spread(voltage)[1] / self._rms - 1) < _SAME_LEVEL

    def _examine(self, piece: Waveform) -> tuple[Mains, Waveform | None] | None:
        """The result of `_choose` for the piece or, if it has an outage, for its first clean part.

        It is None if no part shows the mains.
        """
        step = math.ceil(_EXCERPT * piece.rate)
        excerpts = [slice(at, at + step) for at in range(0, len(piece.voltage) - step + 1, step)]
        distorted = None
        for part in (slice(None), *excerpts):
            excerpt = replace(piece, voltage=piece.voltage[part], current=piece.current[part])
            voltage = _scaled(excerpt.voltage, excerpt.voltage_scale)
            if len(voltage) < 2 or not np.isfinite(voltage).all():
                continue
            try:
                return _choose(voltage, excerpt, self._settings)
            except MaybeSwapped:
                raise
            except Dropped as fault:
                if fault.reason is Reason.THD:
                    distorted = fault
        if distorted is not None and self._rms is None:
            raise distorted
        return None


class PowerFlow:
    """Which way power flows in the cycles that were added so far."""

    def __init__(self, settings: Normalization) -> None:
        self._settings = settings
        self._voltage = settings.reference_voltage(1) / settings.voltage
        self._energy = 0.0
        self._drawing = self._feeding = 0

    def add(self, cycles: FloatArray, rms: FloatArray) -> None:
        """Count `cycles` of amperes, of shape (cycles, samples), whose RMS currents are `rms`."""
        in_phase = cycles @ self._voltage * (2**0.5 / len(self._voltage))
        self._energy += float(in_phase.sum(dtype=np.float64))
        drawing, feeding = count_directions(in_phase, rms, _CLEAR_CURRENT, _CLEAR_POWER_FACTOR)
        self._drawing += drawing
        self._feeding += feeding

    @property
    def reversed(self) -> bool:
        """Whether the current has the wrong sign for a load."""
        return self._energy < 0

    @property
    def both_ways(self) -> bool:
        """Whether power is both drawn and fed back for long. A motor's brief braking is not."""
        lasting = max(
            self._settings.cycles(_LASTING), _LASTING_SHARE * (self._drawing + self._feeding)
        )
        return min(self._drawing, self._feeding) >= lasting


def _choose(
    voltage: Float32Array, waveform: Waveform, settings: Normalization
) -> tuple[Mains, Waveform | None]:
    """The mains and, if that is the current's channel, the waveform with the two exchanged."""
    try:
        mains = _check_voltage(voltage, waveform.rate, settings)
    except Dropped as fault:
        # The scales may have stayed with their quantities, or have moved with the channels.
        scales = waveform.voltage_scale, waveform.current_scale
        for exchanged in (_exchange(waveform, *scales), _exchange(waveform, *scales[::-1])):
            other = _as_mains(exchanged, settings)
            if other is None:
                continue
            # Under a wrong scale a kettle's current passes for mains, so swap only if sure.
            if fault.reason is Reason.NOT_MAINS and _is_surely_current(voltage, waveform, settings):
                return other, exchanged
            raise MaybeSwapped(fault.reason, fault.detail) from None
        raise
    _refuse_if_swapped_fits_better(mains, waveform, settings)
    return mains, None


def _refuse_if_swapped_fits_better(
    mains: Mains, waveform: Waveform, settings: Normalization
) -> None:
    """A heater's current under the voltage's scale passes for mains, so compare the two."""
    exchanged = _exchange(waveform, waveform.voltage_scale, waveform.current_scale)
    other_rms = mean_and_spread(_scaled(exchanged.voltage, exchanged.voltage_scale))[1]
    if not _is_socket_voltage(other_rms):
        return
    rival = _as_mains(exchanged, settings)
    if rival is None:
        return
    if _is_socket_voltage(mains.rms):
        likelier = 2 * rival.thd + _CLEARLY_CLEANER < mains.thd
    else:
        likelier = rival.thd < mains.thd + _CLEARLY_CLEANER
    if likelier:
        raise MaybeSwapped(
            Reason.NOT_MAINS,
            f"it has {mains.rms:.0f} V RMS and {mains.thd:.1%} THD, where the current's channel "
            f"would have {rival.rms:.0f} V and {rival.thd:.1%}",
        )


def _is_socket_voltage(rms: Volts) -> bool:
    return any(low <= rms <= high for low, high in _SOCKETS)


def _exchange(waveform: Waveform, voltage_scale: float, current_scale: float) -> Waveform:
    """The waveform with its two channels exchanged, and with these scales."""
    return replace(
        waveform,
        voltage=waveform.current,
        current=waveform.voltage,
        voltage_scale=voltage_scale,
        current_scale=current_scale,
    )


def _as_mains(waveform: Waveform, settings: Normalization) -> Mains | None:
    """The waveform's voltage as mains, or None if it fails the checks."""
    try:
        voltage = _scaled(waveform.voltage, waveform.voltage_scale)
        return _check_voltage(voltage, waveform.rate, settings)
    except Dropped:
        return None


def _is_surely_current(voltage: Float32Array, waveform: Waveform, settings: Normalization) -> bool:
    """Whether a "voltage" that is out of range must be a current, and cannot have a wrong scale."""
    if waveform.voltage_scale == waveform.current_scale:
        return mean_and_spread(voltage)[1] < settings.mains_range[0]
    try:
        _check_voltage(
            voltage, waveform.rate, settings.model_copy(update={"mains_range": (1e-9, math.inf)})
        )
    except Dropped as fault:
        return fault.reason in (Reason.THD, Reason.DROPOUT, Reason.SAMPLE_RATE)
    return False


def _scaled(channel: Array, scale: float) -> Float32Array:
    """The channel times its scale. What float32 cannot hold becomes infinite, with no warning."""
    with np.errstate(over="ignore", invalid="ignore"):
        return np.asarray(np.multiply(channel, scale, dtype=np.float32))


def _check_voltage(voltage: Float32Array, rate: Hertz, settings: Normalization) -> Mains:
    """Check the level, the frequency and the distortion of a voltage, or raise `Dropped`."""
    low, high = settings.mains_range
    volts = mean_and_spread(voltage)[1]
    if not low <= volts <= high:
        raise Dropped(
            Reason.NOT_MAINS,
            f"{volts:.3g} V RMS is outside {low:g} to {high:g} V: check the scale and the channels",
        )
    phase = track_phase(voltage, rate)
    begin, end = phase.peaks[:-1], phase.peaks[1:]
    every = math.ceil(len(begin) / _THD_CYCLES)
    chosen = slice(every // 2, None, every)
    cycles = resample(voltage, begin[chosen].copy(), end[chosen].copy(), _THD_SAMPLES)
    harmonics = np.abs(np.fft.rfft(cycles.sum(axis=0)))
    thd = math.hypot(*harmonics[2:10]) / harmonics[1]
    if not thd <= settings.max_thd:  # Written this way, it refuses NaN too.
        raise Dropped(Reason.THD, f"{thd:.3f} is above {settings.max_thd:g}")
    return Mains(voltage, phase, volts, thd)
