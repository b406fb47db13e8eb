"""Which harmonics `harmonic` reads, for devices that it knows and for new ones."""

from types import SimpleNamespace

import pytest
import torch

from sns_fast.toolkit import Normalization
from sns_models.config import load_run_config
from sns_models.networks.harmonic import Harmonic

KNOWN_DEVICES, NEW_DEVICES = 0.1, 0.4  # the spreads of a split by recording, and by device
ANGLE = 2 * torch.pi * torch.arange(80 * 40) / 80


def reader_for(spread, **network):
    facts = SimpleNamespace(
        normalization=Normalization(), labels=["fan"], unknown_loads=False, spread=spread
    )
    settings = load_run_config("harmonic", {"network": {"edges": 1, **network}}).network
    return Harmonic(settings, facts).reader


def starting_load(order, amperes=0.3):
    """A window in whose middle a load with one harmonic starts."""
    current = 2 * ANGLE.cos() + amperes * (order * ANGLE + 1).cos()
    return (current * (torch.arange(len(ANGLE)) >= len(ANGLE) // 2))[None]


@pytest.mark.parametrize(
    ("spread", "network", "in_edges", "in_levels"),
    [
        (KNOWN_DEVICES, {}, [2, 3, 4, 7, 9, 15], [2, 3, 4, 7, 9, 15]),
        (NEW_DEVICES, {}, [2, 3, 7], [2, 3, 7, 9, 15]),
        (NEW_DEVICES, {"edge_harmonics": 9, "harmonics": 9}, [2, 3, 7, 9], [2, 3, 7, 9]),
        (NEW_DEVICES, {"even_harmonics": 4}, [2, 3, 4, 7], [2, 3, 4, 7, 9, 15]),
    ],
)
def test_edges_and_levels_hold_the_chosen_harmonics(spread, network, in_edges, in_levels):
    reader = reader_for(spread, **network).eval()
    plain = reader(starting_load(3, amperes=0))
    readings = {order: reader(starting_load(order)) for order in (2, 3, 4, 7, 9, 15, 17)}
    for part, expected in (("edges", in_edges), ("whitened", in_levels)):
        heard = [
            order
            for order, reading in readings.items()
            if (getattr(reading, part) - getattr(plain, part)).abs().max() > 0.05
        ]
        assert heard == expected


@pytest.mark.parametrize(
    ("spread", "training", "share"),
    [(NEW_DEVICES, True, 0.5), (NEW_DEVICES, False, 0), (KNOWN_DEVICES, True, 0)],
)
def test_training_for_new_devices_reverses_half_of_the_plugs(spread, training, share):
    reader, current = reader_for(spread), starting_load(2) + starting_load(3)
    # A reversed plug draws the opposite current in the other half of the cycle.
    other_way = -current.view(-1, 80).roll(40, 1).view(1, -1)
    both = reader.eval()(torch.cat([current, other_way]))
    torch.manual_seed(0)
    found = reader.train(training)(current.expand(200, -1))
    distance = sum(
        (getattr(found, part)[:, None] - getattr(both, part)).abs().amax((2, 3))
        for part in ("edges", "whitened")
    )
    assert distance.amin(1).max() < 0.01
    assert distance.argmin(1).float().mean() == pytest.approx(share, rel=0.25)
