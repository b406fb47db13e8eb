"""The kernels of a stream's blocks do what the same steps do in NumPy."""

import numpy as np
import pytest

from sns_fast.kernels.locking import spread_windows, unwrap_turns, usual_gap, zero_missing


@pytest.mark.parametrize("count", [3, 4, 9, 80])
def test_the_usual_gap_leaves_out_those_that_are_far_from_the_median(count):
    rng = np.random.default_rng(count)
    for _ in range(50):
        gaps = rng.choice([7, 76, 79, 80, 81, 85, 160], count)
        median = np.sort(gaps)[count // 2]
        near = np.abs(gaps - median) <= 1 + median // 25
        assert usual_gap(np.cumsum([11, *gaps])) == gaps[near].mean()


def test_the_turns_of_a_steady_sine_grow_evenly_from_end_to_end():
    samples, width, period = 1000, 160, 79.5
    starts = spread_windows(samples, width, 80.0)
    assert (starts[0], starts[-1] + width, np.diff(starts).max() <= 80) == (0, samples, True)
    angles = np.angle(np.exp(2j * np.pi * (starts + (width - 1) / 2) / period))
    knots, turns, _, slip_range = unwrap_turns(angles, starts, width, 80.0)
    assert (knots[0], knots[-1]) == (-0.5, samples + 0.5)
    assert turns == pytest.approx(knots / period - 1)
    assert slip_range < 1e-3


def test_missing_samples_are_zeroed_in_both_channels_but_not_counted_in_the_overlap():
    voltage = np.float32([1, np.nan, 3, 4, -np.inf])
    current = np.float32([1, 2, np.inf, 4, 5])
    assert zero_missing(voltage, current, 4) == 2
    assert voltage.tolist() == current.tolist() == [1, 0, 0, 4, 0]
