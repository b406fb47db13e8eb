"""The voltage's distortion is taken out of signatures and of measured mixtures alike."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sns_fast
from sns_fast.settings.config import load_config
from sns_fast.toolkit import lock_cycles
from tests.support.signals import assert_same_values, mains_angle, normalize_one, phasors, watts

RATE = 10_000
ANGLE = mains_angle()
DEFAULT, PAPER = (load_config(preset=preset).normalize for preset in ("default", "paper"))


def mains(fifth=0.0, seventh=0.0, angle=ANGLE):
    """A voltage with complex harmonics, as shares of its fundamental."""
    turn = np.exp(1j * angle)
    return 325 * (turn + fifth * turn**5 + seventh * turn**7).real


EARLY, LATE = mains(0.012j, 0.006j), mains(-0.012j, -0.006j)


def rectifier(voltage, ohms=4.0, farads=100e-6, power=40.0):
    """The current of a bridge that charges a capacitor, stepped through in time."""
    held, current = 320.0, np.zeros(len(voltage))
    for at, volts in enumerate(voltage):
        charge = max(abs(volts) - held, 0) * (1 - np.exp(-1 / (RATE * ohms * farads)))
        held += charge - power / held / farads / RATE
        current[at] = np.sign(volts) * charge * farads * RATE
    return current


def locked(voltage, current, settings=DEFAULT, rate=RATE):
    blocks = lock_cycles(sns_fast.Recording(voltage, current, rate), settings)
    return np.concatenate([block.current for block in blocks])


@given(
    fifth=st.complex_numbers(max_magnitude=0.05),
    seventh=st.complex_numbers(max_magnitude=0.03),
    cycle=st.sampled_from([32, 80, 200]),
)
def test_a_resistor_draws_a_sine_on_any_grid(fifth, seventh, cycle):
    voltage = mains(fifth, seventh)
    _, cycles = normalize_one(voltage, voltage / 26, rate=50 * cycle)
    sine = 325**2 / 26 / 311 * np.cos(2 * np.pi * np.arange(cycle) / cycle)
    assert np.abs(cycles - sine)[1:-1].max() < 0.01


def test_the_paper_keeps_the_distortion():
    voltage = mains(0.03)
    cycles = locked(voltage, voltage / 26, PAPER)
    assert (phasors(cycles, 5) / phasors(cycles)).mean() == pytest.approx(0.03, abs=1e-4)


def test_a_reactive_current_is_not_moved_with_the_crest():
    cycles = locked(LATE, 5 * np.sin(ANGLE))
    sine = 5 * 325 / 311 * np.sin(2 * np.pi * np.arange(80) / 80)
    assert np.abs(cycles - sine).max() < 0.005


def test_a_rectifiers_pulse_comes_out_alike_on_two_grids():
    def apart(settings):
        early, late = (locked(v, rectifier(v), settings)[20:].mean(axis=0) for v in (EARLY, LATE))
        return np.std(early - late) / np.std(early)

    assert apart(PAPER) > 0.8
    assert apart(DEFAULT) < 0.45 * apart(PAPER)


def test_each_cycle_keeps_its_power():
    current = rectifier(LATE) + LATE / 26 * (np.arange(len(LATE)) > 7777)
    corrected, recorded = locked(LATE, current), locked(LATE, current, PAPER)
    assert np.abs(corrected - recorded).max() > 0.3
    assert [*map(watts, corrected)] == pytest.approx([*map(watts, recorded)], abs=0.02)


def test_a_mixture_is_corrected_to_the_sum_of_its_signatures():
    loads = [rectifier(LATE), LATE / 26, 2 * np.cos(ANGLE - 0.9) + 0.3 * np.cos(3 * ANGLE)]
    summed = sum(normalize_one(LATE, current)[1] for current in loads)
    assert np.abs(locked(LATE, sum(loads)) - summed).max() < 0.002


def test_a_switch_leaves_no_spike_in_the_cycles_around_it():
    on = np.arange(len(LATE)) > 7877  # in the middle of a cycle
    cycles = locked(LATE, LATE / 26 * on)
    first = np.flatnonzero(cycles.std(axis=1) > 0.1)[0]
    assert np.abs(cycles[:first]).max() < 0.01
    assert np.abs(cycles[first + 1 :] - cycles[-5]).max() < 0.01


def test_a_long_recording_follows_the_grid_with_no_step():
    angle = mains_angle(rate=2000, seconds=45)
    voltage = mains(np.linspace(-0.03j, 0.03j, len(angle)), angle=angle)
    fifth = phasors(locked(voltage, voltage / 26, rate=2000), 5)
    assert np.abs(fifth).max() < 0.06  # of 0.39 A as recorded
    assert np.abs(np.diff(fifth)).max() < 0.002


def test_an_outage_does_not_spoil_the_rest():
    powered = np.abs(np.arange(len(LATE)) - 10_000) > 6000
    cycles = locked(LATE * powered, LATE / 26 * powered)
    assert np.abs(phasors(cycles[:15], 5)).max() < 0.005


def test_a_sine_changes_nothing():
    current = rectifier(mains())
    assert np.array_equal(locked(mains(), current), locked(mains(), current, PAPER))


def recordings():
    capture = sns_fast.Recording(LATE[:800], LATE[:800] / 99, RATE, "label0")
    return [capture] + [
        sns_fast.Recording(LATE, LATE / (26 + 20 * label + take), RATE, f"label{label}")
        for label in range(3)
        for take in range(4)
    ]


SMALL_PAPER = {"preset": "paper", "config": {"mix": {"window": 1.0}}, "examples": 10}


def test_a_default_library_gives_the_papers_data_set(tmp_path):
    sns_fast.normalize(recordings(), tmp_path / "library.zarr")
    sns_fast.generate(tmp_path / "direct.zarr", recordings(), **SMALL_PAPER)
    sns_fast.generate(tmp_path / "reused.zarr", tmp_path / "library.zarr", **SMALL_PAPER)
    assert_same_values(tmp_path / "direct.zarr", tmp_path / "reused.zarr")
    fifth = phasors(sns_fast.open_library(tmp_path / "reused.zarr")[0].reshape(-1, 80), 5)
    assert np.abs(fifth).min() > 0.05


def test_a_default_data_set_cannot_pass_for_the_papers(tmp_path):
    sns_fast.generate(tmp_path / "a.zarr", recordings(), split_by="recording", examples=10)
    with pytest.raises(sns_fast.ConfigError, match=r"a\.zarr.*correct_distortion"):
        sns_fast.plan(tmp_path / "a.zarr", **SMALL_PAPER)


def test_a_library_without_the_correction_hands_that_on():
    library = sns_fast.normalize(recordings(), config={"preset": "paper"})
    dataset = sns_fast.plan(library, split_by="recording")
    assert not dataset.config.normalize.correct_distortion
    assert np.array_equal(dataset.library.current, library.current)
    with pytest.raises(sns_fast.ConfigError, match="correct_distortion"):
        sns_fast.plan(library, config={"normalize": {"correct_distortion": True}})
