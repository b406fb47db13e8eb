"""Compute the field's usual inputs for a model, from a batch of currents.

`current` is in amperes and has the shape (examples, time), as a split gives it. `voltage` is
`dataset.voltage`. The current may also have other leading axes, or none, and the result keeps them.

By default, a feature describes the whole window of an example. With `cycles=N`, it describes each
frame of N mains cycles. The result then has an axis for the frames, after that of the examples.
"""

from dataclasses import dataclass
from functools import lru_cache
from types import ModuleType
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from sns_fast.base.errors import SnsError
from sns_fast.base.units import (
    ComplexArray,
    Cycles,
    Float32Array,
    Float64Array,
    Hertz,
    Samples,
    Volts,
)
from sns_fast.kernels import features as kernels

__all__ = ["Fryze", "Power", "fryze", "harmonics", "mfcc", "power", "spectrogram", "vi_image"]

MAX_IMAGE_SIZE = 1024
# The cycles of the voltage count as alike if they differ by at most this share of its peak.
_CYCLE_TOLERANCE = 1e-3


class Power(NamedTuple):
    """The result of `power`. Each array has the shape (examples,) or (examples, frames)."""

    active: Float32Array
    """The active power P, in watts."""
    reactive: Float32Array
    """The reactive power Q of the fundamental, in var. It is positive where the current lags."""
    rms: Float32Array
    """The RMS current, in amperes."""


class Fryze(NamedTuple):
    """The result of `fryze`: two currents in amperes, which add up to the whole current."""

    active: Float32Array
    """The current that a resistor of the same power would draw, of shape (examples, time)."""
    nonactive: Float32Array
    """The rest of the current, which carries no power. It has the same shape."""


def power(current: ArrayLike, voltage: ArrayLike, *, cycles: Cycles | None = None) -> Power:
    """Measure active power, reactive power and RMS current.

    The active power is the mean of voltage times current. The reactive power is that of the
    fundamental, which IEEE 1459 calls Q1.

    Args:
        current: The currents in amperes, of shape (examples, time).
        voltage: The voltage in volts, of shape (time,). It must be whole cycles that are all alike.
        cycles: The number of mains cycles in a frame. By default, the whole window is one frame.

    Returns:
        A named tuple of `active` in watts, `reactive` in var and `rms` in amperes. Each is float32,
        of shape (examples,), or (examples, frames) if `cycles` is given.

    Raises:
        ValueError: If the shapes do not match, the voltage does not repeat, or `cycles` does not
            divide the window.

    Examples:
        A resistor of 50 ohms on 230 V draws 4.6 A and 1,058 W.

        >>> import sns_fast
        >>> import numpy as np
        >>> angle = 2 * np.pi * np.arange(800) / 80  # 10 cycles of 80 samples
        >>> voltage = 230 * np.sqrt(2) * np.cos(angle)
        >>> resistor = sns_fast.features.power(voltage / 50, voltage)
        >>> print(f"{resistor.active:.0f} W, {resistor.rms:.1f} A")
        1058 W, 4.6 A

        Follow the power of 32 mixtures over time, in frames of one second.

        >>> dataset = sns_fast.open_dataset("demo.zarr")
        >>> current = dataset["train"][:32].current
        >>> sns_fast.features.power(current, dataset.voltage, cycles=50).active.shape
        (32, 5)
    """
    batch = _Batch.of(current, voltage, cycles)
    peak, angles = _fundamental(batch.voltage)
    lagging = peak * np.sin(angles)
    out = np.empty((3, len(batch.frames)), np.float32)
    kernels.measure_power(batch.frames, batch.voltage, lagging.astype(np.float32), out)
    return Power(*out.reshape(3, *batch.shape))


