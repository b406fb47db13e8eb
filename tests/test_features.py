import sys

import numpy as np
import pytest

import sns_fast
from sns_fast import features

PEAK = 311.0


def mains(cycles=10, samples=80, phase=0.0):
    """The angle of the voltage at each sample, and the voltage."""
    angle = phase + 2 * np.pi * np.arange(cycles * samples) / samples
    return angle, PEAK * np.cos(angle)


@pytest.mark.parametrize(("samples", "phase"), [(80, 0.0), (33, 1.0)])
def test_power_and_harmonics_are_those_of_the_circuit(samples, phase):
    angle, voltage = mains(samples=samples, phase=phase)
    lags = np.array([0, 0.6, -1.2])
    current = 4 * np.cos(angle - lags[:, None]) + 3 * np.cos(5 * angle + 0.3)
    active, reactive, rms = features.power(current, voltage)
    assert active == pytest.approx(PEAK * 4 / 2 * np.cos(lags), rel=1e-5)
    assert reactive == pytest.approx(PEAK * 4 / 2 * np.sin(lags), abs=1e-3)
    assert rms == pytest.approx(5 / 2**0.5, rel=1e-5)
    expected = np.zeros((3, 15), complex)
    expected[:, 0], expected[:, 4] = 4 * np.exp(-1j * lags), 3 * np.exp(0.3j)
    assert features.harmonics(current, voltage) == pytest.approx(expected, abs=1e-5)


def test_on_a_distorted_voltage_harmonics_carry_active_power_and_no_reactive_power():
    angle, voltage = mains()
    voltage += 10 * np.cos(3 * angle)
    found = features.power(2 * np.cos(3 * angle - 1), voltage)
    assert (found.active, found.reactive) == pytest.approx((10 * np.cos(1), 0), abs=1e-3)


