"""Noise is no load, and an oscilloscope's screen of a steady load is one."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import sns_fast
from sns_fast.settings.config import load_config
from sns_fast.toolkit import lock_cycles
from tests.support.signals import load, mains_angle, normalize_one, phasors, watts

VOLTAGE, CURRENT = load(seconds=4)
TIME = np.arange(len(VOLTAGE)) / 10_000


def noise(amperes, colour="white", seed=0):
    samples = np.random.default_rng(seed).normal(size=len(TIME))
    if colour == "low":
        samples = np.convolve(samples, np.ones(40), "same")
    return amperes * samples / samples.std()


@pytest.mark.parametrize("on_threshold", [0.1, 0])
@pytest.mark.parametrize(
    "current",
    [
        noise(0.15),
        noise(5),
        noise(0.4, "low"),
        noise(0.3) * (TIME > 2),
        noise(0.15) * np.where(TIME > 3, 4, 1),
        0.4 * np.sin(2 * np.pi * 437 * TIME),
    ],
)
def test_noise_is_no_load(current, on_threshold):
    outcome, _ = normalize_one(VOLTAGE, current, on_threshold=on_threshold)
    assert (outcome.reason, "noise" in outcome.detail) == ("no load", True)


def test_hum_under_the_threshold_does_not_make_noise_a_load():
    assert normalize_one(VOLTAGE, noise(0.2) + CURRENT / 100)[0].reason == "no load"


def test_a_load_is_cut_out_of_the_noise_around_it():
    _, cycles = normalize_one(VOLTAGE, noise(0.2) + CURRENT * (np.abs(TIME - 2) < 0.75))
    assert len(cycles) in (75, 76)


def test_a_small_load_in_more_noise_is_kept():
    _, cycles = normalize_one(VOLTAGE, noise(0.3) + CURRENT * 0.06)
    assert watts(cycles) == pytest.approx(0.06 * 460 * np.cos(0.5), rel=0.05)


def capture(cycles, rate=10_000, frequency=50.0, phase=0.7):
    """A distorted voltage with an offset, and a current with a third harmonic."""
    seconds = cycles / round(frequency, -1)
    angle = mains_angle(rate=rate, frequency=frequency, seconds=seconds, phase=phase)
    voltage = 325 * (np.cos(angle) - 0.02 * np.cos(5 * angle)) + 3
    return voltage, 3 * np.cos(angle - 0.5) + 0.6 * np.cos(3 * angle) + 0.1


@given(
    cycles=st.sampled_from([2, 2, 2.4, 3, 4, 5, 10]),
    rate=st.sampled_from([2000, 10_000, 250_000]),
    frequency=st.one_of(st.floats(49.5, 50.5), st.floats(59.5, 60.5)),
    phase=st.one_of(st.floats(0, 2 * np.pi), st.floats(0, 0.1)),
)
def test_a_steady_capture_becomes_a_signature(cycles, rate, frequency, phase):
    outcome, signature = normalize_one(*capture(cycles, rate, frequency, phase), rate)
    assert "short capture, repeated" in outcome.marks
    assert len(signature) >= 50
    assert watts(signature) == pytest.approx(325 * 3 / 2 * np.cos(0.5), rel=0.005)
    assert np.abs(np.angle(phasors(signature)) + 0.5).max() < 0.01
    assert np.abs(phasors(signature, 3)).mean() == pytest.approx(0.6 * 325 / 311, rel=0.05)


def test_a_capture_is_sustained_through_a_window_with_no_edge():
    rng = np.random.default_rng(0)
    screens = []
    for cycles in (2, 2, 3, 10):
        voltage, current = capture(cycles)
        current = current + rng.normal(0, 0.02, len(current))
        screens.append(sns_fast.Recording(voltage, current, 10_000, "fan"))
    config = {"mix": {"steady": 1, "empty": 0, "further_devices": 0}}
    train = sns_fast.plan(screens, config=config, split_by="recording", examples=20)["train"]
    levels = train[:].current.reshape(20, -1, 80).std(axis=2)
    assert (levels.min(axis=1) > 0.98 * levels.max(axis=1)).all()


@pytest.mark.parametrize("cycles", [2, 3, 10])
def test_a_capture_of_a_switch_or_of_noise_is_not_repeated(cycles):
    voltage, current = capture(cycles)
    late = np.arange(len(current)) > len(current) / 3
    for unsteady in (current * late, current * (1 + late), noise(1)[: len(current)]):
        assert normalize_one(voltage, unsteady)[0].reason in ("too short", "no load")


def test_without_repeating_the_error_names_the_key():
    outcome, _ = normalize_one(*capture(10), repeat_captures=False)
    assert (outcome.reason, "normalize.min_duration" in outcome.detail) == ("too short", True)
    assert len(normalize_one(*capture(10), repeat_captures=False, min_duration=0.1)[1]) == 9


def test_a_capture_at_a_wrong_rate_says_so():
    outcome, _ = normalize_one(*capture(2), 20_000)
    assert (outcome.reason, "100.0 Hz" in outcome.detail) == ("wrong sample rate", True)


@pytest.mark.parametrize("cycles", [2, 3, 10])
def test_a_measured_capture_is_read_as_its_signature_is(cycles):
    recording = sns_fast.Recording(*capture(cycles), 10_000)
    (block,) = lock_cycles(recording, load_config().normalize)
    assert len(block.current) == cycles - 1
    assert np.array_equal(block.current, normalize_one(*capture(cycles))[1][: cycles - 1])
