import numpy as np
import pytest

import sns_fast
from sns_fast.recordings.simulator import simulate
from sns_fast.settings.config import Simulation
from sns_fast.signatures.phase import track_phase
from tests.support.signals import phasors


def signatures(library, label):
    indexes = np.flatnonzero(library.label == library.labels.index(label))
    return [library[index].reshape(-1, 80) for index in indexes]


def test_every_simulated_recording_is_kept_and_distinct():
    library = sns_fast.normalize()
    assert library.simulated
    assert len(library.labels) == 16
    assert len(library.devices) == 160
    assert len(library) == len(library.recordings) == 320
    marked = {(outcome.label, *outcome.marks) for outcome in library.recordings if outcome.marks}
    assert marked == {("microwave", "partly standby")}  # its magnetron warms up first


def test_the_seed_decides_the_recordings():
    def first(seed):
        return simulate(Simulation(seed=seed)).entries[0].read().current

    assert np.array_equal(first(1), first(1))
    assert not np.array_equal(first(1)[:1000], first(2)[:1000])


def test_the_grids_are_50_and_60_hz_and_drift():
    nominal, drifts = set(), []
    for entry in simulate(Simulation()).entries[:20]:
        raw = entry.read()
        peaks = track_phase(raw.voltage, raw.rate).peaks
        nominal.add(round(raw.rate / np.diff(peaks).mean()))
        drifts.append(
            abs(50 * raw.rate / (peaks[-1] - peaks[-51]) - 50 * raw.rate / (peaks[50] - peaks[0]))
        )
    assert nominal == {50, 60}
    assert max(drifts) > 0.03


@pytest.mark.parametrize(
    ("label", "lag", "third", "inrush"),
    [
        ("kettle", (-1, 1), (0, 0.03), (1.0, 1.06)),
        ("light_bulb", (-1, 1), (0, 0.03), (3, 13)),
        ("fan", (35, 65), (0.01, 0.2), (1.1, 2)),
        ("air_conditioner", (8, 35), (0.01, 0.2), (2, 8)),
        ("vacuum_cleaner", (3, 25), (0.04, 0.25), (2, 6)),
        ("laptop", (-20, 10), (0.85, 1), (3, 200)),
        ("compact_fluorescent_lamp", (-40, -10), (0.7, 1), (1.5, 200)),
        ("dimmed_lamp", (15, 55), (0.25, 0.85), (1.5, 6)),
    ],
)
def test_appliances_behave_like_their_kind(library, label, lag, third, inrush):
    for cycles in signatures(library, label):
        steady = cycles[-20:]
        first = phasors(steady).mean()
        assert lag[0] < -np.degrees(np.angle(first)) < lag[1]
        assert third[0] < abs(phasors(steady, 3).mean() / first) < third[1]
        assert inrush[0] < np.abs(cycles[:15]).max() / np.abs(steady).max() < inrush[1] * 1.2


def test_only_the_half_wave_load_has_dc(library):
    for label in library.labels:
        for cycles in signatures(library, label):
            share = cycles[-50:].mean() / cycles[-50:].max()
            assert share == pytest.approx(1 / np.pi if label == "hairdryer" else 0, abs=0.03)