@pytest.mark.parametrize("cycles", [1, 2])
def test_frames_follow_a_resistor_that_switches(cycles):
    _, voltage = mains()
    on = np.arange(10) >= 4
    current = np.stack([voltage / 100 * np.repeat(on, 80), np.zeros(800)])
    frames = np.stack([on[::cycles], np.zeros(10 // cycles)])
    watts = PEAK**2 / 2 / 100
    assert features.power(current, voltage, cycles=cycles).active == pytest.approx(watts * frames)
    found = features.harmonics(current, voltage, count=1, cycles=cycles)
    assert found[..., 0] == pytest.approx(3.11 * frames, abs=1e-5)
    images = features.vi_image(current, voltage, size=5, cycles=cycles)
    assert np.array_equal(images[:, :, 0, 0] > 0, frames)
    assert abs(features.fryze(current, voltage, cycles=cycles).nonactive).max() < 1e-5
    whole = features.fryze(current, voltage, cycles=None)
    assert whole.active[0] == pytest.approx(0.6 * voltage / 100, abs=1e-5)


def test_the_active_current_is_that_of_the_resistor_beside_a_coil_and_a_harmonic():
    angle, voltage = mains()
    rest = 2 * np.sin(angle) + np.cos(3 * angle)
    active, nonactive = features.fryze(voltage / 50 + rest, voltage)
    assert active == pytest.approx(voltage / 50, abs=1e-5)
    assert nonactive == pytest.approx(rest, abs=1e-5)


def test_a_resistor_draws_the_diagonal_and_a_coil_a_closed_circle():
    angle, voltage = mains()
    resistor, coil = features.vi_image([voltage / 128, 9 * np.sin(angle)], voltage, size=16)
    # A sine spends arcsin(b) - arcsin(a) of every half turn between a and b.
    shares = np.diff(np.arcsin(np.linspace(-1, 1, 17))) / np.pi
    assert resistor == pytest.approx(np.diag(shares), abs=0.006)
    assert np.array_equal(resistor > 0, np.eye(16))
    assert coil.sum() == pytest.approx(1)
    rows, columns = np.nonzero(coil)
    assert np.hypot(rows - 7.5, columns - 7.5) == pytest.approx(8, abs=0.75)
    assert set(rows) == set(columns) == set(range(16))


def test_a_half_wave_rectifier_stays_in_the_rows_of_positive_current():
    _, voltage = mains()
    image = features.vi_image(voltage.clip(0), voltage, size=9)
    assert not image[:4].any()
    assert image[4, :4].all()
    assert image[8, 8]


def test_a_missing_sample_spoils_only_its_own_example():
    _, voltage = mains()
    current = np.stack([voltage, voltage, voltage])
    current[0, 5], current[1, 5] = np.nan, np.inf
    images = features.vi_image(current, voltage)
    assert np.isnan(images[:2]).all()
    assert images[2].sum() == pytest.approx(1)


def test_an_hour_loses_no_precision():
    _, cycle = mains(cycles=1)
    voltage = np.tile(cycle.astype(np.float32), 180_000)
    assert features.power(voltage, voltage).active == pytest.approx(PEAK**2 / 2, rel=1e-6)
    assert features.harmonics(voltage, voltage)[0] == pytest.approx(PEAK, rel=1e-6)


def test_the_active_power_of_a_mixture_is_the_sum_of_its_labels(library):
    dataset = sns_fast.plan(library, examples=10)
    batch = dataset["train"][:]
    found = features.power(batch.current, dataset.voltage)
    assert found.active == pytest.approx(batch.power.sum(axis=1), rel=1e-4, abs=0.01)
    assert features.harmonics(batch.current[:0], dataset.voltage).shape == (0, 15)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda v: features.power(v[:400], v), r"not \(400,\) and \(800,\)"),
        (lambda v: features.power(v[:790], v[:790]), "whole mains cycles"),
        (lambda v: features.power(v, v * np.linspace(1, 2, 800)), "all alike"),
        (lambda v: features.power(v, np.append(v[:-1], np.nan)), "all alike"),
        (lambda v: features.power(v, np.append(np.inf, v[1:])), "all alike"),
        (lambda v: features.power(v[:0], v[:0]), "whole mains cycles"),
        (lambda v: features.fryze(v, 0 * v), "whole mains cycles"),
        (lambda v: features.power(v, v, cycles=3), "must divide the window's 10"),
        (lambda v: features.harmonics(v, v, count=40), "1 to 39 harmonics"),
        (lambda v: features.vi_image(v, v, size=0), "size must be"),
        (lambda v: features.power(object(), v), "a batch's `current`"),
    ],
)
def test_mistakes_are_named(call, cause):
    with pytest.raises(ValueError, match=cause):
        call(mains()[1])


def test_a_spectrogram_shows_each_harmonic_and_mfccs_do_not_depend_on_the_batch():
    angle, _ = mains(cycles=20)
    current = np.stack([2 * np.cos(3 * angle), 1000 * np.cos(angle)])
    found = features.spectrogram(current)
    assert found.shape == (2, 201, 21)
    # 150 Hz is bin 15, and a Hann window of 400 samples sums to 200.
    assert found[0, 13:18, 10] == pytest.approx([0, 100, 200, 100, 0], abs=1e-3)
    noise = np.random.default_rng(0).normal(size=1600)
    quiet, loud = features.mfcc([noise / 100, noise * 1000], 4000)
    assert quiet == pytest.approx(features.mfcc(noise / 100, 4000), abs=1e-3)
    # A gain moves all 40 bands by the same 100 dB, which only the first coefficient holds.
    assert (loud - quiet)[:, 10] == pytest.approx([100 * 40**0.5] + [0] * 12, abs=1e-2)


def test_without_librosa_the_error_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "librosa", None)
    with pytest.raises(sns_fast.SnsError, match=r"install '\.\[librosa\]'"):
        features.spectrogram(np.zeros(800))


@pytest.mark.parametrize("cycles", [2, 4, 7, 8, 13, 16, 250])
def test_harmonics_count_every_cycle_of_a_frame_once(cycles):
    _, voltage = mains(cycles)
    current = np.random.default_rng(cycles).normal(size=(3, len(voltage)))
    expected = np.fft.rfft(current)[:, cycles::cycles][:, :15] * 2 / len(voltage)
    assert features.harmonics(current, voltage) == pytest.approx(expected, abs=1e-6)
