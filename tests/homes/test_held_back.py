"""The recording that a home holds back is of a setting that the home plays."""

from types import SimpleNamespace

import numpy as np
import pytest

from sns_fast.homes.devices import fit_as_recorded, fit_levels, recorded_devices


def device_with(watts):
    """One device, with a steady recording of each of these powers."""
    count = len(watts)
    library = SimpleNamespace(
        kept=[SimpleNamespace(label="fridge", device="one")] * count,
        steady=SimpleNamespace(begin=np.zeros(count), end=np.ones(count)),
    )
    (device,) = recorded_devices(library, np.arange(count), np.array(watts, float))["fridge"]
    return device


@pytest.mark.parametrize(("meter", "played", "held_back"), [(70, 1, 2), (1900, 3, 4)])
def test_it_is_of_the_setting_that_follows_the_meter(meter, played, held_back):
    """The lone recording of 60 W is the lamp, so it does not play the compressor."""
    device = device_with([60, 140, 150, 2000, 2010])
    fit = fit_levels(device, np.array([meter], float), np.ones(1), (0.5, 2), heats=False)
    assert (fit.signatures[0].tolist(), fit.held_back) == ([played], held_back)
    assert device.signatures.tolist() == [0, 1, 3]


def test_without_a_meter_it_is_of_the_setting_that_plays_most():
    assert fit_as_recorded(device_with([60, 61, 900, 910, 920])).held_back == 3


def test_no_recording_stands_for_another_setting():
    fit = fit_as_recorded(device_with([200, 1500]))
    assert (fit.signatures[0].tolist(), fit.held_back) == ([0, 1], None)
