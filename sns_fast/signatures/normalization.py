"""Turn one raw recording into one signature.

This does the six steps of the SNS paper (Kamyshev et al., section II-A), and some of our own.
"""

import math

import numpy as np

from sns_fast.base.units import EXACT_LIMIT, Amperes, BoolArray, Float32Array, Seconds
from sns_fast.kernels.resample import resample_cpu, scale_to_grid
from sns_fast.recordings.source import Dropped, Mark, Reason, Waveform
from sns_fast.settings.config import Normalization
from sns_fast.signatures.activity import active_cycles, active_span, is_steady_capture
from sns_fast.signatures.distortion import DistortionFilter
from sns_fast.signatures.library import Signature
from sns_fast.signatures.phase import ResampleKernel
from sns_fast.signatures.runs import added_current
from sns_fast.signatures.sensor import is_clipped, read_cycles
from sns_fast.signatures.wiring import PowerFlow, find_mains

_REPEATED: Seconds = 1.0  # A short capture is repeated to at least this length.
_MOST_CLIPPED = 1 / 3  # A sine that is clipped for this share of the time has lost 6% of its power.
_NOTABLE_OFFSET: Amperes = 0.05


def normalize_waveform(
    waveform: Waveform,
    settings: Normalization,
    on_threshold: Amperes,
    kernel: ResampleKernel = resample_cpu,
) -> tuple[Signature, list[Mark]]:
    """Normalise one recording.

    Args:
        waveform: The two channels, as they were read.
        settings: The sample rate, frequency and voltage of the signature, and the optional steps.
        on_threshold: The RMS current above which a load may be on.
        kernel: Resamples the current, on the CPU or on a GPU.

    Returns:
        The signature, and what was noticed in the recording.

    Raises:
        Dropped: If the recording gives no usable signature.
    """
    marks = [Mark.TRUNCATED] if waveform.truncated else []
    mains, current, swapped = find_mains(waveform, settings)
    phase = mains.phase
    if swapped:
        marks.append(Mark.SWAPPED)

    cycles, rms, offset = read_cycles(current, phase.peaks, settings.cycle, on_threshold, kernel)
    added = None
    if waveform.run:
        times = waveform.run.read_from + phase.peaks[:-1] / waveform.rate
        added = added_current(cycles, times, phase.amplitude[:-1], waveform.run, on_threshold)
        cycles = added.cycles
        rms = np.sqrt(np.square(cycles).mean(axis=1))
        offset = 0.0  # The sensor's offset was subtracted with the rest of the home.
    active = active_cycles(cycles, rms, on_threshold)
    capture = settings.repeat_captures and is_steady_capture(current, waveform.rate, phase, active)
    kept = slice(0, len(cycles)) if capture else active_span(active, phase, settings)
    bounds = slice(kept.start, kept.stop + 1)

    clipped = is_clipped(current)
    if clipped:
        _check_range(current, float(active.mean()))

    # The gain follows the voltage, so each cycle keeps its power through a sag as well.
    gain = phase.amplitude[bounds] / settings.voltage
    flow = PowerFlow(settings)
    flow.add(cycles[kept], rms[kept])
    if flow.both_ways:
        raise Dropped(Reason.BOTH_WAYS, "it both draws power and feeds it back, as no load does")
    if flow.reversed:
        gain = -gain
        marks.append(Mark.REVERSED)
    recorded = np.empty_like(cycles[kept])
    scale_to_grid(cycles[kept], offset, gain, recorded)
    peak = max(recorded.max(), -recorded.min())
    if peak > EXACT_LIMIT:
        raise Dropped(
            Reason.TOO_LARGE, f"{peak:,.0f} A is past {EXACT_LIMIT:,.0f} A: check the scale"
        )
    signature = Signature(recorded, active[kept])
    if settings.correct_distortion:
        corrected = DistortionFilter(settings.cycle).correct(
            recorded, mains.voltage, phase.peaks[bounds], phase.amplitude[bounds]
        )
        signature = Signature(corrected, signature.on, recorded)
    if capture:
        signature = _repeated(signature, settings)
    if added and added.lost[kept].any():
        signature = _without_lost_cycles(signature, added.lost[kept], settings)

    noticed = {
        Mark.CLIPPED: clipped,
        Mark.OFFSET: abs(offset) > _NOTABLE_OFFSET,
        Mark.GLITCH: len(phase.glitches) > 0,
        Mark.REPEATED: capture,
        Mark.INTERRUPTED: added is not None and added.lost.any(),
    }
    return signature, marks + [mark for mark, seen in noticed.items() if seen]


def _check_range(current: Float32Array, active_share: float) -> None:
    """Drop a clipped recording of which too much is lost for its power to be right."""
    peak = np.abs(current).max()
    limits = [level for level in (current.min(), current.max()) if abs(level) >= peak / 2]
    share = min(float(np.isin(current, limits).mean()) / active_share, 1)
    # A clipped wave has flanks between its limits. A made-up square wave has none, and is whole.
    if share > _MOST_CLIPPED and len(np.unique(current)) > 3:
        raise Dropped(
            Reason.SATURATED,
            f"for {share:.0%} of the time the current sits at {peak:.3g} A: use a wider range",
        )


def _without_lost_cycles(
    signature: Signature, lost: BoolArray, settings: Normalization
) -> Signature:
    """The signature without the `lost` cycles, in which other loads hide the device."""
    if (left := np.count_nonzero(~lost)) < settings.cycles(settings.min_duration):
        raise Dropped(
            Reason.TOO_SHORT,
            f"other loads switch during its run, and leave {left / settings.frequency:.2f} s of it",
        )
    uncorrected = None if signature.uncorrected is None else signature.uncorrected[~lost]
    return Signature(signature.current[~lost], signature.on[~lost], uncorrected)


def _repeated(signature: Signature, settings: Normalization) -> Signature:
    """A capture played forwards and backwards in turn, so that a slight drift makes no jump."""
    cycles = len(signature.on)
    passes = math.ceil(settings.cycles(_REPEATED) / cycles)
    order = np.pad(np.arange(cycles), (0, (passes - 1) * cycles), "symmetric")
    uncorrected = None if signature.uncorrected is None else signature.uncorrected[order]
    return Signature(signature.current[order], signature.on[order], uncorrected)
