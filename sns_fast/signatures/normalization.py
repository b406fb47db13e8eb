"""The paper's six steps, from one raw recording to one signature (Kamyshev et al., II-A)."""

import math

import numpy as np

from sns_fast.config import Normalization
from sns_fast.kernels.measure import mean_and_spread
from sns_fast.kernels.resample import resample_cpu, scale_to_grid
from sns_fast.recordings.source import Dropped, Mark, Reason, Waveform
from sns_fast.signatures.library import Signature
from sns_fast.signatures.phase import Phase, ResampleKernel, resample, track_phase
from sns_fast.signatures.sensor import is_clipped, read_cycles
from sns_fast.units import EXACT_LIMIT, Amperes, Array

_FEWEST_ACTIVE = 5
_THD_CYCLES = 12
_THD_SAMPLES = 32
_NOTABLE_OFFSET: Amperes = 0.05


def normalize_waveform(
    waveform: Waveform,
    settings: Normalization,
    on_threshold: Amperes,
    kernel: ResampleKernel = resample_cpu,
) -> tuple[Signature, list[Mark]]:
    """The signature and what was noticed on the way; raises `Dropped` if there is none."""
    marks = [Mark.TRUNCATED] if waveform.truncated else []
    phase, current, swapped = _lock(waveform, settings)
    if swapped:
        marks.append(Mark.SWAPPED)

    cycles, rms, offset = read_cycles(current, phase.peaks, settings.cycle, on_threshold, kernel)
    kept = _active_span(rms, phase, settings, on_threshold)

    # The factor follows the voltage, so each cycle keeps its power through a sag as well.
    gain = phase.amplitude[kept.start : kept.stop + 1] / settings.voltage
    if cycles[kept].sum(axis=0) @ settings.reference_voltage(1) < 0:
        gain = -gain
        marks.append(Mark.REVERSED)
    signature = np.empty_like(cycles[kept])
    scale_to_grid(cycles[kept], offset, gain, signature)
    if (peak := max(signature.max(), -signature.min())) > EXACT_LIMIT:
        raise Dropped(
            Reason.TOO_LARGE, f"{peak:,.0f} A is past {EXACT_LIMIT:,.0f} A: check the scale"
        )

    noticed = {
        Mark.CLIPPED: is_clipped(current),
        Mark.OFFSET: abs(offset) > _NOTABLE_OFFSET,
        Mark.GLITCH: len(phase.glitches) > 0,
    }
    return Signature(signature, rms[kept] > on_threshold), marks + [
        m for m, seen in noticed.items() if seen
    ]


def _lock(waveform: Waveform, settings: Normalization) -> tuple[Phase, Array, bool]:
    """The voltage's phase, the current in amperes, and whether the channels had to be swapped."""
    if len(waveform.voltage) < 2:
        raise Dropped(Reason.TOO_SHORT, "the recording is empty")
    voltage = _scaled(waveform.voltage, waveform.voltage_scale)
    current = _scaled(waveform.current, waveform.current_scale)
    for name, channel in (("voltage", voltage), ("current", current)):
        if not math.isfinite(mean_and_spread(channel)[0]):
            at = np.isfinite(channel).argmin() / waveform.rate
            raise Dropped(
                Reason.NOT_FINITE, f"the {name} is missing, NaN or infinite at {at:.3f} s"
            )
    try:
        return _check_voltage(voltage, waveform.rate, settings), current, False
    except Dropped as fault:
        # The scales may have stayed with their quantities, or have moved with the channels.
        scales = waveform.voltage_scale, waveform.current_scale
        for voltage_scale, current_scale in (scales, scales[::-1]):
            try:
                other = _scaled(waveform.current, voltage_scale)
                phase = _check_voltage(other, waveform.rate, settings)
            except Dropped:
                continue
            # Under a wrong scale a kettle's current passes for mains, so doubt is not enough.
            if fault.reason is not Reason.NOT_MAINS or not _is_surely_current(
                voltage, waveform, settings
            ):
                raise Dropped(fault.reason, f"{fault.detail}; are the channels swapped?") from None
            return phase, _scaled(waveform.voltage, current_scale), True
        raise


def _is_surely_current(voltage: Array, waveform: Waveform, settings: Normalization) -> bool:
    """Whether no other scale can explain a "voltage" that is out of range."""
    if waveform.voltage_scale == waveform.current_scale:
        return mean_and_spread(voltage)[1] < settings.mains_range[0]
    try:
        _check_voltage(
            voltage, waveform.rate, settings.model_copy(update={"mains_range": (1e-9, math.inf)})
        )
    except Dropped as fault:
        return fault.reason in (Reason.THD, Reason.DROPOUT, Reason.SAMPLE_RATE)
    return False


def _scaled(channel: Array, scale: float) -> Array:
    with np.errstate(over="ignore", invalid="ignore"):
        return np.asarray(np.multiply(channel, scale, dtype=np.float32))


def _check_voltage(voltage: Array, rate: float, settings: Normalization) -> Phase:
    low, high = settings.mains_range
    if not low <= (volts := mean_and_spread(voltage)[1]) <= high:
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
    if not (thd := math.hypot(*harmonics[2:10]) / harmonics[1]) <= settings.max_thd:
        raise Dropped(Reason.THD, f"{thd:.3f} is above {settings.max_thd:g}")
    return phase


def _active_span(rms: Array, phase: Phase, settings: Normalization, on_threshold: Amperes) -> slice:
    """From the first active cycle to the last, within the best stretch between glitches."""
    active = np.flatnonzero(rms > on_threshold)
    if not len(active):
        raise Dropped(Reason.NO_LOAD, f"no cycle is above {on_threshold:g} A RMS")
    if len(phase.glitches):
        at = np.searchsorted(phase.peaks, phase.glitches) - 1
        active = np.setdiff1d(active, at[:, None] + np.arange(-2, 3))
        active = max(np.split(active, np.searchsorted(active, at)), key=len)
    if 0 < len(active) < min(_FEWEST_ACTIVE, settings.cycles(settings.min_duration)):
        raise Dropped(
            Reason.TOO_SHORT, f"only {len(active)} cycle(s) are active, as clicks would be"
        )
    span = slice(int(active[0]), int(active[-1]) + 1) if len(active) else slice(0, 0)
    if span.stop - span.start < max(settings.cycles(settings.min_duration), 1):
        between = " between phase glitches" if len(phase.glitches) else ""
        raise Dropped(
            Reason.TOO_SHORT,
            f"on for {(span.stop - span.start) / settings.frequency:.2f} s at "
            f"{settings.frequency:g} Hz{between}, under {settings.min_duration:g} s",
        )
    return span
