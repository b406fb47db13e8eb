import numpy as np
import pytest
import torch

import sns_fast
import sns_models
from sns_cli.models import main
from tests.support.signals import mains_angle

TINY = {
    "network": {"width": 32, "blocks": 1, "heads": 2, "dropout": 0.1},
    "training": {"batch_size": 32, "validation_examples": 128, "precision": "32-true"},
}
HARMONICS = {"fan": 3, "kettle": 7, "laptop": 11}


def current_of(label, angle, amps=1.0):
    """Each label has a harmonic of its own, so that a tiny network tells them apart."""
    return amps * (2 * np.cos(angle - 0.3) + np.cos(HARMONICS[label] * angle))


def home(on, *, seconds, rate=8000, frequency=50.0):
    """A 220 V home in which each label runs from one time to another."""
    angle = mains_angle(rate=rate, frequency=frequency, seconds=seconds)
    time = np.arange(len(angle)) / rate
    current = np.random.default_rng(0).normal(0, 0.005, len(angle))
    for label, begin, end in on:
        current += current_of(label, angle) * (time >= begin) * (time < end)
    return 311 * np.cos(angle), current


@pytest.fixture(scope="session", autouse=True)
def one_thread():
    torch.set_num_threads(1)


@pytest.fixture(scope="session")
def toy_library():
    angle = mains_angle(rate=4000, seconds=4)
    rng = np.random.default_rng(1)
    return sns_fast.normalize(
        sns_fast.Recording(
            311 * np.cos(angle),
            current_of(label, angle, 0.75 + n / 20) + rng.normal(0, 0.005, len(angle)),
            4000,
            label,
            f"{label}{n}",
        )
        for label in HARMONICS
        for n in range(10)
    )


@pytest.fixture(scope="session")
def make_toy(tmp_path_factory, toy_library):
    def make(**config):
        path = tmp_path_factory.mktemp("toy") / "toy.zarr"
        mix = {"examples": 2000, "window": 1.0, "min_on": 0.2} | config.pop("mix", {})
        sns_fast.generate(path, toy_library, config={"mix": mix, **config})
        return path

    return make


@pytest.fixture(scope="session")
def toy(make_toy):
    return make_toy()


@pytest.fixture(scope="session")
def run(tmp_path_factory, toy):
    """The folder of a model that has learnt the toy labels."""
    path = tmp_path_factory.mktemp("run")
    sns_models.train("cold-small", toy, path, config=TINY, steps=300)
    return path


@pytest.fixture
def models(cli):
    return lambda *arguments, **options: cli(*arguments, command=main, **options)