def harmonics(
    current: ArrayLike, voltage: ArrayLike, *, count: int = 15, cycles: Cycles | None = None
) -> ComplexArray:
    """Measure the complex amplitudes of the current's first harmonics.

    If the current holds `a * cos(h * angle + phase)`, then its harmonic h is `a * exp(1j * phase)`.
    The angle is that of the voltage's fundamental, and is 0 at its peak. So a current that lags the
    voltage has a negative phase.

    Args:
        current: The currents in amperes, of shape (examples, time).
        voltage: The voltage in volts, of shape (time,). It must be whole cycles that are all alike.
        count: The number of harmonics, of which the first is the fundamental. It must be less than
            half the number of samples in a cycle.
        cycles: The number of mains cycles in a frame. By default, the whole window is one frame.

    Returns:
        The amplitudes in peak amperes, as complex64. The shape is (examples, count), or (examples,
        frames, count) if `cycles` is given. Column 0 is the fundamental.

    Raises:
        ValueError: If `count` is out of range, or for any of the reasons that `power` gives.

    Examples:
        This current has a fundamental of 4 A that lags by 0.5 radians, and a third harmonic of 1 A.

        >>> import sns_fast
        >>> import numpy as np
        >>> angle = 2 * np.pi * np.arange(800) / 80  # 10 cycles of 80 samples
        >>> voltage = 311 * np.cos(angle)
        >>> current = 4 * np.cos(angle - 0.5) + np.cos(3 * angle)
        >>> found = sns_fast.features.harmonics(current, voltage, count=4)
        >>> np.abs(found).round(3)
        array([4., 0., 1., 0.], dtype=float32)
        >>> print(f"{np.angle(found[0]):.2f}")
        -0.50

        With `cycles=1`, each cycle has harmonics of its own.

        >>> sns_fast.features.harmonics([current, current], voltage, cycles=1).shape
        (2, 10, 15)
    """
    batch = _Batch.of(current, voltage, cycles)
    samples = len(batch.voltage)
    if not 1 <= count < samples / 2:
        raise ValueError(f"a cycle of {samples} samples has 1 to {(samples - 1) // 2} harmonics")
    pairs = batch.mean_cycles() @ _harmonic_waves(batch.voltage.tobytes(), count)
    return np.asarray(pairs.view(np.complex64).reshape(*batch.shape, count))


def fryze(current: ArrayLike, voltage: ArrayLike, *, cycles: Cycles | None = 1) -> Fryze:
    """Split the current into its active and its non-active part, as Fryze defined them.

    The active part is the voltage times P / V², where P is the active power and V is the RMS
    voltage.
    The non-active part shows what tells an appliance from a plain resistor.

    Args:
        current: The currents in amperes, of shape (examples, time).
        voltage: The voltage in volts, of shape (time,). It must be whole cycles that are all alike.
        cycles: The number of mains cycles over which P is measured, or None for the whole window.
            The default is 1, so that a resistor has almost no non-active current even if it
            switches.

    Returns:
        A named tuple of `active` and `nonactive`. Each is in amperes, float32, and has the shape of
        `current`.

    Raises:
        ValueError: For any of the reasons that `power` gives.

    Examples:
        Take apart the current of a resistor and a coil that run together.

        >>> import sns_fast
        >>> import numpy as np
        >>> angle = 2 * np.pi * np.arange(800) / 80  # 10 cycles of 80 samples
        >>> voltage = 311 * np.cos(angle)
        >>> resistor, coil = voltage / 50, 2 * np.sin(angle)
        >>> active, nonactive = sns_fast.features.fryze(resistor + coil, voltage)
        >>> np.allclose(active, resistor, atol=1e-4), np.allclose(nonactive, coil, atol=1e-4)
        (True, True)
    """
    batch = _Batch.of(current, voltage, cycles)
    out = np.empty((2, *batch.frames.shape), np.float32)
    active, nonactive = out
    kernels.split_active(batch.frames, batch.voltage, active, nonactive)
    return Fryze(*out.reshape(2, *np.shape(current)))


