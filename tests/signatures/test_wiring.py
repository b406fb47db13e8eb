"""Signatures and streamed recordings get the same verdict on a meter's wiring."""

import numpy as np
import pytest

import sns_fast
from sns_fast.toolkit import Normalization, lock_cycles
from tests.support.signals import load, mains_angle, normalize_one, watts, write_audio

RATE = 4000
SCALES = {"voltage_scale": 1000, "current_scale": 40}


def streamed(source, **options):
    """The mean power, and the last block with its verdicts."""
    blocks = list(lock_cycles(source, Normalization(), **options))
    return watts(np.concatenate([block.current for block in blocks])), blocks[-1]


def both_verdicts(folder, first, second):
    """Why `normalize` drops a file with these channels, and why `lock_cycles` refuses it."""
    write_audio(folder / "a.flac", [first, second], RATE)
    (folder / "manifest.csv").write_text("file,label,voltage_scale,current_scale\na.flac,a,1000,40")
    with pytest.raises(sns_fast.SourceError) as dropped:
        sns_fast.normalize(folder, workers=1)
    with pytest.raises(sns_fast.SourceError) as refused:
        streamed(folder / "a.flac", **SCALES)
    return str(dropped.value), str(refused.value)


@pytest.mark.parametrize("seconds", [2, 70])
@pytest.mark.parametrize("sign", [1, -1])
def test_swapped_channels_are_exchanged_and_a_reversed_probe_is_told(seconds, sign):
    voltage, current = load(rate=RATE, seconds=seconds)
    power, last = streamed(sns_fast.Recording(sign * current, voltage, RATE))
    assert power == pytest.approx(sign * 460 * np.cos(0.5), rel=1e-3)
    assert (last.swapped, last.reversed, last.both_ways) == (True, sign < 0, False)
    outcome, _ = normalize_one(sign * current, voltage, RATE)
    assert "swapped channels" in outcome.marks
    assert ("reversed probe" in outcome.marks) == (sign < 0)


def test_an_outage_does_not_hide_swapped_channels():
    voltage, current = load(rate=RATE, seconds=8)
    live = np.arange(len(voltage)) >= 2 * RATE
    power, last = streamed(sns_fast.Recording(current * live, voltage * live, RATE))
    assert last.swapped
    assert power == pytest.approx(0.75 * 460 * np.cos(0.5), rel=0.02)


@pytest.mark.parametrize(
    ("volts", "third", "start"),
    [(160, 0, 0), (230, 0.05, 0), (230, 0.3, 0), (230, 0, 1)],
    ids=["no socket's level", "less clean", "distorted", "switching"],
)
def test_a_current_that_passes_for_mains_is_refused_alike(tmp_path, volts, third, start):
    angle = mains_angle(rate=RATE, seconds=3)
    current = volts * 2**0.5 / 1000 * (np.cos(angle) + third * np.cos(3 * angle))
    current[: start * RATE] = 0
    for message in both_verdicts(tmp_path, current, 0.325 * np.cos(angle)):
        assert "are the channels swapped?" in message


def test_a_heater_that_would_pass_for_mains_is_kept_where_it_belongs(tmp_path):
    angle = mains_angle(rate=RATE)
    shape = np.cos(angle) + 0.03 * np.cos(5 * angle)
    write_audio(tmp_path / "a.flac", [0.325 * shape, 0.33 * shape], RATE)
    power, last = streamed(tmp_path / "a.flac", **SCALES)
    assert power == pytest.approx(325 * 0.33 * 40 / 2, rel=2e-3)
    assert not last.swapped


def test_channels_that_change_places_are_refused():
    voltage, current = load(rate=RATE, seconds=140)
    later = np.arange(len(voltage)) >= 2**18
    channels = np.where(later, current, voltage), np.where(later, voltage, current)
    with pytest.raises(sns_fast.SourceError, match="moves to the other channel"):
        streamed(sns_fast.Recording(*channels, RATE))


@pytest.mark.parametrize(("feeding", "both_ways"), [(0.3, False), (2, True)])
def test_power_flows_both_ways_only_if_it_lasts(feeding, both_ways):
    voltage, current = load(rate=RATE, seconds=6)
    current[-round(feeding * RATE) :] *= -1
    assert streamed(sns_fast.Recording(voltage, current, RATE))[1].both_ways == both_ways
    outcome, _ = normalize_one(voltage, current, RATE)
    assert (outcome.reason == "power both ways") == both_ways
