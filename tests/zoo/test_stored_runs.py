"""A stored run with taught devices, and one of tcn with pooled steps, still work as they did."""

import json
import shutil

import pytest

import sns_models
from tests.fixtures.make_runs import FOLDER, outputs, sauna


@pytest.fixture(scope="module")
def stored(tmp_path_factory):
    root = tmp_path_factory.mktemp("runs")
    shutil.unpack_archive(FOLDER / "runs-2.zip", root)
    return root


def test_the_networks_give_the_same_outputs(stored):
    expected = json.loads((stored / "outputs.json").read_text())
    for name, values in outputs(stored).items():
        assert values == pytest.approx(expected[name], abs=0.002)


def test_an_adapted_run_still_knows_its_device(stored):
    (interval,) = sns_models.predict(stored / "adapted", sauna()).intervals
    assert interval.label == "sauna"
    assert (interval.start, interval.end) == pytest.approx((2, 5), abs=0.05)
    assert interval.watts == pytest.approx(311**2 / 2 / 12, rel=0.02)