def vi_image(
    current: ArrayLike, voltage: ArrayLike, *, size: int = 32, cycles: Cycles | None = None
) -> Float32Array:
    """Draw the V-I curve of the mean cycle as a small image. Each axis is scaled to its own peak.

    The rows run from the most negative current to the most positive one, and the columns do the
    same for the voltage. A pixel holds the share of the cycle that the curve spends in it, so an
    image adds up to 1. `image > 0` gives the binary image that many papers use.

    Args:
        current: The currents in amperes, of shape (examples, time).
        voltage: The voltage in volts, of shape (time,). It must be whole cycles that are all alike.
        size: The number of pixels along each side, from 1 to 1,024.
        cycles: The number of mains cycles in a frame. By default, the whole window is one frame.

    Returns:
        The images as float32. The shape is (examples, size, size), or (examples, frames, size,
        size) if `cycles` is given. The image of a current that is not finite is all NaN.

    Raises:
        ValueError: If `size` is out of range, or for any of the reasons that `power` gives.

    Examples:
        A resistor draws a straight line, and a coil draws a ring.

        >>> import sns_fast
        >>> import numpy as np
        >>> angle = 2 * np.pi * np.arange(800) / 80  # 10 cycles of 80 samples
        >>> voltage = 311 * np.cos(angle)
        >>> images = sns_fast.features.vi_image([voltage / 64, np.sin(angle)], voltage, size=5)
        >>> for rows in np.where(images > 0, "#", ".").swapaxes(0, 1):
        ...     print(*("".join(row) for row in rows), sep="   ")
        #....   #####
        .#...   #...#
        ..#..   #...#
        ...#.   #...#
        ....#   #####
    """
    if not 1 <= size <= MAX_IMAGE_SIZE:
        raise ValueError(f"size must be from 1 to {MAX_IMAGE_SIZE:,}")
    batch = _Batch.of(current, voltage, cycles)
    out = np.zeros((len(batch.frames), size, size), np.float32)
    kernels.draw_trajectories(batch.mean_cycles(), batch.voltage / abs(batch.voltage).max(), out)
    return out.reshape(*batch.shape, size, size)


def spectrogram(current: ArrayLike, *, window: Samples = 400, hop: Samples = 80) -> Float32Array:
    """Compute the magnitudes of the short-time Fourier transform. This needs librosa.

    Frame n is a Hann window that is centred on the sample `n * hop`. Beyond the ends of an example,
    the current counts as zero.

    Args:
        current: The currents in amperes, of shape (examples, time).
        window: The number of samples in a frame. At the default rate, 400 samples are five cycles.
        hop: The number of samples from one frame to the next.

    Returns:
        The magnitudes as float32, of shape (examples, window // 2 + 1, time // hop + 1). Row k is
        the frequency `k * rate / window` in hertz. The values are not scaled, so a sine with a peak
        of 1 A shows as `window / 4`.

    Raises:
        SnsError: If librosa is not installed.

    Examples:
        At 4,000 samples a second the rows are 10 Hz apart, so a current of 150 Hz shows in row 15.

        >>> import sns_fast
        >>> import numpy as np
        >>> current = np.cos(2 * np.pi * 150 * np.arange(4000) / 4000)
        >>> magnitudes = sns_fast.features.spectrogram(current)
        >>> magnitudes.shape
        (201, 51)
        >>> magnitudes[13:18, 25].round()
        array([  0.,  50., 100.,  50.,   0.], dtype=float32)
    """
    return np.asarray(np.abs(_librosa().stft(_amperes(current), n_fft=window, hop_length=hop)))


def mfcc(
    current: ArrayLike,
    rate: Hertz,
    *,
    count: int = 13,
    bands: int = 40,
    window: Samples = 400,
    hop: Samples = 80,
) -> Float32Array:
    """Compute mel-frequency cepstral coefficients (MFCCs). This needs librosa.

    The coefficients of an example do not depend on the other examples in its batch.

    Args:
        current: The currents in amperes, of shape (examples, time).
        rate: The number of samples in a second, which is `dataset.config.normalize.rate`.
        count: The number of coefficients, from 1 to `bands`.
        bands: The number of mel bands from which they are computed.
        window: The number of samples in a frame, as for `spectrogram`.
        hop: The number of samples from one frame to the next.

    Returns:
        The coefficients as float32, of shape (examples, count, time // hop + 1).

    Raises:
        ValueError: If `count` is out of range.
        SnsError: If librosa is not installed.

    Examples:
        >>> import sns_fast
        >>> dataset = sns_fast.open_dataset("demo.zarr")
        >>> current = dataset["train"][:4].current
        >>> sns_fast.features.mfcc(current, dataset.config.normalize.rate).shape
        (4, 13, 251)
    """
    if not 1 <= count <= bands:
        raise ValueError(f"count must be from 1 to the {bands} bands")
    librosa = _librosa()
    squares = spectrogram(current, window=window, hop=hop) ** 2
    mel = librosa.feature.melspectrogram(S=squares, sr=rate, n_fft=window, n_mels=bands)
    # By default librosa clips at 80 dB under the whole batch's peak, which ties examples together.
    decibels = librosa.power_to_db(mel, top_db=None)
    return np.asarray(librosa.feature.mfcc(S=decibels, n_mfcc=count))


