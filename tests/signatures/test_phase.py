import librosa
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sns_fast.signatures.phase import resample, track_phase
from tests.support.signals import load, mains_angle, normalize_one, phasors, watts

PLAID_WATTS = {1: 23.87, 6: 115.06, 7: 1397.3, 10: 1628.1}


def locked(voltage, signal, rate):
    peaks = track_phase(voltage.astype("f4"), rate).peaks
    return resample(signal.astype("f4"), peaks[:-1], peaks[1:], 80)


@given(
    rate=st.floats(1000, 100_000),
    frequency=st.one_of(st.floats(49, 51), st.floats(59, 61)),
    drift=st.floats(-0.2, 0.2),
    phase=st.floats(0, 2 * np.pi),
    volts=st.floats(100, 250),
    amps=st.floats(0.3, 30),
    lag=st.floats(-1.4, 1.4),
)
def test_power_and_angle_are_kept(rate, frequency, drift, phase, volts, amps, lag):
    grid = {"rate": rate, "frequency": frequency, "drift": drift, "phase": phase}
    outcome, cycles = normalize_one(*load(amps=amps, lag=lag, volts=volts, **grid), rate)
    assert outcome.marks == ()
    assert watts(cycles) == pytest.approx(volts * amps * np.cos(lag), abs=1e-3 * volts * amps)
    assert np.degrees(np.abs(np.angle(phasors(cycles)) + lag)).max() < 0.2
    assert -2 < len(cycles) - (2 * frequency + 2 * drift) < 0.1


@pytest.mark.parametrize(
    ("rate", "frequency"), [(6400, 50), (10_000, 49.8), (30_000, 60), (44_100, 50.1), (100_000, 50)]
)
def test_the_filter_is_flat_through_harmonic_31_and_stops_from_43(rate, frequency):
    angle = mains_angle(rate=rate, frequency=frequency, seconds=0.5)
    highest = int(rate / frequency / 2)

    def decibels(harmonic):
        cycles = locked(np.cos(angle), np.cos(harmonic * angle + 1), rate)[1:-1]
        return 10 * np.log10(2 * np.mean(cycles.astype(float) ** 2))

    assert max(abs(decibels(harmonic)) for harmonic in range(1, 32)) < 0.1
    stopped = [*np.arange(43, 50, 0.25), *np.linspace(50, highest - 0.3, 60)]
    assert max(map(decibels, stopped)) < -70


def test_the_resampler_agrees_with_librosa():
    rate, rng = 30_000, np.random.default_rng(0)
    angle = mains_angle(rate=rate, frequency=60, phase=0)
    # Lines anywhere in the pass band, and above the new Nyquist frequency.
    orders = np.concatenate([rng.uniform(0.5, 30, 40), rng.uniform(44, 200, 40)])
    current = sum(np.cos(order * angle + rng.uniform(0, 6)) for order in orders)
    ours = locked(np.cos(angle), current, rate).ravel()
    theirs = librosa.resample(current, orig_sr=rate, target_sr=4800, res_type="soxr_vhq")
    assert len(ours) == len(theirs)
    assert np.std((ours - theirs)[400:-400]) < 5e-4 * np.std(theirs)


def test_the_first_and_last_cycles_are_as_good_as_the_rest():
    angle = mains_angle(phase=-0.05, seconds=1.0004)
    cycles = locked(np.cos(angle), np.sin(angle) + np.cos(7 * angle), 10_000)
    turn = 2 * np.pi * np.arange(80) / 80
    assert len(cycles) == 50
    assert np.abs(cycles - np.sin(turn) - np.cos(7 * turn)).max() < 2e-3


def test_spurious_zero_crossings_and_an_offset_do_not_move_the_phase():
    angle = mains_angle(rate=30_000, frequency=60.2)
    voltage = np.cos(angle) + 0.05 * np.cos(57 * angle + 1) + 0.04 * np.sin(3 * angle) + 0.1
    assert np.count_nonzero(np.diff(np.sign(voltage))) > 2 * 240
    cycles = locked(voltage, np.cos(angle), 30_000)
    assert np.degrees(np.abs(np.angle(phasors(cycles)))).max() < 0.02


def shift_until_the_peaks_match(reference, voltage, current):
    """Section II-C, literally: shift one sample at a time until the voltages' peaks coincide."""
    while voltage[:80].argmax() != reference[:80].argmax():
        voltage, current = voltage[1:], current[1:]
    return current


@given(shifts=st.lists(st.integers(0, 79), min_size=2, max_size=4), lag=st.floats(-1, 1))
def test_alignment_equals_the_papers_shifting(shifts, lag):
    reference = np.cos(mains_angle(rate=4000, phase=0))
    ours = literal = 0
    for number, shift in enumerate(shifts):
        angle = mains_angle(rate=4000, phase=2 * np.pi * shift / 80)
        voltage = 311 * np.cos(angle)
        current = 3 * np.cos(angle - lag) + np.cos((3 + 2 * number) * angle + number)
        literal += shift_until_the_peaks_match(reference, voltage, current)[:7000]
        ours += normalize_one(voltage, current, 4000)[1].ravel()[:7000]
    assert np.abs(ours - literal).max() < 3e-3


@pytest.mark.parametrize("number", range(1, 11))
def test_real_plaid_keeps_its_power_and_a_steady_phase(data, number):
    current, voltage = np.loadtxt(data / f"plaid/2014/{number}.csv", delimiter=",").T
    volts, amps = locked(voltage, voltage, 30_000), locked(voltage, current, 30_000)
    assert np.degrees(np.angle(phasors(volts))).std() < 0.1
    if number in PLAID_WATTS:
        assert np.mean(volts[-30:] * amps[-30:]) == pytest.approx(PLAID_WATTS[number], rel=0.005)
        signature = normalize_one(voltage, current, 30_000)[1]
        assert watts(signature[-30:]) == pytest.approx(PLAID_WATTS[number], rel=0.025)
