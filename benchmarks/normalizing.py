"""Signal processing beside decoding, and beside the same steps in librosa. One core."""

import librosa
import numpy as np

from benchmarks.common import DATA, Row, beaten, race, sized
from sns_fast.recordings.recognize import open_source
from sns_fast.recordings.source import Dropped
from sns_fast.settings.config import Normalization
from sns_fast.signatures.normalization import normalize_waveform

SETTINGS = Normalization()


def ours(waveform):
    try:
        return normalize_waveform(waveform, SETTINGS, SETTINGS.on_threshold)
    except Dropped:
        return None


def with_librosa(waveform):
    """The six steps with one frequency for the whole recording, and none of our fault checks."""
    voltage = waveform.voltage * np.float32(waveform.voltage_scale)
    current = waveform.current * np.float32(waveform.current_scale)
    spectrum = np.abs(np.fft.rfft(voltage))
    line = spectrum.argmax()
    if np.linalg.norm(spectrum[line * np.arange(2, 10)]) > SETTINGS.max_thd * spectrum[line]:
        return None
    period = len(voltage) / line
    cycle = round(period)
    rms = librosa.feature.rms(y=current, frame_length=cycle, hop_length=cycle, center=False)[0]
    active = np.flatnonzero(rms > SETTINGS.on_threshold)
    if not len(active) or np.ptp(active) + 1 < SETTINGS.cycles(SETTINGS.min_duration):
        return None
    both = np.stack([voltage, current])[:, active[0] * cycle : (active[-1] + 1) * cycle]
    voltage, current = librosa.resample(
        both, orig_sr=period * SETTINGS.frequency, target_sr=SETTINGS.rate
    )
    return current[voltage[: SETTINGS.cycle].argmax() :] * (
        voltage.std() * 2**0.5 / SETTINGS.voltage
    )


def measure(name):
    entries = open_source(DATA / name).entries[: sized(None, 3)]
    waveforms = [entry.read() for entry in entries]

    def each(function, items):
        def run():
            for item in items:
                function(item)

        return run

    times = race(
        {
            "decode": each(lambda entry: entry.read(), entries),
            "ours": each(ours, waveforms),
            "librosa": each(with_librosa, waveforms),
        },
        rounds=3,
    )
    ms = {step: f"{1e3 * time / len(entries):.2f} ms" for step, time in times.items()}
    return Row(
        f"Normalising a recording of `{name}`",
        ms["ours"],
        beaten("librosa", ms["librosa"], times["librosa"] / times["ours"]),
        f"Decoding its {entries[0].name.rsplit('.')[-1].upper()} takes {ms['decode']}",
    )


def rows():
    return map(measure, ("plaid", "bench", "plaid-currents"))
