"""What `harmonic` reads, for devices that it knows and for new ones."""

from types import SimpleNamespace

import pytest
import torch

from sns_fast.toolkit import Normalization
from sns_models.config import load_run_config
from sns_models.networks.harmonic import Harmonic
from sns_models.networks.jitter import draw_jitter

KNOWN_DEVICES, NEW_DEVICES = 0.1, 0.4  # the spreads of a split by recording, and by device
ANGLE = 2 * torch.pi * torch.arange(80 * 40) / 80
SECOND_HALF = torch.arange(len(ANGLE)) >= len(ANGLE) // 2


def reader_for(spread, **network):
    facts = SimpleNamespace(
        normalization=Normalization(), labels=["fan"], unknown_loads=False, spread=spread
    )
    settings = load_run_config("harmonic", {"network": {"edges": 1, **network}}).network
    return Harmonic(settings, facts).reader


def starting_load(order, amperes=0.3):
    """A window in whose middle a load with one harmonic starts."""
    current = 2 * ANGLE.cos() + amperes * (order * ANGLE + 1).cos()
    return (current * SECOND_HALF)[None]


@pytest.mark.parametrize(
    ("spread", "network", "expected"),
    [
        (KNOWN_DEVICES, {}, [2, 3, 4, 7, 9, 15]),
        (NEW_DEVICES, {}, [2, 3, 4, 7, 9, 15]),
        (NEW_DEVICES, {"harmonics": 7}, [2, 3, 4, 7]),
    ],
)
def test_edges_and_levels_hold_the_chosen_harmonics(spread, network, expected):
    reader = reader_for(spread, **network).eval()
    plain = reader(starting_load(3, amperes=0))
    readings = {order: reader(starting_load(order)) for order in (2, 3, 4, 7, 9, 15, 17)}
    for part in ("edges", "whitened"):
        heard = [
            order
            for order, reading in readings.items()
            if (getattr(reading, part) - getattr(plain, part)).abs().max() > 0.05
        ]
        assert heard == expected


@pytest.mark.parametrize("running", [SECOND_HALF, ~SECOND_HALF])
def test_an_edge_gives_its_own_loads_noise_whatever_else_runs(running):
    """White noise of deviation s changes by 2 s^2 in the mean square from one cycle to another."""
    generator = torch.Generator().manual_seed(0)
    own, other = torch.randn(2, 50, len(ANGLE), generator=generator)
    current = (2 * ANGLE.cos() + 0.1 * own) * running + 5 * ANGLE.cos() + 0.05 * other
    noise = reader_for(NEW_DEVICES).eval()(current).edges[:, 0, -15:]
    squared_amperes = (4 * (noise - 2)).exp().mean(0)
    assert squared_amperes[4] == pytest.approx(2 * 0.1**2, rel=0.1)
    assert squared_amperes[9] == pytest.approx(2 * 0.05**2, rel=0.1)


@pytest.mark.parametrize(
    ("spread", "training", "jittered"),
    [(NEW_DEVICES, True, True), (NEW_DEVICES, False, False), (KNOWN_DEVICES, True, False)],
)
def test_only_training_for_new_devices_jitters_and_it_keeps_the_power(spread, training, jittered):
    torch.manual_seed(0)
    reading = reader_for(spread).train(training)(starting_load(3).expand(20, -1))
    for part in (reading.edges, reading.whitened):
        assert bool(part.std(0).max() > 0.01) == jittered
    assert reading.step_watts[:, 0].tolist() == pytest.approx([311] * 20, rel=1e-4)
    assert reading.total_watts.tolist() == pytest.approx([311 / 2] * 20, rel=1e-4)


def test_jitter_turns_half_of_the_plugs_round():
    torch.manual_seed(0)
    real = draw_jitter(1000, 4, 1, torch.device("cpu")).real[:, 0]
    assert (real[:, [0, 2]] > 0).all()
    assert torch.equal(real[:, 1] < 0, real[:, 3] < 0)
    assert (real[:, 1] < 0).float().mean() == pytest.approx(0.5, abs=0.05)