@dataclass(frozen=True)
class _Batch:
    """Currents cut into frames, and the one cycle of voltage that they share."""

    frames: Float32Array
    """Amperes, of shape (frames of all examples, cycles, samples in a cycle)."""
    voltage: Float32Array
    """Volts, of shape (samples in a cycle,)."""
    shape: tuple[int, ...]
    """The axes that the frames have in a result."""

    @classmethod
    def of(cls, current: ArrayLike, voltage: ArrayLike, cycles: Cycles | None) -> Self:
        amperes, volts = _amperes(current), np.asarray(voltage, np.float32)
        if volts.shape != amperes.shape[-1:]:
            raise ValueError(
                "current must have the shape (examples, time) and voltage (time,), not "
                f"{amperes.shape} and {volts.shape}"
            )
        cycle = _one_cycle(volts)
        in_window, shape = len(volts) // len(cycle), amperes.shape[:-1]
        if cycles is None:
            cycles = in_window
        elif cycles < 1 or in_window % cycles:
            raise ValueError(f"cycles must divide the window's {in_window}, and {cycles} does not")
        else:
            shape += (in_window // cycles,)
        return cls(amperes.reshape(-1, cycles, len(cycle)), cycle, shape)

    def mean_cycles(self) -> Float32Array:
        """Average the cycles of each frame. The shape is (frames, samples in a cycle)."""
        count, cycles, samples = self.frames.shape
        if cycles == 1:
            return self.frames.reshape(count, samples)
        out = np.empty((count, samples), np.float32)
        kernels.average_cycles(self.frames, out)
        return out


def _amperes(current: ArrayLike) -> Float32Array:
    values = np.asarray(current)
    if values.dtype.kind not in "fiu" or not values.ndim:
        raise ValueError("current must be an array of amperes, such as a batch's `current`")
    return np.ascontiguousarray(values, np.float32)


def _one_cycle(voltage: Float32Array) -> Float32Array:
    """Find the cycle that the voltage repeats."""
    count = kernels.count_equal_cycles(np.ascontiguousarray(voltage), _CYCLE_TOLERANCE)
    if count == 0:
        raise ValueError(
            "voltage must be whole mains cycles that are all alike, as a data set's `voltage` is"
        )
    return np.array(voltage[: len(voltage) // count])


def _fundamental(cycle: Float32Array) -> tuple[Volts, Float64Array]:
    """Find the peak of a cycle's fundamental, and each sample's angle in radians from that peak."""
    amplitude = np.fft.rfft(cycle.astype(np.float64))[1] * 2 / len(cycle)
    from_start = np.linspace(0, 2 * np.pi, len(cycle), endpoint=False)
    return abs(amplitude), from_start + np.angle(amplitude)


@lru_cache(maxsize=4)
def _harmonic_waves(cycle: bytes, count: int) -> Float32Array:
    """Make the matrix that turns a cycle of current into its harmonics, as pairs of floats.

    `cycle` is the voltage as float32. The matrix is kept, since every batch has the same voltage.
    """
    _, angles = _fundamental(np.frombuffer(cycle, np.float32))
    waves = np.exp(-1j * np.outer(angles, np.arange(1, count + 1))) * 2 / len(angles)
    # With a complex matrix, NumPy would first copy the currents into complex numbers.
    return np.asarray(waves.astype(np.complex64).view(np.float32))


def _librosa() -> ModuleType:
    try:
        import librosa
    except ImportError:
        raise SnsError(
            "spectrograms and MFCCs need librosa: in a clone, pip install '.[librosa]'"
        ) from None
    return librosa
